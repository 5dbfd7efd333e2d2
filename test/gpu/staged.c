/* Device memory in the calls that no kernel serves. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "gpu/calls.h"

enum { SHORT = 5, LONG = 70001, THREADS = 3 };

/* The last rank never loads the driver. It is first late, and then early. */
TEST_ON_REQUEST(one_rank_has_host_memory)
{
    bool host = world_rank == world_size - 1;
    for (int round = 0; round < 6; round++) {
        if (host == round % 2)
            usleep(20000);
        check_example(MPI_COMM_WORLD, (struct example){FLOAT32, SUM, round < 4 ? SHORT : LONG,
                                                       .host_input = host, .host_output = host});
    }
}

TEST_ON_REQUEST(kinds_of_memory_change_from_call_to_call)
{
    for (int round = 0; round < 40; round++) {
        bool chosen = round % (world_size + 2) == world_rank;
        check_example(MPI_COMM_WORLD,
                      (struct example){INT32, SUM, SHORT, .host_input = chosen && round % 3 != 0,
                                       .host_output = chosen && round % 3 != 1});
    }
}

TEST_ON_REQUEST(pinned_memory_is_the_hosts)
{
    device_open(world_rank);
    int *value;
    CU(cuMemHostAlloc, (void **)&value, sizeof *value, 0);
    *value = world_rank;
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK_EQUAL(*value, sum_of_ranks());
    CU(cuMemFreeHost, value);
}

TEST_ON_REQUEST(a_strided_type)
{
    MPI_Datatype every_other;
    CHECK_OK(MPI_Type_vector(SHORT, 1, 2, MPI_INT, &every_other));
    CHECK_OK(MPI_Type_commit(&every_other));
    int *data = new_sequence(0, 2 * SHORT - 1), values[2 * SHORT - 1];
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, data, 1, every_other, MPI_SUM, MPI_COMM_WORLD));
    device_read(values, data, sizeof values);
    for (int i = 0; i < 2 * SHORT - 1; i++)
        CHECK_EQUAL(values[i], i % 2 ? i : i * world_size);
    device_free(data);
    CHECK_OK(MPI_Type_free(&every_other));
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

TEST_ON_REQUEST(other_operators_and_forms)
{
    int *input = new_sequence(world_rank, SHORT), *output = new_sequence(0, SHORT);
    MPI_Op op;
    CHECK_OK(MPI_Op_create(add, true, &op));
    CHECK_OK(MPI_Allreduce(input, output, SHORT, MPI_INT, op, MPI_COMM_WORLD));
    check_sequence(output, sum_of_ranks(), world_size, SHORT);
    CHECK_OK(MPI_Op_free(&op));

    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, output, SHORT, MPI_INT, MPI_BXOR, MPI_COMM_WORLD));
    check_sequence(output, world_size % 2 * sum_of_ranks(), world_size % 2 * world_size, SHORT);

    MPI_Request request;
    CHECK_OK(MPI_Iallreduce(input, output, SHORT, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    check_sequence(output, world_size - 1, 1, SHORT);

    CHECK_OK(MPI_Allreduce(input, output, SHORT, MPI_INT, MPI_SUM, MPI_COMM_SELF));
    check_sequence(output, world_rank, 1, SHORT);
    device_free(input);
    device_free(output);
}

static void check_other_collectives(int count)
{
    MPI_Comm world = MPI_COMM_WORLD;
    int all = count * world_size, last = world_size - 1;
    int *input = new_sequence(world_rank, all), *output = new_sequence(world_rank, all);
    CHECK_OK(MPI_Bcast(output, count, MPI_INT, last, world));
    check_sequence(output, last, 1, count);
    CHECK_OK(MPI_Reduce(input, output, count, MPI_INT, MPI_SUM, last, world));
    if (world_rank == last)
        check_sequence(output, sum_of_ranks(), world_size, count);
    CHECK_OK(MPI_Reduce_scatter_block(input, output, count, MPI_INT, MPI_MAX, world));
    check_sequence(output, last + world_rank * count, 1, count);
    CHECK_OK(MPI_Allgather(input, count, MPI_INT, output, count, MPI_INT, world));
    for (int rank = 0; rank < world_size; rank++)
        check_sequence(output + rank * count, rank, 1, count);
    CHECK_OK(MPI_Alltoall(input, count, MPI_INT, output, count, MPI_INT, world));
    for (int rank = 0; rank < world_size; rank++)
        check_sequence(output + rank * count, rank + world_rank * count, 1, count);
    CHECK_OK(MPI_Scan(input, output, count, MPI_INT, MPI_MAX, world));
    check_sequence(output, world_rank, 1, count);
    device_free(input);
    device_free(output);
}

TEST_ON_REQUEST(other_collectives)
{
    check_other_collectives(SHORT);
    check_other_collectives(LONG);
}

static void *reduce_often(void *comm)
{
    CU(cuCtxSetCurrent, device.context);
    for (size_t count = 1; count <= 12; count++)
        check_example(*(MPI_Comm *)comm, (struct example){INT32, SUM, .count = count});
    return NULL;
}

/* Needs --threads. */
TEST_ON_REQUEST(threads_reduce_at_once)
{
    device_open(world_rank);
    MPI_Comm comms[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]));
    for (int i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, reduce_often, &comms[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        CHECK_OK(MPI_Comm_free(&comms[i]));
}
