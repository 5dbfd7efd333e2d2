/* What the parts of the verifier share. A `rank` here counts through both groups. */
#pragma once

#include "coll/verifier/verify.h"

static inline int trial_ranks(const struct trial *trial)
{
    return trial->problem.size + trial->problem.remote_size;
}

/* The problem as this rank sees it. */
struct problem trial_problem(const struct trial *trial, int rank);

/* The rank that a peer in this rank's schedule stands for. */
static inline int trial_peer(const struct trial *trial, int rank, int peer)
{
    return rank < trial->problem.size ? peer : (peer + trial->problem.size) % trial_ranks(trial);
}

/* Numbers the chunks of all areas in a row. Returns, by area, the number that its chunk 0 would
 * have, and after those how many there are. The caller frees it. */
int *number_chunks(const struct schedule *schedule);

/* steps.c: all that can be seen in one rank's schedule. */
enum status check_steps(const struct trial *trial, int rank);

/* streams.c: the promise of ALGORITHM_STREAMS. */
enum status check_streams(const struct trial *trial);

/* meaning.c: what each collective must do. */

/* Chunk `piece` of some ranks' inputs. Term 0 is nothing, term r + 1 is the input of rank r, and
 * later ones are reductions; two are the same expression just when they have the same number. */
struct value {
    int term, piece;
};

struct terms {
    int inputs, count, capacity;
    struct term {
        int left, right;
        int seen; /* in which walk */
    } * all;
    int *table; /* a hash table of twice the capacity */
    int walks;
};

void terms_init(struct terms *terms, int inputs);
void terms_free(struct terms *terms);
int terms_reduce(struct terms *terms, int left, int right);

/* Whether the rank has this side at all, and whether it may write to it. */
bool has_side(const struct problem *problem, int side);
bool may_write(const struct problem *problem, int side);

struct value initial_value(const struct problem *problem, int rank, int side, int chunk);

/* Whether the value is known to have the size of this chunk of a side. */
bool value_fits(const struct trial *trial, const struct problem *problem, int rank, int side,
                int chunk, struct value value);

/* `outputs` are each rank's chunks of OUTPUT at the end. */
enum status check_outputs(const struct trial *trial, struct terms *terms, struct value **outputs);
