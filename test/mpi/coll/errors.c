/* Bad arguments get their error class, before anything is sent; so the communicator stays usable.
 */
#include <limits.h>
#include <string.h>

#include "arena.h"

#define WORLD MPI_COMM_WORLD

static int in[4 * MAX_RANKS], out[4 * MAX_RANKS];

struct v_arguments {
    int counts[MAX_RANKS], displacements[MAX_RANKS], bytes[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS];
};

static struct v_arguments one_int_each(void)
{
    struct v_arguments v;
    for (int i = 0; i < MAX_RANKS; i++) {
        v.counts[i] = 1;
        v.displacements[i] = i;
        v.bytes[i] = i * sizeof(int);
        v.types[i] = MPI_INT;
    }
    return v;
}

TEST(a_bad_root_is_refused)
{
    const int roots[] = {-1, world_size, MPI_ROOT, MPI_PROC_NULL, INT_MAX};
    struct v_arguments v = one_int_each();
    MPI_Request request;
    for (int i = 0; i < 5; i++) {
        int root = roots[i];
        CHECK_ERROR(MPI_Bcast(in, 1, MPI_INT, root, WORLD), MPI_ERR_ROOT);
        CHECK_ERROR(MPI_Igather(in, 1, MPI_INT, out, 1, MPI_INT, root, WORLD, &request),
                    MPI_ERR_ROOT);
        CHECK_ERROR(
            MPI_Scatterv(in, v.counts, v.displacements, MPI_INT, out, 1, MPI_INT, root, WORLD),
            MPI_ERR_ROOT);
        CHECK_ERROR(
            MPI_Reduce_init(in, out, 1, MPI_INT, MPI_SUM, root, WORLD, MPI_INFO_NULL, &request),
            MPI_ERR_ROOT);
    }
}

