/* Windows under --with-ft. */
#include <mpi-ext.h>
#include <signal.h>
#include <stdlib.h>

#include "mpi/rma/kinds.h"

static void check_failed(int code)
{
    int class;
    CHECK_OK(MPI_Error_class(code, &class));
    CHECK(class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_REVOKED);
}

TEST_ON_REQUEST(a_lost_holder_ends_the_wait_for_a_lock)
{
    struct window window = window_open(ALLOCATED, sizeof(int));
    ranks_may_die = true;
    if (world_rank == 2) {
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle));
        for (int rank = 0; rank < 2; rank++)
            CHECK_OK(MPI_Ssend(NULL, 0, MPI_INT, rank, 0, MPI_COMM_WORLD));
        raise(SIGKILL);
    }
    CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    check_failed(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window.handle));
    check_failed(MPI_Win_fence(0, window.handle));
    check_failed(MPI_Win_free(&window.handle));
    CHECK(window.handle == MPI_WIN_NULL);
    free(window.starts);
}
