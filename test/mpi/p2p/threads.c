/* Several threads in the library at once, and the library's own progress thread. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "mpi/p2p/ring.h"
#include "support/random.h"

enum { THREADS = 4, ROOM = 100000 };

struct worker {
    pthread_t thread;
    int index;
    void (*work)(int index);
};

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    worker->work(worker->index);
    return NULL;
}

static void in_threads(int count, void (*work)(int index))
{
    struct worker workers[THREADS];
    for (int i = 0; i < count; i++) {
        workers[i] = (struct worker){.index = i, .work = work};
        CHECK(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]) == 0);
    }
    for (int i = 0; i < count; i++)
        CHECK(pthread_join(workers[i].thread, NULL) == 0);
}

static void exchange(int tag)
{
    static __typeof__(MPI_Isend) *const calls[] = {MPI_Isend, MPI_Issend, MPI_Ibsend};
    uint64_t random = random_seed() + tag;
    for (int i = 0; i < 300; i++) {
        int bytes = (int)random_between(&random, 0, i % 8 ? 100 : ROOM), done = 0;
        char *in = new_blank(bytes);
        MPI_Request send;
        MPI_Status status;
        CHECK_OK(calls[i % 3](pattern(i + tag), bytes, MPI_BYTE, NEXT, tag, WORLD, &send));
        if (i % 5 == 0)
            CHECK_OK(MPI_Probe(MPI_ANY_SOURCE, tag, WORLD, &status));
        CHECK_OK(MPI_Recv(in, bytes, MPI_BYTE, PREVIOUS, tag, WORLD, &status));
        CHECK_STATUS(&status, PREVIOUS, tag, bytes);
        CHECK_ARRIVED(in, bytes, i + tag);
        while (i % 7 == 0 && !done)
            CHECK_OK(MPI_Test(&send, &done, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
        free(in);
    }
}

TEST_ON_REQUEST(threads_exchange)
{
    void *address;
    int size;
    CHECK_OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    in_threads(THREADS, exchange);
    CHECK_OK(MPI_Buffer_detach(&address, &size));
}

enum { JOBS = 600, STOP_TAG = JOBS };
static atomic_int times_served[JOBS];

static int job_bytes(int job)
{
    return job % 10 ? job : ROOM - job;
}

static void serve_or_order(int index)
{
    for (int job = 0; index == 0 && job < JOBS + THREADS - 1; job++)
        CHECK_OK(MPI_Send(pattern(job), job < JOBS ? job_bytes(job) : 0, MPI_BYTE, NEXT,
                          job < JOBS ? job : STOP_TAG, WORLD));
    for (int job = 0; index > 0 && job != STOP_TAG;) {
        MPI_Message message;
        MPI_Status status;
        int bytes;
        CHECK_OK(MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status));
        CHECK_OK(MPI_Get_count(&status, MPI_BYTE, &bytes));
        char *in = new_blank(bytes);
        CHECK_OK(MPI_Mrecv(in, bytes, MPI_BYTE, &message, &status));
        job = status.MPI_TAG;
        if (job != STOP_TAG) {
            CHECK_ARRIVED(in, job_bytes(job), job);
            times_served[job]++;
        }
        free(in);
    }
}

TEST_ON_REQUEST(threads_share_a_queue)
{
    in_threads(THREADS, serve_or_order);
    for (int job = 0; job < JOBS; job++)
        CHECK_EQUAL(times_served[job], 1);
}

static MPI_Request generalised, unmatched;

/* Thread 0 first lets the others fall asleep, so that no packet from a peer wakes them. */
static void wake_or_sleep(int index)
{
    MPI_Request request = index == 1 ? generalised : unmatched;
    MPI_Status status;
    if (index == 0) {
        usleep(30000);
        CHECK_OK(MPI_Grequest_complete(generalised));
        CHECK_OK(MPI_Cancel(&request));
        CHECK_OK(MPI_Ssend(NULL, 0, MPI_INT, 0, 1, MPI_COMM_SELF));
    } else if (index == 3) {
        CHECK_OK(MPI_Probe(0, 1, MPI_COMM_SELF, &status));
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_SELF, &status));
    } else {
        CHECK_OK(MPI_Wait(&request, &status));
        CHECK_EQUAL(was_cancelled(&status), index == 2);
    }
}

