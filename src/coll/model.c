#include "coll/model.h"

#include "base/clock.h"
#include "base/param.h"

/* Round figures for one core that works in its own cache. */
static const double REDUCE_PER_BYTE = 0.06, COPY_PER_BYTE = 0.04, PER_STEP = 15;

/* The part of a message's latency for which its sender or its receiver is busy. */
static const double BUSY_SHARE = 0.3;

/* A slice is long enough to hide a link's latency, and short enough to stay in a core's cache. On a
 * network it also has a handshake to pay for. In a large team it shrinks, since some algorithms
 * hold a slice for each rank. */
enum {
    LONGEST_SLICE = 256 * KiB,
    NETWORK_SLICE = 512 * KiB,
    SHORTEST_SLICE = 16 * KiB,
    SLICE_BUDGET = 16 * MiB
};

int64_t model_slice(const struct problem *problem, bool shared_memory)
{
    bool one_host = !problem->placement || problem->placement->hosts == 1;
    int64_t slice = one_host && shared_memory ? LONGEST_SLICE : NETWORK_SLICE;
    while (slice > SHORTEST_SLICE && slice * (problem->size + problem->remote_size) > SLICE_BUDGET)
        slice /= 2;
    return slice;
}

struct model model_new(const struct problem *problem, int64_t bytes, struct model_links links)
{
    const struct placement *placement = problem->placement;
    int hosts = placement ? placement->hosts : 1;
    links.ring.size = links.pairs.size = placement ? placement->most : problem->size;
    links.across.size = hosts;
    if (links.ring.size == 1) /* no message stays inside a host */
        links.ring.per_byte = links.pairs.per_byte = 0;
    struct model model = {.bytes = (double)bytes,
                          .slice = (double)model_slice(problem, links.shared_memory),
                          .all = links.pairs,
                          .ring = links.ring,
                          .local = links.ring,
                          .leaders = links.across};
    if (hosts > 1) {
        /* A host's ranks share its link, with those of their messages that leave the host. */
        int local = links.ring.size;
        double sharers = (double)local * (problem->size - local) / (problem->size - 1);
        double crossings = (double)hosts / problem->size;
        model.all = (struct network){problem->size, links.across.latency,
                                     MAX(links.across.per_byte * sharers, links.pairs.per_byte)};
        model.ring = (struct network){
            problem->size, crossings * links.across.latency + (1 - crossings) * links.ring.latency,
            MAX(links.across.per_byte, links.ring.per_byte)};
    }
    return model;
}

bool model_considers(const struct algorithm *algorithm, const struct problem *problem)
{
    const struct placement *placement = problem->placement;
    bool two_levels = placement && placement->hosts > 1 && placement->most > 1;
    return algorithm_applies(algorithm, problem) &&
           (two_levels || !(algorithm->traits & ALGORITHM_BY_HOST));
}

static struct network host_link(int64_t latency, int64_t bandwidth)
{
    return (struct network){0, (double)latency, (double)SECOND / (double)MAX(bandwidth, 1)};
}

struct model_links model_host_links(bool shared_memory)
{
    struct network across = host_link(params.network_latency, params.network_bandwidth);
    struct network inside =
        shared_memory ? host_link(params.host_latency, params.host_bandwidth) : across;
    return (struct model_links){inside, inside, across, shared_memory};
}

const struct algorithm *model_choose(const struct problem *problem, int64_t bytes,
                                     bool shared_memory)
{
    const struct algorithm *best = algorithm_find(params.coll_algorithm, problem);
    if (best)
        return best;
    struct model model = model_new(problem, bytes, model_host_links(shared_memory));
    double least = 0;
    for (const struct algorithm *each = algorithms_for(problem->kind); each->name; each++) {
        if (!model_considers(each, problem))
            continue;
        double cost = each->cost(&model);
        if (!best || cost < least) {
            best = each;
            least = cost;
        }
    }
    return best;
}

int cost_rounds(struct network network)
{
    return network.size > 1 ? 32 - __builtin_clz(network.size - 1) : 0;
}

bool cost_has_pairs(struct network network)
{
    return network.size & (network.size - 1);
}

double cost_serial(struct network network, double count, double bytes)
{
    return count * network.latency + bytes * network.per_byte;
}

double cost_parallel(struct network network, double count, double bytes)
{
    return cost_serial(network, count > 0 ? 1 + (count - 1) * BUSY_SHARE : 0, bytes);
}

double cost_tree(struct network network, double bytes)
{
    return cost_rounds(network) * cost_serial(network, 1, bytes);
}

double cost_pipeline(const struct model *model, struct network network, int stages)
{
    double first = MIN(model->bytes, model->slice), rest = model->bytes - first;
    if (!stages)
        return 0;
    return stages * cost_serial(network, 1, first) +
           cost_serial(network, BUSY_SHARE * rest / model->slice, rest);
}

double cost_reduce(double bytes)
{
    return bytes * REDUCE_PER_BYTE;
}

double cost_copy(double bytes)
{
    return bytes * COPY_PER_BYTE;
}

double cost_steps(double count)
{
    return count * PER_STEP;
}

double cost_unrivalled(const struct model *model)
{
    (void)model;
    return 0;
}
