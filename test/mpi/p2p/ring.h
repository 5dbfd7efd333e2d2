/* What the point-to-point tests share. Most run on a ring: each rank sends to the next and receives
 * from the previous one, so that a job of one rank sends to itself. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

#define WORLD MPI_COMM_WORLD
#define NEXT ((world_rank + 1) % world_size)
#define PREVIOUS ((world_rank + world_size - 1) % world_size)
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof(array)[0]))

enum {
    KiB = 1 << 10,
    MiB = 1 << 20,
    PATTERN_BYTES = 5 * MiB,
    LARGE = MiB + 3, /* no transport sends this much before it is matched */
    GUARD_BYTES = 64,
    BLANK = 0xa5,
};

/* Sizes that between them take every protocol. */
static const int SIZES[] = {0, 1, 40, 1000, 6000, 40000, 300000, LARGE};

/* PATTERN_BYTES of noise, which differ for each `seed` and have any alignment. */
const char *pattern(int seed);

/* Bytes that are BLANK, and GUARD_BYTES more of them. The caller frees them. */
char *new_blank(size_t bytes);

/* Arrived: the bytes are those of the pattern, and the guard behind them is still blank. */
#define CHECK_ARRIVED(data, bytes, seed) check_arrived(__FILE__, __LINE__, data, bytes, seed)
void check_arrived(const char *file, int line, const char *data, size_t bytes, int seed);

#define CHECK_STATUS(status, source, tag, bytes) \
    check_status(__FILE__, __LINE__, status, source, tag, bytes)
void check_status(const char *file, int line, const MPI_Status *status, int source, int tag,
                  MPI_Count bytes);

bool is_done(MPI_Request request);
bool was_cancelled(const MPI_Status *status);

/* Returns when all that the previous rank has sent so far has been announced here. */
void ring_catch_up(void);

/* A committed type of GAPPED_SIZE bytes in every GAPPED_EXTENT. */
enum { GAPPED_SIZE = 3, GAPPED_EXTENT = 5 };
MPI_Datatype new_gapped_type(void);

/* The first `bytes` of a pattern, laid out by that type in new blank memory of `elements`. */
char *new_gapped(size_t elements, size_t bytes, int seed);
