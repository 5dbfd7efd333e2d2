/* Mistakes get their class, and leave the window fit for use. */
#include <stdint.h>

#include "mpi/rma/kinds.h"

static int put_at(const struct window *window, int rank, MPI_Aint offset)
{
    static const int number = 7;
    return MPI_Put(&number, 1, MPI_INT, rank, window->starts[next_rank()] + offset, 1, MPI_INT,
                   window->handle);
}

static void misuse_epochs(const struct window *window)
{
    MPI_Win win = window->handle;
    int peer = next_rank();
    CHECK_ERROR(put_at(window, peer, 0), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_unlock(peer, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_flush(peer, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_lock(0, peer, 0, win), MPI_ERR_LOCKTYPE);
    CHECK_ERROR(MPI_Win_fence(MPI_MODE_NOCHECK, win), MPI_ERR_ASSERT);

    CHECK_OK(MPI_Win_fence(0, win));
    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win));
    CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_start(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    if (world_size > 1)
        CHECK_ERROR(put_at(window, world_rank, 0), MPI_ERR_RMA_SYNC);
    CHECK_OK(MPI_Win_unlock(peer, win));
    CHECK_ERROR(put_at(window, peer, 0), MPI_ERR_RMA_SYNC);

    CHECK_OK(MPI_Win_fence(0, win));
    CHECK_OK(put_at(window, peer, 0));
    CHECK_ERROR(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    CHECK_ERROR(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    CHECK_OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    CHECK_ERROR(put_at(window, peer, 0), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(*(int *)window->base, 7);
}

TEST(calls_must_fit_the_epoch)
{
    on_each_kind(sizeof(int), misuse_epochs);
}

/* Only the target of a dynamic window knows its memory, so there the flush may be what fails. */
static int or_flush(int code, MPI_Win win)
{
    return code == MPI_SUCCESS ? MPI_Win_flush_all(win) : code;
}

static void misaim(const struct window *window)
{
    static int many[50000];
    MPI_Win win = window->handle;
    MPI_Aint start = window->starts[next_rank()];
    int peer = next_rank();
    float real = 0;
    CHECK_OK(MPI_Win_lock_all(0, win));
    CHECK_ERROR(put_at(window, world_size, 0), MPI_ERR_RANK);
    CHECK_ERROR(or_flush(put_at(window, peer, 5), win), MPI_ERR_RMA_RANGE);
    CHECK_ERROR(or_flush(put_at(window, peer, -1), win),
                window->kind == DYNAMIC ? MPI_ERR_RMA_RANGE : MPI_ERR_DISP);
    CHECK_ERROR(or_flush(MPI_Put(many, 50000, MPI_INT, peer, start, 50000, MPI_INT, win), win),
                MPI_ERR_RMA_RANGE);
    CHECK_ERROR(or_flush(MPI_Get(many, 3, MPI_INT, peer, start, 3, MPI_INT, win), win),
                MPI_ERR_RMA_RANGE);
    CHECK_ERROR(MPI_Put(many, 2, MPI_INT, peer, start, 1, MPI_INT, win), MPI_ERR_TRUNCATE);
    CHECK_ERROR(MPI_Put(many, 1, MPI_INT, peer, start, -1, MPI_INT, win), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Accumulate(&real, 1, MPI_FLOAT, peer, start, 1, MPI_INT, MPI_SUM, win),
                MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Accumulate(&real, 1, MPI_FLOAT, peer, start, 1, MPI_FLOAT, MPI_BOR, win),
                MPI_ERR_OP);
    CHECK_ERROR(MPI_Compare_and_swap(&real, &real, many, MPI_FLOAT, peer, start, win),
                MPI_ERR_TYPE);
    CHECK_OK(put_at(window, MPI_PROC_NULL, 1000));
    CHECK_OK(put_at(window, peer, 4));
    CHECK_OK(MPI_Win_unlock_all(win));
    CHECK_OK(MPI_Win_fence(0, win));
    CHECK(((int *)window->base)[0] == 0 && ((int *)window->base)[1] == 7);
}

TEST(a_bad_access_changes_nothing)
{
    on_each_kind(2 * sizeof(int), misaim);
}

TEST(bad_memory_is_refused)
{
    static char memory[16];
    MPI_Win win;
    void *base;
    MPI_Aint absurd = world_rank == 0 ? INT64_C(1) << 55 : 8;
    CHECK_ERROR(MPI_Win_create(memory, -1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_SIZE);
    CHECK_ERROR(MPI_Win_create(memory, 1, 0, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_DISP);
    CHECK_ERROR(MPI_Win_allocate(absurd, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win),
                MPI_ERR_NO_MEM);
    CHECK_ERROR(MPI_Win_allocate_shared(absurd, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win),
                MPI_ERR_NO_MEM);
    if (!on_one_host())
        CHECK_ERROR(MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win),
                    MPI_ERR_RMA_SHARED);

    struct window fixed = window_open(ALLOCATED, 8), dynamic = window_open(DYNAMIC, 8);
    CHECK_ERROR(MPI_Win_attach(fixed.handle, memory, 8), MPI_ERR_RMA_FLAVOR);
    CHECK_OK(MPI_Win_attach(dynamic.handle, memory + 4, 8));
    CHECK_ERROR(MPI_Win_attach(dynamic.handle, memory, 5), MPI_ERR_RMA_ATTACH);
    CHECK_ERROR(MPI_Win_detach(dynamic.handle, memory), MPI_ERR_BASE);
    CHECK_OK(MPI_Win_detach(dynamic.handle, memory + 4));
    window_close(&fixed);
    window_close(&dynamic);
}
