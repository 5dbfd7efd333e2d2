/* The model of a group or a communicator: a list of world ranks. */
#pragma once

#include "support/harness.h"
#include "support/random.h"

enum { MAX_RANKS = 16 };

struct members {
    int size;
    int ranks[MAX_RANKS];
};

/* The world ranks `first`, `first + stride`, ... below `end`. */
struct members members_between(int first, int end, int stride);

/* Some of the world's ranks, in any order. */
struct members members_random(uint64_t *state, int size);
struct members members_slice(struct members members, int from, int to);

/* MPI_UNDEFINED if it is not there. */
int members_find(struct members members, int rank);

MPI_Group members_group(struct members members);

/* Checks the group, and frees it. */
void consume_group(MPI_Group group, struct members expected);

/* Checks the groups, and that messages and collectives reach just them; or that `comm` is null if
 * this rank is no member. `remote` is empty in an intracommunicator. */
void check_comm(MPI_Comm comm, struct members local, struct members remote);

/* The same, and frees it. */
void consume_comm(MPI_Comm comm, struct members local, struct members remote);

#define NOBODY ((struct members){0})
#define EVERYBODY members_between(0, world_size, 1)
