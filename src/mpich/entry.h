/* Defining a function of MPICH's ABI. */
#pragma once

#include "mpi/faces.h"
#include "mpi/wrappers.h"
#include "mpich/arrays.h"
#include "mpich/datarep.h"

/* Starts the definition of PMPI_x, with the weak MPI_x. In C it is called mpich_MPI_x, since mpi.h
 * has given those names other types. */
#define ENTRY(result, name, ...)                                                                   \
    EXPORT result mpich_##name(__VA_ARGS__) __asm__("P" #name);                                    \
    EXPORT result weak_##name(__VA_ARGS__) __asm__(#name) __attribute__((weak, alias("P" #name))); \
    result mpich_##name(__VA_ARGS__)

/* A function that Plait lacks. A binary may import it, and fails only if it calls it. */
#define MISSING(name)                                                                          \
    ENTRY(int, name, void)                                                                     \
    {                                                                                          \
        return mpich_raise(#name, MPI_ERR_UNSUPPORTED_OPERATION, "Plait lacks this function"); \
    }

/* Declares bind_, as the kind of object that the tool interface's cvar, pvar or event is for. */
#define BINDING(kind, ...)            \
    int bind_ = MPI_T_BIND_NO_OBJECT; \
    plait_MPI_T_##kind##_get_info(kind##_index, __VA_ARGS__)

/* Copies a port's name into MPICH's shorter buffer, and returns our code. */
int mpich_port_out(const char *call, char *theirs, const char *ours);

/* Takes our class, and returns MPICH's code. */
int mpich_raise(const char *call, int class, const char *message) COLD;

_Noreturn void mpich_die(const char *message) COLD;

/* Zeroed. Ends the job if there is no memory. */
void *mpich_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
