/* The examinations that use MPI: collectives with known results, and the speed of links. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "boot/boot.h"
#include "coll/schedule.h"
#include "tools/doctor/parts.h"
#include "tools/output.h"
#include "tools/trial.h"

#define WORLD MPI_COMM_WORLD

enum {
    CHECKED_BYTES = MiB,
    FIRST_BYTES = 64 * KiB,
    MOST_BYTES = 8 * MiB,
    BOUNCES = 20,
    RUNS = 3,
    /* A host sends to so many others at the most, and hears from as many. */
    MOST_PARTNERS = 8,
    /* A link is slow below this share of the usual speed. Sound NVLinks differ twofold. */
    SLOW_SHARE = 3,
    MOST_LISTED = 8,
};

enum { TAG_DATA, TAG_END };

/* Messages grow until one takes so many seconds. */
static const double LONG_ENOUGH = 0.02;

/* Results */

static void check_collectives(bool device)
{
    static const enum coll_kind KINDS[] = {COLL_ALLREDUCE, COLL_BCAST, COLL_ALLTOALL};
    const char *memory = device ? "GPU memory" : "host memory";
    struct trial trial = {.comm = WORLD, .rank = job.rank, .size = job.size, .device = device};
    trial_open(&trial, MAX(CHECKED_BYTES, job.size * (int64_t)sizeof(float)));
    char *faults = NULL;
    for (size_t i = 0; i < 2 * COUNT_OF(KINDS); i++) {
        trial.kind = KINDS[i / 2];
        int64_t most = CHECKED_BYTES / sizeof(float) / trial_blocks(trial.kind, job.size);
        trial.count = i % 2 ? MAX(most, 1) : 1;
        int64_t wrong = trial_count_wrong(&trial);
        if (wrong)
            text_append(&faults, "\n%s of %s bytes: %" PRId64 " wrong", coll_name(trial.kind),
                        size_text((double)trial.count * sizeof(float)).text, wrong);
    }
    trial_close(&trial);
    if (faults)
        note_finding(
            LEVEL_ERROR, TOPIC_RESULTS,
            "Trust no job here. Find the host or transport with `plait bench` on fewer hosts "
            "and with --btl; look at its ECC counters, and at LD_PRELOAD.",
            "collectives in %s give wrong results:%s", memory, faults);
    else
        note_ok(TOPIC_RESULTS, "allreduce, bcast and alltoall are right in %s", memory);
    free(faults);
}

void examine_results(bool on_gpus)
{
    check_collectives(false);
    if (on_gpus)
        check_collectives(true);
}

/* Measuring */

/* One direction between two ranks. All ranks have the same list, and work through it in order. */
struct probe {
    int from, to;
    double rate, latency; /* bytes a second, and seconds */
};

struct survey {
    const char *what, *remedy;
    bool between_hosts, device;
    struct probe *probes;
    int count;
    void *buffer;
    double floor; /* the least rate that any link should have */
};

static double time_message(const struct survey *survey, int to, int bytes, int runs)
{
    double best = INFINITY;
    for (int run = 0; run < runs; run++) {
        double began = MPI_Wtime();
        MPI_Send(survey->buffer, bytes, MPI_BYTE, to, TAG_DATA, WORLD);
        MPI_Recv(NULL, 0, MPI_BYTE, to, TAG_DATA, WORLD, MPI_STATUS_IGNORE);
        best = fmin(best, MPI_Wtime() - began);
    }
    return best;
}

/* Other work can only add to a time, so the best counts. */
static void measure(const struct survey *survey, struct probe *probe)
{
    for (MPI_Status status; job.rank == probe->to;) {
        MPI_Recv(survey->buffer, MOST_BYTES, MPI_BYTE, probe->from, MPI_ANY_TAG, WORLD, &status);
        if (status.MPI_TAG == TAG_END)
            return;
        MPI_Send(NULL, 0, MPI_BYTE, probe->from, TAG_DATA, WORLD);
    }
    if (job.rank != probe->from)
        return;
    probe->latency = time_message(survey, probe->to, 1, BOUNCES) / 2;
    int bytes = FIRST_BYTES;
    double seconds;
    while ((seconds = time_message(survey, probe->to, bytes, RUNS)) < LONG_ENOUGH &&
           bytes < MOST_BYTES)
        bytes *= 2;
    probe->rate = fmax(probe->rate, bytes / seconds);
    MPI_Send(NULL, 0, MPI_BYTE, probe->to, TAG_END, WORLD);
}

