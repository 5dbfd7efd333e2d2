/* A schedule as passes over the data, for an executor that goes through it in order and reads
 * messages straight from FIFOs. For the algorithms marked ALGORITHM_STREAMS the verifier proves
 * that every span is one chunk, and that FIFOs of FIFO_DEPTH messages are enough. */
#pragma once

#include "coll/schedule.h"

enum { FIFO_DEPTH = 2, PASS_MAX_ENDS = 32 };

/* A message from or to `peer`; or, if that is NOBODY, the span itself. */
struct pass_end {
    int peer;
    struct span span;
};

/* Folds the sources in their order, and gives the value to every destination. It does not keep
 * which of two operands is the left, so the operator must commute. */
struct pass {
    int channel;
    int source_count, destination_count;
    struct pass_end sources[PASS_MAX_ENDS], destinations[PASS_MAX_ENDS];
};

/* Fuses as many steps as it can from step `*next` on, and moves `*next` on. False after the last.
 */
bool schedule_next_pass(const struct schedule *schedule, int *next, struct pass *pass);
