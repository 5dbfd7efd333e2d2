/* What a network transport promises, seen through MPI. Ranks 0 and 1 do the work, unless a test
 * says otherwise. A rank that must stay out of MPI waits for a file. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "support/harness.h"
#include "support/random.h"

enum { KiB = 1 << 10, MiB = 1 << 20, PATIENCE_MILLISECONDS = 100000 };

static unsigned char byte_at(size_t at, int seed)
{
    return (unsigned char)(at * 7 + (at >> 8) * 13 + (at >> 16) * 29 + seed);
}

static void fill(unsigned char *data, size_t bytes, int seed)
{
    for (size_t i = 0; i < bytes; i++)
        data[i] = byte_at(i, seed);
}

static void expect(const unsigned char *data, size_t bytes, int seed)
{
    for (size_t i = 0; i < bytes; i++)
        if (data[i] != byte_at(i, seed))
            FAIL("byte %zu of %zu in message %d is wrong", i, bytes, seed);
}

static void send_filled(unsigned char *data, size_t bytes, int seed, int to)
{
    fill(data, bytes, seed);
    CHECK_OK(MPI_Send(data, (int)bytes, MPI_BYTE, to, 0, MPI_COMM_WORLD));
}

static void receive_filled(unsigned char *data, size_t bytes, int seed, int from)
{
    MPI_Status status;
    int count;
    CHECK_OK(MPI_Recv(data, (int)bytes, MPI_BYTE, from, 0, MPI_COMM_WORLD, &status));
    CHECK_OK(MPI_Get_count(&status, MPI_BYTE, &count));
    CHECK_EQUAL(count, bytes);
    expect(data, bytes, seed);
}

static void pass(unsigned char *data, size_t bytes, int seed)
{
    if (world_rank == 0)
        send_filled(data, bytes, seed, 1);
    else if (world_rank == 1)
        receive_filled(data, bytes, seed, 0);
}

/* In $TEST_FOLDER, which a job across hosts needs; else named after the launcher. */
static const char *flag_path(const char *name)
{
    static char path[4096];
    if (getenv("TEST_FOLDER"))
        snprintf(path, sizeof path, "%s/%s", getenv("TEST_FOLDER"), name);
    else
        snprintf(path, sizeof path, "/tmp/plait-test-%d-%s", getppid(), name);
    return path;
}

static void raise_flag(const char *name)
{
    CHECK(close(creat(flag_path(name), 0600)) == 0);
}

static void await_flag(const char *name)
{
    for (int waited = 0; unlink(flag_path(name)) != 0; waited++) {
        if (waited == PATIENCE_MILLISECONDS)
            FAIL("nobody raised the flag '%s'", name);
        usleep(1000);
    }
}

/* First, so that the first round has to connect as well. The others end within a burst, and with
 * more than a socket takes at once. */
TEST(a_completed_send_needs_no_later_call)
{
    static unsigned char data[8 * KiB];
    const struct {
        int count, bytes;
    } rounds[] = {{1, 8}, {5, 8}, {1000, 8}, {400, sizeof data}};
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < rounds[round].count; i++)
            pass(data, rounds[round].bytes, i);
        if (world_rank == 0)
            await_flag("received");
        else if (world_rank == 1)
            raise_flag("received");
    }
}

/* Around each power of two, and the room that headers take below it. */
TEST(every_size_arrives_whole)
{
    const int offsets[] = {-200, -168, -64, -1, 0, 1, 88, 89, 200};
    unsigned char *data = malloc(9 * MiB);
    for (int bytes = 0; bytes <= 200; bytes++)
        pass(data, bytes, bytes);
    for (int power = 2 * KiB; power <= 128 * KiB; power *= 2)
        for (int i = 0; i < 9; i++)
            pass(data + i, power + offsets[i], i);
    pass(data + 1, 8 * MiB + 4097, 1); /* more than Soft-RoCE moves at once */
    free(data);
}

