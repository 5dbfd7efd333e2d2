#include "coll/algorithms/stages.h"

enum { HOPS_IN_FLIGHT = 32 };

void throttle(struct builder *b, int hop)
{
    if (hop % HOPS_IN_FLIGHT == 0)
        sched_fence(b);
}

void tree_bcast(struct builder *b, struct tree tree, struct span data)
{
    if (tree.parent != NOBODY)
        sched_recv(b, tree.parent, data);
    for (int i = 0; i < tree.children; i++)
        sched_send(b, tree.child[i].rank, data);
}

struct span tree_reduce(struct builder *b, struct tree tree, struct span work, struct span mine)
{
    for (int i = tree.children - 1; i >= 0; i--) {
        int child = tree.child[i].rank;
        sched_recv_reduce(b, child, side_of(child, b->rank), work, mine);
        mine = work;
    }
    if (tree.parent != NOBODY)
        sched_pass_on(b, tree.parent, mine);
    return mine;
}

/* Where this rank holds the blocks of its subtree. */
static struct span subtree(struct builder *b, const struct tree *tree, struct span all,
                           struct span mine)
{
    if (all.count)
        return span_part(all, tree->first, tree->count);
    return tree->children ? sched_blocks(b, tree->count) : mine;
}

void tree_gather(struct builder *b, struct party party, struct span all, struct span mine)
{
    struct tree tree = binomial_tree(party);
    struct span blocks = subtree(b, &tree, all, mine);
    sched_copy(b, span_at(blocks, party.me - tree.first), mine);
    for (const struct child *child = tree.child; child < tree.child + tree.children; child++)
        sched_recv(b, child->rank, span_part(blocks, child->first - tree.first, child->count));
    if (tree.parent != NOBODY)
        sched_send(b, tree.parent, blocks);
}

void tree_scatter(struct builder *b, struct party party, struct span mine, struct span all)
{
    struct tree tree = binomial_tree(party);
    struct span blocks = subtree(b, &tree, all, mine);
    if (tree.parent != NOBODY)
        sched_recv(b, tree.parent, blocks);
    for (const struct child *child = tree.child; child < tree.child + tree.children; child++)
        sched_send(b, child->rank, span_part(blocks, child->first - tree.first, child->count));
    sched_copy(b, mine, span_at(blocks, party.me - tree.first));
}

static void fold_from_left(struct builder *b, struct party party, struct span result,
                           struct span mine)
{
    /* The running total may not overwrite this rank's operand before its turn. */
    struct span total = span_equal(result, mine) && party.me > 1 ? sched_scratch(b, mine) : result;
    struct span so_far = mine;
    if (party.me > 0) {
        so_far = span_equal(total, mine) ? sched_scratch(b, mine) : total;
        sched_recv(b, party_rank(party, 0), so_far);
    }
    for (int member = 1; member < party.size; member++) {
        if (member == party.me) {
            total = result;
            sched_reduce(b, total, so_far, mine);
        } else {
            sched_recv_reduce(b, party_rank(party, member), MESSAGE_RIGHT, total, so_far);
        }
        so_far = total;
    }
    sched_copy(b, result, so_far);
}

void linear_reduce(struct builder *b, struct party party, struct span result, struct span mine)
{
    if (party.me == party.root)
        fold_from_left(b, party, result, mine);
    else
        sched_send(b, party.root_rank, mine);
}

void pairwise_reduce_scatter(struct builder *b, struct party party, const int *starts,
                             struct span result, struct span all)
{
    for (int hop = 1; hop < party.size; hop++)
        sched_send(b, party_peer(party, hop), shares(all, starts, party_after(party, hop), 1));
    fold_from_left(b, party, result, shares(all, starts, party.me, 1));
}

