/* Every collective that has a kernel. */
#include <mpi-ext.h>
#include <string.h>
#include <unistd.h>

#include "gpu/calls.h"
#include "support/random.h"

const MPI_Datatype types[NUMBERS] = {
    MPI_INT8_T,     MPI_UINT8_T,   MPI_INT16_T,  MPI_UINT16_T,     MPI_INT32_T,
    MPI_UINT32_T,   MPI_INT64_T,   MPI_UINT64_T, MPIX_FLOAT8_E4M3, MPIX_FLOAT8_E5M2,
    MPIX_C_FLOAT16, MPIX_BFLOAT16, MPI_FLOAT,    MPI_DOUBLE};
const MPI_Op ops[OPERATIONS] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPIX_AVG};

static int call(const struct example *example, const void *input, void *output, MPI_Comm comm)
{
    int count = (int)example->count;
    MPI_Datatype type = types[example->number];
    MPI_Op op = ops[example->operation];
    switch (example->collective) {
    case REDUCE:
        return MPI_Reduce(input, output, count, type, op, example->root, comm);
    case BCAST:
        return MPI_Bcast(output, count, type, example->root, comm);
    case ALLGATHER:
        return MPI_Allgather(input, count, type, output, count, type, comm);
    case REDUCE_SCATTER:
        return MPI_Reduce_scatter_block(input, output, count, type, op, comm);
    case ALLTOALL:
        return MPI_Alltoall(input, count, type, output, count, type, comm);
    default:
        return MPI_Allreduce(input, output, count, type, op, comm);
    }
}

void check_example(MPI_Comm comm, struct example example)
{
    if (!example.host_input || !example.host_output)
        device_open(world_rank);
    int rank, size;
    CHECK_OK(MPI_Comm_rank(comm, &rank));
    CHECK_OK(MPI_Comm_size(comm, &size));
    struct buffers buffers = example_prepare(&example, rank, size);
    CHECK_OK(call(&example, example_is_in_place(&example, rank) ? MPI_IN_PLACE : buffers.input,
                  buffers.output, comm));
    example_check(&example, buffers, rank, size);
}

TEST_ON_REQUEST(every_collective)
{
    for (enum collective collective = 0; collective < COLLECTIVES; collective++) {
        check_example(MPI_COMM_WORLD, (struct example){INT16, LEAST, 77, .input_offset = 2,
                                                       .collective = collective});
        check_example(MPI_COMM_WORLD,
                      (struct example){FLOAT32, AVERAGE, 3001, .in_place = true,
                                       .collective = collective, .root = world_size - 1});
    }
}

/* On the first 2 ranks, the first 3, and so on. */
TEST_ON_REQUEST(every_collective_on_every_size)
{
    for (int size = 2; size <= world_size; size++) {
        MPI_Comm comm;
        CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, world_rank < size ? 0 : MPI_UNDEFINED, 0, &comm));
        for (enum collective collective = 0; world_rank < size && collective < COLLECTIVES;
             collective++) {
            int turn = size * COLLECTIVES + (int)collective + (int)(random_seed() % 1000);
            check_example(comm, (struct example){turn % NUMBERS, turn % OPERATIONS, 701,
                                                 .in_place = turn / 2 % 2, .collective = collective,
                                                 .root = turn % size});
        }
        if (comm != MPI_COMM_NULL)
            CHECK_OK(MPI_Comm_free(&comm));
    }
}

/* Every byte that crosses a link is then payload, but for the counters. */
TEST_ON_REQUEST(one_large_allreduce)
{
    check_example(MPI_COMM_WORLD, (struct example){INT32, SUM, .count = 3 << 15});
}

/* The other ranks ask after rank 0 has left the call and freed the communicator. */
TEST_ON_REQUEST(a_rank_with_host_memory_leaves_early)
{
    bool host = world_rank == 0;
    for (int round = 0; round < 4; round++) {
        MPI_Comm comm;
        CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
        CHECK_OK(MPI_Barrier(comm));
        if (!host)
            usleep(50000);
        check_example(comm, (struct example){INT32, SUM, 3, .host_input = host, .host_output = host,
                                             .collective = round % 2 ? REDUCE : BCAST,
                                             .root = round % 2});
        CHECK_OK(MPI_Comm_free(&comm));
    }
}

/* Needs PLAIT_REPRODUCIBLE. Sums of these depend on their order. */
TEST_ON_REQUEST(reductions_give_the_bits_of_the_host)
{
    enum { COUNT = 200, MOST_RANKS = 8 };
    static const enum collective reductions[] = {ALLREDUCE, REDUCE, REDUCE_SCATTER};
    device_open(world_rank);
    CHECK(world_size <= MOST_RANKS);
    uint64_t state = random_seed() + world_rank;
    float input[MOST_RANKS * COUNT], on_host[COUNT] = {0}, from_device[COUNT];
    for (int i = 0; i < MOST_RANKS * COUNT; i++)
        input[i] = (float)random_between(&state, -1000000, 1000000) / 7;
    for (int i = 0; i < 3; i++) {
        struct example example = {FLOAT32, i ? SUM : AVERAGE, COUNT, .collective = reductions[i],
                                  .root = 1};
        void *device_input = device_new(input, sizeof input),
             *output = device_new(on_host, sizeof on_host);
        CHECK_OK(call(&example, device_input, output, MPI_COMM_WORLD));
        CHECK_OK(call(&example, input, on_host, MPI_COMM_WORLD));
        device_read(from_device, output, sizeof from_device);
        CHECK(!memcmp((void *)on_host, (void *)from_device, sizeof on_host));
        device_free(device_input);
        device_free(output);
    }
}

/* Needs no GPU. */
TEST_ON_REQUEST(averages_on_the_host)
{
    MPI_Comm world = MPI_COMM_WORLD;
    for (enum number number = 0; number < NUMBERS; number++)
        for (enum collective collective = 0; collective < COLLECTIVES; collective++)
            check_example(world, (struct example){number, AVERAGE, 50, .in_place = number % 2, true,
                                                  true, collective});

    long double mine = 3 * world_rank, mean;
    MPI_Request request;
    CHECK_OK(MPI_Allreduce_init(&mine, &mean, 1, MPI_LONG_DOUBLE, MPIX_AVG, world, MPI_INFO_NULL,
                                &request));
    for (int round = 0; round < 2; round++) {
        CHECK_OK(MPI_Start(&request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK(mean == 1.5 * (world_size - 1));
    }
    CHECK_OK(MPI_Request_free(&request));
    CHECK_ERROR(MPI_Scan(&mine, &mean, 1, MPI_LONG_DOUBLE, MPIX_AVG, world), MPI_ERR_OP);
    CHECK_ERROR(MPI_Reduce_local(&mine, &mean, 1, MPI_LONG_DOUBLE, MPIX_AVG), MPI_ERR_OP);
    CHECK_ERROR(MPI_Allreduce(&mine, &mean, 1, MPI_C_DOUBLE_COMPLEX, MPIX_AVG, world), MPI_ERR_OP);
}