/* All ranks send to all at once, more than their windows hold, in sizes of every protocol. */
TEST(mixed_traffic_keeps_its_order)
{
    enum { MESSAGES = 300, LONGEST = 150 * KiB };
    size_t sizes[MESSAGES], total = 0;
    uint64_t random = random_seed();
    for (int i = 0; i < MESSAGES; i++)
        total += sizes[i] = random_between(&random, 0, i % 20 ? (i % 3 ? 100 : 9000) : LONGEST);
    unsigned char *out = malloc(total), *in = malloc(LONGEST), *next = out;
    MPI_Request *requests = calloc((size_t)MESSAGES * world_size, sizeof *requests);
    for (int i = 0; i < MESSAGES; next += sizes[i++]) {
        fill(next, sizes[i], i + world_rank);
        for (int to = 0; to < world_size; to++)
            CHECK_OK(MPI_Isend(next, (int)sizes[i], MPI_BYTE, to, 0, MPI_COMM_WORLD,
                               &requests[i * world_size + to]));
    }
    for (int i = 0; i < MESSAGES; i++)
        for (int from = 0; from < world_size; from++)
            receive_filled(in, sizes[i], i + from, from);
    CHECK_OK(MPI_Waitall(MESSAGES * world_size, requests, MPI_STATUSES_IGNORE));
    free(requests);
    free(out);
    free(in);
}

/* The pauses make each message a frame of its own, until the window closes. */
TEST(a_receiver_that_computes_misses_nothing)
{
    unsigned char data[16];
    if (world_rank == 1)
        await_flag("sent");
    for (int i = 0; i < 500; i++) {
        pass(data, sizeof data, i);
        usleep(world_rank == 0 ? 50 : 0);
    }
    if (world_rank == 0)
        raise_flag("sent");
}

enum { MAPPED_BYTES = 256 * KiB, WAYS_TO_REPLACE = 6 };

static unsigned char *map(void *at, size_t bytes, int flags, int fd)
{
    void *data = mmap(at, bytes, PROT_READ | PROT_WRITE, flags | (at ? MAP_FIXED : 0), fd, 0);
    CHECK(data != MAP_FAILED);
    return data;
}

static void replace_pages(unsigned char *data, int way)
{
    const int private = MAP_PRIVATE | MAP_ANONYMOUS, move = MREMAP_MAYMOVE | MREMAP_FIXED;
    const size_t all = MAPPED_BYTES, half = all / 2;
    unsigned char *other = map(NULL, all, private, -1);
    if (way == 0) {
        CHECK(munmap(data + half, half) == 0);
        map(data + half, half, private, -1);
    } else if (way == 1) {
        CHECK(madvise(data, all, MADV_DONTNEED) == 0);
    } else if (way == 2) {
        CHECK(syscall(SYS_madvise, data + half, half, MADV_DONTNEED) == 0);
    } else if (way == 3) {
        map(data, all, private, -1);
    } else if (way == 4) {
        CHECK(mremap(other, half, half, move, data) == data);
        map(other, half, private, -1);
    } else {
        CHECK(mremap(data, half, half, move | MREMAP_DONTUNMAP, other) == other);
    }
    munmap(other, all);
}

