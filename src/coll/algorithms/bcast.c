/* Broadcasts. */
#include "coll/algorithms/stages.h"
#include "coll/algorithms/tables.h"
#include "coll/model.h"

static void tree(struct builder *b)
{
    tree_bcast(b, binomial_tree(everyone(b)), b->output);
}

static double tree_cost(const struct model *m)
{
    return cost_tree(m->all, m->bytes);
}

/* Segments follow one another round the ring. */
static void ring(struct builder *b)
{
    tree_bcast(b, chain(everyone_by_host(b)), b->output);
}

static double ring_cost(const struct model *m)
{
    return cost_pipeline(m, m->ring, m->ring.size - 1);
}

/* Half of the vector goes down each tree, so no rank sends more than it receives. */
static void double_tree(struct builder *b)
{
    sched_cut(b, CHANNELS);
    for (b->channel = 0; b->channel < CHANNELS; b->channel++)
        tree_bcast(b, binary_tree(everyone_by_host(b), b->channel), span_at(b->output, b->channel));
}

static double double_tree_cost(const struct model *m)
{
    return cost_pipeline(m, m->all, cost_rounds(m->all) + 1);
}

static void two_level(struct builder *b)
{
    struct party leaders = host_leaders(b);
    if (leaders.me != NOBODY)
        tree_bcast(b, binomial_tree(leaders), b->output);
    tree_bcast(b, binomial_tree(my_host(b)), b->output);
}

static double two_level_cost(const struct model *m)
{
    return cost_tree(m->leaders, m->bytes) + cost_tree(m->local, m->bytes);
}

/* Two binary trees across the hosts, and a chain inside each. */
static void two_level_bulk(struct builder *b)
{
    struct party leaders = host_leaders(b);
    sched_cut(b, CHANNELS);
    for (b->channel = 0; b->channel < CHANNELS; b->channel++) {
        struct span half = span_at(b->output, b->channel);
        if (leaders.me != NOBODY)
            tree_bcast(b, binary_tree(leaders, b->channel), half);
        tree_bcast(b, chain(my_host(b)), half);
    }
}

static double two_level_bulk_cost(const struct model *m)
{
    return cost_pipeline(m, m->leaders, cost_rounds(m->leaders) + 1) +
           (m->local.size - 1) * cost_serial(m->local, 1, MIN(m->bytes, m->slice));
}

static void between_groups(struct builder *b)
{
    if (b->root == RANK_ROOT)
        sched_send(b, remote(b, 0), b->output);
    if (b->root < 0)
        return;
    if (b->rank == 0)
        sched_recv(b, remote(b, b->root), b->output);
    tree(b);
}

const struct algorithm bcast_algorithms[] = {
    {"tree", tree, tree_cost, ORDER_ANY, ALGORITHM_STREAMS},
    {"ring", ring, ring_cost, ORDER_ANY, ALGORITHM_SEGMENTS | ALGORITHM_STREAMS},
    {"double_tree", double_tree, double_tree_cost, ORDER_ANY,
     ALGORITHM_SEGMENTS | ALGORITHM_STREAMS},
    {"two_level", two_level, two_level_cost, ORDER_ANY, ALGORITHM_BY_HOST},
    {"two_level_bulk", two_level_bulk, two_level_bulk_cost, ORDER_ANY,
     ALGORITHM_BY_HOST | ALGORITHM_SEGMENTS},
    {"tree", between_groups, cost_unrivalled, ORDER_ANY, ALGORITHM_INTER},
    {0},
};
