/* Enumerations. The items of each have the values 0, 1 and so on. They never change, so a handle
 * is one of these numbers. */
#pragma once

#include <mpi.h>
#include <stdint.h>

enum {
    ENUM_FUNCTIONS = 1,
    ENUM_EVENT_ELEMENTS,
    ENUM_PARAMETERS, /* plus the index of a flag or a choice in the parameter table */
};

static inline MPI_T_enum enum_handle(int number)
{
    return (MPI_T_enum)(uintptr_t)number;
}

/* The name of an item, which the caller frees, or NULL if there is none. */
char *enum_item(MPI_T_enum enumtype, int value);
