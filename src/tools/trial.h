/* One collective on floats, through the public calls, and the result that it should have. */
#pragma once

#include <mpi.h>

#include "coll/coll.h"

struct trial {
    enum coll_kind kind;
    MPI_Comm comm; /* for a neighbour collective, a periodic line */
    int rank, size;
    int64_t count; /* of a block */
    bool device;
    float *host_input, *host_output;
    float *input, *output; /* the same, or on the device */
};

/* How many blocks the larger of a rank's two buffers has. */
int trial_blocks(enum coll_kind kind, int ranks);

/* From algorithm bandwidth to bus bandwidth, as in nccl-tests. */
double trial_bus_factor(enum coll_kind kind, int ranks);

/* Makes buffers of `bytes`, or ends the job. For the device, call on all ranks. */
void trial_open(struct trial *trial, int64_t bytes);
void trial_close(struct trial *trial);

void trial_call(const void *trial);

/* Fills the buffers, makes one call, and counts the wrong elements on all ranks. */
int64_t trial_count_wrong(const struct trial *trial);
