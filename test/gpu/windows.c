/* Windows on device memory, and accesses from it. */
#include "gpu/calls.h"

/* The window holds 2 * count integers. Its even ones get i, and then i again on top. */
static void fill_and_double(MPI_Win win, MPI_Aint start, int count)
{
    MPI_Datatype evens;
    int *given = new_sequence(0, count), *fetched = new_sequence(-1, count), peer = next_rank();
    CHECK_OK(MPI_Type_vector(count, 1, 2, MPI_INT, &evens));
    CHECK_OK(MPI_Type_commit(&evens));
    CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, win));
    CHECK_OK(MPI_Put(given, count, MPI_INT, peer, start, 1, evens, win));
    CHECK_OK(MPI_Win_flush(peer, win));
    CHECK_OK(MPI_Get_accumulate(given, count, MPI_INT, fetched, count, MPI_INT, peer, start, 1,
                                evens, MPI_SUM, win));
    CHECK_OK(MPI_Win_flush(peer, win));
    check_sequence(fetched, 0, 1, count);
    CHECK_OK(MPI_Get(fetched, count, MPI_INT, peer, start, 1, evens, win));
    CHECK_OK(MPI_Win_flush(peer, win));
    check_sequence(fetched, 0, 2, count);

    int seen;
    CHECK_OK(MPI_Compare_and_swap(given + 2, given, fetched + 1, MPI_INT, peer, start, win));
    CHECK_OK(MPI_Fetch_and_op(given + 1, &seen, MPI_INT, peer, start, MPI_SUM, win));
    CHECK_OK(MPI_Win_flush(peer, win));
    check_sequence(fetched + 1, 0, 0, 1);
    CHECK_EQUAL(seen, 2);

    CHECK_OK(MPI_Put(given, count, MPI_INT, peer, start, count, MPI_INT, win));
    CHECK_OK(MPI_Win_unlock(peer, win));
    CHECK_OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    CHECK_OK(MPI_Type_free(&evens));
    device_free(given);
    device_free(fetched);
}

TEST_ON_REQUEST(windows)
{
    for (int count = 3; count < 400000; count *= 320) {
        MPI_Aint bytes = 2 * (MPI_Aint)sizeof(int) * count, own, theirs;
        MPI_Win win;
        int *on_host, *on_device = new_sequence(-7, 2 * count);
        CHECK_OK(MPI_Win_create(on_device, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
        fill_and_double(win, 0, count);
        check_sequence(on_device, 0, 1, count);
        CHECK_OK(MPI_Win_free(&win));

        CHECK_OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win));
        CHECK_OK(MPI_Win_attach(win, on_device, bytes));
        CHECK_OK(MPI_Get_address(on_device, &own));
        CHECK_OK(MPI_Sendrecv(&own, 1, MPI_AINT, previous_rank(), 0, &theirs, 1, MPI_AINT,
                              next_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        fill_and_double(win, theirs, count);
        CHECK_OK(MPI_Win_free(&win));
        device_free(on_device);

        CHECK_OK(MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &on_host, &win));
        fill_and_double(win, 0, count);
        CHECK_EQUAL(on_host[count - 1], count - 1);
        CHECK_OK(MPI_Win_free(&win));
    }
}
