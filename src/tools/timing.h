/* Times a call that all ranks of MPI_COMM_WORLD make. Each gets the slowest rank's answer. */
#pragma once

#include <mpi.h>
#include <stdint.h>

static inline double time_calls(void (*call)(const void *), const void *argument, int64_t calls)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double began = MPI_Wtime();
    for (int64_t i = 0; i < calls; i++)
        call(argument);
    double seconds = MPI_Wtime() - began;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds / (double)calls;
}

/* Doubles `*calls` until a run takes `least` seconds; the shorter runs warm up. */
static inline double time_for(void (*call)(const void *), const void *argument, double least,
                              int64_t *calls)
{
    for (*calls = 1;; *calls *= 2) {
        double seconds = time_calls(call, argument, *calls);
        if (seconds * (double)*calls >= least)
            return seconds;
    }
}
