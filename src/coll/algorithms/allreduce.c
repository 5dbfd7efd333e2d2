/* Reductions to all ranks, and barriers, which are reductions of nothing. */
#include "coll/algorithms/devices.h"
#include "coll/algorithms/stages.h"
#include "coll/algorithms/tables.h"
#include "coll/model.h"

/* Members exchange all that they have along each edge of the cube in turn. Both ends put the lower
 * one's operand on the left, so they get the same bits. */
static void doubling_among(struct builder *b, struct party party, struct span mine)
{
    struct cube cube = cube_of(party);
    mine = fold_pairs(b, cube, b->output, mine);
    for (int edge = 1; cube.me != NOBODY && edge < cube.size; edge *= 2) {
        int partner = cube_rank(cube, cube.me ^ edge);
        sched_send(b, partner, mine);
        sched_recv_reduce(b, partner, side_of(partner, b->rank), b->output, mine);
        mine = b->output;
    }
    sched_copy(b, b->output, mine);
    unfold_pairs(b, cube, b->output);
}

static double doubling_cost_in(struct network network, double bytes)
{
    int rounds = cost_rounds(network);
    return (rounds + cost_has_pairs(network)) * cost_serial(network, 1, bytes) +
           rounds * cost_reduce(bytes);
}

static void doubling(struct builder *b)
{
    doubling_among(b, everyone(b), b->input);
}

static double doubling_cost(const struct model *m)
{
    return doubling_cost_in(m->all, m->bytes);
}

/* Along each edge of the cube, partners each reduce one half of what they hold; on the way back
 * they exchange the results (Rabenseifner). */
static void halve(struct builder *b, struct cube cube, int edge, struct span result,
                  struct span mine)
{
    if (edge == cube.size) {
        sched_copy(b, result, mine);
        return;
    }
    int partner = cube_rank(cube, cube.me ^ edge), half = result.count / 2;
    int kept = cube.me & edge ? half : 0, given = half - kept;
    struct span reduced = span_part(result, kept, half);
    sched_send(b, partner, span_part(mine, given, half));
    sched_recv_reduce(b, partner, side_of(partner, b->rank), reduced, span_part(mine, kept, half));
    halve(b, cube, 2 * edge, reduced, reduced);
    sched_send(b, partner, reduced);
    sched_recv(b, partner, span_part(result, given, half));
}

static void halving_among(struct builder *b, struct party party, struct span mine)
{
    struct cube cube = cube_of(party);
    mine = fold_pairs(b, cube, b->output, mine);
    if (cube.me != NOBODY)
        halve(b, cube, 1, b->output, mine);
    unfold_pairs(b, cube, b->output);
}

static double halving_cost_in(struct network network, double bytes)
{
    double moved = bytes * (network.size - 1) / network.size + cost_has_pairs(network) * bytes;
    return 2 * cost_serial(network, cost_rounds(network), moved) + cost_reduce(moved);
}

static void halving(struct builder *b)
{
    sched_cut(b, power_of_two_up_to(b->size));
    halving_among(b, everyone(b), b->input);
}

static double halving_cost(const struct model *m)
{
    return halving_cost_in(m->all, m->bytes);
}

/* Each rank ends with one fully reduced chunk, then the chunks travel round once more. */
static void ring(struct builder *b)
{
    struct party party = everyone_by_host(b);
    sched_cut(b, b->size);
    ring_reduce_scatter(b, party, NULL, span_at(b->output, party.me), b->output, b->input);
    ring_allgather(b, party, NULL, b->output);
}

static double ring_cost(const struct model *m)
{
    double moved = m->bytes * (m->ring.size - 1) / m->ring.size;
    return 2 * cost_serial(m->ring, m->ring.size - 1, moved) + cost_reduce(moved);
}

static void up_and_down(struct builder *b, struct tree tree, struct span output, struct span mine)
{
    struct span total = tree_reduce(b, tree, output, mine);
    if (tree.parent == NOBODY)
        sched_copy(b, output, total);
    tree_bcast(b, tree, output);
}

static void tree(struct builder *b)
{
    up_and_down(b, binomial_tree(everyone(b)), b->output, b->input);
}

static double tree_cost_in(struct network network, double bytes)
{
    return 2 * cost_tree(network, bytes) + cost_rounds(network) * cost_reduce(bytes);
}

static double tree_cost(const struct model *m)
{
    return tree_cost_in(m->all, m->bytes);
}

/* Half of the vector goes up and down each tree. */
static void double_tree(struct builder *b)
{
    sched_cut(b, CHANNELS);
    for (b->channel = 0; b->channel < CHANNELS; b->channel++)
        up_and_down(b, binary_tree(everyone_by_host(b), b->channel), span_at(b->output, b->channel),
                    span_at(b->input, b->channel));
}

static double double_tree_cost(const struct model *m)
{
    return 2 * cost_pipeline(m, m->all, cost_rounds(m->all) + 1) + cost_reduce(m->bytes);
}

/* Each rank folds one chunk of every input, and then all collect the results. */
static void pairwise(struct builder *b)
{
    sched_cut(b, b->size);
    pairwise_reduce_scatter(b, everyone(b), NULL, span_at(b->output, b->rank), b->input);
    bruck_allgather(b, everyone(b), NULL, b->output);
}

static double pairwise_cost(const struct model *m)
{
    double moved = m->bytes * (m->all.size - 1) / m->all.size;
    return cost_parallel(m->all, m->all.size - 1, moved) + cost_reduce(moved) +
           cost_serial(m->all, cost_rounds(m->all), moved);
}