static void share(struct survey *survey)
{
    double(*figures)[2] = memory_new(survey->count, sizeof *figures);
    for (int i = 0; i < survey->count; i++) {
        figures[i][0] = survey->probes[i].rate;
        figures[i][1] = survey->probes[i].latency;
    }
    MPI_Allreduce(MPI_IN_PLACE, figures, 2 * survey->count, MPI_DOUBLE, MPI_MAX, WORLD);
    for (int i = 0; i < survey->count; i++) {
        survey->probes[i].rate = figures[i][0];
        survey->probes[i].latency = figures[i][1];
    }
    free(figures);
}

/* Judging */

static int slowest_first(const void *a, const void *b)
{
    const struct probe *first = a, *second = b;
    if (first->rate != second->rate)
        return first->rate < second->rate ? -1 : 1;
    return first->from != second->from ? first->from - second->from : first->to - second->to;
}

/* The upper quartile, since one bad host of three spoils most links. */
static double usual_rate(const struct survey *survey)
{
    return survey->probes[survey->count * 3 / 4].rate;
}

/* Sorts the probes, and returns how many of the first are slow. */
static int count_slow(struct survey *survey)
{
    qsort(survey->probes, survey->count, sizeof *survey->probes, slowest_first);
    double least = fmax(usual_rate(survey) / SLOW_SHARE, survey->floor);
    int slow = 0;
    while (slow < survey->count && survey->probes[slow].rate < least)
        slow++;
    return slow;
}

static bool touches(const struct probe *probe, int rank)
{
    return probe->from == rank || probe->to == rank;
}

/* The one rank that is at an end of every slow link, or NOBODY. */
static int common_end(const struct probe *slow, int count)
{
    bool from = true, to = true;
    for (int i = 1; i < count; i++) {
        from &= touches(&slow[i], slow->from);
        to &= touches(&slow[i], slow->to);
    }
    return from == to ? NOBODY : from ? slow->from : slow->to;
}

static void name_end(char **text, const struct survey *survey, int rank)
{
    if (survey->between_hosts)
        text_append(text, "%s", boot_host_name(rank));
    else
        text_append(text, "rank %d (%s)", rank, boot_host_name(rank));
}

static void report_slow(const struct survey *survey, int slow)
{
    char *text = text_format("%s, %d of %d links %s slow", survey->what, slow, survey->count,
                             slow == 1 ? "is" : "are");
    int culprit = common_end(survey->probes, slow);
    if (culprit != NOBODY) {
        text_append(&text, ", all of them to or from ");
        name_end(&text, survey, culprit);
    }
    if (usual_rate(survey) < survey->floor)
        text_append(&text, "; the NICs' speed promises over %.3g GB/s:", survey->floor / 1e9);
    else
        text_append(&text, "; the usual is %.3g GB/s:", usual_rate(survey) / 1e9);
    for (const struct probe *probe = survey->probes;
         probe < survey->probes + MIN(slow, MOST_LISTED); probe++) {
        text_append(&text, "\n");
        name_end(&text, survey, probe->from);
        text_append(&text, " to ");
        name_end(&text, survey, probe->to);
        text_append(&text, ": %.3g GB/s", probe->rate / 1e9);
    }
    note_finding(LEVEL_WARNING, TOPIC_LINKS, survey->remedy, "%s", text);
    free(text);
}

