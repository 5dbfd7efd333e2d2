/* Synchronisation, and who has to make progress for it. */
#include <sched.h>

#include "mpi/rma/kinds.h"

enum { ROUNDS = 50 };

static void pass_round_a_ring(const struct window *window)
{
    MPI_Group next = group_of(next_rank()), previous = group_of(previous_rank());
    int *own = window->base;
    for (int round = 1; round <= ROUNDS; round++) {
        int out = round * world_size + world_rank, ended = 0;
        CHECK_OK(MPI_Win_start(next, 0, window->handle));
        *own = -1; /* nothing may arrive before the post */
        CHECK_OK(MPI_Win_post(previous, 0, window->handle));
        CHECK_OK(MPI_Put(&out, 1, MPI_INT, next_rank(), window->starts[next_rank()], 1, MPI_INT,
                         window->handle));
        CHECK_OK(MPI_Win_complete(window->handle));
        if (round % 2)
            CHECK_OK(MPI_Win_wait(window->handle));
        while (round % 2 == 0 && !ended)
            CHECK_OK(MPI_Win_test(window->handle, &ended));
        CHECK_EQUAL(*own, round * world_size + previous_rank());
    }
    CHECK_OK(MPI_Group_free(&next));
    CHECK_OK(MPI_Group_free(&previous));
}

TEST(an_access_waits_for_its_post)
{
    on_each_kind(sizeof(int), pass_round_a_ring);
}

/* A writer raises two numbers one after the other, and a reader must find them equal. */
static void count_under_locks(const struct window *window)
{
    MPI_Win win = window->handle;
    MPI_Aint start = window->starts[0];
    int both[2];
    for (int round = 0; round < ROUNDS; round++) {
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
        CHECK_OK(MPI_Get(both, 2, MPI_INT, 0, start, 2, MPI_INT, win));
        for (int i = 0; i < 2; i++) {
            CHECK_OK(MPI_Win_flush(0, win));
            both[i]++;
            CHECK_OK(MPI_Put(&both[i], 1, MPI_INT, 0, start + i * sizeof(int), 1, MPI_INT, win));
        }
        CHECK_OK(MPI_Win_unlock(0, win));

        CHECK_OK(round % 2 ? MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win) : MPI_Win_lock_all(0, win));
        CHECK_OK(MPI_Get(both, 2, MPI_INT, 0, start, 2, MPI_INT, win));
        CHECK_OK(round % 2 ? MPI_Win_unlock(0, win) : MPI_Win_unlock_all(win));
        CHECK_EQUAL(both[0], both[1]);
    }
    CHECK_OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    CHECK(world_rank != 0 || *(int *)window->base == ROUNDS * world_size);
}

TEST(an_exclusive_lock_excludes)
{
    on_each_kind(2 * sizeof(int), count_under_locks);
}

static void hold_together(const struct window *window)
{
    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->handle));
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_OK(MPI_Win_unlock(0, window->handle));
}

TEST(all_can_hold_a_shared_lock)
{
    on_each_kind(1, hold_together);
}

TEST(spinning_on_one_window_serves_another)
{
    struct window spun = window_open(ALLOCATED, sizeof(int));
    struct window other = window_open(DYNAMIC, sizeof(int));
    int one = 1, old = -1;
    CHECK_OK(MPI_Win_lock_all(0, spun.handle));
    CHECK_OK(MPI_Win_lock_all(0, other.handle));
    if (world_rank == world_size - 1) {
        CHECK_OK(MPI_Fetch_and_op(&one, &old, MPI_INT, 0, other.starts[0], MPI_SUM, other.handle));
        CHECK_OK(MPI_Win_flush(0, other.handle));
        CHECK_EQUAL(old, 0);
        CHECK_OK(MPI_Put(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, spun.handle));
        CHECK_OK(MPI_Win_flush(0, spun.handle));
    }
    while (world_rank == 0 && !*(volatile int *)spun.base)
        CHECK_OK(MPI_Win_sync(spun.handle));
    CHECK_OK(MPI_Win_unlock_all(other.handle));
    CHECK_OK(MPI_Win_unlock_all(spun.handle));
    window_close(&other);
    window_close(&spun);
}

/* Rank 0 makes no call until rank 1 has been through two whole epochs. */
TEST_ON_REQUEST(a_target_that_computes_delays_nobody)
{
    for (enum kind kind = ON_ALLOC_MEM; kind <= ALLOCATED; kind++) {
        struct window window = window_open(kind, sizeof(int));
        int one = 1;
        for (int round = 0; world_rank == 1 && round < 2; round++) {
            CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle));
            CHECK_OK(MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window.handle));
            CHECK_OK(MPI_Win_unlock(0, window.handle));
        }
        while (world_rank == 0 && *(volatile int *)window.base != 2)
            sched_yield();
        window_close(&window);
    }
}
