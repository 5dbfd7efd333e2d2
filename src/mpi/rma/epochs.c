/* The synchronisation calls. */
#include "mpi/bodies.h"
#include "mpi/rma/checks.h"
#include "rma/epoch.h"

static enum status check_assertions(int given, int allowed)
{
    if (given & ~allowed)
        return fail(ERR_ASSERT, "the assertions include %#x, which is no MPI_MODE_ of this call",
                    (unsigned)(given & ~allowed));
    return OK;
}

enum status mpi_win_fence(int assertions, struct win *win)
{
    TRY(check_assertions(assertions, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE |
                                         MPI_MODE_NOSUCCEED));
    return epoch_fence(win, !(assertions & MPI_MODE_NOSUCCEED));
}

enum status mpi_win_post(const struct group *group, int assertions, struct win *win)
{
    TRY(check_assertions(assertions, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT));
    return epoch_post(win, group);
}

enum status mpi_win_start(const struct group *group, int assertions, struct win *win)
{
    TRY(check_assertions(assertions, MPI_MODE_NOCHECK));
    return epoch_start(win, group);
}

enum status mpi_win_complete(struct win *win)
{
    return epoch_complete(win);
}

enum status mpi_win_wait(struct win *win)
{
    return epoch_wait(win);
}

enum status mpi_win_test(struct win *win, int *flag)
{
    bool ended = false;
    enum status status = epoch_test(win, &ended);
    *flag = ended;
    return status;
}

enum status mpi_win_lock(int lock_type, int rank, int assertions, struct win *win)
{
    if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE)
        return fail(ERR_LOCKTYPE, "the lock type is %d, not MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE",
                    lock_type);
    TRY(check_target(win, rank));
    TRY(check_assertions(assertions, MPI_MODE_NOCHECK));
    if (rank == MPI_PROC_NULL)
        return OK;
    return epoch_lock(win, rank, lock_type == MPI_LOCK_SHARED ? LOCK_SHARED : LOCK_EXCLUSIVE,
                      !assertions);
}

enum status mpi_win_unlock(int rank, struct win *win)
{
    TRY(check_target(win, rank));
    return rank == MPI_PROC_NULL ? OK : epoch_unlock(win, rank);
}

enum status mpi_win_lock_all(int assertions, struct win *win)
{
    TRY(check_assertions(assertions, MPI_MODE_NOCHECK));
    return epoch_lock_all(win, !assertions);
}

enum status mpi_win_unlock_all(struct win *win)
{
    return epoch_unlock_all(win);
}

static inline enum status flush(struct win *win, int rank, bool local)
{
    if (likely(epoch_try_flush(win, rank)))
        return OK;
    TRY(check_target(win, rank));
    return rank == MPI_PROC_NULL ? OK : epoch_flush(win, rank, local);
}

enum status mpi_win_flush(int rank, struct win *win)
{
    return flush(win, rank, false);
}

enum status mpi_win_flush_local(int rank, struct win *win)
{
    return flush(win, rank, true);
}

enum status mpi_win_flush_all(struct win *win)
{
    return epoch_flush(win, ALL_TARGETS, false);
}

enum status mpi_win_flush_local_all(struct win *win)
{
    return epoch_flush(win, ALL_TARGETS, true);
}

enum status mpi_win_sync(struct win *win)
{
    window_serve();
    epoch_fence_memory(win);
    return OK;
}
