#include "profile/table.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "boot/boot.h"

enum { CULPRITS_SHOWN = 5 };

/* The rank that spent the longest in one kind of call. */
struct slowest {
    int64_t time;
    int rank;
};

struct culprit {
    int rank, waiters;
    int64_t time;
};

static struct {
    int ranks;
    int64_t longest_run, all_runs;
    struct total_list calls, transports;
    struct slowest *slowest;  /* beside `calls` */
    struct culprit *culprits; /* by rank */
} table;

static int merge(struct total_list *list, const struct total *part)
{
    int index = total_find(list, part->name);
    struct total *sum = &list->at[index];
    sum->count += part->count;
    sum->time += part->time;
    sum->waiting += part->waiting;
    sum->sent += part->sent;
    sum->received += part->received;
    return index;
}

void table_add(int rank, const struct totals *totals)
{
    if (table.ranks++ == 0)
        table.culprits = memory_new(job.size, sizeof *table.culprits);
    table.longest_run = MAX(table.longest_run, totals->ended - totals->began);
    table.all_runs += totals->ended - totals->began;
    for (int i = 0; i < totals->calls.count; i++) {
        const struct total *part = &totals->calls.at[i];
        int known = table.calls.count, index = merge(&table.calls, part);
        if (index == known)
            table.slowest = memory_resize(table.slowest, known + 1, sizeof *table.slowest);
        if (index == known || part->time > table.slowest[index].time)
            table.slowest[index] = (struct slowest){part->time, rank};
    }
    for (int i = 0; i < totals->transports.count; i++)
        merge(&table.transports, &totals->transports.at[i]);
    for (int i = 0; i < totals->wait_count; i++) {
        struct culprit *culprit = &table.culprits[totals->waits[i].rank];
        *culprit = (struct culprit){(int)totals->waits[i].rank, culprit->waiters + 1,
                                    culprit->time + totals->waits[i].time};
    }
}

static double seconds(int64_t time)
{
    return (double)time / SECOND;
}

static double percent(int64_t part, int64_t whole)
{
    return 100.0 * (double)part / (double)MAX(whole, 1);
}

static int longer_first(int64_t a, int64_t b)
{
    return (a < b) - (a > b);
}

static int compare_totals(const void *a, const void *b)
{
    return longer_first(((const struct total *)a)->time, ((const struct total *)b)->time);
}

static int compare_culprits(const void *a, const void *b)
{
    return longer_first(((const struct culprit *)a)->time, ((const struct culprit *)b)->time);
}

/* The caller frees the copy. */
static struct total *sorted(const struct total_list *list)
{
    struct total *copy = memory_clone(list->at, list->count * sizeof *copy);
    qsort(copy, list->count, sizeof *copy, compare_totals);
    return copy;
}

static void print_calls(FILE *out)
{
    int width = (int)strlen("transport");
    for (int i = 0; i < table.calls.count; i++)
        width = MAX(width, (int)strlen(table.calls.at[i].name));
    fprintf(out, "\n%-*s %10s %11s %11s %11s %6s %14s %14s\n", width, "call", "calls", "seconds",
            "waiting", "most", "rank", "bytes sent", "bytes received");
    struct total *rows = sorted(&table.calls);
    for (const struct total *row = rows; row < rows + table.calls.count; row++) {
        const struct slowest *slowest = &table.slowest[total_find(&table.calls, row->name)];
        if (row->count)
            fprintf(out,
                    "%-*s %10" PRId64 " %11.6f %11.6f %11.6f %6d %14" PRId64 " %14" PRId64 "\n",
                    width, row->name, row->count, seconds(row->time), seconds(row->waiting),
                    seconds(slowest->time), slowest->rank, row->sent, row->received);
    }
    free(rows);
}

static void print_transports(FILE *out)
{
    if (table.transports.count)
        fprintf(out, "\n%-12s %10s %11s %14s\n", "transport", "messages", "seconds", "bytes");
    struct total *rows = sorted(&table.transports);
    for (const struct total *row = rows; row < rows + table.transports.count; row++)
        fprintf(out, "%-12s %10" PRId64 " %11.6f %14" PRId64 "\n", row->name, row->count,
                seconds(row->time), row->sent);
    free(rows);
}

static void print_culprits(FILE *out, int64_t waiting)
{
    qsort(table.culprits, job.size, sizeof *table.culprits, compare_culprits);
    if (waiting)
        fprintf(out, "\n%-12s %10s %11s %6s  %s\n", "waited for", "by ranks", "seconds", "share",
                "host");
    for (int i = 0; i < MIN(job.size, CULPRITS_SHOWN) && table.culprits[i].time; i++) {
        const struct culprit *culprit = &table.culprits[i];
        fprintf(out, "rank %-7d %10d %11.6f %5.0f%%  %s\n", culprit->rank, culprit->waiters,
                seconds(culprit->time), percent(culprit->time, waiting),
                boot_host_name(culprit->rank));
    }
}

void table_print(void)
{
    int64_t inside = 0, waiting = 0;
    for (int i = 0; i < table.calls.count; i++) {
        inside += table.calls.at[i].time;
        waiting += table.calls.at[i].waiting;
    }
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length); /* so that it leaves in one piece */
    if (!out)
        die("out of memory: cannot print the profile");
    fprintf(out,
            "plait: profile of %d rank%s over %.3f s: %.0f%% in calls, %.0f%% waiting for other "
            "ranks\n",
            table.ranks, table.ranks == 1 ? "" : "s", seconds(table.longest_run),
            percent(inside, table.all_runs), percent(waiting, table.all_runs));
    print_calls(out);
    print_transports(out);
    print_culprits(out, waiting);
    fclose(out);
    fwrite(text, 1, length, stderr);
    free(text);
    free(table.calls.at);
    free(table.transports.at);
    free(table.slowest);
    free(table.culprits);
}
