#include "coll/algorithms/devices.h"

#include "base/memory.h"
#include "coll/algorithms/stages.h"

static void send_to_all(struct builder *b, struct span data)
{
    for (int hop = 1; hop < b->size; hop++)
        sched_send(b, party_peer(everyone(b), hop), data);
}

static void collect_from_all(struct builder *b)
{
    for (int hop = 1; hop < b->size; hop++) {
        int peer = party_peer(everyone(b), -hop);
        sched_recv(b, peer, span_at(b->output, peer));
    }
}

/* Every rank sends its vector to all, and folds all vectors itself. */
void allreduce_one_shot(struct builder *b)
{
    struct party party = everyone(b);
    party.root = party.root_rank = b->rank;
    send_to_all(b, b->input);
    linear_reduce(b, party, b->output, b->input);
}

double allreduce_one_shot_cost(const struct model *m)
{
    double moved = m->bytes * (m->all.size - 1);
    return cost_parallel(m->all, m->all.size - 1, moved) + cost_reduce(moved) +
           cost_steps(2 * m->all.size);
}

/* Each rank folds one chunk of every vector, and sends the result to all. */
void allreduce_two_shot(struct builder *b)
{
    sched_cut(b, b->size);
    pairwise_reduce_scatter(b, everyone(b), NULL, span_at(b->output, b->rank), b->input);
    send_to_all(b, span_at(b->output, b->rank));
    collect_from_all(b);
}

double allreduce_two_shot_cost(const struct model *m)
{
    double moved = m->bytes * (m->all.size - 1) / m->all.size;
    return 2 * cost_parallel(m->all, m->all.size - 1, moved) + cost_reduce(moved) +
           cost_steps(2 * m->all.size);
}

static void ring_allreduce(struct builder *b, struct party party, const int *owned, struct span all)
{
    struct span mine = span_at(b->output, owned ? owned[party.me] : party.me);
    ring_reduce_scatter(b, party, owned, mine, b->output, all);
    ring_allgather(b, party, owned, b->output);
}

/* The ranks that have the same place on each host reduce that place's chunk of each slab. */
static void across_hosts(struct builder *b, const struct placement *placement, int place)
{
    int *ranks = memory_new(2 * (size_t)placement->hosts, sizeof *ranks);
    int *owned = ranks + placement->hosts;
    for (int host = 0; host < placement->hosts; host++) {
        ranks[host] = placement->ranks[placement->starts[host] + place];
        owned[host] = host * placement->most + place;
    }
    struct party rail = {placement->hosts, placement->host_of[b->rank], .root_rank = ranks[0],
                         .ranks = ranks};
    ring_allreduce(b, rail, owned, b->output);
    free(ranks);
}

/* A ring inside each host, a ring across them from every rank, and a ring inside again. The vector
 * has a slab for each host. Where hosts differ in size, it is one ring. */
void allreduce_hierarchical(struct builder *b)
{
    const struct placement *placement = sched_placement(b);
    sched_cut(b, b->size);
    if (placement->hosts == 1 || placement->most == 1 ||
        placement->hosts * placement->most != b->size) {
        ring_allreduce(b, everyone_by_host(b), NULL, b->input);
        return;
    }
    struct party host = my_host(b);
    for (int first = 0; first < b->size; first += host.size) {
        struct span slab = span_part(b->output, first, host.size);
        ring_reduce_scatter(b, host, NULL, span_at(slab, host.me), slab,
                            span_part(b->input, first, host.size));
    }
    across_hosts(b, placement, host.me);
    for (int first = 0; first < b->size; first += host.size)
        ring_allgather(b, host, NULL, span_part(b->output, first, host.size));
}

double allreduce_hierarchical_cost(const struct model *m)
{
    int local = m->local.size, hosts = m->leaders.size;
    double moved = m->bytes * (m->all.size - 1) / m->all.size;
    if (local * hosts != m->all.size)
        return 2 * cost_serial(m->ring, m->ring.size - 1, moved) + cost_reduce(moved);
    return 2 * cost_serial(m->local, hosts * (local - 1), m->bytes * (local - 1) / local) +
           2 * cost_serial(m->leaders, hosts - 1, m->bytes * (hosts - 1) / hosts) +
           cost_reduce(moved);
}

/* These two send everything before they wait for anything. */

void allgather_one_shot(struct builder *b)
{
    sched_copy(b, span_at(b->output, b->rank), b->input);
    send_to_all(b, span_at(b->output, b->rank));
    collect_from_all(b);
}

void alltoall_one_shot(struct builder *b)
{
    for (int hop = 1; hop < b->size; hop++) {
        int peer = party_peer(everyone(b), hop);
        sched_send(b, peer, span_at(b->input, peer));
    }
    sched_copy(b, span_at(b->output, b->rank), span_at(b->input, b->rank));
    collect_from_all(b);
}
