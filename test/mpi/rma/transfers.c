/* What puts, gets and accumulates move. */
#include <stdlib.h>
#include <string.h>

#include "mpi/rma/kinds.h"

enum { MOST = 100003 };

static int *sequence(int start, int count)
{
    int *numbers = malloc((count + 1) * sizeof *numbers);
    for (int i = 0; i < count; i++)
        numbers[i] = start + i;
    return numbers;
}

/* The counts lie on both sides of a notice's room, a single copy and the eager limit. */
static void move_plain(const struct window *window)
{
    static const int counts[] = {0, 1, 116, 117, 2048, 9000, MOST - 1};
    const int *own = window->base;
    MPI_Aint second = window->starts[next_rank()] + (MPI_Aint)sizeof(int);
    CHECK_OK(MPI_Win_fence(MPI_MODE_NOPRECEDE, window->handle));
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        int count = counts[i], *out = sequence(world_rank + 1, count), *in = sequence(-9, count);
        CHECK_OK(MPI_Put(out, count, MPI_INT, next_rank(), second, count, MPI_INT, window->handle));
        CHECK_OK(MPI_Win_fence(0, window->handle));
        for (int at = 0; at < MOST; at++)
            CHECK_EQUAL(own[at], at > 0 && at <= count ? previous_rank() + at : 0);
        CHECK_OK(MPI_Get(in, count, MPI_INT, next_rank(), second, count, MPI_INT, window->handle));
        CHECK_OK(MPI_Win_fence(0, window->handle));
        CHECK(memcmp(in, out, count * sizeof *in) == 0);
        free(out);
        free(in);
    }
}

TEST(plain_bytes_of_every_length_arrive)
{
    on_each_kind(MOST * sizeof(int), move_plain);
}

enum { SPAN = 40000, SHAPES = 5 };

static MPI_Datatype make_shape(int which)
{
    MPI_Datatype type, inner;
    int lengths[1000], places[1000];
    for (int i = 0; i < 1000; i++) {
        lengths[i] = 1 + i * i % 7;
        places[i] = 9 * (999 - i) + i % 2;
    }
    CHECK_OK(MPI_Type_indexed(5, lengths, (int[]){30, 3, 9, 15, 21}, MPI_INT, &inner));
    if (which == 0)
        CHECK_OK(MPI_Type_vector(5, 2, 3, MPI_INT, &type));
    else if (which == 1)
        CHECK_OK(MPI_Type_vector(6000, 1, 3, MPI_INT, &type));
    else if (which == 2) /* too long to travel with its command */
        CHECK_OK(MPI_Type_indexed(1000, lengths, places, MPI_INT, &type));
    else if (which == 3)
        CHECK_OK(MPI_Type_indexed(6, lengths, (int[]){50, 1, 9, 20, 30, 41}, inner, &type));
    else
        CHECK_OK(MPI_Type_create_subarray(3, (int[]){9, 20, 30}, (int[]){4, 5, 6}, (int[]){1, 2, 3},
                                          MPI_ORDER_C, MPI_INT, &type));
    CHECK_OK(MPI_Type_free(&inner));
    CHECK_OK(MPI_Type_commit(&type));
    return type;
}

