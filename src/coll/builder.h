/* What algorithms write schedules with. An algorithm lists its steps as if they ran one after
 * another; the builder makes each wait for just the earlier ones whose chunks it shares. */
#pragma once

#include "coll/algorithm.h"

struct builder {
    const struct problem *problem;
    int rank, size, root;
    int channel; /* of the steps to come */

    /* All of the user's data; in place, one may lie in the other. In a reduction to a root, the
     * other ranks' `output` is scratch. */
    struct span input, output;
};

/* Cuts the vector into this many chunks instead of one. Call before anything else. */
void sched_cut(struct builder *b, int chunks);

/* Room for chunks of the same sizes as these. */
struct span sched_scratch(struct builder *b, struct span like);

/* Room for blocks, or uncut vectors, that all have one size. */
struct span sched_blocks(struct builder *b, int count);

/* Never NULL, unlike the problem's. */
const struct placement *sched_placement(struct builder *b);

void sched_send(struct builder *b, int peer, struct span data);
void sched_recv(struct builder *b, int peer, struct span data);
void sched_copy(struct builder *b, struct span to, struct span from); /* which may be the same */
void sched_reduce(struct builder *b, struct span result, struct span left, struct span right);

/* Sends a partial result that this rank has no more use for. */
void sched_pass_on(struct builder *b, int peer, struct span data);

/* Which operand a message is. */
enum side { MESSAGE_LEFT, MESSAGE_RIGHT };

static inline enum side side_of(int sender, int receiver)
{
    return sender < receiver ? MESSAGE_LEFT : MESSAGE_RIGHT;
}

/* Reduces a message with `mine`, which may be `result`. */
void sched_recv_reduce(struct builder *b, int peer, enum side side, struct span result,
                       struct span mine);

/* Later steps wait for all earlier ones. */
void sched_fence(struct builder *b);
