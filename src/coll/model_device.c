/* The cost model's view of GPUs. Its fixed figures are those that NCCL 2.30 tunes by. */
#include "coll/model.h"

#include <string.h>

#include "base/clock.h"
#include "base/param.h"

/* Bytes a nanosecond. */
static const double NVLINK_RATE = 20, NVLINK_RATE_FROM_SM100 = 40, UNKNOWN_PCIE_RATE = 12;

/* Past a switch, PCIe traffic shares a host bridge, or goes through host memory. */
static const double FAR_PCIE_SHARE = 0.5;

/* What the bulk protocol's fences add to the kernel, and to a hop of each kind. */
static const double BULK_KERNEL = 1800, BULK_NVLINK = 2800, BULK_PCIE = 4700, BULK_NETWORK = 11300;

/* The application gets the blocks that would save less than this share of the time. */
static const double SPARE_SHARE = 0.02;

enum { SLICE_STEP = 128, SHORTEST_SLICE = 4 * KiB, LONGEST_FLAGGED_SLICE = 8 * KiB, SLOTS = 8 };

struct gpu_fabric model_fabric(const struct gpu_card *cards, int count, int rails)
{
    struct rings rings;
    rings_find(cards, count, (int)MAX(params.gpu_channels, 1), &rings);
    struct gpu_fabric fabric = {.ring = {rings.distance, rings.nvlinks},
                                .pairs.nvlinks = UINT8_MAX,
                                .rings = rings.count,
                                .rails = rails,
                                .generation = cards[0].generation,
                                .pcie_megabytes = cards[0].pcie_megabytes};
    for (int a = 0; a < count; a++) {
        fabric.pcie_megabytes = MIN(fabric.pcie_megabytes, cards[a].pcie_megabytes);
        for (int b = 0; b < a; b++) {
            struct path path = path_between(&cards[a], &cards[b]);
            /* When all pairs exchange as much, the thinnest sets the pace. */
            int nvlinks = path.switched ? path.nvlinks : path.nvlinks * (count - 1);
            fabric.pairs.distance = MAX(fabric.pairs.distance, path.distance);
            fabric.pairs.nvlinks = MIN(fabric.pairs.nvlinks, nvlinks);
        }
    }
    if (count == 1)
        fabric.pairs = fabric.ring;
    return fabric;
}

int64_t model_fifo_bytes(void)
{
    return params.gpu_channels * SLOTS * (params.gpu_slot_size + 2 * LONGEST_FLAGGED_SLICE);
}

static int64_t longest_slice(enum protocol protocol)
{
    return protocol == PROTOCOL_BULK ? params.gpu_slot_size
                                     : MIN(params.gpu_slot_size, LONGEST_FLAGGED_SLICE);
}

static double rate_of(int64_t bandwidth, double otherwise)
{
    return bandwidth ? (double)bandwidth / SECOND : otherwise;
}

static double pcie_rate(const struct gpu_fabric *fabric, enum distance distance)
{
    double rate = fabric->pcie_megabytes ? fabric->pcie_megabytes / 1e3 : UNKNOWN_PCIE_RATE;
    bool far = distance == DISTANCE_PHB || distance == DISTANCE_SYS;
    return rate_of(params.pcie_bandwidth, far ? rate * FAR_PCIE_SHARE : rate);
}

static struct network hop(double latency, double fence, double rate, enum protocol protocol,
                          int channels)
{
    bool bulk = protocol == PROTOCOL_BULK;
    rate = MIN(rate, channels * rate_of(params.block_bandwidth, rate));
    return (struct network){0, latency + (bulk ? fence : 0), (bulk ? 1 : 2) / rate};
}

static struct network inside(const struct gpu_fabric *fabric, struct gpu_links links,
                             enum protocol protocol, int channels)
{
    double each = fabric->generation >= 10 ? NVLINK_RATE_FROM_SM100 : NVLINK_RATE;
    if (links.nvlinks && params.p2p_level >= DISTANCE_NVL)
        return hop((double)params.nvlink_latency, BULK_NVLINK,
                   links.nvlinks * rate_of(params.nvlink_bandwidth, each), protocol, channels);
    bool peers = path_allows_peers((struct path){.distance = links.distance}, params.p2p_level);
    return hop((double)params.pcie_latency, BULK_PCIE,
               pcie_rate(fabric, peers ? links.distance : DISTANCE_SYS), protocol, channels);
}

