/* Reductions to a root. */
#include "coll/algorithms/stages.h"
#include "coll/algorithms/tables.h"
#include "coll/model.h"

static void up_tree(struct builder *b, struct tree tree, struct span output, struct span mine)
{
    struct span total = tree_reduce(b, tree, output, mine);
    if (tree.parent == NOBODY)
        sched_copy(b, output, total);
}

static void tree(struct builder *b)
{
    up_tree(b, binomial_tree(everyone(b)), b->output, b->input);
}

static double tree_cost(const struct model *m)
{
    return cost_tree(m->all, m->bytes) + cost_rounds(m->all) * cost_reduce(m->bytes);
}

/* Segments follow one another round the ring, to the root. */
static void ring(struct builder *b)
{
    up_tree(b, chain(everyone_by_host(b)), b->output, b->input);
}

static double ring_cost(const struct model *m)
{
    return cost_pipeline(m, m->ring, m->ring.size - 1) + cost_reduce(m->bytes) +
           (m->ring.size - 2) * cost_reduce(MIN(m->bytes, m->slice));
}

static void double_tree(struct builder *b)
{
    sched_cut(b, CHANNELS);
    for (b->channel = 0; b->channel < CHANNELS; b->channel++)
        up_tree(b, binary_tree(everyone_by_host(b), b->channel), span_at(b->output, b->channel),
                span_at(b->input, b->channel));
}

static double double_tree_cost(const struct model *m)
{
    return cost_pipeline(m, m->all, cost_rounds(m->all) + 1) + cost_reduce(m->bytes) +
           cost_rounds(m->all) * cost_reduce(MIN(m->bytes, m->slice));
}

static void linear(struct builder *b)
{
    linear_reduce(b, everyone(b), b->output, b->input);
}

static double linear_cost(const struct model *m)
{
    double bytes = (m->all.size - 1) * m->bytes;
    return cost_parallel(m->all, m->all.size - 1, bytes) + cost_reduce(bytes);
}

/* Each rank reduces one chunk, and sends it to the root. */
static void pairwise(struct builder *b)
{
    sched_cut(b, b->size);
    pairwise_reduce_scatter(b, everyone(b), NULL, span_at(b->output, b->rank), b->input);
    if (b->rank != b->root)
        sched_send(b, b->root, span_at(b->output, b->rank));
    for (int rank = 0; b->rank == b->root && rank < b->size; rank++)
        if (rank != b->root)
            sched_recv(b, rank, span_at(b->output, rank));
}

static double pairwise_cost(const struct model *m)
{
    double bytes = m->bytes * (m->all.size - 1) / m->all.size;
    return 2 * cost_parallel(m->all, m->all.size - 1, bytes) + cost_reduce(bytes);
}

static void two_level(struct builder *b)
{
    struct party leaders = host_leaders(b);
    struct span total = tree_reduce(b, binomial_tree(my_host(b)), b->output, b->input);
    if (leaders.me != NOBODY)
        up_tree(b, binomial_tree(leaders), b->output, total);
}

static double two_level_cost(const struct model *m)
{
    return cost_tree(m->local, m->bytes) + cost_tree(m->leaders, m->bytes) +
           (cost_rounds(m->local) + cost_rounds(m->leaders)) * cost_reduce(m->bytes);
}

static void between_groups(struct builder *b)
{
    if (b->root == RANK_ROOT)
        sched_recv(b, remote(b, 0), b->output);
    if (b->root < 0)
        return;
    struct span total = group_reduce(b);
    if (b->rank == 0)
        sched_send(b, remote(b, b->root), total);
}

const struct algorithm reduce_algorithms[] = {
    {"tree", tree, tree_cost, ORDER_BY_RANK, ALGORITHM_SEGMENTS | ALGORITHM_STREAMS},
    {"linear", linear, linear_cost, ORDER_LEFT_FOLD,
     ALGORITHM_SEGMENTS | ALGORITHM_STREAMS | ALGORITHM_ALL_PAIRS},
    {"ring", ring, ring_cost, ORDER_ANY, ALGORITHM_SEGMENTS | ALGORITHM_STREAMS},
    {"double_tree", double_tree, double_tree_cost, ORDER_ANY,
     ALGORITHM_SEGMENTS | ALGORITHM_STREAMS},
    {"pairwise", pairwise, pairwise_cost, ORDER_LEFT_FOLD, ALGORITHM_SEGMENTS},
    {"two_level", two_level, two_level_cost, ORDER_BY_RANK, ALGORITHM_SEGMENTS | ALGORITHM_BY_HOST},
    {"tree", between_groups, cost_unrivalled, ORDER_LEFT_FOLD,
     ALGORITHM_SEGMENTS | ALGORITHM_INTER},
    {0},
};
