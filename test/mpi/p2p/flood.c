/* A sender that outruns its receiver. */
#include "mpi/p2p/ring.h"

enum { EARLY_TAG = 1, LATE_TAG = 2 };

/* Returns how many sends ended before any of their receives began. */
static int flood(int messages, int bytes)
{
    MPI_Request *sends = calloc(messages, sizeof *sends);
    int *indices = calloc(messages, sizeof *indices), ended;
    for (int i = 0; i < messages; i++)
        CHECK_OK(MPI_Isend(pattern(i), bytes, MPI_BYTE, NEXT, EARLY_TAG, WORLD, &sends[i]));

    char *in = new_blank(LARGE);
    CHECK_OK(MPI_Sendrecv(pattern(0), LARGE, MPI_BYTE, NEXT, LATE_TAG, in, LARGE, MPI_BYTE,
                          PREVIOUS, LATE_TAG, WORLD, MPI_STATUS_IGNORE));
    CHECK_ARRIVED(in, LARGE, 0);
    CHECK_OK(MPI_Testsome(messages, sends, &ended, indices, MPI_STATUSES_IGNORE));
    CHECK_OK(MPI_Barrier(WORLD));

    memset(in, BLANK, LARGE);
    for (int i = 0; i < messages; i++) {
        CHECK_OK(MPI_Recv(in, bytes, MPI_BYTE, PREVIOUS, EARLY_TAG, WORLD, MPI_STATUS_IGNORE));
        CHECK_ARRIVED(in, bytes, i);
    }
    CHECK_OK(MPI_Waitall(messages, sends, MPI_STATUSES_IGNORE));
    CHECK_OK(MPI_Barrier(WORLD));
    free(in);
    free(indices);
    free(sends);
    return ended;
}

/* The later rounds show that the room comes back. */
TEST_ON_REQUEST(a_flood_stays_within_the_limit)
{
    const char *setting = getenv("PLAIT_UNEXPECTED_LIMIT");
    CHECK(setting);
    int limit = (int)strtol(setting, NULL, 10);
    static const int sizes[] = {900, 32, 3000, 900};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        int ended = flood(3 * limit / sizes[i], sizes[i]);
        CHECK(ended * sizes[i] <= limit);
        CHECK(ended * sizes[i] >= limit / 16);
    }
}

TEST(envelopes_are_always_accepted)
{
    flood(20000, 0);
}
