/* What the random trials do not reach. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "arena.h"

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* The ranks share a host, and so a clock. Between two groups, each waits for the other. */
TEST(nobody_leaves_a_barrier_before_all_have_come)
{
    for (int kind = ARENA_WORLD; kind <= ARENA_INTER; kind++) {
        struct arena arena = arena_open(kind, 1);
        for (int turn = 0; turn < 2 * world_size; turn++) {
            MPI_Request request = MPI_REQUEST_NULL;
            if (world_rank == turn / 2)
                usleep(1000);
            int64_t came = now(), last_came;
            CHECK_OK(turn % 2 ? MPI_Barrier(arena.comm) : MPI_Ibarrier(arena.comm, &request));
            CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
            int64_t left = now();
            CHECK_OK(MPI_Allreduce(&came, &last_came, 1, MPI_INT64_T, MPI_MAX, arena.comm));
            CHECK(left >= last_came);
        }
        arena_close(&arena);
    }
}

/* Each rank starts only once the one before it has; so starting must not wait for the others. Rank
 * 0 then sits in a receive, which must move the collective along. */
TEST(a_nonblocking_collective_neither_waits_nor_stalls)
{
    enum { COUNT = 100000 };
    MPI_Comm comm;
    MPI_Request request;
    int *values = calloc(COUNT, sizeof *values), last = world_size - 1;
    values[COUNT - 1] = 1;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    if (world_rank > 0)
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, world_rank - 1, 0, comm, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Iallreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, comm, &request));
    if (world_rank < last)
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, world_rank + 1, 0, comm));
    if (world_rank == 0 && last > 0)
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (world_rank == last && last > 0)
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 0, 1, comm));
    CHECK_EQUAL(values[COUNT - 1], world_size);
    CHECK_OK(MPI_Comm_free(&comm));
    free(values);
}

/* Rank 0's send can finish only if rank 1 keeps up its receive while it is in the barrier. */
TEST(a_blocking_collective_moves_messages_along)
{
    enum { BYTES = 1 << 21 };
    char *data = calloc(BYTES, 1);
    MPI_Request request = MPI_REQUEST_NULL;
    data[BYTES - 1] = world_rank == 0;
    if (world_rank == 1)
        CHECK_OK(MPI_Irecv(data, BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request));
    if (world_rank == 0 && world_size > 1)
        CHECK_OK(MPI_Ssend(data, BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD));
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQUAL(data[BYTES - 1], world_rank <= 1);
    free(data);
}

TEST(a_root_may_run_far_ahead)
{
    for (int i = 0; i < 3000; i++) {
        int value = world_rank == 0 ? i : -1;
        if (i == 0 && world_rank == world_size - 1)
            usleep(5000);
        CHECK_OK(MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD));
        CHECK_EQUAL(value, i);
    }
    for (int i = 0, total; i < 3000; i++) {
        CHECK_OK(MPI_Reduce(&i, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD));
        CHECK(world_rank != 0 || total == i * world_size);
    }
}

static void add_pairs(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < 2 * *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

TEST(requests_outlive_the_handles_that_they_were_given)
{
    MPI_Comm comm;
    MPI_Datatype pair;
    MPI_Op op;
    MPI_Request requests[2];
    int in[2] = {1, 2}, out[2][2];
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    CHECK_OK(MPI_Type_contiguous(2, MPI_INT, &pair));
    CHECK_OK(MPI_Type_commit(&pair));
    CHECK_OK(MPI_Op_create(add_pairs, true, &op));
    CHECK_OK(MPI_Iallreduce(in, out[0], 1, pair, op, comm, &requests[0]));
    CHECK_OK(MPI_Allreduce_init(in, out[1], 1, pair, op, comm, MPI_INFO_NULL, &requests[1]));
    CHECK_OK(MPI_Comm_free(&comm));
    CHECK_OK(MPI_Type_free(&pair));
    CHECK_OK(MPI_Op_free(&op));
    CHECK_OK(MPI_Start(&requests[1]));
    CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    CHECK(out[0][1] == 2 * world_size && out[1][1] == 2 * world_size);
    CHECK_OK(MPI_Request_free(&requests[1]));
}

static MPI_Datatype ints_at(const int *address, int count)
{
    MPI_Aint where;
    MPI_Datatype type;
    CHECK_OK(MPI_Get_address(address, &where));
    CHECK_OK(MPI_Type_create_hindexed(1, &count, &where, MPI_INT, &type));
    CHECK_OK(MPI_Type_commit(&type));
    return type;
}

TEST(buffers_may_be_absolute_addresses)
{
    int mine[2] = {world_rank, 1}, all[MAX_RANKS][2] = {0};
    MPI_Datatype send = ints_at(mine, 2), recv = ints_at(all[0], 2);
    CHECK_OK(MPI_Allgather(MPI_BOTTOM, 1, send, MPI_BOTTOM, 1, recv, MPI_COMM_WORLD));
    for (int rank = 0; rank < world_size; rank++)
        CHECK(all[rank][0] == rank && all[rank][1] == 1);
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, MPI_BOTTOM, 1, send, MPI_SUM, MPI_COMM_WORLD));
    CHECK_EQUAL(mine[1], world_size);
    CHECK_OK(MPI_Bcast(MPI_BOTTOM, 1, world_rank ? send : recv, 0, MPI_COMM_WORLD));
    CHECK(world_rank == 0 || (mine[0] == 0 && mine[1] == 1));
    CHECK_OK(MPI_Type_free(&send));
    CHECK_OK(MPI_Type_free(&recv));
}

