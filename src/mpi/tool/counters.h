/* The table of performance variables. But for the timer, they read what the runtime counts anyway.
 * gauges.c has the sessions and handles through which tools see them. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

struct counter {
    const char *name, *category;
    int var_class;
    MPI_Datatype datatype; /* a double is read as nanoseconds */
    /* One of the two. The second has a value for each rank of a communicator, while MPI runs. */
    uint64_t (*read)(void);
    uint64_t (*read_peer)(int peer);
    const char *help;
};

/* NULL past either end. */
const struct counter *counter_at(int index);

/* Whether it adds up between a start and a stop. The others show the present. */
static inline bool counter_accumulates(const struct counter *counter)
{
    return counter->var_class == MPI_T_PVAR_CLASS_COUNTER ||
           counter->var_class == MPI_T_PVAR_CLASS_TIMER;
}