struct model_links model_device_links(const struct gpu_fabric *fabric, enum protocol protocol,
                                      int channels)
{
    /* A channel keeps to one ring, and a proxy, which moves only bulk slots, adds a trip over PCIe
     * to the network's latency. */
    struct gpu_links ring = fabric->ring;
    if (fabric->rings > 1)
        ring.nvlinks = MIN(ring.nvlinks, channels);
    int rails = MAX(fabric->rails, 1);
    double network = rate_of(MAX(params.network_bandwidth, 1), 0) * MIN(channels, rails) / rails;
    struct network across = hop((double)(params.network_latency + params.pcie_latency),
                                BULK_NETWORK, network, PROTOCOL_BULK, channels);
    /* A slot is free again only after a round trip. */
    double in_flight = (double)(longest_slice(protocol) * SLOTS * channels);
    across.per_byte = MAX(across.per_byte, 2 * across.latency / MAX(in_flight, 1));
    return (struct model_links){inside(fabric, ring, protocol, channels),
                                inside(fabric, fabric->pairs, protocol, channels),
                                .across = across};
}

/* A kernel reduces and copies while it moves the data, so what a cost would be on free links, a
 * CPU's own work, does not count. */
static double time_of(const struct problem *problem, int64_t bytes, const struct gpu_fabric *fabric,
                      const struct device_plan *plan)
{
    struct model model =
        model_new(problem, bytes, model_device_links(fabric, plan->protocol, plan->channels));
    struct model unhindered = model_new(problem, bytes, (struct model_links){0});
    model.slice = unhindered.slice = (double)plan->slice * plan->channels;
    return (double)params.kernel_latency + (plan->protocol == PROTOCOL_BULK ? BULK_KERNEL : 0) +
           plan->algorithm->cost(&model) - plan->algorithm->cost(&unhindered);
}

static int64_t whole_steps(int64_t bytes)
{
    return MAX(bytes / SLICE_STEP, 1) * SLICE_STEP;
}

/* Halves the slice while that fills a pipeline sooner. */
static void choose_slice(const struct problem *problem, int64_t bytes,
                         const struct gpu_fabric *fabric, struct device_plan *plan)
{
    int64_t room = longest_slice(plan->protocol);
    plan->slice = whole_steps(MIN(room, bytes / plan->channels + SLICE_STEP - 1));
    plan->time = time_of(problem, bytes, fabric, plan);
    for (struct device_plan shorter = *plan; shorter.slice >= 2 * SHORTEST_SLICE; *plan = shorter) {
        shorter.slice = whole_steps(shorter.slice / 2);
        shorter.time = time_of(problem, bytes, fabric, &shorter);
        if (shorter.time > plan->time - 1) /* less than a nanosecond is rounding */
            return;
    }
}

struct device_plan model_price_device(const struct problem *problem, int64_t bytes,
                                      const struct gpu_fabric *fabric,
                                      const struct algorithm *algorithm, enum protocol protocol)
{
    struct device_plan plan = {.algorithm = algorithm, .protocol = protocol};
    plan.channels = (int)MAX(MIN(params.gpu_channels, bytes / SHORTEST_SLICE), 1);
    /* Rings and rails are loaded evenly only by a multiple of their number. */
    int group = problem->placement ? MAX(fabric->rails, 1) : MAX(fabric->rings, 1);
    if (plan.channels > group)
        plan.channels -= plan.channels % group;
    choose_slice(problem, bytes, fabric, &plan);
    double acceptable = plan.time * (1 + SPARE_SHARE);
    for (struct device_plan fewer = plan; fewer.channels > 1; plan = fewer) {
        fewer.channels /= 2;
        if (fewer.channels > group)
            fewer.channels -= fewer.channels % group;
        choose_slice(problem, bytes, fabric, &fewer);
        if (fewer.time > acceptable)
            break;
    }
    return plan;
}

struct device_plan model_choose_device(const struct problem *problem, int64_t bytes,
                                       const struct gpu_fabric *fabric,
                                       bool (*can_run)(const struct algorithm *, enum protocol,
                                                       const struct problem *))
{
    struct device_plan best = {0};
    bool best_is_forced = false;
    for (const struct algorithm *each = algorithms_for(problem->kind); each->name; each++) {
        bool forced = !strcmp(each->name, params.coll_algorithm);
        if (forced ? !algorithm_applies(each, problem)
                   : best_is_forced || !model_considers(each, problem))
            continue;
        for (enum protocol protocol = 0; protocol < PROTOCOLS; protocol++) {
            if (!can_run(each, protocol, problem))
                continue;
            struct device_plan plan = model_price_device(problem, bytes, fabric, each, protocol);
            if (!best.algorithm || forced > best_is_forced || plan.time < best.time) {
                best = plan;
                best_is_forced = forced;
            }
        }
    }
    return best;
}
