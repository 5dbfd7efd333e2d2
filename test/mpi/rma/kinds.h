/* The kinds of window, so that a test can run on each. */
#pragma once

#include "support/harness.h"

enum kind { ON_MALLOC, ON_ALLOC_MEM, ALLOCATED, DYNAMIC, SHARED, KINDS };

/* Over MPI_COMM_WORLD, with errors that return. It starts as zeroes. */
struct window {
    enum kind kind;
    MPI_Win handle;
    void *base;
    MPI_Aint *starts; /* the displacement of each rank's first byte; units are bytes */
};

struct window window_open(enum kind kind, MPI_Aint bytes);
void window_close(struct window *window);

/* Runs `test` on a new window of each kind that the job's hosts allow. */
void on_each_kind(MPI_Aint bytes, void (*test)(const struct window *window));

bool on_one_host(void);
MPI_Group group_of(int rank);

static inline int next_rank(void)
{
    return (world_rank + 1) % world_size;
}

static inline int previous_rank(void)
{
    return (world_rank + world_size - 1) % world_size;
}
