/* The functions of a user's data representation. Ours take a state from mpich_datarep_new, and call
 * the program's with MPICH's handles. */
#pragma once

#include <mpi.h>

/* The conversions are both of the int form or both of the large one. The state is never freed, as
 * a representation cannot be removed. */
void *mpich_datarep_new(const void *read, const void *write, const void *extent, void *state);

MPI_Datarep_conversion_function mpich_datarep_read, mpich_datarep_write;
MPI_Datarep_conversion_function_c mpich_datarep_read_c, mpich_datarep_write_c;
MPI_Datarep_extent_function mpich_datarep_extent;
