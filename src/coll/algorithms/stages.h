/* The stages that algorithms are made of. Only a party's members call them.
 *
 * Where a span holds a share for each member, member i has chunk i, or with `starts` the chunks
 * from starts[i] up to starts[i + 1]. */
#pragma once

#include "coll/algorithms/party.h"

static inline struct span shares(struct span all, const int *starts, int member, int count)
{
    if (!starts)
        return span_part(all, member, count);
    return span_part(all, starts[member], starts[member + count] - starts[member]);
}

/* Ends hop 1, 2... of an exchange with many peers, so that only so many messages are in flight. */
void throttle(struct builder *b, int hop);

void tree_bcast(struct builder *b, struct tree tree, struct span data);

/* Returns where the root has the result: in `work`, or still in `mine` if it is alone. */
struct span tree_reduce(struct builder *b, struct tree tree, struct span work, struct span mine);

/* `all` has a chunk for each member. Except on the root it may be empty, if all blocks are alike.
 */
void tree_gather(struct builder *b, struct party party, struct span all, struct span mine);
void tree_scatter(struct builder *b, struct party party, struct span mine, struct span all);

/* The root receives every operand, and folds them from the left. */
void linear_reduce(struct builder *b, struct party party, struct span result, struct span mine);

/* Each member receives every operand of its share, and folds them from the left. */
void pairwise_reduce_scatter(struct builder *b, struct party party, const int *starts,
                             struct span result, struct span all);

/* Each member begins with its own share in place. */
void bruck_allgather(struct builder *b, struct party party, const int *starts, struct span all);

/* Here member i has chunk owned[i], or chunk i. Partial results pass through `work`. */
void ring_reduce_scatter(struct builder *b, struct party party, const int *owned,
                         struct span result, struct span work, struct span all);
void ring_allgather(struct builder *b, struct party party, const int *owned, struct span all);

/* Two-level algorithms hold blocks host by host. These return `blocks` if the ranks lie that way
 * already, and otherwise scratch: empty, or filled from `blocks`. */
struct span room_by_host(struct builder *b, struct span blocks);
struct span sort_by_host(struct builder *b, struct span blocks);
void sort_by_rank(struct builder *b, struct span blocks, struct span by_host);

/* Between two groups: reduces this group's inputs to its first rank, and returns where they are. */
struct span group_reduce(struct builder *b);

/* Before a reduction in a cube, the first of each pair hands its operand to the second. Returns
 * where that one's operand now is. */
struct span fold_pairs(struct builder *b, struct cube cube, struct span work, struct span mine);

/* After it, the second hands back the result. */
void unfold_pairs(struct builder *b, struct cube cube, struct span result);