/* Every rank collects every input, and folds them itself. */
static void bruck(struct builder *b)
{
    struct span inputs = sched_blocks(b, b->size), total = span_at(inputs, 0);
    sched_copy(b, span_at(inputs, b->rank), b->input);
    bruck_allgather(b, everyone(b), NULL, inputs);
    for (int rank = 1; rank < b->size; rank++) {
        sched_reduce(b, b->output, total, span_at(inputs, rank));
        total = b->output;
    }
    sched_copy(b, b->output, total);
}

static double bruck_cost(const struct model *m)
{
    int others = m->all.size - 1;
    return cost_serial(m->all, cost_rounds(m->all), others * m->bytes) + cost_copy(m->bytes) +
           cost_reduce(others * m->bytes) + cost_steps(others);
}

/* Each host reduces to its leader, the leaders among themselves, and each tells its host. */
static void through_leaders(struct builder *b,
                            void (*among)(struct builder *, struct party, struct span))
{
    struct party leaders = host_leaders(b);
    struct tree local = binomial_tree(my_host(b));
    struct span total = tree_reduce(b, local, b->output, b->input);
    if (leaders.me != NOBODY)
        among(b, leaders, total);
    tree_bcast(b, local, b->output);
}

static void two_level(struct builder *b)
{
    through_leaders(b, doubling_among);
}

static double two_level_cost(const struct model *m)
{
    return tree_cost_in(m->local, m->bytes) + doubling_cost_in(m->leaders, m->bytes);
}

static void two_level_bulk(struct builder *b)
{
    sched_cut(b, power_of_two_up_to(sched_placement(b)->hosts));
    through_leaders(b, halving_among);
}

static double two_level_bulk_cost(const struct model *m)
{
    return tree_cost_in(m->local, m->bytes) + halving_cost_in(m->leaders, m->bytes);
}

/* Each group gets the total of the other. */
static void between_groups(struct builder *b)
{
    struct span total = group_reduce(b);
    if (b->rank == 0) {
        sched_send(b, remote(b, 0), total);
        sched_recv(b, remote(b, 0), b->output);
    }
    tree_bcast(b, binomial_tree(everyone(b)), b->output);
}

const struct algorithm allreduce_algorithms[] = {
    {"doubling", doubling, doubling_cost, ORDER_BY_RANK, ALGORITHM_SEGMENTS},
    {"ring", ring, ring_cost, ORDER_ANY, ALGORITHM_SEGMENTS | ALGORITHM_STREAMS},
    {"halving", halving, halving_cost, ORDER_BY_RANK, ALGORITHM_SEGMENTS},
    {"tree", tree, tree_cost, ORDER_BY_RANK, ALGORITHM_SEGMENTS | ALGORITHM_STREAMS},
    {"double_tree", double_tree, double_tree_cost, ORDER_ANY,
     ALGORITHM_SEGMENTS | ALGORITHM_STREAMS},
    {"pairwise", pairwise, pairwise_cost, ORDER_LEFT_FOLD, ALGORITHM_SEGMENTS},
    {"bruck", bruck, bruck_cost, ORDER_LEFT_FOLD, ALGORITHM_SEGMENTS},
    {"two_level", two_level, two_level_cost, ORDER_BY_RANK, ALGORITHM_SEGMENTS | ALGORITHM_BY_HOST},
    {"two_level_bulk", two_level_bulk, two_level_bulk_cost, ORDER_BY_RANK,
     ALGORITHM_SEGMENTS | ALGORITHM_BY_HOST},
    {"one_shot", allreduce_one_shot, allreduce_one_shot_cost, ORDER_LEFT_FOLD,
     ALGORITHM_SEGMENTS | ALGORITHM_STREAMS | ALGORITHM_ALL_PAIRS},
    {"two_shot", allreduce_two_shot, allreduce_two_shot_cost, ORDER_LEFT_FOLD,
     ALGORITHM_SEGMENTS | ALGORITHM_STREAMS | ALGORITHM_ALL_PAIRS},
    {"hierarchical", allreduce_hierarchical, allreduce_hierarchical_cost, ORDER_ANY,
     ALGORITHM_SEGMENTS | ALGORITHM_STREAMS | ALGORITHM_BY_HOST},
    {"tree", between_groups, cost_unrivalled, ORDER_LEFT_FOLD,
     ALGORITHM_SEGMENTS | ALGORITHM_INTER},
    {0},
};

/* After each round a rank has heard from twice as many, some of them perhaps twice. */
static void dissemination(struct builder *b)
{
    struct party party = everyone(b);
    struct span heard = b->input;
    for (int distance = 1; distance < b->size; distance *= 2) {
        sched_send(b, party_peer(party, distance), heard);
        sched_recv_reduce(b, party_peer(party, -distance), MESSAGE_LEFT, b->output, heard);
        heard = b->output;
    }
    sched_copy(b, b->output, heard);
}

static double dissemination_cost(const struct model *m)
{
    return cost_tree(m->all, 0);
}

const struct algorithm barrier_algorithms[] = {
    {"doubling", doubling, doubling_cost, ORDER_ANY, 0},
    {"bruck", dissemination, dissemination_cost, ORDER_ANY, 0},
    {"tree", tree, tree_cost, ORDER_ANY, 0},
    {"ring", ring, ring_cost, ORDER_ANY, 0},
    {"two_level", two_level, two_level_cost, ORDER_ANY, ALGORITHM_BY_HOST},
    {"tree", between_groups, cost_unrivalled, ORDER_ANY, ALGORITHM_INTER},
    {0},
};
