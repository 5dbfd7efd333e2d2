/* The benchmark that tools/compare-mpis builds for each MPI.
 *
 * usage: bench single|multiple SECONDS CASE...
 *
 * A case is PATTERN:BYTES, with a pattern of cases.c; `memory`; or idle:MILLISECONDS. SECONDS is
 * about the length of a batch. For each case it prints "result CASE VALUE". */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cases.h"

enum {
    BATCHES = 7,
    FEWEST_BATCHES = 3, /* where a single round outlasts all the batches that were asked for */
    PAGE = 4096,
    STREAM_BYTES = 64 << 20, /* in flight, at most, unless one message is longer */
};

static double slowest(const struct pattern *pattern, double seconds, const struct trial *trial)
{
    double theirs;
    if (pattern->collective)
        MPI_Allreduce(&seconds, &theirs, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    else
        MPI_Sendrecv(&seconds, 1, MPI_DOUBLE, trial->partner, QUEUE_DEPTH, &theirs, 1, MPI_DOUBLE,
                     trial->partner, QUEUE_DEPTH, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return theirs > seconds ? theirs : seconds;
}

static double time_batch(const struct pattern *pattern, struct trial *trial, long rounds,
                         long *operations)
{
    slowest(pattern, 0, trial); /* to start together */
    *operations = 0;
    double began = MPI_Wtime();
    for (long i = 0; i < rounds; i++, trial->round++)
        *operations += pattern->run(trial);
    return slowest(pattern, MPI_Wtime() - began, trial);
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median of the batches, in us for each operation. */
static double time_pattern(const struct pattern *pattern, struct trial *trial, double least)
{
    long rounds = 1, operations;
    trial->exhaustive = true; /* which also gives the buffers their pages */
    time_batch(pattern, trial, 1, &operations);
    trial->exhaustive = false;

    double times[BATCHES];
    int count = 0, wanted = BATCHES;
    while (count < wanted) {
        double seconds = time_batch(pattern, trial, rounds, &operations);
        if (seconds < least / 2) { /* any that were long enough were disturbed */
            rounds = seconds < least / 16 ? 8 * rounds : (long)((double)rounds * least / seconds);
            count = 0;
            continue;
        }
        times[count++] = 1e6 * seconds / (double)operations;
        wanted = rounds == 1 && seconds > BATCHES * least ? FEWEST_BATCHES : BATCHES;
    }
    qsort(times, count, sizeof *times, compare_doubles);
    return times[count / 2];
}

static int count_blocks(const struct pattern *pattern, const struct trial *trial)
{
    int fitting = trial->bytes < STREAM_BYTES ? STREAM_BYTES / trial->bytes : 1;
    const int blocks[] = {
        [ONE_BLOCK] = 1,
        [TWO_BLOCKS] = 2,
        [BLOCK_PER_RANK] = trial->ranks,
        [BLOCK_PER_MESSAGE] = fitting < MOST_IN_FLIGHT ? fitting : MOST_IN_FLIGHT,
        [BLOCK_PER_RECEIVE] = QUEUE_DEPTH,
    };
    return blocks[pattern->room];
}

static _Noreturn void give_up(const char *why, const char *what)
{
    fprintf(stderr, "bench: %s: %s\n", why, what);
    MPI_Abort(MPI_COMM_WORLD, 2);
    exit(2);
}

/* The buffers only grow, since new pages take longer than most cases. */
static void provide_buffers(struct trial *trial, const char *word)
{
    static size_t held;
    size_t needed = ((size_t)trial->bytes * trial->blocks / PAGE + 1) * PAGE;
    if (needed <= held)
        return;
    free(trial->out);
    free(trial->in);
    held = needed > STREAM_BYTES ? 4 * needed : STREAM_BYTES + PAGE;
    trial->out = aligned_alloc(PAGE, held);
    trial->in = aligned_alloc(PAGE, held);
    if (!trial->out || !trial->in)
        give_up("out of memory", word);
}

static double measure_pattern(struct trial *trial, const char *word, double least)
{
    char name[32], rest;
    const struct pattern *pattern = NULL;
    if (sscanf(word, "%31[^:]:%9d%c", name, &trial->bytes, &rest) == 2 && trial->bytes > 0)
        pattern = pattern_find(name);
    if (!pattern)
        give_up("there is no such case", word);
    double time = 0;
    if (pattern->collective || trial->partner != MPI_PROC_NULL) {
        trial->blocks = count_blocks(pattern, trial);
        provide_buffers(trial, word);
        time = time_pattern(pattern, trial, least);
        patterns_finish();
    }
    MPI_Bcast(&trial->round, 1, MPI_LONG, 0, MPI_COMM_WORLD); /* where the others have waited */
    return time;
}

/* The mean proportional set size, in MiB, once each rank has heard from every other. */
static double measure_memory(const struct trial *trial)
{
    double *numbers = calloc(trial->ranks, 2 * sizeof *numbers), kib = 0, total;
    MPI_Alltoall(numbers, 1, MPI_DOUBLE, numbers + trial->ranks, 1, MPI_DOUBLE, MPI_COMM_WORLD);
    free(numbers);
    const char *path = "/proc/self/smaps_rollup";
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, "%*[^\n] Rss: %*f kB Pss: %lf", &kib) != 1)
        give_up("cannot read", path);
    fclose(file);
    MPI_Allreduce(&kib, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return total / trial->ranks / 1024;
}

/* The per cent of a core that the first rank's threads use, in a receive that takes so long. */
static double measure_idle(const struct trial *trial, long milliseconds)
{
    MPI_Barrier(MPI_COMM_WORLD);
    clock_t used = clock();
    double began = MPI_Wtime();
    if (trial->rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, trial->partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
        MPI_Send(NULL, 0, MPI_BYTE, trial->partner, 0, MPI_COMM_WORLD);
    }
    return 100.0 * (double)(clock() - used) / CLOCKS_PER_SEC / (MPI_Wtime() - began);
}

int main(int argc, char **argv)
{
    bool multiple = argc > 1 && !strcmp(argv[1], "multiple");
    int level = multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
    struct trial trial = {.partner = MPI_PROC_NULL};
    MPI_Init_thread(&argc, &argv, level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &trial.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &trial.ranks);
    double least = argc > 2 ? strtod(argv[2], NULL) : 0;
    if (trial.ranks < 2 || provided < level || !(least > 0))
        give_up("usage", "mpirun -n 2 bench single|multiple SECONDS CASE...");
    if (trial.rank == 0 || trial.rank == trial.ranks - 1)
        trial.partner = trial.ranks - 1 - trial.rank;

    for (int i = 3; i < argc; i++) {
        long milliseconds;
        double value;
        if (!strcmp(argv[i], "memory"))
            value = measure_memory(&trial);
        else if (sscanf(argv[i], "idle:%6ld", &milliseconds) == 1)
            value = measure_idle(&trial, milliseconds);
        else
            value = measure_pattern(&trial, argv[i], least);
        if (trial.rank == 0)
            printf("result %s %.6g\n", argv[i], value);
    }
    free(trial.out);
    free(trial.in);
    MPI_Finalize();
    return 0;
}
