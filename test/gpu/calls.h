/* What the MPI tests on device memory share. They see whether results are right; the scripts that
 * run them see from the log which executor gave them. */
#pragma once

#include "gpu/device.h"
#include "gpu/model.h"
#include "support/harness.h"

extern const MPI_Datatype types[NUMBERS];
extern const MPI_Op ops[OPERATIONS];

/* Runs the example on `comm`, and checks the result. */
void check_example(MPI_Comm comm, struct example example);

/* In device memory: the integers start, start + 1 and so on. */
int *new_sequence(int start, int count);
void check_sequence(const int *on_device, int start, int step, int count);

int sum_of_ranks(void);

/* Collective. */
size_t free_device_memory(void);

static inline int next_rank(void)
{
    return (world_rank + 1) % world_size;
}

static inline int previous_rank(void)
{
    return (world_rank + world_size - 1) % world_size;
}
