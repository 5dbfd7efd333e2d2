/* The verifier: runs the schedules of all ranks on symbols instead of data, and proves that
 *
 *   - no two steps of a rank that touch one chunk, one of them writing, can overlap or change
 * order, so that one run stands for every run that the waits allow;
 *   - all steps end even if no message can leave before its receive has begun;
 *   - each chunk of each output holds the right inputs, each once, in the order that the problem
 *     demands, and in an allreduce bracketed alike on all ranks;
 *   - no value is put in a chunk of another size, and no buffer is touched that must not be. */
#pragma once

#include "coll/algorithm.h"

/* A call, as all ranks make it. Between two groups, the root is in the first, and the ranks of the
 * second are numbered after it. */
struct trial {
    struct problem problem; /* its `rank` is ignored, and its `neighbors` are an array, by rank */
    unsigned traits;        /* what is claimed for the schedules */
    struct schedule **schedules;
};

/* The schedules may be changed before trial_verify. */
struct trial trial_new(const struct algorithm *algorithm, const struct problem *problem);
void trial_free(struct trial *trial);

/* ERR_INTERN, with the first fault found. */
enum status trial_verify(const struct trial *trial);
