/* Large messages that go from buffer to buffer: memory from MPI_Alloc_mem, and the kernel's copy.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "mpi/p2p/ring.h"

enum { OFFSET = 4099, ROOM = OFFSET + PATTERN_BYTES + GUARD_BYTES };

static char *allocate(size_t bytes)
{
    void *block = NULL;
    CHECK_OK(MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, &block));
    return block;
}

static void pass_on(char *out, char *in, int bytes, int seed)
{
    memcpy(out, pattern(seed), bytes);
    memset(in, BLANK, bytes + GUARD_BYTES);
    CHECK_OK(MPI_Sendrecv(out, bytes, MPI_BYTE, NEXT, 0, in, bytes, MPI_BYTE, PREVIOUS, 0, WORLD,
                          MPI_STATUS_IGNORE));
    CHECK_ARRIVED(in, bytes, seed);
}

TEST(either_buffer_may_be_from_alloc_mem)
{
    char *outs[] = {malloc(ROOM), allocate(ROOM)}, *ins[] = {malloc(ROOM), allocate(ROOM)};
    static const int sizes[] = {100, 64 * KiB + 1, 128 * KiB, LARGE, PATTERN_BYTES};
    for (int kinds = 0; kinds < 4; kinds++)
        for (int i = 0; i < COUNT_OF(sizes); i++)
            pass_on(outs[kinds / 2] + OFFSET, ins[kinds % 2] + i, sizes[i], kinds + i);

    memset(ins[1], BLANK, ROOM);
    memcpy(outs[1], pattern(9), LARGE);
    CHECK_ERROR(MPI_Sendrecv(outs[1], LARGE, MPI_BYTE, NEXT, 0, ins[1], LARGE / 2, MPI_BYTE,
                             PREVIOUS, 0, WORLD, MPI_STATUS_IGNORE),
                MPI_ERR_TRUNCATE);
    CHECK_ARRIVED(ins[1], LARGE / 2, 9);

    CHECK_ERROR(MPI_Free_mem(outs[1] + 1), MPI_ERR_BASE);
    CHECK_OK(MPI_Free_mem(outs[1]));
    CHECK_ERROR(MPI_Free_mem(outs[1]), MPI_ERR_BASE);
    CHECK_OK(MPI_Free_mem(ins[1]));
    free(outs[0]);
    free(ins[0]);
}

TEST_ON_REQUEST(shared_memory_is_read_without_the_sender)
{
    sigset_t arrived;
    sigemptyset(&arrived);
    sigaddset(&arrived, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &arrived, NULL);
    int sender = getpid();
    CHECK_OK(MPI_Bcast(&sender, 1, MPI_INT, 0, WORLD));
    if (world_rank == 0) {
        char *out = allocate(LARGE);
        memcpy(out, pattern(1), LARGE);
        MPI_Request request;
        CHECK_OK(MPI_Isend(out, LARGE, MPI_BYTE, 1, 0, WORLD, &request));
        CHECK_EQUAL(sigtimedwait(&arrived, NULL, &(struct timespec){.tv_sec = 30}), SIGUSR1);
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Free_mem(out));
    } else {
        char *in = new_blank(LARGE);
        CHECK_OK(MPI_Recv(in, LARGE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE));
        CHECK_ARRIVED(in, LARGE, 1);
        kill(sender, SIGUSR1);
        free(in);
    }
}

static long long bytes_in_memory_files(void)
{
    long long bytes = 0;
    struct stat file;
    for (int fd = 0; fd < 256; fd++)
        if (!fstat(fd, &file) && S_ISREG(file.st_mode) && file.st_nlink == 0)
            bytes += 512LL * file.st_blocks;
    return bytes;
}

/* More blocks than a rank keeps mappings of, and several times what it keeps for reuse. */
TEST_ON_REQUEST(freed_blocks_take_no_memory)
{
    char *in = new_blank(LARGE);
    for (int i = 0; i < 300; i++) {
        char *out = allocate(LARGE + (size_t)i * 4 * KiB);
        pass_on(out, in, LARGE, i);
        CHECK_OK(MPI_Free_mem(out));
    }
    CHECK(bytes_in_memory_files() > LARGE);
    CHECK(bytes_in_memory_files() < (64 + 8LL) * MiB * world_size);
    free(in);
}

TEST_ON_REQUEST(blocks_are_reached_without_address_space)
{
    char *out = allocate(ROOM), *in = allocate(ROOM);
    pass_on(out, in, 100, 0);
    struct rlimit before;
    CHECK(getrlimit(RLIMIT_AS, &before) == 0);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){0, before.rlim_max}) == 0);
    pass_on(out + OFFSET, in + 1, PATTERN_BYTES, 1);
    CHECK(setrlimit(RLIMIT_AS, &before) == 0);
    CHECK_OK(MPI_Free_mem(out));
    CHECK_OK(MPI_Free_mem(in));
}

/* The library calls these two in place of the C library's. */
static int kernel_copies, refused_from = INT32_MAX;

static ssize_t refuse(void)
{
    errno = EFAULT;
    return -1;
}

#define STAND_IN(call)                                                                        \
    __attribute__((visibility("default"))) ssize_t call(                                      \
        pid_t pid, const struct iovec *ours, unsigned long count, const struct iovec *theirs, \
        unsigned long their_count, unsigned long flags)                                       \
    {                                                                                         \
        if (++kernel_copies >= refused_from)                                                  \
            return refuse();                                                                  \
        return syscall(SYS_##call, pid, ours, count, theirs, their_count, flags);             \
    }

STAND_IN(process_vm_readv)  /* NOLINT(readability-inconsistent-declaration-parameter-name) */
STAND_IN(process_vm_writev) /* NOLINT(readability-inconsistent-declaration-parameter-name) */

/* As it does with memory that a driver has mapped; here in the middle of a message. */
TEST_ON_REQUEST(a_buffer_that_the_kernel_refuses_takes_the_ring)
{
    char *out = malloc(ROOM), *in = malloc(ROOM);
    refused_from = 4;
    for (int seed = 0; seed < 3; seed++)
        pass_on(out, in, PATTERN_BYTES, seed);
    CHECK_EQUAL(kernel_copies, refused_from);
    free(out);
    free(in);
}
