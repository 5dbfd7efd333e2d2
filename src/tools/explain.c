/* `plait explain`: what the cost model predicts, and chooses, for a cluster that need not exist. */
#include <string.h>

#include "base/memory.h"
#include "base/param.h"
#include "tools/machines.h"
#include "tools/options.h"
#include "tools/output.h"
#include "tools/plait.h"
#include "tools/trial.h"

static const char usage[] =
    "usage: plait explain COLLECTIVE [OPTION...]\n"
    "\n"
    "Prints each algorithm's predicted time, the one that Plait would choose, and the connections\n"
    "and memory that a rank needs for it. Nothing is run or measured.\n"
    "\n"
    "  --bytes SIZE              of a rank's larger buffer, as in `plait bench` (default 1M)\n"
    "  --hosts N                 (default 1)\n"
    "  --ranks-per-host N        on host memory (default 8); at most 65536 ranks in all\n"
    "  --gpus-per-host N         on device memory instead, with a rank for each GPU\n"
    "  --topology KIND           nvswitch (H100s, the default), mesh (a DGX-1), pcie, or here\n"
    "  --rails N                 the NICs of a host (default 1)\n"
    "  --network-bandwidth SIZE  bytes a second for a host, through all its NICs\n"
    "  --network-latency NS      nanoseconds\n"
    "\n"
    "PLAIT_TUNING_FILE and the other variables apply as in a job; `plait info` lists them.\n";

enum { MOST_RANKS = 65536, MOST_RAILS = 64, MOST_CANDIDATES = 64 };

struct explain {
    int64_t bytes, block;
    int hosts, ranks_per_host, gpus_per_host, rails;
    const char *topology;
    struct problem problem;
    struct gpu_fabric fabric;
};

static enum status take_option(void *settings, int letter)
{
    struct explain *explain = settings;
    int latency;
    switch (letter) {
    case 'b':
        return option_bytes("--bytes", 0, &explain->bytes);
    case 'H':
        return option_count("--hosts", 1, MOST_RANKS, &explain->hosts);
    case 'r':
        return option_count("--ranks-per-host", 1, KiB, &explain->ranks_per_host);
    case 'g':
        return option_count("--gpus-per-host", 1, MAX_HOST_GPUS, &explain->gpus_per_host);
    case 'R':
        return option_count("--rails", 1, MOST_RAILS, &explain->rails);
    case 'w':
        return option_bytes("--network-bandwidth", 1, &params.network_bandwidth);
    case 'l':
        TRY(option_count("--network-latency", 0, INT32_MAX, &latency));
        params.network_latency = latency;
        return OK;
    default:
        explain->topology = optarg;
        return OK;
    }
}

static enum status describe_gpus(struct explain *explain)
{
    struct gpu_card cards[MAX_HOST_GPUS];
    if (explain->ranks_per_host)
        return fail(ERR_ARG, "give --ranks-per-host for host memory, or --gpus-per-host, not both");
    explain->ranks_per_host = explain->gpus_per_host;
    explain->topology = explain->topology ? explain->topology : "nvswitch";
    TRY(machine_cards(explain->topology, explain->gpus_per_host, cards));
    explain->fabric = model_fabric(cards, explain->gpus_per_host, MAX(explain->rails, 1));
    return OK;
}

static enum status parse(struct explain *explain, int argc, char **argv)
{
    static const struct option options[] = {{"bytes", required_argument, NULL, 'b'},
                                            {"hosts", required_argument, NULL, 'H'},
                                            {"ranks-per-host", required_argument, NULL, 'r'},
                                            {"gpus-per-host", required_argument, NULL, 'g'},
                                            {"topology", required_argument, NULL, 't'},
                                            {"rails", required_argument, NULL, 'R'},
                                            {"network-bandwidth", required_argument, NULL, 'w'},
                                            {"network-latency", required_argument, NULL, 'l'},
                                            {0}};
    struct problem *problem = &explain->problem;
    TRY(options_read(argc, argv, ":", options, take_option, explain));
    if (optind != argc - 1)
        return fail(ERR_ARG, "name one collective, such as allreduce");
    TRY(option_collective(argv[optind], &problem->kind));
    if (problem->kind >= COLL_NEIGHBOR_ALLGATHER)
        return fail(ERR_ARG, "%s has one algorithm, so nothing is predicted", argv[optind]);
    if (explain->gpus_per_host)
        TRY(describe_gpus(explain));
    else if (explain->topology || explain->rails)
        return fail(ERR_ARG, "--topology and --rails describe GPUs: add --gpus-per-host");
    if (!explain->ranks_per_host)
        explain->ranks_per_host = 8;
    problem->size = explain->hosts * explain->ranks_per_host;
    if (problem->size < 2 || problem->size > MOST_RANKS)
        return fail(ERR_ARG, "there must be from 2 to %d ranks, not %d", MOST_RANKS, problem->size);
    if (coll_reduces(problem->kind) && params.reproducible)
        problem->order = ORDER_LEFT_FOLD;
    int blocks = trial_blocks(problem->kind, problem->size);
    explain->block = problem->kind == COLL_BARRIER ? 0 : (explain->bytes + blocks - 1) / blocks;
    return OK;
}

