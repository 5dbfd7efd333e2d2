/* `plait bench`: an ordinary MPI program that times collectives and checks what they compute. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/memory.h"
#include "coll/schedule.h"
#include "tools/options.h"
#include "tools/output.h"
#include "tools/plait.h"
#include "tools/report.h"
#include "tools/timing.h"
#include "tools/trial.h"

static const char usage[] =
    "usage: [mpirun -n RANKS] plait bench COLLECTIVE... [OPTION...]\n"
    "\n"
    "COLLECTIVE is barrier, bcast, gather, scatter, allgather, alltoall, reduce, allreduce,\n"
    "reduce_scatter, scan, exscan, neighbor_allgather, neighbor_alltoall, or all. The data are\n"
    "floats, and a size is that of a rank's larger buffer. For each size it prints the mean time\n"
    "on the slowest rank; the algorithm bandwidth, which is size over time; the bus bandwidth,\n"
    "which compares with the speed of a link; and the wrong elements on all ranks.\n"
    "\n"
    "  --min SIZE       the first size, such as 4096, 64K or 2M (default 8)\n"
    "  --max SIZE       no size is larger (default 64M)\n"
    "  --factor N       from each size to the next (default 4)\n"
    "  --iterations N   timed calls for each size (default: as many as take 0.1 s)\n"
    "  --device         use GPU memory; the ranks of a host take its GPUs in turn\n"
    "  --json           print JSON instead of tables\n"
    "  --svg FILE       also plot the results\n"
    "  --label TEXT     a caption for the JSON and the plot\n";

static const double SECONDS_PER_SIZE = 0.1;

struct bench {
    int64_t min, max;
    int factor, iterations;
    bool json;
    const char *plot;
    struct trial trial;
    struct report report;
};

static enum status take_option(void *settings, int letter)
{
    struct bench *bench = settings;
    switch (letter) {
    case 'b':
        return option_bytes("--min", sizeof(float), &bench->min);
    case 'e':
        return option_bytes("--max", sizeof(float), &bench->max);
    case 'f':
        return option_count("--factor", 2, INT_MAX, &bench->factor);
    case 'n':
        return option_count("--iterations", 1, INT_MAX, &bench->iterations);
    case 's':
        bench->plot = optarg;
        return OK;
    case 'l':
        bench->report.label = optarg;
        return OK;
    default:
        bench->json |= letter == 'j';
        bench->report.device |= letter == 'd';
        return OK;
    }
}

static void add_series(struct report *report, enum coll_kind kind)
{
    for (int each = 0; each < report->series_count; each++)
        if (report->series[each].kind == kind)
            return;
    report->series[report->series_count++].kind = kind;
}

/* The short options are those of nccl-tests. */
static enum status parse(struct bench *bench, int argc, char **argv)
{
    static const struct option options[] = {{"min", required_argument, NULL, 'b'},
                                            {"max", required_argument, NULL, 'e'},
                                            {"factor", required_argument, NULL, 'f'},
                                            {"iterations", required_argument, NULL, 'n'},
                                            {"svg", required_argument, NULL, 's'},
                                            {"label", required_argument, NULL, 'l'},
                                            {"device", no_argument, NULL, 'd'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    TRY(options_read(argc, argv, ":b:e:f:n:", options, take_option, bench));
    if (optind == argc)
        return fail(ERR_ARG, "name the collective to time, such as allreduce, or all");
    for (int word = optind; word < argc; word++) {
        enum coll_kind first = 0, last = COLL_KINDS - 1;
        if (strcmp(argv[word], "all") != 0) {
            TRY(option_collective(argv[word], &first));
            last = first;
        }
        for (enum coll_kind kind = first; kind <= last; kind++)
            add_series(&bench->report, kind);
    }
    if (!bench->max)
        bench->max = MAX(bench->min, 64 * MiB);
    if (!bench->min)
        bench->min = MIN(bench->max, 8);
    if (bench->min > bench->max)
        return fail(ERR_ARG, "--min is larger than --max");
    return OK;
}

static struct result measure(const struct bench *bench, int64_t bytes)
{
    const struct trial *trial = &bench->trial;
    struct result result = {bytes, bench->iterations, .wrong = trial_count_wrong(trial)};
    result.seconds = bench->iterations
                         ? time_calls(trial_call, trial, result.calls)
                         : time_for(trial_call, trial, SECONDS_PER_SIZE / 2, &result.calls);
    result.seconds = MAX(result.seconds, 1e-9); /* the clock may not have moved */
    result.bandwidth = (double)bytes / result.seconds / 1e9;
    result.bus_bandwidth = result.bandwidth * trial_bus_factor(trial->kind, trial->size);
    return result;
}

static void print_heading(const struct trial *trial)
{
    printf("# %s, %s%d rank%s, %s memory\n#%11s %12s %14s %14s %7s\n", coll_name(trial->kind),
           coll_reduces(trial->kind) ? "sum of floats, " : "", trial->size,
           trial->size == 1 ? "" : "s", trial->device ? "device" : "host", "bytes", "time (us)",
           "algbw (GB/s)", "busbw (GB/s)", "wrong");
}

/* Returns the number of wrong elements. */
static int64_t run_series(struct bench *bench, struct series *series)
{
    struct trial *trial = &bench->trial;
    bool prints = trial->rank == 0 && !bench->json;
    int64_t step = trial_blocks(trial->kind, trial->size) * (int64_t)sizeof(float), wrong = 0;
    if (prints)
        print_heading(trial);
    trial->count = -1;
    for (int64_t bytes = bench->min;; bytes *= bench->factor) {
        int64_t count = trial->kind == COLL_BARRIER ? 0 : MAX(bytes / step, 1);
        if (count != trial->count) {
            trial->count = count;
            struct result result = series->results[series->count++] = measure(bench, count * step);
            if (prints)
                printf("%12" PRId64 " %12.2f %14.3f %14.3f %7" PRId64 "\n", result.bytes,
                       result.seconds * 1e6, result.bandwidth, result.bus_bandwidth, result.wrong);
            fflush(stdout);
            wrong += result.wrong;
        }
        if (bytes > bench->max / bench->factor)
            return wrong;
    }
}

static int64_t run_all(struct bench *bench)
{
    struct trial *trial = &bench->trial;
    MPI_Comm line;
    int64_t wrong = 0;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &trial->size, (int[]){true}, false, &line);
    trial->device = bench->report.device;
    trial_open(trial, MAX(bench->max, MAX(trial->size, 2) * (int64_t)sizeof(float)));
    for (int each = 0; each < bench->report.series_count; each++) {
        trial->kind = bench->report.series[each].kind;
        trial->comm = trial->kind >= COLL_NEIGHBOR_ALLGATHER ? line : MPI_COMM_WORLD;
        wrong += run_series(bench, &bench->report.series[each]);
    }
    trial_close(trial);
    MPI_Comm_free(&line);
    return wrong;
}

static int run(struct bench *bench)
{
    bool first = bench->trial.rank == 0;
    FILE *plot = NULL;
    int status =
        first && bench->plot && output_open(bench->plot, &plot) != OK ? command_error("bench") : 0;
    MPI_Bcast(&status, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (status)
        return status;
    status = run_all(bench) != 0;
    bench->report.ranks = bench->trial.size;
    if (first && bench->json)
        report_json(stdout, &bench->report);
    if (!plot)
        return status;
    report_svg(plot, &bench->report);
    return output_close(bench->plot, plot) == OK ? status : command_error("bench");
}

int plait_bench(int argc, char **argv)
{
    if (options_help(argc, argv, usage))
        return 0;
    static struct bench bench = {.factor = 4, .report.label = ""};
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &bench.trial.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &bench.trial.size);
    int status = 0;
    if (parse(&bench, argc, argv) != OK)
        status = bench.trial.rank == 0 ? usage_error("bench") : EXIT_USAGE;
    else
        status = run(&bench);
    MPI_Finalize();
    return status;
}