static void report_range(const struct survey *survey)
{
    double least = INFINITY, most = 0;
    for (int i = 0; i < survey->count; i++) {
        least = fmin(least, survey->probes[i].latency);
        most = fmax(most, survey->probes[i].latency);
    }
    note_ok(TOPIC_LINKS, "%s, %d links: %.3g to %.3g GB/s, %.3g to %.3g us", survey->what,
            survey->count, survey->probes[0].rate / 1e9,
            survey->probes[survey->count - 1].rate / 1e9, least * 1e6, most * 1e6);
}

/* Links that seem slow get a second chance, as fewer run beside them. */
static void run_survey(struct survey *survey)
{
    if (!survey->count)
        return;
    struct trial buffers = {.device = survey->device};
    trial_open(&buffers, MOST_BYTES);
    memset(buffers.host_input, 1, MOST_BYTES);
    survey->buffer = buffers.input;
    int slow = survey->count;
    for (int pass = 0; pass < 2 && slow; pass++) {
        for (int i = 0; i < (pass ? MIN(slow, 4 * MOST_LISTED) : slow); i++)
            measure(survey, &survey->probes[i]);
        share(survey);
        slow = count_slow(survey);
    }
    if (slow)
        report_slow(survey, slow);
    else
        report_range(survey);
    trial_close(&buffers);
    free(survey->probes);
}

/* Choosing links */

static void add_probe(struct survey *survey, int from, int to)
{
    survey->probes = memory_resize(survey->probes, survey->count + 1, sizeof *survey->probes);
    survey->probes[survey->count++] = (struct probe){.from = from, .to = to};
}

/* Each to those at a few distances. Every second stretch of senders goes at once. */
static void add_host_pairs(struct survey *survey)
{
    int *leaders = memory_new(job.size, sizeof *leaders), hosts = 0;
    for (int rank = 0; rank < job.size; rank++)
        if (boot_host_leader(rank) == rank)
            leaders[hosts++] = rank;
    int partners = MIN(hosts - 1, MOST_PARTNERS);
    for (int i = 0; i < partners; i++) {
        int distance = 1 + i * (hosts - 1) / partners;
        for (int turn = 0; turn < 2; turn++)
            for (int host = 0; host < hosts; host++)
                if (host / distance % 2 == turn)
                    add_probe(survey, leaders[host], leaders[(host + distance) % hosts]);
    }
    free(leaders);
}

/* Both ways between ranks that follow each other on a host: all of those, or just its first two. */
static void add_neighbours(struct survey *survey, bool all)
{
    int *latest = memory_new(job.size, sizeof *latest); /* by leader */
    for (int rank = 0; rank < job.size; rank++) {
        int leader = boot_host_leader(rank), before = latest[leader];
        latest[leader] = rank;
        if (rank == leader || (!all && before != leader))
            continue;
        add_probe(survey, before, rank);
        add_probe(survey, rank, before);
    }
    free(latest);
}

void examine_links(bool on_gpus, double floor)
{
    struct survey within = {"within hosts",
                            "Look for other work on that host, and at how its "
                            "ranks are bound (`mpirun --report-bindings`).",
                            .floor = 0};
    struct survey between = {
        "between hosts",
        "Check that host's cable, switch port and negotiated speed (`ethtool`, "
        "`ibstat`), and for shaping (`tc qdisc`) or other traffic.",
        .between_hosts = true};
    struct survey gpus = {
        "between GPUs", "See their path in `plait topo`, and look for other work.", .device = true};
    double own = job.local_rank == 0 ? floor : INFINITY;
    MPI_Allreduce(&own, &between.floor, 1, MPI_DOUBLE, MPI_MIN, WORLD);
    add_neighbours(&within, false);
    add_host_pairs(&between);
    if (on_gpus)
        add_neighbours(&gpus, true);
    run_survey(&within);
    run_survey(&between);
    run_survey(&gpus);
    if (job.size == 1)
        note_finding(LEVEL_NOTE, TOPIC_LINKS, "Start it as you start a job: `mpirun plait doctor`.",
                     "one rank has no link to measure");
}
