/* Gathers and scatters, which are each other's mirror images. */
#include "coll/algorithms/stages.h"
#include "coll/algorithms/tables.h"
#include "coll/model.h"

static void linear_gather(struct builder *b)
{
    if (b->rank != b->root) {
        sched_send(b, b->root, b->input);
        return;
    }
    for (int rank = 0; rank < b->size; rank++)
        if (rank != b->root)
            sched_recv(b, rank, span_at(b->output, rank));
    sched_copy(b, span_at(b->output, b->root), b->input);
}

static void linear_scatter(struct builder *b)
{
    if (b->rank != b->root) {
        sched_recv(b, b->root, b->output);
        return;
    }
    for (int rank = 0; rank < b->size; rank++)
        if (rank != b->root)
            sched_send(b, rank, span_at(b->input, rank));
    sched_copy(b, b->output, span_at(b->input, b->root));
}

static double linear_cost(const struct model *m)
{
    return cost_parallel(m->ring, m->all.size - 1, (m->all.size - 1) * m->bytes);
}

static struct span on_root(const struct builder *b, struct span blocks)
{
    return b->rank == b->root ? blocks : (struct span){0};
}

static void binomial_gather(struct builder *b)
{
    tree_gather(b, everyone(b), on_root(b, b->output), b->input);
}

static void binomial_scatter(struct builder *b)
{
    tree_scatter(b, everyone(b), b->output, on_root(b, b->input));
}

/* Blocks wait in scratch on the way, which about doubles the traffic on the longest path. */
static double tree_cost_in(struct network network, double bytes)
{
    return cost_serial(network, cost_rounds(network), 2 * (network.size - 1) * bytes);
}

static double tree_cost(const struct model *m)
{
    return tree_cost_in(m->all, m->bytes);
}

/* Each leader gathers its host's blocks, and sends them to the root as one message. */
static void two_level_gather(struct builder *b)
{
    struct party host = my_host(b), leaders = host_leaders(b);
    if (b->rank != b->root) {
        struct span ours = leaders.me == NOBODY ? (struct span){0} : sched_blocks(b, host.size);
        tree_gather(b, host, ours, b->input);
        if (leaders.me != NOBODY)
            sched_send(b, b->root, ours);
        return;
    }
    const int *starts = sched_placement(b)->starts;
    struct span by_host = room_by_host(b, b->output);
    tree_gather(b, host, shares(by_host, starts, leaders.me, 1), b->input);
    for (int other = 0; other < leaders.size; other++)
        if (other != leaders.me)
            sched_recv(b, party_rank(leaders, other), shares(by_host, starts, other, 1));
    sort_by_rank(b, b->output, by_host);
}

static void two_level_scatter(struct builder *b)
{
    struct party host = my_host(b), leaders = host_leaders(b);
    if (b->rank != b->root) {
        struct span ours = leaders.me == NOBODY ? (struct span){0} : sched_blocks(b, host.size);
        if (leaders.me != NOBODY)
            sched_recv(b, b->root, ours);
        tree_scatter(b, host, b->output, ours);
        return;
    }
    const int *starts = sched_placement(b)->starts;
    struct span by_host = sort_by_host(b, b->input);
    for (int other = 0; other < leaders.size; other++)
        if (other != leaders.me)
            sched_send(b, party_rank(leaders, other), shares(by_host, starts, other, 1));
    struct span ours = shares(by_host, starts, leaders.me, 1);
    tree_scatter(b, host, b->problem->in_place ? span_at(ours, host.me) : b->output, ours);
}

static double two_level_cost(const struct model *m)
{
    return tree_cost_in(m->local, m->bytes) +
           cost_parallel(m->leaders, m->leaders.size - 1, m->all.size * m->bytes);
}

static void gather_between_groups(struct builder *b)
{
    if (b->root >= 0)
        sched_send(b, remote(b, b->root), b->input);
    for (int rank = 0; b->root == RANK_ROOT && rank < b->output.count; rank++)
        sched_recv(b, remote(b, rank), span_at(b->output, rank));
}

static void scatter_between_groups(struct builder *b)
{
    if (b->root >= 0)
        sched_recv(b, remote(b, b->root), b->output);
    for (int rank = 0; b->root == RANK_ROOT && rank < b->input.count; rank++)
        sched_send(b, remote(b, rank), span_at(b->input, rank));
}

const struct algorithm gather_algorithms[] = {
    {"linear", linear_gather, linear_cost, ORDER_ANY, ALGORITHM_IRREGULAR},
    {"tree", binomial_gather, tree_cost, ORDER_ANY, 0},
    {"two_level", two_level_gather, two_level_cost, ORDER_ANY, ALGORITHM_BY_HOST},
    {"linear", gather_between_groups, cost_unrivalled, ORDER_ANY,
     ALGORITHM_IRREGULAR | ALGORITHM_INTER},
    {0},
};

const struct algorithm scatter_algorithms[] = {
    {"linear", linear_scatter, linear_cost, ORDER_ANY, ALGORITHM_IRREGULAR},
    {"tree", binomial_scatter, tree_cost, ORDER_ANY, 0},
    {"two_level", two_level_scatter, two_level_cost, ORDER_ANY, ALGORITHM_BY_HOST},
    {"linear", scatter_between_groups, cost_unrivalled, ORDER_ANY,
     ALGORITHM_IRREGULAR | ALGORITHM_INTER},
    {0},
};
