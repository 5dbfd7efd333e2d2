#include "mpi/p2p/ring.h"

#include "support/random.h"

enum { SEEDS = 65521, CATCH_UP_TAG = 32767 };

static uint64_t noise[(PATTERN_BYTES + SEEDS) / sizeof(uint64_t) + 1];

__attribute__((constructor)) static void make_noise(void)
{
    uint64_t state = 1;
    for (int i = 0; i < COUNT_OF(noise); i++)
        noise[i] = random_next(&state);
}

const char *pattern(int seed)
{
    return (const char *)noise + seed % SEEDS;
}

char *new_blank(size_t bytes)
{
    char *data = malloc(bytes + GUARD_BYTES);
    CHECK(data);
    return memset(data, BLANK, bytes + GUARD_BYTES);
}

void check_arrived(const char *file, int line, const char *data, size_t bytes, int seed)
{
    if (memcmp(data, pattern(seed), bytes) != 0) {
        size_t at = 0;
        while (data[at] == pattern(seed)[at])
            at++;
        test_fail(file, line, "byte %zu of %zu is wrong", at, bytes);
    }
    for (size_t i = 0; i < GUARD_BYTES; i++)
        if (data[bytes + i] != (char)BLANK)
            test_fail(file, line, "byte %zu past the end of %zu was written", i, bytes);
}

void check_status(const char *file, int line, const MPI_Status *status, int source, int tag,
                  MPI_Count bytes)
{
    MPI_Count count;
    CHECK_OK(MPI_Get_count_c(status, MPI_BYTE, &count));
    if (status->MPI_SOURCE != source || status->MPI_TAG != tag || count != bytes)
        test_fail(file, line, "source, tag and bytes are %d, %d, %lld, not %d, %d, %lld",
                  status->MPI_SOURCE, status->MPI_TAG, (long long)count, source, tag,
                  (long long)bytes);
    if (was_cancelled(status))
        test_fail(file, line, "the status says cancelled");
}

bool is_done(MPI_Request request)
{
    int done;
    CHECK_OK(MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE));
    return done;
}

bool was_cancelled(const MPI_Status *status)
{
    int cancelled;
    CHECK_OK(MPI_Test_cancelled(status, &cancelled));
    return cancelled;
}

void ring_catch_up(void)
{
    CHECK_OK(MPI_Sendrecv(NULL, 0, MPI_BYTE, NEXT, CATCH_UP_TAG, NULL, 0, MPI_BYTE, PREVIOUS,
                          CATCH_UP_TAG, WORLD, MPI_STATUS_IGNORE));
}

MPI_Datatype new_gapped_type(void)
{
    MPI_Datatype block, type;
    CHECK_OK(MPI_Type_contiguous(GAPPED_SIZE, MPI_BYTE, &block));
    CHECK_OK(MPI_Type_create_resized(block, 0, GAPPED_EXTENT, &type));
    CHECK_OK(MPI_Type_commit(&type));
    CHECK_OK(MPI_Type_free(&block));
    return type;
}

char *new_gapped(size_t elements, size_t bytes, int seed)
{
    char *data = new_blank(elements * GAPPED_EXTENT);
    const char *stream = pattern(seed);
    for (size_t i = 0; i < bytes; i++)
        data[i / GAPPED_SIZE * GAPPED_EXTENT + i % GAPPED_SIZE] = stream[i];
    return data;
}