static struct placement *place_ranks(const struct explain *explain)
{
    if (explain->hosts == 1)
        return NULL;
    int *labels = memory_new(explain->problem.size, sizeof *labels);
    for (int rank = 0; rank < explain->problem.size; rank++)
        labels[rank] = rank / explain->ranks_per_host;
    struct placement *placement = placement_new(explain->problem.size, labels);
    free(labels);
    return placement;
}

struct needs {
    int peers;
    double scratch;
};

static struct needs needs_of_rank(const struct explain *explain, const struct algorithm *algorithm,
                                  int rank)
{
    struct problem problem = explain->problem;
    problem.rank = rank;
    struct schedule *schedule = schedule_build(algorithm, &problem);
    struct needs needs = {0};
    bool *met = memory_new(problem.size, sizeof *met);
    for (int index = 0; index < schedule->step_count; index++) {
        const struct step *step = &schedule->steps[index];
        if ((step->verb == STEP_SEND || step->verb == STEP_RECV) && !met[step->peer])
            needs.peers += met[step->peer] = true;
    }
    int64_t chunk = (explain->block + schedule->chunks - 1) / schedule->chunks;
    if (algorithm->traits & ALGORITHM_SEGMENTS)
        chunk = MIN(chunk, model_slice(&problem, true));
    for (int area = SCRATCH; area < schedule->area_count; area++)
        if (schedule->areas[area].used)
            needs.scratch += (double)chunk * schedule->areas[area].count;
    free(met);
    schedule_release(schedule);
    return needs;
}

/* The busiest rank is a root, or one of two neighbours in the middle of the trees. */
static struct needs needs_of(const struct explain *explain, const struct algorithm *algorithm)
{
    int size = explain->problem.size, middle = size / 4 + 1;
    int samples[] = {0, middle % size, (middle + 1) % size};
    struct needs most = {0};
    for (size_t each = 0; each < COUNT_OF(samples); each++) {
        struct needs needs = needs_of_rank(explain, algorithm, samples[each]);
        most = (struct needs){MAX(most.peers, needs.peers), MAX(most.scratch, needs.scratch)};
    }
    return most;
}

static int by_time(const void *a, const void *b)
{
    const struct device_plan *first = a, *second = b;
    if (first->time != second->time)
        return first->time < second->time ? -1 : 1;
    return (int)(first->algorithm - second->algorithm);
}

/* Fastest first. On host memory, only the algorithm and the time are filled in. */
static int list_candidates(const struct explain *explain, bool device,
                           const struct algorithm *chosen, struct device_plan *plans)
{
    const struct problem *problem = &explain->problem;
    struct model model = model_new(problem, explain->block, model_host_links(true));
    int count = 0;
    for (const struct algorithm *each = algorithms_for(problem->kind); each->name; each++) {
        if (each != chosen && !model_considers(each, problem))
            continue;
        if (!device)
            plans[count++] = (struct device_plan){.algorithm = each, .time = each->cost(&model)};
        for (enum protocol protocol = 0; device && protocol < PROTOCOLS; protocol++)
            if (machine_has_kernel(each, protocol, problem))
                plans[count++] =
                    model_price_device(problem, explain->block, &explain->fabric, each, protocol);
    }
    qsort(plans, count, sizeof *plans, by_time);
    return count;
}

static void print_link(const char *name, struct network link)
{
    printf("  %-28s%8.2f us %9.3f GB/s\n", name, link.latency / 1e3, 1 / link.per_byte);
}