/* The extent of a column is less than its span, so the blocks interleave. */
TEST(blocks_may_interleave_or_run_backwards)
{
    enum { ROWS = 700 };
    static int mine[ROWS], matrix[ROWS * MAX_RANKS];
    MPI_Datatype strided, column;
    for (int row = 0; row < ROWS; row++)
        mine[row] = row * world_size + world_rank;
    CHECK_OK(MPI_Type_vector(ROWS, 1, world_size, MPI_INT, &strided));
    for (int way = -1; way <= 1; way += 2) {
        int *start = way > 0 ? matrix : matrix + world_size - 1;
        CHECK_OK(MPI_Type_create_resized(strided, 0, way * (MPI_Aint)sizeof(int), &column));
        CHECK_OK(MPI_Type_commit(&column));
        CHECK_OK(MPI_Allgather(mine, ROWS, MPI_INT, start, 1, column, MPI_COMM_WORLD));
        for (int i = 0; i < ROWS * world_size; i++)
            CHECK_EQUAL(start[i / world_size * world_size + way * (i % world_size)], i);
        CHECK_OK(MPI_Type_free(&column));
    }
    CHECK_OK(MPI_Type_free(&strided));
}

static void add_elements(void *in, void *inout, int *count, MPI_Datatype *type)
{
    int size;
    CHECK_OK(MPI_Type_size(*type, &size));
    for (size_t i = 0; i < *count * (size / sizeof(int)); i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

/* No chunk or slot is as large as one of these, and a user's function takes them whole. */
TEST(an_element_may_be_huge_or_empty)
{
    MPI_Op op;
    CHECK_OK(MPI_Op_create(add_elements, true, &op));
    for (int ints = 0; ints <= 300001; ints += 300001) {
        MPI_Datatype type;
        int *values = calloc(2 * ints + 1, sizeof *values);
        for (int i = 0; i < 2 * ints; i++)
            values[i] = i;
        CHECK_OK(MPI_Type_contiguous(ints, MPI_INT, &type));
        CHECK_OK(MPI_Type_commit(&type));
        CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, values, 2, type, op, MPI_COMM_WORLD));
        for (int i = 0; i < 2 * ints; i++)
            CHECK_EQUAL(values[i], i * world_size);
        CHECK_OK(MPI_Type_free(&type));
        free(values);
    }
    CHECK_OK(MPI_Op_free(&op));
}

static void check_counting(const int *values, int first, int count)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(values[i], first + i);
}

/* One indexed element on one side, and plain ints on the other, from 36 bytes to 4 MB. */
TEST(only_the_signatures_of_the_two_types_must_match)
{
    static const int sides[] = {3, 39, 150, 1000};
    MPI_Comm world = MPI_COMM_WORLD;
    for (int i = 0; i < (world_size <= 3 ? 4 : 3); i++) {
        int side = sides[i], count = side * side, lengths[1000], starts[1000];
        int *mine = malloc(count * sizeof *mine), *all = calloc(count * world_size, sizeof *all);
        MPI_Datatype type;
        for (int block = 0; block < side; block++) {
            lengths[block] = side;
            starts[block] = block * side;
        }
        for (int j = 0; j < count; j++)
            mine[j] = world_rank * count + j;
        CHECK_OK(MPI_Type_indexed(side, lengths, starts, MPI_INT, &type));
        CHECK_OK(MPI_Type_commit(&type));

        CHECK_OK(MPI_Gather(mine, 1, type, all, count, MPI_INT, 0, world));
        check_counting(all, 0, world_rank == 0 ? count * world_size : 0);
        memset(mine, 0, count * sizeof *mine);
        CHECK_OK(MPI_Scatter(all, count, MPI_INT, mine, 1, type, 0, world));
        check_counting(mine, world_rank * count, count);
        CHECK_OK(MPI_Allgather(mine, count, MPI_INT, all, 1, type, world));
        check_counting(all, 0, count * world_size);
        CHECK_OK(MPI_Type_free(&type));
        free(mine);
        free(all);
    }
}

/* Takes 2 GiB on each rank. Only a byte in each MiB, and the last, is marked. */
TEST_ON_REQUEST(counts_may_pass_int_max)
{
    const MPI_Count count = (MPI_Count)INT_MAX + 2, step = 1 << 20;
    unsigned char *bytes = mmap(NULL, count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    CHECK(bytes != MAP_FAILED);
    madvise(bytes, count, MADV_HUGEPAGE); /* or page faults take most of the time */
    for (MPI_Count i = 0; world_rank == 0 && i < count; i += step)
        bytes[i] = i / step % 7 + 1;
    CHECK_OK(MPI_Bcast_c(bytes, count, MPI_UINT8_T, 0, MPI_COMM_WORLD));
    CHECK_OK(MPI_Allreduce_c(MPI_IN_PLACE, bytes, count, MPI_UINT8_T, MPI_SUM, MPI_COMM_WORLD));
    for (MPI_Count i = 0; i < count; i += step)
        CHECK_EQUAL(bytes[i], (i / step % 7 + 1) * world_size);
    munmap(bytes, count);
}