/* A stale registration would move the bytes of the old pages. */
TEST(memory_may_be_mapped_anew_at_the_same_address)
{
    unsigned char *data = map(NULL, MAPPED_BYTES, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    for (int round = 0; round <= WAYS_TO_REPLACE; round++) {
        pass(data, MAPPED_BYTES, round);
        pass(data + 4000, MAPPED_BYTES - 5000, round + 100);
        replace_pages(data, round % WAYS_TO_REPLACE);
    }
    munmap(data, MAPPED_BYTES);

    for (int round = 0; round < 4; round++) {
        data = malloc(MAPPED_BYTES);
        pass(data, MAPPED_BYTES, round);
        free(data);
    }

    int file = memfd_create("test", 0);
    data = map(NULL, MAPPED_BYTES, MAP_SHARED, file);
    for (int round = 0; round < 2; round++) {
        CHECK(ftruncate(file, 0) == 0 && ftruncate(file, MAPPED_BYTES) == 0);
        pass(data, MAPPED_BYTES, round);
    }
    munmap(data, MAPPED_BYTES);
    close(file);
}

TEST(read_only_memory_can_be_sent)
{
    unsigned char *data = map(NULL, MAPPED_BYTES, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (world_rank == 0) {
        fill(data, MAPPED_BYTES, 1);
        CHECK(mprotect(data, MAPPED_BYTES, PROT_READ) == 0);
        CHECK_OK(MPI_Send(data, MAPPED_BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD));
    } else if (world_rank == 1) {
        receive_filled(data, MAPPED_BYTES, 1, 0);
    }
    munmap(data, MAPPED_BYTES);
}

/* First the receiver waits, and then the sender. One that spun would use the whole second, or its
 * share of it on a crowded machine; one that dozed would wake a thousand times. */
TEST_ON_REQUEST(a_blocked_rank_sleeps)
{
    static unsigned char data[100 * KiB];
    pass(data, sizeof data, 0);
    for (int late = 0; late < 2; late++) {
        struct rusage before, after;
        if (world_rank == late)
            sleep(1);
        getrusage(RUSAGE_SELF, &before);
        clock_t began = clock();
        pass(data, sizeof data, late);
        getrusage(RUSAGE_SELF, &after);
        CHECK(clock() - began < CLOCKS_PER_SEC / 10);
        CHECK(after.ru_nvcsw - before.ru_nvcsw < 400);
    }
}

TEST_ON_REQUEST(signals_and_environment_are_left_alone)
{
    struct sigaction action;
    CHECK(sigaction(SIGTERM, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    CHECK(!getenv("IPATH_NO_BACKTRACE") && !getenv("FI_UNIVERSE_SIZE"));
}

/* For PLAIT_NET_TIMEOUT=2: at the first contact, and then with a large message to be read. */
TEST_ON_REQUEST(a_peer_may_compute_past_the_deadline)
{
    static unsigned char data[MiB];
    MPI_Request request;
    if (world_rank == 1)
        sleep(3);
    pass(data, 8, 0);
    if (world_rank == 0) {
        fill(data, sizeof data, 1);
        CHECK_OK(MPI_Isend(data, sizeof data, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request));
        await_flag("read");
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    } else if (world_rank == 1) {
        sleep(3);
        receive_filled(data, sizeof data, 1, 0);
        raise_flag("read");
    }
}

static void introduce(void)
{
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    printf("rank %d is process %d\n", world_rank, getpid());
    fflush(stdout);
}

/* Rank 0 sends nothing until the flag `stop` is raised. */
TEST_ON_REQUEST(pause_until_stopped)
{
    introduce();
    if (world_rank == 0)
        await_flag("stop");
}

/* All talk until the flag `stop` is raised. */
TEST_ON_REQUEST(talk_until_stopped)
{
    static unsigned char data[200 * KiB];
    introduce();
    for (int round = 0, stop = 0; !stop; round++) {
        CHECK(round < PATIENCE_MILLISECONDS / 10);
        pass(data, round % 2 ? sizeof data : 8, round);
        stop = world_rank == 0 && unlink(flag_path("stop")) == 0;
        CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD));
        usleep(10000);
    }
}

/* Eager messages one way, in more frames than a window holds. */
TEST_ON_REQUEST(pass_a_stream)
{
    static unsigned char data[20 * KiB];
    for (int i = 0; i < 600; i++)
        pass(data, i % 3 ? (size_t)i : sizeof data, i);
}

/* After a long message both ranks reuse their buffers, until the flag `stop` is raised. */
TEST_ON_REQUEST(a_buffer_is_left_alone_after_its_message)
{
    static unsigned char data[4 * MiB];
    pass(data, sizeof data, 0);
    fill(data, sizeof data, 1 + world_rank);
    pause_until_stopped();
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    expect(data, sizeof data, 1 + world_rank);
}

/* Rank 0's first call after the flag `stop` is MPI_Finalize. */
TEST_ON_REQUEST(pause_before_the_end)
{
    pause_until_stopped();
    exit(MPI_Finalize());
}

TEST_ON_REQUEST(pass_sixteen_mebibytes)
{
    unsigned char *data = malloc(16 * MiB);
    pass(data, 16 * MiB, 0);
    free(data);
}

TEST_ON_REQUEST(greet_everyone)
{
    int *out = calloc(2 * (size_t)world_size, sizeof *out), *in = out + world_size;
    for (int i = 0; i < world_size; i++)
        out[i] = 1000 * world_rank + i;
    for (int step = 1; step < world_size; step++) {
        int to = (world_rank + step) % world_size;
        int from = (world_rank - step + world_size) % world_size;
        CHECK_OK(MPI_Sendrecv(&out[to], 1, MPI_INT, to, 0, &in[from], 1, MPI_INT, from, 0,
                              MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK_EQUAL(in[from], 1000 * from + world_rank);
    }
    free(out);
}