static int query(void *state, MPI_Status *status)
{
    (void)state;
    return MPI_Status_set_cancelled(status, false);
}

static int release(void *state)
{
    int rank;
    (void)state;
    return MPI_Comm_rank(WORLD, &rank); /* would deadlock if callbacks held the lock */
}

static int cancel(void *state, int complete)
{
    (void)state;
    (void)complete;
    return MPI_SUCCESS;
}

TEST_ON_REQUEST(threads_wake_each_other)
{
    CHECK_OK(MPI_Grequest_start(query, release, cancel, NULL, &generalised));
    CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &unmatched));
    in_threads(THREADS, wake_or_sleep);
}

enum { PARTITIONS = 8 * THREADS, PARTITION_BYTES = 20000 };
static char partitions_out[PARTITIONS][PARTITION_BYTES], partitions_in[PARTITIONS][PARTITION_BYTES];
static MPI_Request partitioned[2];
static int partitioned_round;

static void fill_and_use(int index)
{
    for (int i = index; i < PARTITIONS; i += THREADS) {
        memcpy(partitions_out[i], pattern(i + partitioned_round), PARTITION_BYTES);
        CHECK_OK(MPI_Pready(i, partitioned[0]));
    }
    for (int i = THREADS - 1 - index; i < PARTITIONS; i += THREADS) {
        for (int arrived = 0; !arrived;)
            CHECK_OK(MPI_Parrived(partitioned[1], i, &arrived));
        CHECK(!memcmp(partitions_in[i], pattern(i + partitioned_round), PARTITION_BYTES));
    }
}

TEST_ON_REQUEST(threads_fill_partitions)
{
    CHECK_OK(MPI_Psend_init(partitions_out, PARTITIONS, PARTITION_BYTES, MPI_BYTE, NEXT, 0, WORLD,
                            MPI_INFO_NULL, &partitioned[0]));
    CHECK_OK(MPI_Precv_init(partitions_in, PARTITIONS, PARTITION_BYTES, MPI_BYTE, PREVIOUS, 0,
                            WORLD, MPI_INFO_NULL, &partitioned[1]));
    for (partitioned_round = 0; partitioned_round < 5; partitioned_round++) {
        CHECK_OK(MPI_Startall(2, partitioned));
        in_threads(THREADS, fill_and_use);
        CHECK_OK(MPI_Waitall(2, partitioned, MPI_STATUSES_IGNORE));
    }
    for (int i = 0; i < 2; i++)
        CHECK_OK(MPI_Request_free(&partitioned[i]));
}

/* The idle rank makes no MPI call until the other, having finished, removes a file. */
static void transfer_while_idle(int idle_rank, MPI_Datatype type, int count, char *data)
{
    char path[] = "/tmp/plait-test-XXXXXX";
    if (world_rank == 0)
        CHECK(close(mkstemp(path)) == 0);
    CHECK_OK(MPI_Bcast(path, sizeof path, MPI_CHAR, 0, WORLD));
    MPI_Request request;
    if (world_rank == 0)
        CHECK_OK(MPI_Issend(data, count, type, 1, 0, WORLD, &request));
    else
        CHECK_OK(MPI_Irecv(data, count, type, 0, 0, WORLD, &request));
    while (world_rank == idle_rank && access(path, F_OK) == 0)
        usleep(1000);
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (world_rank != idle_rank)
        CHECK(remove(path) == 0);
}

/* No peer can read a buffer with gaps by itself. */
TEST_ON_REQUEST(transfers_go_on_without_calls)
{
    enum { ELEMENTS = PATTERN_BYTES / GAPPED_SIZE, BYTES = ELEMENTS * GAPPED_SIZE };
    CHECK_EQUAL(world_size, 2);
    MPI_Datatype gapped = new_gapped_type();
    for (int turn = 0; turn < 4; turn++) {
        bool gaps = world_rank == 0 && turn / 2;
        char *data = gaps ? new_gapped(ELEMENTS, BYTES, turn) : new_blank(BYTES);
        if (world_rank == 0 && !gaps)
            memcpy(data, pattern(turn), BYTES);
        transfer_while_idle(turn % 2, gaps ? gapped : MPI_BYTE, gaps ? ELEMENTS : BYTES, data);
        if (world_rank == 1)
            CHECK_ARRIVED(data, BYTES, turn);
        free(data);
    }
    CHECK_OK(MPI_Type_free(&gapped));
}
