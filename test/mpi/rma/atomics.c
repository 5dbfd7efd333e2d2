/* Accumulates from many origins at once. */
#include <pthread.h>
#include <stdlib.h>

#include "mpi/rma/kinds.h"

enum { ROUNDS = 100, ELEMENTS = 3000 };

static void settle(const struct window *window)
{
    CHECK_OK(MPI_Win_unlock_all(window->handle));
    CHECK_OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, window->handle));
}

/* Three kinds of call meet on the first element, and no ticket is drawn twice. */
static void add_in_three_ways(const struct window *window)
{
    static long ones[ELEMENTS];
    long last = -1, ticket;
    MPI_Aint start = window->starts[0];
    for (int i = 0; i < ELEMENTS; i++)
        ones[i] = 1;
    CHECK_OK(MPI_Win_lock_all(0, window->handle));
    for (int round = 0; round < ROUNDS; round++) {
        CHECK_OK(MPI_Accumulate(ones, ELEMENTS, MPI_LONG, 0, start, ELEMENTS, MPI_LONG, MPI_SUM,
                                window->handle));
        CHECK_OK(MPI_Fetch_and_op(ones, &ticket, MPI_LONG, 0, start, MPI_SUM, window->handle));
        CHECK_OK(MPI_Win_flush_local(0, window->handle));
        CHECK(ticket > last + 1);
        do {
            long wanted = (last = ticket) + 1;
            CHECK_OK(
                MPI_Compare_and_swap(&wanted, &last, &ticket, MPI_LONG, 0, start, window->handle));
            CHECK_OK(MPI_Win_flush(0, window->handle));
        } while (ticket != last);
    }
    settle(window);
    for (int i = 0; world_rank == 0 && i < ELEMENTS; i++)
        CHECK_EQUAL(((long *)window->base)[i], (i ? 1 : 3) * ROUNDS * world_size);
}

TEST(no_update_is_lost)
{
    on_each_kind(ELEMENTS * sizeof(long), add_in_three_ways);
}

/* More than an origin may leave unsettled, behind one that needs a message of its own. */
static void replace_in_order(const struct window *window)
{
    enum { COUNT = 5000 };
    static int numbers[COUNT];
    MPI_Aint start = window->starts[next_rank()];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = i;
    CHECK_OK(MPI_Win_lock_all(0, window->handle));
    CHECK_OK(MPI_Accumulate(numbers, COUNT, MPI_INT, next_rank(), start, COUNT, MPI_INT,
                            MPI_REPLACE, window->handle));
    for (int i = 0; i < COUNT; i++)
        CHECK_OK(MPI_Accumulate(&numbers[i], 1, MPI_INT, next_rank(), start, 1, MPI_INT,
                                MPI_REPLACE, window->handle));
    settle(window);
    CHECK_EQUAL(*(int *)window->base, COUNT - 1);
}

TEST(accumulates_of_one_origin_keep_their_order)
{
    on_each_kind(5000 * sizeof(int), replace_in_order);
}

struct pair {
    double value;
    int index;
};

static void locate_maxima(const struct window *window)
{
    static struct pair pairs[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++)
        pairs[i] = (struct pair){1 + (i % world_size == world_rank), world_rank};
    CHECK_OK(MPI_Win_lock_all(0, window->handle));
    CHECK_OK(MPI_Accumulate(pairs, ELEMENTS, MPI_DOUBLE_INT, 0, window->starts[0], ELEMENTS,
                            MPI_DOUBLE_INT, MPI_MAXLOC, window->handle));
    settle(window);
    const struct pair *found = window->base;
    for (int i = 0; world_rank == 0 && i < ELEMENTS; i++)
        CHECK(found[i].value == 2 && found[i].index == i % world_size);
}

TEST(pairs_with_padding_accumulate)
{
    on_each_kind(ELEMENTS * sizeof(struct pair), locate_maxima);
}

static void *draw_tickets(void *argument)
{
    const struct window *window = argument;
    int one = 1, ticket, last = -1;
    for (int round = 0; round < ROUNDS; round++, last = ticket) {
        CHECK_OK(MPI_Fetch_and_op(&one, &ticket, MPI_INT, next_rank(), window->starts[next_rank()],
                                  MPI_SUM, window->handle));
        CHECK_OK(MPI_Win_flush(next_rank(), window->handle));
        CHECK(ticket > last);
    }
    return NULL;
}

static void draw_in_threads(const struct window *window)
{
    pthread_t threads[3];
    CHECK_OK(MPI_Win_lock_all(0, window->handle));
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, draw_tickets, (void *)window) == 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    settle(window);
    CHECK_EQUAL(*(int *)window->base, 3 * ROUNDS);
}

TEST_ON_REQUEST(threads_share_a_window)
{
    on_each_kind(sizeof(int), draw_in_threads);
}
