/* Gathers to all ranks. */
#include "coll/algorithms/devices.h"
#include "coll/algorithms/stages.h"
#include "coll/algorithms/tables.h"
#include "coll/model.h"

static void place_own_block(struct builder *b)
{
    sched_copy(b, span_at(b->output, b->rank), b->input);
}

static double others_bytes(const struct model *m)
{
    return (m->all.size - 1) * m->bytes;
}

/* Every rank sends its block straight to every other. */
static void linear(struct builder *b)
{
    struct party party = everyone(b);
    for (int hop = 1; hop < b->size; hop++) {
        sched_send(b, party_peer(party, hop), b->input);
        sched_recv(b, party_peer(party, -hop), span_at(b->output, party_peer(party, -hop)));
        throttle(b, hop);
    }
    place_own_block(b);
}

static double linear_cost(const struct model *m)
{
    return cost_parallel(m->all, 2 * m->all.size - 3, others_bytes(m));
}

static void ring(struct builder *b)
{
    struct party party = everyone_by_host(b);
    place_own_block(b);
    ring_allgather(b, party, party.ranks, b->output);
}

static double ring_cost(const struct model *m)
{
    return cost_serial(m->ring, m->ring.size - 1, others_bytes(m));
}

static void bruck(struct builder *b)
{
    place_own_block(b);
    bruck_allgather(b, everyone(b), NULL, b->output);
}

static double bruck_cost(const struct model *m)
{
    return cost_serial(m->all, cost_rounds(m->all), others_bytes(m));
}

/* Partners exchange all that they have along each edge of the cube in turn. */
static void doubling(struct builder *b)
{
    struct cube cube = cube_of(everyone(b));
    if (cube.me == NOBODY) {
        sched_send(b, cube.twin, b->input);
    } else {
        place_own_block(b);
        if (cube.twin != NOBODY)
            sched_recv(b, cube.twin, span_at(b->output, cube.twin));
    }
    for (int edge = 1; cube.me != NOBODY && edge < cube.size; edge *= 2) {
        int partner = cube_rank(cube, cube.me ^ edge), held = cube.me & -edge;
        sched_send(b, partner, cube_shares(cube, b->output, held, edge));
        sched_recv(b, partner, cube_shares(cube, b->output, held ^ edge, edge));
    }
    unfold_pairs(b, cube, b->output);
}

static double doubling_cost(const struct model *m)
{
    return bruck_cost(m) + cost_has_pairs(m->all) * cost_serial(m->all, 1, others_bytes(m));
}

static void tree(struct builder *b)
{
    tree_gather(b, everyone(b), b->output, b->input);
    tree_bcast(b, binomial_tree(everyone(b)), b->output);
}

static double tree_cost(const struct model *m)
{
    return bruck_cost(m) + cost_tree(m->all, m->all.size * m->bytes);
}

/* Each leader gathers its host's blocks, collects those of the others, and tells its host. */
static void two_level(struct builder *b)
{
    const struct placement *placement = sched_placement(b);
    struct party host = my_host(b), leaders = host_leaders(b);
    if (leaders.me == NOBODY) {
        tree_gather(b, host, (struct span){0}, b->input);
    } else {
        struct span by_host = room_by_host(b, b->output);
        tree_gather(b, host, shares(by_host, placement->starts, leaders.me, 1), b->input);
        bruck_allgather(b, leaders, placement->starts, by_host);
        sort_by_rank(b, b->output, by_host);
    }
    tree_bcast(b, binomial_tree(host), b->output);
}

static double two_level_cost(const struct model *m)
{
    double all_bytes = m->all.size * m->bytes;
    return cost_serial(m->local, cost_rounds(m->local), m->local.size * m->bytes) +
           cost_serial(m->leaders, cost_rounds(m->leaders), all_bytes) +
           cost_tree(m->local, all_bytes);
}

/* The first rank of each group gathers the other group's blocks, and tells its own. */
static void between_groups(struct builder *b)
{
    sched_send(b, remote(b, 0), b->input);
    for (int rank = 0; b->rank == 0 && rank < b->output.count; rank++)
        sched_recv(b, remote(b, rank), span_at(b->output, rank));
    tree_bcast(b, binomial_tree(everyone(b)), b->output);
}

const struct algorithm allgather_algorithms[] = {
    {"linear", linear, linear_cost, ORDER_ANY, ALGORITHM_IRREGULAR},
    {"doubling", doubling, doubling_cost, ORDER_ANY, ALGORITHM_IRREGULAR},
    {"bruck", bruck, bruck_cost, ORDER_ANY, ALGORITHM_IRREGULAR},
    {"ring", ring, ring_cost, ORDER_ANY, ALGORITHM_IRREGULAR | ALGORITHM_STREAMS},
    {"tree", tree, tree_cost, ORDER_ANY, ALGORITHM_IRREGULAR},
    {"two_level", two_level, two_level_cost, ORDER_ANY, ALGORITHM_BY_HOST},
    {"one_shot", allgather_one_shot, linear_cost, ORDER_ANY,
     ALGORITHM_STREAMS | ALGORITHM_ALL_PAIRS},
    {"tree", between_groups, cost_unrivalled, ORDER_ANY, ALGORITHM_IRREGULAR | ALGORITHM_INTER},
    {0},
};
