/* Communicators of every shape to run collectives on, with what a model must know of them. */
#pragma once

#include <stdint.h>

#include "support/harness.h"

enum { MAX_RANKS = 16, MAX_BLOCKS = 2 * MAX_RANKS };

enum arena_kind {
    ARENA_WORLD,
    ARENA_SHUFFLED,
    ARENA_PART,
    ARENA_INTER, /* with one rank, it is the world again */
    ARENA_GRID,
    ARENA_GRAPH,
    ARENA_DISTRIBUTED,
    ARENA_KINDS
};

struct arena {
    enum arena_kind kind;
    MPI_Comm comm;
    int rank, size;
    int partners; /* the size of the remote group, or else `size` */
    bool inter;
    int side; /* 0 or 1: which group of an intercommunicator this is */

    int in_degree, out_degree;
    int sources[MAX_BLOCKS], destinations[MAX_BLOCKS];
    int source_slots[MAX_BLOCKS]; /* which of each source's blocks comes here */
};

/* Collective over the world. */
struct arena arena_open(enum arena_kind kind, uint64_t seed);
void arena_close(struct arena *arena);

/* A random number that depends on just these three. */
uint64_t mix(uint64_t seed, uint64_t one, uint64_t other);
