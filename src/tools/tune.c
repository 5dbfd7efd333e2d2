/* `plait tune`: an MPI program that measures each kind of link, and writes a tuning file. */
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/param.h"
#include "base/tuning.h"
#include "config.h"
#include "tools/machines.h"
#include "tools/options.h"
#include "tools/output.h"
#include "tools/plait.h"
#include "tools/timing.h"
#include "tools/trial.h"

static const char usage[] =
    "usage: mpirun [PLACEMENT] plait tune [OPTION...]\n"
    "\n"
    "Measures shared memory on the first host, and the network between the first two, and writes\n"
    "the figures to a file. Place the ranks as a real job would. To use the file, set\n"
    "PLAIT_TUNING_FILE to a path that every host has.\n"
    "\n"
    "  --output FILE   (default plait.tuning)\n"
    "  --max SIZE      of the messages that measure bandwidth (default 4M; 64M on GPUs)\n"
    "  --device        also measure the first host's GPUs, with a rank on each\n";

/* Other work on the machine can only add to a time, so the best of several runs counts. */
enum { RUNS = 5, SMALL_BYTES = 8 };
static const double SECONDS_PER_RUN = 0.04;

struct tune {
    const char *path;
    int64_t bytes;
    bool device;
    int rank, size;
    MPI_Comm host;
    int *leaders; /* by rank: the lowest rank on its host */
    FILE *text;
};

struct probe {
    int partner; /* or MPI_PROC_NULL */
    bool leads;
    char *out, *in;
    int64_t bytes;
};

