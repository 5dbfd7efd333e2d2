/* Plait's extensions to MPI. */
#ifndef PLAIT_MPI_EXT_H
#define PLAIT_MPI_EXT_H

#include <mpi.h>

/* 16-bit floating point: IEEE 754 binary16, and the upper half of a float. The values are those
 * that MPICH uses on the standard ABI. */
#define MPIX_C_FLOAT16 ((MPI_Datatype)0x2f0)
#define MPIX_BFLOAT16 ((MPI_Datatype)0x2f1)

/* The sum, divided by the number of ranks: for reduce, allreduce and reduce-scatter on integers and
 * real numbers. Integer sums wrap round, and their quotients are truncated toward zero. */
#define MPIX_AVG ((MPI_Op)0x3f)

#endif
