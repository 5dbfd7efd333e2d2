/* The communication patterns that bench.c times. They use only standard MPI. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MOST_IN_FLIGHT = 64, QUEUE_DEPTH = 4096 };

struct trial {
    int rank, ranks;
    int partner; /* the first and last ranks have each other; the rest, MPI_PROC_NULL */
    int bytes;
    int blocks; /* of that size, in each buffer */
    char *out, *in;
    long round;      /* goes into the data, so that those of an earlier round do not pass */
    bool exhaustive; /* write and check every element, and not a sample */
};

struct pattern {
    const char *name;
    int (*run)(const struct trial *trial); /* one round; returns how many operations it was */
    enum { ONE_BLOCK, TWO_BLOCKS, BLOCK_PER_RANK, BLOCK_PER_MESSAGE, BLOCK_PER_RECEIVE } room;
    bool collective; /* or else it involves only the partners */
};

/* NULL if there is none. */
const struct pattern *pattern_find(const char *name);

/* Collective. Frees what the last pattern kept between its rounds. */
void patterns_finish(void);

/* The same among those of files.c. */
const struct pattern *file_pattern_find(const char *name);
