/* The corners of shared memory: sleepers, resting rings, and the seats of the direct path. */
#include <stdlib.h>
#include <time.h>

#include "support/harness.h"

#define WORLD MPI_COMM_WORLD

/* Long enough that the waiting ranks are asleep. */
static void dawdle(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
}

static int sum_of_ranks(void)
{
    return world_size * (world_size - 1) / 2;
}

TEST(sleepers_are_woken_by_messages_and_collectives)
{
    int token = 0, sum;
    if (world_rank == 0) {
        dawdle();
        for (token = 1; token < world_size; token++)
            CHECK_OK(MPI_Send(&token, 1, MPI_INT, token, 0, WORLD));
        dawdle();
    } else {
        CHECK_OK(MPI_Recv(&token, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
        CHECK_EQUAL(token, world_rank);
    }
    CHECK_OK(MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, WORLD));
    CHECK_EQUAL(sum, sum_of_ranks());
}

/* Rank 0 polls until the rings have gone to rest, and never sleeps, which would look at them all.
 */
TEST(a_resting_ring_is_heard_again)
{
    for (int lap = 0; lap < 3; lap++) {
        int value = -1, arrived = 0;
        for (int polls = 0; world_rank == 0 && polls < 4000; polls++)
            CHECK_OK(MPI_Iprobe(MPI_ANY_SOURCE, 2, WORLD, &arrived, MPI_STATUS_IGNORE));
        CHECK(!arrived);
        CHECK_OK(MPI_Barrier(WORLD));
        if (world_rank != 0)
            CHECK_OK(MPI_Send(&lap, 1, MPI_INT, 0, 1, WORLD));
        for (int rank = 1; world_rank == 0 && rank < world_size; rank++) {
            for (arrived = 0; !arrived;)
                CHECK_OK(MPI_Iprobe(rank, 1, WORLD, &arrived, MPI_STATUS_IGNORE));
            CHECK_OK(MPI_Recv(&value, 1, MPI_INT, rank, 1, WORLD, MPI_STATUS_IGNORE));
            CHECK_EQUAL(value, lap);
        }
    }
}

TEST(a_root_that_runs_ahead_overwrites_nothing)
{
    CHECK_OK(MPI_Barrier(WORLD));
    if (world_rank == world_size - 1)
        dawdle();
    for (int i = 0; i < 100; i++) {
        int value = world_rank == 0 ? i : -1;
        CHECK_OK(MPI_Bcast(&value, 1, MPI_INT, 0, WORLD));
        CHECK_EQUAL(value, i);
    }
}

/* More than there are seats; and the second lap sits on seats that have seen different rounds. */
TEST(communicators_share_and_reuse_seats)
{
    enum { MANY = 100 };
    MPI_Comm comms[MANY];
    for (int lap = 0; lap < 2; lap++) {
        for (int i = 0; i < MANY; i++) {
            CHECK_OK(MPI_Comm_split(WORLD, 0, (world_rank + i + lap) % world_size, &comms[i]));
            for (int call = 0; call <= i % 5; call++) {
                int mine = world_rank + i + call + lap, sum;
                CHECK_OK(MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, comms[i]));
                CHECK_EQUAL(sum, sum_of_ranks() + (i + call + lap) * world_size);
            }
        }
        for (int i = 0; i < MANY; i++)
            CHECK_OK(MPI_Comm_free(&comms[i]));
    }
}

/* Sizes that are no multiple of a cache line, on both sides of each change of method. */
TEST(slices_cover_every_element)
{
    enum { MOST = 40000 };
    int *data = malloc(MOST * sizeof *data);
    for (int count = 201; count < MOST; count += count / 4) {
        for (int i = 0; i < count; i++)
            data[i] = world_rank + i;
        CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, data, count, MPI_INT, MPI_SUM, WORLD));
        for (int i = 0; i < count; i++)
            CHECK_EQUAL(data[i], sum_of_ranks() + i * world_size);
    }
    free(data);
}

TEST(ranks_that_disagree_on_a_size_get_an_error_and_go_on)
{
    enum { LARGE = 100000 };
    int *in = calloc(LARGE, sizeof *in), *out = calloc(LARGE, sizeof *out), sum;
    int count = world_rank == 0 ? LARGE : 1;
    CHECK_ERROR(MPI_Allreduce(in, out, count, MPI_INT, MPI_SUM, WORLD), MPI_ERR_TRUNCATE);
    in[0] = world_rank == 0 ? 42 : 0;
    in[1] = world_rank;
    CHECK_ERROR(MPI_Bcast(in, count, MPI_INT, 0, WORLD),
                world_rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    CHECK_EQUAL(in[0], 42);
    CHECK_EQUAL(in[1], world_rank);
    CHECK_OK(MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, WORLD));
    CHECK_EQUAL(sum, sum_of_ranks());
    free(in);
    free(out);
}
