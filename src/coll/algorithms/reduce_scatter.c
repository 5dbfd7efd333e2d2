/* Reductions that leave each rank one block of the result. */
#include "coll/algorithms/stages.h"
#include "coll/algorithms/tables.h"
#include "coll/model.h"

static void ring(struct builder *b)
{
    struct party party = everyone_by_host(b);
    ring_reduce_scatter(b, party, party.ranks, b->output, sched_scratch(b, b->input), b->input);
}

static double others_bytes(const struct model *m)
{
    return (m->all.size - 1) * m->bytes;
}

static double ring_cost(const struct model *m)
{
    return cost_serial(m->ring, m->ring.size - 1, others_bytes(m)) + cost_reduce(others_bytes(m));
}

static void pairwise(struct builder *b)
{
    pairwise_reduce_scatter(b, everyone(b), NULL, b->output, b->input);
}

static double pairwise_cost(const struct model *m)
{
    return cost_parallel(m->all, m->all.size - 1, others_bytes(m)) + cost_reduce(others_bytes(m));
}

/* Along each edge of the cube, longest first, partners each reduce the half of their blocks that
 * belongs to their own side. */
static void halving(struct builder *b)
{
    struct cube cube = cube_of(everyone(b));
    struct span work = sched_scratch(b, b->input);
    struct span mine = fold_pairs(b, cube, work, b->input);
    if (cube.me == NOBODY) {
        sched_recv(b, cube.twin, b->output);
        return;
    }
    for (int edge = cube.size / 2; edge > 0; edge /= 2) {
        int partner = cube_rank(cube, cube.me ^ edge), kept = cube.me & -edge;
        sched_send(b, partner, cube_shares(cube, mine, kept ^ edge, edge));
        sched_recv_reduce(b, partner, MESSAGE_LEFT, cube_shares(cube, work, kept, edge),
                          cube_shares(cube, mine, kept, edge));
        mine = work;
    }
    if (cube.twin != NOBODY)
        sched_send(b, cube.twin, span_at(mine, cube.twin));
    sched_copy(b, b->output, span_at(mine, b->rank));
}

static double halving_cost(const struct model *m)
{
    bool pairs = cost_has_pairs(m->all);
    double moved = others_bytes(m) + pairs * m->all.size * m->bytes;
    return cost_serial(m->all, cost_rounds(m->all) + pairs, moved) + cost_reduce(moved) +
           cost_copy(m->bytes);
}

/* Everything goes up the tree, and the blocks come down it. */
static void tree(struct builder *b)
{
    struct span work = sched_scratch(b, b->input);
    struct span total = tree_reduce(b, binomial_tree(everyone(b)), work, b->input);
    tree_scatter(b, everyone(b), b->output, b->rank == 0 ? total : work);
}

static double tree_cost_in(struct network network, double all_bytes, double own_bytes)
{
    return cost_tree(network, all_bytes) + cost_rounds(network) * cost_reduce(all_bytes) +
           cost_serial(network, cost_rounds(network), own_bytes);
}

static double tree_cost(const struct model *m)
{
    return tree_cost_in(m->all, m->all.size * m->bytes, others_bytes(m));
}

/* Each host reduces to its leader, which reduces its host's blocks with the other leaders. */
static void two_level(struct builder *b)
{
    struct party host = my_host(b), leaders = host_leaders(b);
    struct span total = tree_reduce(b, binomial_tree(host), sched_blocks(b, b->size), b->input);
    struct span ours = {0};
    if (leaders.me != NOBODY) {
        ours = sched_blocks(b, host.size);
        pairwise_reduce_scatter(b, leaders, sched_placement(b)->starts, ours,
                                sort_by_host(b, total));
    }
    tree_scatter(b, host, b->output, ours);
}

static double two_level_cost(const struct model *m)
{
    double all_bytes = m->all.size * m->bytes;
    return tree_cost_in(m->local, all_bytes, m->local.size * m->bytes) +
           cost_parallel(m->leaders, m->leaders.size - 1, all_bytes) + cost_reduce(all_bytes);
}

/* The two groups cut one length of vector into blocks, each in its own way. */
static void between_groups(struct builder *b)
{
    struct span total = group_reduce(b), theirs = sched_scratch(b, b->input);
    if (b->rank == 0) {
        sched_send(b, remote(b, 0), total);
        sched_recv(b, remote(b, 0), theirs);
    }
    tree_scatter(b, everyone(b), b->output, theirs);
}

const struct algorithm reduce_scatter_algorithms[] = {
    {"pairwise", pairwise, pairwise_cost, ORDER_LEFT_FOLD,
     ALGORITHM_IRREGULAR | ALGORITHM_SEGMENTS | ALGORITHM_STREAMS | ALGORITHM_ALL_PAIRS},
    {"ring", ring, ring_cost, ORDER_ANY,
     ALGORITHM_IRREGULAR | ALGORITHM_SEGMENTS | ALGORITHM_STREAMS},
    {"halving", halving, halving_cost, ORDER_ANY, ALGORITHM_IRREGULAR},
    {"tree", tree, tree_cost, ORDER_BY_RANK, ALGORITHM_IRREGULAR},
    {"two_level", two_level, two_level_cost, ORDER_BY_RANK, ALGORITHM_BY_HOST},
    {"tree", between_groups, cost_unrivalled, ORDER_LEFT_FOLD,
     ALGORITHM_IRREGULAR | ALGORITHM_INTER},
    {0},
};