/* Sends or receives the shares of `count` members from `first` on, in two parts if they wrap. */
static void move_round(struct builder *b, void (*move)(struct builder *, int, struct span),
                       int peer, struct party party, const int *starts, struct span all, int first,
                       int count)
{
    int before_end = MIN(count, party.size - first);
    move(b, peer, shares(all, starts, first, before_end));
    if (count > before_end)
        move(b, peer, shares(all, starts, 0, count - before_end));
}

/* A member that holds the shares of the `held` members from itself on gets as many again from the
 * member that follows them. Every share goes straight to its place, so nothing is rotated. */
void bruck_allgather(struct builder *b, struct party party, const int *starts, struct span all)
{
    for (int held = 1; held < party.size; held *= 2) {
        int count = MIN(held, party.size - held), source = party_after(party, held);
        move_round(b, sched_send, party_peer(party, -held), party, starts, all, party.me, count);
        move_round(b, sched_recv, party_rank(party, source), party, starts, all, source, count);
    }
}

static struct span ring_chunk(struct party ring, const int *owned, struct span all, int distance)
{
    int member = party_after(ring, distance);
    return span_at(all, owned ? owned[member] : member);
}

/* Each chunk starts just after its owner, and gathers an operand from each member on its way round.
 * So the operator must commute. */
void ring_reduce_scatter(struct builder *b, struct party party, const int *owned,
                         struct span result, struct span work, struct span all)
{
    if (party.size == 1) {
        sched_copy(b, result, all);
        return;
    }
    int next = party_peer(party, 1), previous = party_peer(party, -1);
    sched_send(b, next, ring_chunk(party, owned, all, -1));
    for (int hop = 2; hop < party.size; hop++) {
        struct span partial = ring_chunk(party, owned, work, -hop);
        sched_recv_reduce(b, previous, MESSAGE_LEFT, partial, ring_chunk(party, owned, all, -hop));
        sched_pass_on(b, next, partial);
    }
    sched_recv_reduce(b, previous, MESSAGE_LEFT, result, ring_chunk(party, owned, all, 0));
}

void ring_allgather(struct builder *b, struct party party, const int *owned, struct span all)
{
    for (int hop = 1; hop < party.size; hop++) {
        sched_send(b, party_peer(party, 1), ring_chunk(party, owned, all, 1 - hop));
        sched_recv(b, party_peer(party, -1), ring_chunk(party, owned, all, -hop));
    }
}

struct span room_by_host(struct builder *b, struct span blocks)
{
    return sched_placement(b)->in_order ? blocks : sched_blocks(b, b->size);
}

struct span sort_by_host(struct builder *b, struct span blocks)
{
    struct span by_host = room_by_host(b, blocks);
    for (int i = 0; i < b->size; i++)
        sched_copy(b, span_at(by_host, i), span_at(blocks, sched_placement(b)->ranks[i]));
    return by_host;
}

void sort_by_rank(struct builder *b, struct span blocks, struct span by_host)
{
    for (int i = 0; i < b->size; i++)
        sched_copy(b, span_at(blocks, sched_placement(b)->ranks[i]), span_at(by_host, i));
}

struct span group_reduce(struct builder *b)
{
    struct span work = sched_scratch(b, b->input);
    if (b->problem->order != ORDER_LEFT_FOLD)
        return tree_reduce(b, binomial_tree(everyone(b)), work, b->input);
    linear_reduce(b, everyone(b), work, b->input);
    return work;
}

struct span fold_pairs(struct builder *b, struct cube cube, struct span work, struct span mine)
{
    if (cube.twin == NOBODY)
        return mine;
    if (cube.me == NOBODY)
        sched_send(b, cube.twin, mine);
    else
        sched_recv_reduce(b, cube.twin, MESSAGE_LEFT, work, mine);
    return work;
}

void unfold_pairs(struct builder *b, struct cube cube, struct span result)
{
    if (cube.me == NOBODY)
        sched_recv(b, cube.twin, result);
    else if (cube.twin != NOBODY)
        sched_send(b, cube.twin, result);
}
