#include "cases.h"

#include <mpi.h>
#include <stdio.h>
#include <string.h>

/* Which elements a timed round writes and checks. With EACH_LINE the data are fresh, as an
 * application's are. With ENDS the rest may stay in the caches, as in the classic benchmarks. */
enum sample { ENDS, EACH_LINE };

/* Element i of a block is `first + i * slope`, so a sum of blocks is such a line too. */
struct line {
    double first, slope;
};

static struct line line_of(const struct trial *trial, int key)
{
    return (struct line){(double)(trial->round + key), trial->exhaustive};
}

static struct line sum_of_ranks(const struct trial *trial)
{
    double ranks = trial->ranks;
    return (struct line){ranks * ((double)trial->round + (ranks - 1) / 2),
                         ranks * trial->exhaustive};
}

static int doubles(const struct trial *trial)
{
    return trial->bytes / (int)sizeof(double);
}

static char *block(const struct trial *trial, char *buffer, int index)
{
    return buffer + (size_t)index * trial->bytes;
}

static int stride(const struct trial *trial, enum sample sample)
{
    if (trial->exhaustive)
        return 1;
    return sample == EACH_LINE ? 8 : doubles(trial) - (doubles(trial) > 1);
}

static void require(const struct trial *trial, bool right)
{
    if (right)
        return;
    fprintf(stderr, "bench: rank %d received wrong data\n", trial->rank);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* A block too short for a double holds bytes. */
static void produce(const struct trial *trial, void *to, enum sample sample, struct line line)
{
    int count = doubles(trial), step = stride(trial, sample);
    if (count == 0)
        memset(to, (int)((long)line.first % 128), trial->bytes);
    for (int i = 0; trial->exhaustive && i < count; i++)
        ((double *)to)[i] = line.first + i * line.slope;
    for (int i = 0; !trial->exhaustive && i < count; i += step)
        ((double *)to)[i] = line.first;
}

static void consume(const struct trial *trial, const void *from, enum sample sample,
                    struct line line)
{
    int count = doubles(trial), step = stride(trial, sample);
    bool right = true;
    for (int i = 0; count == 0 && i < trial->bytes; i++)
        right &= ((const char *)from)[i] == (long)line.first % 128;
    for (int i = 0; trial->exhaustive && i < count; i++)
        right &= ((const double *)from)[i] == line.first + i * line.slope;
    for (int i = 0; !trial->exhaustive && i < count; i += step)
        right &= ((const double *)from)[i] == line.first;
    require(trial, right);
}

/* Point to point */

static void send_one(const struct trial *trial, enum sample sample)
{
    produce(trial, trial->out, sample, line_of(trial, trial->rank));
    MPI_Send(trial->out, trial->bytes, MPI_BYTE, trial->partner, 0, MPI_COMM_WORLD);
}

static int rally(const struct trial *trial, enum sample sample)
{
    if (trial->rank == 0)
        send_one(trial, sample);
    MPI_Recv(trial->in, trial->bytes, MPI_BYTE, trial->partner, 0, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
    consume(trial, trial->in, sample, line_of(trial, trial->partner));
    if (trial->rank != 0)
        send_one(trial, sample);
    return 2;
}

static int pingpong(const struct trial *trial)
{
    return rally(trial, ENDS);
}

static int fresh(const struct trial *trial)
{
    return rally(trial, EACH_LINE);
}

/* Every other double of two blocks goes there and back. */
static int strided(const struct trial *trial)
{
    double *out = (double *)trial->out, *in = (double *)trial->in;
    size_t count = doubles(trial), step = stride(trial, ENDS);
    MPI_Datatype type;
    MPI_Type_vector((int)count, 1, 2, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    for (size_t i = 0; i < count; i += step)
        out[2 * i] = (double)(trial->round + i);
    if (trial->rank == 0)
        MPI_Send(out, 1, type, trial->partner, 0, MPI_COMM_WORLD);
    MPI_Recv(in, 1, type, trial->partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (trial->rank != 0)
        MPI_Send(out, 1, type, trial->partner, 0, MPI_COMM_WORLD);
    for (size_t i = 0; i < count; i += step)
        require(trial, in[2 * i] == (double)(trial->round + i));
    MPI_Type_free(&type);
    return 2;
}

static void give_way(const struct trial *trial)
{
    if (trial->rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, trial->partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, trial->partner, 0, MPI_COMM_WORLD);
}

/* All blocks go from the first rank to the last. If `reversed`, each has its own tag, the receives
 * are posted first, and the last of them is matched first. */
static int flow(const struct trial *trial, bool reversed)
{
    static MPI_Request requests[QUEUE_DEPTH];
    bool sender = trial->rank == 0;
    for (int i = 0; !sender && i < trial->blocks; i++)
        MPI_Irecv(block(trial, trial->in, i), trial->bytes, MPI_BYTE, trial->partner, reversed * i,
                  MPI_COMM_WORLD, &requests[i]);
    if (reversed)
        give_way(trial);
    for (int sent = 0; sender && sent < trial->blocks; sent++) {
        int i = reversed ? trial->blocks - 1 - sent : sent;
        produce(trial, block(trial, trial->out, i), ENDS, line_of(trial, i));
        MPI_Isend(block(trial, trial->out, i), trial->bytes, MPI_BYTE, trial->partner, reversed * i,
                  MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(trial->blocks, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; !sender && i < trial->blocks; i++)
        consume(trial, block(trial, trial->in, i), ENDS, line_of(trial, i));
    if (!reversed)
        give_way(trial);
    return trial->blocks;
}

static int stream(const struct trial *trial)
{
    return flow(trial, false);
}

static int match(const struct trial *trial)
{
    return flow(trial, true);
}

/* With both neighbours in a ring. */
static int halo(const struct trial *trial)
{
    int neighbours[2] = {(trial->rank + 1) % trial->ranks,
                         (trial->rank + trial->ranks - 1) % trial->ranks};
    MPI_Request requests[4];
    for (int way = 0; way < 2; way++) {
        produce(trial, block(trial, trial->out, way), EACH_LINE, line_of(trial, trial->rank));
        MPI_Irecv(block(trial, trial->in, way), trial->bytes, MPI_BYTE, neighbours[!way], way,
                  MPI_COMM_WORLD, &requests[way]);
    }
    for (int way = 0; way < 2; way++)
        MPI_Isend(block(trial, trial->out, way), trial->bytes, MPI_BYTE, neighbours[way], way,
                  MPI_COMM_WORLD, &requests[2 + way]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    for (int way = 0; way < 2; way++)
        consume(trial, block(trial, trial->in, way), EACH_LINE, line_of(trial, neighbours[!way]));
    return 1;
}

/* Collectives */

static int barrier(const struct trial *trial)
{
    (void)trial;
    MPI_Barrier(MPI_COMM_WORLD);
    return 1;
}

static int allreduce(const struct trial *trial)
{
    produce(trial, trial->out, EACH_LINE, line_of(trial, trial->rank));
    MPI_Allreduce(trial->out, trial->in, doubles(trial), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    consume(trial, trial->in, EACH_LINE, sum_of_ranks(trial));
    return 1;
}

static int iallreduce(const struct trial *trial)
{
    MPI_Request request;
    produce(trial, trial->out, EACH_LINE, line_of(trial, trial->rank));
    MPI_Iallreduce(trial->out, trial->in, doubles(trial), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD,
                   &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    consume(trial, trial->in, EACH_LINE, sum_of_ranks(trial));
    return 1;
}

/* The ranks take turns as the root, or else one would run ahead of the others. */
static int bcast(const struct trial *trial)
{
    int root = (int)(trial->round % trial->ranks);
    if (trial->rank == root)
        produce(trial, trial->in, EACH_LINE, line_of(trial, root));
    MPI_Bcast(trial->in, trial->bytes, MPI_BYTE, root, MPI_COMM_WORLD);
    consume(trial, trial->in, EACH_LINE, line_of(trial, root));
    return 1;
}

static int allgather(const struct trial *trial)
{
    produce(trial, trial->out, EACH_LINE, line_of(trial, trial->rank));
    MPI_Allgather(trial->out, trial->bytes, MPI_BYTE, trial->in, trial->bytes, MPI_BYTE,
                  MPI_COMM_WORLD);
    for (int from = 0; from < trial->ranks; from++)
        consume(trial, block(trial, trial->in, from), EACH_LINE, line_of(trial, from));
    return 1;
}

static int reduce_scatter(const struct trial *trial)
{
    for (int to = 0; to < trial->ranks; to++)
        produce(trial, block(trial, trial->out, to), EACH_LINE, line_of(trial, trial->rank + to));
    MPI_Reduce_scatter_block(trial->out, trial->in, doubles(trial), MPI_DOUBLE, MPI_SUM,
                             MPI_COMM_WORLD);
    struct line sum = sum_of_ranks(trial);
    sum.first += trial->ranks * trial->rank;
    consume(trial, trial->in, EACH_LINE, sum);
    return 1;
}

static int alltoall(const struct trial *trial)
{
    int rank = trial->rank, ranks = trial->ranks;
    for (int to = 0; to < ranks; to++)
        produce(trial, block(trial, trial->out, to), EACH_LINE, line_of(trial, rank * ranks + to));
    MPI_Alltoall(trial->out, trial->bytes, MPI_BYTE, trial->in, trial->bytes, MPI_BYTE,
                 MPI_COMM_WORLD);
    for (int from = 0; from < ranks; from++)
        consume(trial, block(trial, trial->in, from), EACH_LINE,
                line_of(trial, from * ranks + rank));
    return 1;
}

/* A communicator is made, used once and freed. */
static int split(const struct trial *trial)
{
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, 0, trial->ranks - trial->rank, &comm);
    produce(trial, trial->out, EACH_LINE, line_of(trial, trial->rank));
    MPI_Allreduce(trial->out, trial->in, doubles(trial), MPI_DOUBLE, MPI_SUM, comm);
    consume(trial, trial->in, EACH_LINE, sum_of_ranks(trial));
    MPI_Comm_free(&comm);
    return 1;
}

/* A step of an application: some 50 us of arithmetic, a halo exchange and an allreduce. */
static int step(const struct trial *trial)
{
    volatile double value = 1;
    for (int i = 0; i < 15000; i++)
        value = value * 0.5 + 1;
    halo(trial);
    struct trial scalar = *trial;
    scalar.bytes = sizeof(double);
    return allreduce(&scalar);
}

/* One-sided. All ranks run these, since the first round makes a window. */

static struct {
    MPI_Win handle;
    char *base;
    bool exists, locked;
    long rounds;
} window;

void patterns_finish(void)
{
    if (window.locked)
        MPI_Win_unlock_all(window.handle);
    if (window.exists)
        MPI_Win_free(&window.handle);
    memset(&window, 0, sizeof window);
}

/* Returns whether this rank is the origin. A `passive` window stays locked. */
static bool use_window(const struct trial *trial, bool passive)
{
    if (!window.exists) {
        MPI_Win_allocate(trial->bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.base,
                         &window.handle);
        memset(window.base, 0, trial->bytes);
        MPI_Barrier(MPI_COMM_WORLD);
        if (passive)
            MPI_Win_lock_all(0, window.handle);
        window.exists = true;
        window.locked = passive;
    }
    return trial->rank == 0;
}

static int put_get(const struct trial *trial)
{
    int bytes = trial->bytes, target = trial->partner;
    if (!use_window(trial, true))
        return 2;
    produce(trial, trial->out, ENDS, line_of(trial, 0));
    MPI_Put(trial->out, bytes, MPI_BYTE, target, 0, bytes, MPI_BYTE, window.handle);
    MPI_Win_flush(target, window.handle);
    MPI_Get(trial->in, bytes, MPI_BYTE, target, 0, bytes, MPI_BYTE, window.handle);
    MPI_Win_flush(target, window.handle);
    consume(trial, trial->in, ENDS, line_of(trial, 0));
    return 2;
}

static int fetch_add(const struct trial *trial)
{
    long one = 1, before;
    if (!use_window(trial, true))
        return 1;
    MPI_Fetch_and_op(&one, &before, MPI_LONG, trial->partner, 0, MPI_SUM, window.handle);
    MPI_Win_flush(trial->partner, window.handle);
    require(trial, before == window.rounds++);
    return 1;
}

/* Each round's numbers are the largest yet, and so come back in the next. */
static int accumulate(const struct trial *trial)
{
    int count = doubles(trial), target = trial->partner;
    if (!use_window(trial, true))
        return 1;
    double *out = (double *)trial->out;
    for (int i = 0; i < count; i += stride(trial, ENDS))
        out[i] = (double)(window.rounds + 1);
    MPI_Get_accumulate(out, count, MPI_DOUBLE, trial->in, count, MPI_DOUBLE, target, 0, count,
                       MPI_DOUBLE, MPI_MAX, window.handle);
    MPI_Win_flush(target, window.handle);
    require(trial, ((double *)trial->in)[count - 1] == (double)window.rounds++);
    return 1;
}

/* Each rank puts to the next between two fences, and reads what it got. */
static int fence(const struct trial *trial)
{
    int next = (trial->rank + 1) % trial->ranks, bytes = trial->bytes;
    use_window(trial, false);
    produce(trial, trial->out, EACH_LINE, line_of(trial, next));
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window.handle);
    MPI_Put(trial->out, bytes, MPI_BYTE, next, 0, bytes, MPI_BYTE, window.handle);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window.handle);
    consume(trial, window.base, EACH_LINE, line_of(trial, trial->rank));
    return 1;
}

const struct pattern *pattern_find(const char *name)
{
    static const struct pattern patterns[] = {
        {"pingpong", pingpong, ONE_BLOCK, false},
        {"fresh", fresh, ONE_BLOCK, false},
        {"strided", strided, TWO_BLOCKS, false},
        {"stream", stream, BLOCK_PER_MESSAGE, false},
        {"match", match, BLOCK_PER_RECEIVE, false},
        {"halo", halo, TWO_BLOCKS, true},
        {"barrier", barrier, ONE_BLOCK, true},
        {"allreduce", allreduce, ONE_BLOCK, true},
        {"iallreduce", iallreduce, ONE_BLOCK, true},
        {"bcast", bcast, ONE_BLOCK, true},
        {"allgather", allgather, BLOCK_PER_RANK, true},
        {"reduce_scatter", reduce_scatter, BLOCK_PER_RANK, true},
        {"alltoall", alltoall, BLOCK_PER_RANK, true},
        {"split", split, ONE_BLOCK, true},
        {"step", step, TWO_BLOCKS, true},
        {"put_get", put_get, ONE_BLOCK, true},
        {"fetch_add", fetch_add, ONE_BLOCK, true},
        {"accumulate", accumulate, ONE_BLOCK, true},
        {"fence", fence, ONE_BLOCK, true},
    };
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        if (!strcmp(patterns[i].name, name))
            return &patterns[i];
    return file_pattern_find(name);
}
