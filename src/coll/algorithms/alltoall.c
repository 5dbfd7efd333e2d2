/* Exchanges of a block between every two ranks, or every two neighbours. */
#include "coll/algorithms/devices.h"
#include "coll/algorithms/stages.h"
#include "coll/algorithms/tables.h"
#include "coll/model.h"

static void exchange(struct builder *b, int to, int from)
{
    sched_send(b, to, span_at(b->input, to));
    sched_recv(b, from, span_at(b->output, from));
}

static void keep_own_block(struct builder *b)
{
    sched_copy(b, span_at(b->output, b->rank), span_at(b->input, b->rank));
}

static double others_bytes(const struct model *m)
{
    return (m->all.size - 1) * m->bytes;
}

/* Many messages at once, each rank starting at its own neighbour so that none is swamped. */
static void linear(struct builder *b)
{
    for (int hop = 1; hop < b->size; hop++) {
        exchange(b, party_peer(everyone(b), hop), party_peer(everyone(b), -hop));
        throttle(b, hop);
    }
    keep_own_block(b);
}

static double linear_cost(const struct model *m)
{
    return cost_parallel(m->all, m->all.size - 1, others_bytes(m));
}

/* In round k, each rank sends to the one k places on round the ring. */
static void ring(struct builder *b)
{
    keep_own_block(b);
    for (int hop = 1; hop < b->size; hop++) {
        exchange(b, party_peer(everyone(b), hop), party_peer(everyone(b), -hop));
        sched_fence(b);
    }
}

/* In round k, two ranks exchange blocks if their sum is k, modulo the size. */
static void pairwise(struct builder *b)
{
    keep_own_block(b);
    for (int round = 0; round < b->size; round++) {
        int partner = (round - b->rank + b->size) % b->size;
        if (partner != b->rank) {
            exchange(b, partner, partner);
            sched_fence(b);
        }
    }
}

static double rounds_cost(const struct model *m)
{
    return cost_serial(m->all, m->all.size - 1, others_bytes(m));
}

/* Copies the blocks whose places have `bit` set into `packed`, or back. Returns how many. */
static int pack_by_bit(struct builder *b, struct span blocks, int bit, struct span packed,
                       bool back)
{
    int count = 0;
    for (int place = bit; place < b->size; place += 2 * bit) {
        struct span run = span_part(blocks, place, MIN(bit, b->size - place));
        struct span slot = span_part(packed, count, run.count);
        sched_copy(b, back ? run : slot, back ? slot : run);
        count += run.count;
    }
    return count;
}

/* A block's place is how far it has to go. In round k it goes 2^k ranks on if that bit is set. */
static void bruck(struct builder *b)
{
    struct party party = everyone(b);
    struct span blocks = sched_blocks(b, b->size);
    struct span leaving = sched_blocks(b, b->size / 2), arriving = sched_blocks(b, b->size / 2);
    int onward = b->size - b->rank;
    sched_copy(b, span_part(blocks, 0, onward), span_part(b->input, b->rank, onward));
    if (b->rank > 0)
        sched_copy(b, span_part(blocks, onward, b->rank), span_part(b->input, 0, b->rank));
    for (int bit = 1; bit < b->size; bit *= 2) {
        int count = pack_by_bit(b, blocks, bit, leaving, false);
        sched_send(b, party_peer(party, bit), span_part(leaving, 0, count));
        sched_recv(b, party_peer(party, -bit), span_part(arriving, 0, count));
        pack_by_bit(b, blocks, bit, arriving, true);
    }
    for (int place = 0; place < b->size; place++)
        sched_copy(b, span_at(b->output, party_peer(party, -place)), span_at(blocks, place));
}

static double bruck_cost(const struct model *m)
{
    int rounds = cost_rounds(m->all);
    double all_bytes = m->all.size * m->bytes;
    return cost_serial(m->all, rounds, rounds * all_bytes / 2) +
           cost_copy((rounds + 2) * all_bytes) + cost_steps(3 * m->all.size);
}

/* A leader has a row of blocks from each rank of its host, and fills a row for each. It trades with
 * another leader the blocks of their hosts' ranks for each other. */
static void trade_blocks(struct builder *b, struct party leaders, int hop, struct span rows_out,
                         struct span rows_in)
{
    const struct placement *placement = sched_placement(b);
    const int *to = &placement->starts[party_after(leaders, hop)];
    const int *from = &placement->starts[party_after(leaders, -hop)];
    int ours = rows_in.count / b->size, targets = to[1] - to[0], sources = from[1] - from[0];