static void print_links(const struct explain *explain, bool device)
{
    struct model_links links = model_host_links(true);
    if (device)
        links =
            model_device_links(&explain->fabric, PROTOCOL_BULK, (int)MAX(params.gpu_channels, 1));
    printf("\nAssumed%s:\n", device ? ", for the bulk protocol on all channels" : "");
    if (device && explain->ranks_per_host > 1) {
        char name[64];
        snprintf(name, sizeof name, "along %d ring%s (%s)", explain->fabric.rings,
                 explain->fabric.rings == 1 ? "" : "s",
                 distance_name(explain->fabric.ring.distance));
        print_link(name, links.ring);
        snprintf(name, sizeof name, "between any two GPUs (%s)",
                 distance_name(explain->fabric.pairs.distance));
        print_link(name, links.pairs);
    } else if (explain->ranks_per_host > 1) {
        print_link("shared memory", links.pairs);
    }
    if (explain->hosts > 1)
        print_link("from a host to the network", links.across);
}

static void print_candidates(const struct explain *explain, bool device, struct device_plan chosen)
{
    static const char *const PROTOCOL_NAMES[PROTOCOLS] = {"flagged", "bulk"};
    const struct problem *problem = &explain->problem;
    struct device_plan plans[MOST_CANDIDATES];
    int count = list_candidates(explain, device, chosen.algorithm, plans);
    double bus_bytes = (double)explain->block * trial_blocks(problem->kind, problem->size) *
                       trial_bus_factor(problem->kind, problem->size);
    printf("\nPredicted, not measured:\n  %-15s%s %12s %12s %11s %8s\n", "algorithm",
           device ? " protocol channels  slice" : "", "time (us)", "busbw (GB/s)", "connections",
           device ? "FIFOs" : "scratch");
    for (const struct device_plan *plan = plans; plan < plans + count; plan++) {
        struct needs needs = needs_of(explain, plan->algorithm);
        bool wins = plan->algorithm == chosen.algorithm && plan->protocol == chosen.protocol;
        printf("%c %-15s", wins ? '*' : ' ', plan->algorithm->name);
        if (device)
            printf(" %-8s %8d %6s", PROTOCOL_NAMES[plan->protocol], plan->channels,
                   size_text((double)plan->slice).text);
        printf(" %12.2f %12.3f %11d %8s\n", plan->time / 1e3, bus_bytes / MAX(plan->time, 1),
               needs.peers,
               size_text(device ? (double)needs.peers * (double)model_fifo_bytes() : needs.scratch)
                   .text);
    }
    printf("\n* %s %s. Connections and memory are those of a busy rank.\n",
           strcmp(chosen.algorithm->name, params.coll_algorithm) ? "Plait chooses"
                                                                 : "PLAIT_COLL_ALGORITHM forces",
           chosen.algorithm->name);
}

static void print_explanation(const struct explain *explain)
{
    const struct problem *problem = &explain->problem;
    printf("%s", coll_name(problem->kind));
    if (problem->kind != COLL_BARRIER)
        printf(" of %s bytes", size_text((double)explain->bytes).text);
    if (!coll_has_vector(problem->kind))
        printf(" in blocks of %s", size_text((double)explain->block).text);
    printf(" among %d %s on %d host%s\n", problem->size, explain->gpus_per_host ? "GPUs" : "ranks",
           explain->hosts, explain->hosts == 1 ? "" : "s");
    struct device_plan chosen = {0};
    if (explain->gpus_per_host)
        chosen = model_choose_device(problem, explain->block, &explain->fabric, machine_has_kernel);
    bool device = chosen.algorithm;
    if (!device)
        chosen.algorithm = model_choose(problem, explain->block, true);
    print_links(explain, device);
    print_candidates(explain, device, chosen);
    if (explain->gpus_per_host && !device)
        puts("No kernel does this: it is staged through the host, and the copies are not counted.");
    else if (device && problem->size > KERNEL_RANKS)
        printf("The kernels take at most %d ranks. A real call of this size is staged through the "
               "host.\n",
               KERNEL_RANKS);
    else if (!device && explain->hosts == 1)
        puts("On one host, most blocking calls meet directly in shared memory instead.");
}

int plait_explain(int argc, char **argv)
{
    if (options_help(argc, argv, usage))
        return 0;
    struct explain explain = {.bytes = MiB, .hosts = 1};
    if (load_parameters() != OK)
        return command_error("explain");
    if (parse(&explain, argc, argv) != OK)
        return usage_error("explain");
    struct placement *placement = place_ranks(&explain);
    explain.problem.placement = placement;
    print_explanation(&explain);
    free(placement);
    return 0;
}