static void bounce(const void *argument)
{
    const struct probe *probe = argument;
    for (int turn = 0; turn < 2; turn++)
        if (turn == probe->leads)
            MPI_Recv(probe->in, SMALL_BYTES, MPI_BYTE, probe->partner, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        else
            MPI_Send(probe->out, SMALL_BYTES, MPI_BYTE, probe->partner, 0, MPI_COMM_WORLD);
}

/* Both ways at once, as in most collectives. */
static void exchange(const void *argument)
{
    const struct probe *probe = argument;
    MPI_Sendrecv_c(probe->out, probe->bytes, MPI_BYTE, probe->partner, 0, probe->in, probe->bytes,
                   MPI_BYTE, probe->partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static double best_time(void (*call)(const void *), const void *argument)
{
    int64_t calls;
    time_calls(call, argument, 1); /* connects */
    double best = time_for(call, argument, SECONDS_PER_RUN, &calls);
    for (int run = 1; run < RUNS; run++)
        best = fmin(best, time_calls(call, argument, calls));
    return best;
}

/* The `index`th rank on the host of `leader`, or MPI_PROC_NULL. */
static int rank_on(const struct tune *tune, int leader, int index)
{
    for (int rank = 0; rank < tune->size; rank++)
        if (tune->leaders[rank] == leader && index-- == 0)
            return rank;
    return MPI_PROC_NULL;
}

static void write_figure(struct tune *tune, const char *kind, const char *name, double value)
{
    bool rate = !strcmp(name, "BANDWIDTH");
    if (rate && value >= KiB)
        fprintf(tune->text, "%s_%s = %s  # %.4g GB/s\n", kind, name, size_text(value).text,
                value / 1e9);
    else
        fprintf(tune->text, "%s_%s = %.0f  # %s\n", kind, name, fmax(value, 1),
                rate ? "bytes/s" : "ns");
}

/* `partner` is this rank's, in one of `pairs`. Rank 0 and its partner, `first`, measure latency. */
static void measure_link(struct tune *tune, const char *kind, int first, int partner, int pairs)
{
    struct trial buffers = {0};
    int64_t bytes = tune->bytes ? tune->bytes : 4 * MiB;
    trial_open(&buffers, bytes);
    memset(buffers.input, 1, bytes);
    struct probe probe = {tune->rank == 0 || tune->rank == first ? partner : MPI_PROC_NULL,
                          tune->rank == 0, (char *)buffers.input, (char *)buffers.output, bytes};
    write_figure(tune, kind, "LATENCY", best_time(bounce, &probe) / 2 * 1e9);
    probe.partner = partner;
    write_figure(tune, kind, "BANDWIDTH", (double)(bytes * pairs) / best_time(exchange, &probe));
    trial_close(&buffers);
}

static void measure_host(struct tune *tune)
{
    int second = rank_on(tune, 0, 1);
    if (second == MPI_PROC_NULL)
        fputs("# Shared memory was not measured: the first host had one rank.\n", tune->text);
    else
        measure_link(tune, "HOST", second,
                     tune->rank == 0        ? second
                     : tune->rank == second ? 0
                                            : MPI_PROC_NULL,
                     1);
}

/* All ranks of two hosts exchange at once, as one rank may not fill the rails. */
static void measure_network(struct tune *tune)
{
    int other = 0, pairs = 0, partner = MPI_PROC_NULL;
    while (other < tune->size && tune->leaders[other] == 0)
        other++;
    if (other == tune->size) {
        fputs("# The network was not measured: there was one host.\n", tune->text);
        return;
    }
    for (int here, there; (here = rank_on(tune, 0, pairs)) != MPI_PROC_NULL &&
                          (there = rank_on(tune, other, pairs)) != MPI_PROC_NULL;
         pairs++)
        partner = tune->rank == here ? there : tune->rank == there ? here : partner;
    measure_link(tune, "NETWORK", other, partner, pairs);
}

static void call_on_first_host(const void *argument)
{
    const struct trial *trial = argument;
    if (trial->comm != MPI_COMM_NULL)
        trial_call(trial);
}

/* A small allreduce gives the kernel's latency, and a large one the bandwidth of the rings. */
static void measure_gpus(struct tune *tune, const struct gpu_fabric *fabric, int gpus)
{
    struct problem problem = {.kind = COLL_ALLREDUCE, .size = gpus};
    struct trial trial = {.kind = COLL_ALLREDUCE,
                          .device = true,
                          .count = SMALL_BYTES / sizeof(float),
                          .comm = tune->leaders[tune->rank] ? MPI_COMM_NULL : tune->host};
    int64_t bytes = tune->bytes ? tune->bytes : 64 * MiB;
    trial_open(&trial, bytes);
    double small = best_time(call_on_first_host, &trial);
    trial.count = bytes / (int64_t)sizeof(float);
    double large = best_time(call_on_first_host, &trial);
    trial_close(&trial);
    if (tune->rank != 0)
        return;

    double predicted = model_choose_device(&problem, SMALL_BYTES, fabric, machine_has_kernel).time;
    double rate =
        (double)bytes * trial_bus_factor(COLL_ALLREDUCE, gpus) / fmax(large - small, large / 2);
    write_figure(tune, "KERNEL", "LATENCY",
                 small * 1e9 - (predicted - (double)params.kernel_latency));
    write_figure(tune, fabric->ring.nvlinks ? "NVLINK" : "PCIE", "BANDWIDTH",
                 rate / MAX(fabric->ring.nvlinks, 1));
    if (rate > (double)(params.block_bandwidth * params.gpu_channels))
        write_figure(tune, "BLOCK", "BANDWIDTH", rate / (double)params.gpu_channels);
}

/* On rank 0. */
static enum status prepare(const struct tune *tune, int local_size, struct gpu_fabric *fabric)
{
    struct gpu_card cards[MAX_HOST_GPUS];
    TRY(params_load());
    if (tune->size == 1)
        return fail(ERR_ARG, "one rank has no link to measure: start two or more with mpirun");
    if (!tune->device)
        return OK;
    if (local_size < 2)
        return fail(ERR_ARG, "--device needs two or more ranks on the first host");
    TRY(machine_cards("here", local_size, cards));
    *fabric = model_fabric(cards, local_size, 1);
    return OK;
}

static enum status save(const char *path, const char *text)
{
    FILE *out;
    fputs(text, stdout);
    TRY(output_open(path, &out));
    fputs(text, out);
    TRY(output_close(path, out));
    printf("# Written to %s. Set PLAIT_TUNING_FILE to use it.\n", path);
    return OK;
}

static int run(struct tune *tune)
{
    struct gpu_fabric fabric = {0};
    int leader = tune->rank, local_size;
    MPI_Comm_size(tune->host, &local_size);
    MPI_Bcast(&leader, 1, MPI_INT, 0, tune->host);
    MPI_Allgather(&leader, 1, MPI_INT, tune->leaders, 1, MPI_INT, MPI_COMM_WORLD);
    int status =
        tune->rank == 0 && prepare(tune, local_size, &fabric) != OK ? command_error("tune") : 0;
    MPI_Bcast(&status, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (status)
        return status;

    char *text;
    size_t length;
    if (!(tune->text = open_memstream(&text, &length)))
        die("out of memory: cannot hold the figures");
    fprintf(tune->text,
            "# Measured by `plait tune` of " PACKAGE_STRING ", with %d ranks.\n"
            "version = %d\n",
            tune->size, TUNING_VERSION);
    measure_host(tune);
    measure_network(tune);
    if (tune->device)
        measure_gpus(tune, &fabric, local_size);
    fclose(tune->text);
    status = tune->rank == 0 && save(tune->path, text) != OK ? command_error("tune") : 0;
    free(text);
    return status;
}

static enum status take_option(void *settings, int letter)
{
    struct tune *tune = settings;
    tune->device |= letter == 'd';
    if (letter == 'o')
        tune->path = optarg;
    return letter == 'e' ? option_bytes("--max", KiB, &tune->bytes) : OK;
}

static enum status parse(struct tune *tune, int argc, char **argv)
{
    static const struct option options[] = {{"output", required_argument, NULL, 'o'},
                                            {"max", required_argument, NULL, 'e'},
                                            {"device", no_argument, NULL, 'd'},
                                            {0}};
    TRY(options_read(argc, argv, ":o:", options, take_option, tune));
    return optind == argc ? OK : fail(ERR_ARG, "'%s' is not an option", argv[optind]);
}

int plait_tune(int argc, char **argv)
{
    if (options_help(argc, argv, usage))
        return 0;
    struct tune tune = {.path = "plait.tuning"};
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &tune.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &tune.size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &tune.host);
    tune.leaders = memory_new(tune.size, sizeof *tune.leaders);
    int status = 0;
    if (parse(&tune, argc, argv) != OK)
        status = tune.rank == 0 ? usage_error("tune") : EXIT_USAGE;
    else
        status = run(&tune);
    free(tune.leaders);
    MPI_Comm_free(&tune.host);
    MPI_Finalize();
    return status;
}