    struct span leaving = sched_blocks(b, ours * targets), arriving = leaving;
    for (int source = 0; source < ours; source++)
        for (int target = 0; target < targets; target++)
            sched_copy(b, span_at(leaving, source * targets + target),
                       span_at(rows_in, source * b->size + placement->ranks[*to + target]));
    if (hop > 0) {
        arriving = sched_blocks(b, sources * ours);
        sched_send(b, party_peer(leaders, hop), leaving);
        sched_recv(b, party_peer(leaders, -hop), arriving);
    }
    for (int source = 0; source < sources; source++)
        for (int target = 0; target < ours; target++)
            sched_copy(b, span_at(rows_out, target * b->size + placement->ranks[*from + source]),
                       span_at(arriving, source * ours + target));
}

/* All blocks go through the leaders, so each two hosts exchange one message. */
static void two_level(struct builder *b)
{
    struct party host = my_host(b), leaders = host_leaders(b);
    if (leaders.me == NOBODY) {
        sched_send(b, host.root_rank, b->input);
        sched_recv(b, host.root_rank, b->output);
        return;
    }
    struct span rows_in = sched_blocks(b, host.size * b->size);
    struct span rows_out = sched_blocks(b, host.size * b->size);
    sched_copy(b, span_part(rows_in, 0, b->size), b->input);
    for (int member = 1; member < host.size; member++)
        sched_recv(b, party_rank(host, member), span_part(rows_in, member * b->size, b->size));
    for (int hop = 0; hop < leaders.size; hop++)
        trade_blocks(b, leaders, hop, rows_out, rows_in);
    for (int member = 1; member < host.size; member++)
        sched_send(b, party_rank(host, member), span_part(rows_out, member * b->size, b->size));
    sched_copy(b, b->output, span_part(rows_out, 0, b->size));
}

static double two_level_cost(const struct model *m)
{
    double blocks = (double)m->local.size * m->all.size, bytes = blocks * m->bytes;
    return 2 * (cost_parallel(m->local, m->local.size - 1, bytes) + cost_copy(bytes) +
                cost_steps(blocks)) +
           cost_parallel(m->leaders, m->leaders.size - 1, bytes);
}

static void between_groups(struct builder *b)
{
    for (int hop = 0; hop < b->input.count; hop++) {
        int rank = (b->rank + hop) % b->input.count;
        sched_send(b, remote(b, rank), span_at(b->input, rank));
        sched_recv(b, remote(b, rank), span_at(b->output, rank));
    }
}

const struct algorithm alltoall_algorithms[] = {
    {"linear", linear, linear_cost, ORDER_ANY, ALGORITHM_IRREGULAR | ALGORITHM_SEGMENTS},
    {"pairwise", pairwise, rounds_cost, ORDER_ANY,
     ALGORITHM_IRREGULAR | ALGORITHM_SEGMENTS | ALGORITHM_STREAMS | ALGORITHM_ALL_PAIRS},
    {"ring", ring, rounds_cost, ORDER_ANY,
     ALGORITHM_IRREGULAR | ALGORITHM_SEGMENTS | ALGORITHM_STREAMS | ALGORITHM_ALL_PAIRS},
    {"bruck", bruck, bruck_cost, ORDER_ANY, 0},
    {"two_level", two_level, two_level_cost, ORDER_ANY, ALGORITHM_BY_HOST},
    {"one_shot", alltoall_one_shot, linear_cost, ORDER_ANY,
     ALGORITHM_STREAMS | ALGORITHM_ALL_PAIRS},
    {"linear", between_groups, cost_unrivalled, ORDER_ANY, ALGORITHM_IRREGULAR | ALGORITHM_INTER},
    {0},
};

/* The messages between two ranks meet in order. In a periodic dimension of one or two ranks, both
 * neighbours are the same rank, and what it sent down arrives from above: so receive that first. */
static void with_neighbors(struct builder *b)
{
    const struct neighbors *neighbors = b->problem->neighbors;
    bool same_to_all = b->problem->kind == COLL_NEIGHBOR_ALLGATHER;
    for (int i = 0; i < neighbors->out_degree; i++)
        if (neighbors->destinations[i] != RANK_NULL)
            sched_send(b, neighbors->destinations[i], span_at(b->input, same_to_all ? 0 : i));
    for (int i = 0; i < neighbors->in_degree; i++) {
        int block = neighbors->cartesian ? i ^ 1 : i;
        if (neighbors->sources[block] != RANK_NULL)
            sched_recv(b, neighbors->sources[block], span_at(b->output, block));
    }
}

const struct algorithm neighbor_algorithms[] = {
    {"linear", with_neighbors, cost_unrivalled, ORDER_ANY, ALGORITHM_IRREGULAR},
    {0},
};
