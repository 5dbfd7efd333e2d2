/* Messages past 2 and 4 GiB, from the first rank to the last, in a few MiB of memory.
 *
 * The stream repeats with a period that divides no power of two, so an offset that wraps brings the
 * wrong bytes. Each buffer is one period mapped again and again, but the receiver has pages of its
 * own around each offset where arithmetic could go wrong, and looks at those. */
#include <sys/mman.h>
#include <unistd.h>

#include "mpi/p2p/ring.h"

enum { PAGE = 64 * KiB, PERIOD = 49 * PAGE };

static const MPI_Count GiB = 1 << 30;

static size_t mapped_bytes(size_t bytes)
{
    return (bytes / PERIOD + 2) * PERIOD;
}

static char *map_repeating(size_t bytes, const char *content)
{
    int file = memfd_create("period", 0);
    CHECK(file >= 0 && write(file, content, PERIOD) == PERIOD);
    char *start = mmap(NULL, mapped_bytes(bytes), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    for (size_t at = 0; at < mapped_bytes(bytes); at += PERIOD)
        CHECK(mmap(start + at, PERIOD, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != MAP_FAILED);
    close(file);
    return start;
}

static void receive_huge(MPI_Count bytes)
{
    const MPI_Count windows[] = {0, 2 * GiB - PAGE, 4 * GiB - PAGE, (bytes - 1) / PAGE * PAGE};
    char *in = map_repeating(bytes, pattern(1));
    for (int i = 0; i < COUNT_OF(windows); i++)
        CHECK(windows[i] >= bytes ||
              mmap(in + windows[i], 2 * PAGE, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
    MPI_Status status;
    CHECK_OK(MPI_Probe(0, 0, WORLD, &status));
    CHECK_STATUS(&status, 0, 0, bytes);
    CHECK_OK(MPI_Recv_c(in, bytes + PAGE, MPI_BYTE, 0, 0, WORLD, &status));
    CHECK_STATUS(&status, 0, 0, bytes);
    int count;
    CHECK_OK(MPI_Get_count(&status, MPI_BYTE, &count));
    CHECK_EQUAL(count, MPI_UNDEFINED);
    for (int i = 0; i < COUNT_OF(windows); i++)
        for (MPI_Count at = windows[i]; windows[i] < bytes && at < windows[i] + 2 * PAGE; at++)
            if (in[at] != (at < bytes ? pattern(0)[at % PERIOD] : 0))
                FAIL("byte %lld is wrong", (long long)at);
    CHECK(!memcmp(in + PERIOD, pattern(0), PERIOD));
    munmap(in, mapped_bytes(bytes));
}

static void transfer(const char *out, MPI_Count count, MPI_Datatype type, MPI_Count bytes)
{
    MPI_Request send = MPI_REQUEST_NULL;
    if (world_rank == 0)
        CHECK_OK(MPI_Isend_c(out, count, type, world_size - 1, 0, WORLD, &send));
    if (world_rank == world_size - 1)
        receive_huge(bytes);
    CHECK_OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
}

static void transfer_bytes(MPI_Count bytes)
{
    char *out = world_rank == 0 ? map_repeating(bytes, pattern(0)) : NULL;
    transfer(out, bytes, MPI_BYTE, bytes);
    if (out)
        munmap(out, mapped_bytes(bytes));
}

TEST_ON_REQUEST(exactly_2_gib)
{
    transfer_bytes(2 * GiB);
}

TEST_ON_REQUEST(past_4_gib)
{
    transfer_bytes(4 * GiB + 3 * MiB + 5);
}

TEST_ON_REQUEST(past_4_gib_of_a_derived_type)
{
    int periods = (int)(4 * GiB / PERIOD + 2);
    MPI_Datatype repeating;
    CHECK_OK(MPI_Type_vector(periods, PERIOD, 0, MPI_BYTE, &repeating));
    CHECK_OK(MPI_Type_commit(&repeating));
    transfer(pattern(0), 1, repeating, (MPI_Count)periods * PERIOD);
    CHECK_OK(MPI_Type_free(&repeating));
}