/* Two of each shape are put, fetched while they are doubled, and read. MPI_Unpack is the model. */
static void move_shaped(const struct window *window)
{
    MPI_Win win = window->handle;
    MPI_Aint start = window->starts[next_rank()];
    for (int which = 0; which < SHAPES; which++) {
        MPI_Datatype type = make_shape(which);
        int bytes, position = 0;
        CHECK_OK(MPI_Type_size(type, &bytes));
        int count = 2 * bytes / (int)sizeof(int), *out = sequence(1, count);
        int *in = sequence(0, count), *model = calloc(SPAN, sizeof(int));
        int *old = calloc(SPAN, sizeof(int));
        CHECK_OK(MPI_Unpack(out, 2 * bytes, &position, model, 2, type, MPI_COMM_SELF));
        memset(window->base, 0, SPAN * sizeof(int));

        CHECK_OK(MPI_Win_fence(0, win));
        CHECK_OK(MPI_Put(out, count, MPI_INT, next_rank(), start, 2, type, win));
        CHECK_OK(MPI_Win_fence(0, win));
        CHECK_OK(MPI_Get_accumulate(model, 2, type, old, 2, type, next_rank(), start, 2, type,
                                    MPI_SUM, win));
        CHECK_OK(MPI_Win_fence(0, win));
        CHECK_OK(MPI_Get(in, count, MPI_INT, next_rank(), start, 2, type, win));
        CHECK_OK(MPI_Type_free(&type));
        CHECK_OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));

        CHECK(memcmp(old, model, SPAN * sizeof(int)) == 0);
        for (int i = 0; i < SPAN; i++)
            CHECK_EQUAL(((int *)window->base)[i], 2 * model[i]);
        for (int i = 0; i < count; i++)
            CHECK_EQUAL(in[i], 2 * out[i]);
        free(out);
        free(in);
        free(old);
        free(model);
    }
}

TEST(derived_types_place_each_element)
{
    on_each_kind(SPAN * sizeof(int), move_shaped);
}

static void move_with_requests(const struct window *window)
{
    MPI_Win win = window->handle;
    MPI_Aint start = window->starts[next_rank()];
    MPI_Request request;
    CHECK_OK(MPI_Win_lock_all(0, win));
    for (int count = 1; count <= MOST; count += MOST - 1) {
        int *out = sequence(0, count), *in = sequence(5, count), peer = next_rank();
        CHECK_OK(MPI_Rput(out, count, MPI_INT, peer, start, count, MPI_INT, win, &request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Win_flush(peer, win));
        CHECK_OK(MPI_Raccumulate(out, count, MPI_INT, peer, start, count, MPI_INT, MPI_SUM, win,
                                 &request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Rget_accumulate(NULL, 0, MPI_DATATYPE_NULL, out, count, MPI_INT, peer, start,
                                     count, MPI_INT, MPI_NO_OP, win, &request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Win_flush_all(win));
        CHECK_OK(MPI_Rget(in, count, MPI_INT, peer, start, count, MPI_INT, win, &request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        for (int i = 0; i < count; i++)
            CHECK(out[i] == 2 * i && in[i] == 2 * i);
        free(out);
        free(in);
    }
    CHECK_OK(MPI_Win_unlock_all(win));
}

TEST(a_request_frees_its_buffers)
{
    on_each_kind(MOST * sizeof(int), move_with_requests);
}

TEST(one_access_spans_two_attachments)
{
    static int first = 1, gap[100], second = 2;
    MPI_Win win;
    MPI_Aint own[2], theirs[2];
    MPI_Datatype both;
    CHECK_OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    CHECK_OK(MPI_Win_attach(win, &second, sizeof second));
    CHECK_OK(MPI_Win_attach(win, gap, 0));
    CHECK_OK(MPI_Win_attach(win, &first, sizeof first));
    CHECK_OK(MPI_Get_address(&second, &own[0]));
    CHECK_OK(MPI_Get_address(&first, &own[1]));
    CHECK_OK(MPI_Sendrecv(own, 2, MPI_AINT, previous_rank(), 0, theirs, 2, MPI_AINT, next_rank(), 0,
                          MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Type_create_hindexed_block(2, 1, theirs, MPI_INT, &both));
    CHECK_OK(MPI_Type_commit(&both));
    int in[2] = {0};
    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, next_rank(), 0, win));
    CHECK_OK(MPI_Get(in, 2, MPI_INT, next_rank(), 0, 1, both, win));
    CHECK_OK(MPI_Win_unlock(next_rank(), win));
    CHECK(in[0] == 2 && in[1] == 1);
    CHECK_OK(MPI_Type_free(&both));
    CHECK_OK(MPI_Win_free(&win));
}