TEST(bad_handles_are_refused)
{
    MPI_Datatype loose;
    struct v_arguments v = one_int_each();
    CHECK_OK(MPI_Type_contiguous(1, MPI_INT, &loose));
    CHECK_ERROR(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Ibarrier(WORLD, NULL), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Bcast(in, 1, MPI_DATATYPE_NULL, 0, WORLD), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Allgather(in, 1, MPI_INT, out, 1, loose, WORLD), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Reduce(in, out, 1, MPI_INT, MPI_OP_NULL, 0, WORLD), MPI_ERR_OP);
    CHECK_ERROR(MPI_Reduce(in, out, 1, MPI_BYTE, MPI_MAX, 0, WORLD), MPI_ERR_OP);
    CHECK_ERROR(MPI_Scan(in, out, 1, MPI_FLOAT, MPI_BOR, WORLD), MPI_ERR_OP);
    CHECK_ERROR(MPI_Exscan(in, out, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP);
    CHECK_ERROR(MPI_Reduce_scatter(in, out, v.counts, MPI_INT, MPI_NO_OP, WORLD), MPI_ERR_OP);
    CHECK_ERROR(MPI_Reduce_scatter_block(in, out, 1, MPI_INT, MPI_MAXLOC, WORLD), MPI_ERR_OP);
    v.types[world_size - 1] = loose;
    CHECK_ERROR(
        MPI_Alltoallw(in, v.counts, v.bytes, v.types, out, v.counts, v.bytes, v.types, WORLD),
        MPI_ERR_TYPE);
    CHECK_OK(MPI_Type_free(&loose));
}

TEST(bad_counts_are_refused)
{
    struct v_arguments v = one_int_each();
    MPI_Count counts[MAX_RANKS];
    MPI_Aint displacements[MAX_RANKS];
    CHECK_ERROR(MPI_Allreduce(in, out, -1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Alltoall(in, -1, MPI_INT, out, 1, MPI_INT, WORLD), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Bcast_c(in, INT64_MAX / 2, MPI_INT, 0, WORLD), MPI_ERR_COUNT);
    if (world_size > 1)
        CHECK_ERROR(MPI_Allgather_c(MPI_IN_PLACE, 0, MPI_INT, out, INT64_MAX / 4, MPI_INT, WORLD),
                    MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Allgatherv(in, 1, MPI_INT, out, NULL, v.displacements, MPI_INT, WORLD),
                MPI_ERR_ARG);
    CHECK_ERROR(MPI_Allgatherv(in, 1, MPI_INT, out, v.counts, NULL, MPI_INT, WORLD), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Reduce_scatter(in, out, NULL, MPI_INT, MPI_SUM, WORLD), MPI_ERR_ARG);
    v.counts[world_size - 1] = -1;
    CHECK_ERROR(MPI_Allgatherv(in, 1, MPI_INT, out, v.counts, v.displacements, MPI_INT, WORLD),
                MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Reduce_scatter(in, out, v.counts, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    for (int i = 0; i < MAX_RANKS; i++)
        displacements[i] = counts[i] = INT64_MAX / 2 + 1;
    CHECK_ERROR(MPI_Reduce_scatter_c(in, out, counts, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Allgatherv_c(in, 1, MPI_INT, out, counts, displacements, MPI_INT, WORLD),
                MPI_ERR_ARG);
}

/* Each rank is its own root, where both buffers count. */
static void check_buffers_refused(void *send, void *recv)
{
    struct v_arguments v = one_int_each();
    int *counts = v.counts, *places = v.displacements, root = world_rank;
    const int codes[] = {
        MPI_Gather(send, 1, MPI_INT, recv, 1, MPI_INT, root, WORLD),
        MPI_Gatherv(send, 1, MPI_INT, recv, counts, places, MPI_INT, root, WORLD),
        MPI_Scatter(recv, 1, MPI_INT, send, 1, MPI_INT, root, WORLD),
        MPI_Scatterv(recv, counts, places, MPI_INT, send, 1, MPI_INT, root, WORLD),
        MPI_Allgather(send, 1, MPI_INT, recv, 1, MPI_INT, WORLD),
        MPI_Allgatherv(send, 1, MPI_INT, recv, counts, places, MPI_INT, WORLD),
        MPI_Alltoall(send, 1, MPI_INT, recv, 1, MPI_INT, WORLD),
        MPI_Alltoallv(send, counts, places, MPI_INT, recv, counts, places, MPI_INT, WORLD),
        MPI_Alltoallw(send, counts, v.bytes, v.types, recv, counts, v.bytes, v.types, WORLD),
        MPI_Reduce(send, recv, 1, MPI_INT, MPI_SUM, root, WORLD),
        MPI_Allreduce(send, recv, 1, MPI_INT, MPI_SUM, WORLD),
        MPI_Reduce_scatter(send, recv, counts, MPI_INT, MPI_SUM, WORLD),
        MPI_Reduce_scatter_block(send, recv, 1, MPI_INT, MPI_SUM, WORLD),
        MPI_Scan(send, recv, 1, MPI_INT, MPI_SUM, WORLD),
    };
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++)
        CHECK_ERROR(codes[i], MPI_ERR_BUFFER);
}

TEST(bad_buffers_are_refused)
{
    check_buffers_refused(in, in);
    check_buffers_refused(NULL, out);
    check_buffers_refused(in, NULL);
    check_buffers_refused(in, MPI_IN_PLACE);
    CHECK_ERROR(MPI_Exscan(in, in, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Allgather(&in[world_rank], 1, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    if (world_rank > 0) {
        CHECK_ERROR(MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, 0, WORLD), MPI_ERR_BUFFER);
        CHECK_ERROR(MPI_Gather(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, 0, WORLD),
                    MPI_ERR_BUFFER);
        CHECK_ERROR(MPI_Scatter(in, 1, MPI_INT, MPI_IN_PLACE, 1, MPI_INT, 0, WORLD),
                    MPI_ERR_BUFFER);
    }
}

TEST(empty_buffers_may_be_null_or_the_same)
{
    const int zeroes[MAX_RANKS] = {0};
    const MPI_Datatype none[MAX_RANKS] = {0};
    CHECK_OK(MPI_Allreduce(NULL, NULL, 0, MPI_INT, MPI_SUM, WORLD));
    CHECK_OK(MPI_Allgather(in, 0, MPI_INT, in, 0, MPI_INT, WORLD));
    CHECK_OK(MPI_Reduce_scatter(NULL, NULL, zeroes, MPI_INT, MPI_SUM, WORLD));
    CHECK_OK(MPI_Alltoallw(NULL, zeroes, zeroes, none, NULL, zeroes, zeroes, none, WORLD));
}

TEST(intercommunicators_have_rules_of_their_own)
{
    if (world_size == 1)
        return;
    struct arena arena = arena_open(ARENA_INTER, 1);
    MPI_Comm comm = arena.comm;
    CHECK_ERROR(MPI_Scan(in, out, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Exscan(in, out, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Bcast(in, 1, MPI_INT, arena.partners, comm), MPI_ERR_ROOT);
    CHECK_ERROR(MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Allgather(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, comm), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, comm), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Reduce_scatter_block(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, comm),
                MPI_ERR_BUFFER);
    arena_close(&arena);
}

TEST(neighbors_need_a_topology_that_can_exchange)
{
    CHECK_ERROR(MPI_Neighbor_alltoall(in, 1, MPI_INT, out, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
    MPI_Comm comm;
    CHECK_OK(MPI_Cart_create(WORLD, 1, &world_size, (int[]){true}, 0, &comm));
    CHECK_ERROR(MPI_Neighbor_allgather(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, comm),
                MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Neighbor_alltoall(in, 1, MPI_INT, in, 1, MPI_INT, comm), MPI_ERR_BUFFER);
    CHECK_OK(MPI_Comm_free(&comm));
    if (world_size == 1)
        return;
    struct v_arguments v = one_int_each();
    CHECK_OK(MPI_Graph_create(WORLD, world_size, v.counts, (int[]){1}, 0, &comm)); /* only 0 -> 1 */
    CHECK_ERROR(MPI_Neighbor_allgather(in, 1, MPI_INT, out, 1, MPI_INT, comm), MPI_ERR_TOPOLOGY);
    CHECK_OK(MPI_Comm_free(&comm));
}

static void check_untouched(int from)
{
    for (int i = from; i < 4 * MAX_RANKS; i++)
        CHECK_EQUAL(out[i], -1);
}

/* The rank that lacks room learns of it, and nothing is written past its buffer. */
TEST(too_much_data_is_truncation)
{
    int last = world_size - 1;
    for (int nonblocking = 0; nonblocking < 2; nonblocking++) {
        MPI_Request request;
        int count = world_rank == last && last > 0 ? 1 : 2, *buffer = world_rank ? out : in, code;
        memset(out, -1, sizeof out);
        if (nonblocking) {
            CHECK_OK(MPI_Ibcast(buffer, count, MPI_INT, 0, WORLD, &request));
            code = MPI_Wait(&request, MPI_STATUS_IGNORE);
        } else {
            code = MPI_Bcast(buffer, count, MPI_INT, 0, WORLD);
        }
        if (count == 1)
            CHECK_ERROR(code, MPI_ERR_TRUNCATE);
        check_untouched(count);
    }
    memset(out, -1, sizeof out);
    int code = MPI_Gather(in, world_rank == 0 ? 2 : 1, MPI_INT, out, 1, MPI_INT, 0, WORLD);
    if (world_rank == 0)
        CHECK_ERROR(code, MPI_ERR_TRUNCATE);
    check_untouched(world_size);
    CHECK_ERROR(MPI_Allgather(in, 2, MPI_INT, out, 1, MPI_INT, WORLD), MPI_ERR_TRUNCATE);
    check_untouched(world_size);
    CHECK_ERROR(MPI_Alltoall(in, 2, MPI_INT, out, 1, MPI_INT, WORLD), MPI_ERR_TRUNCATE);
    check_untouched(world_size);
}
