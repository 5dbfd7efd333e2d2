/* MPI_Allreduce where the kernel should serve it. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu/calls.h"
#include "support/random.h"

TEST_ON_REQUEST(every_type_and_operator)
{
    for (enum number number = 0; number < NUMBERS; number++)
        for (enum operation operation = 0; operation < OPERATIONS; operation++)
            check_example(MPI_COMM_WORLD, (struct example){number, operation, .count = 157});
}

TEST(counts_that_leave_chunks_short_or_empty)
{
    static const size_t counts[] = {1, 2, 15, 16, 17, 127, 129, 1023, 1025};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        check_example(MPI_COMM_WORLD, (struct example){UINT8, SUM, counts[i], .in_place = i % 2});
}

TEST(each_rank_has_its_own_misalignment)
{
    for (enum number number = INT8; number <= INT64; number += 2) {
        size_t width = number_bytes(number);
        struct example example = {number, SUM, 701, .input_offset = width * (world_rank % 4),
                                  .output_offset = width * ((world_rank + 1) % 3)};
        check_example(MPI_COMM_WORLD, example);
        example.in_place = true;
        check_example(MPI_COMM_WORLD, example);
    }
    check_example(MPI_COMM_WORLD, (struct example){FLOAT64, SUM, 99, .input_offset = 1, 3});
}

/* With the small slots that jobs.py asks for, every FIFO goes round several times. */
TEST(a_long_vector)
{
    check_example(MPI_COMM_WORLD, (struct example){FLOAT32, SUM, .count = 30011});
    check_example(MPI_COMM_WORLD, (struct example){INT64, GREATEST, 15013, .in_place = true});
}

TEST_ON_REQUEST(a_vector_for_every_block)
{
    check_example(MPI_COMM_WORLD, (struct example){FLOAT32, SUM, .count = 700001});
}

TEST(communicators_share_the_links)
{
    MPI_Comm reversed, pairs;
    CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &reversed));
    CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, world_rank % ((world_size + 1) / 2), 0, &pairs));
    for (size_t count = 300; count < 303; count++) {
        check_example(reversed, (struct example){INT32, SUM, .count = count});
        check_example(pairs, (struct example){INT16, LEAST, .count = count});
        check_example(MPI_COMM_WORLD, (struct example){FLOAT64, SUM, .count = count});
    }
    CHECK_OK(MPI_Comm_free(&reversed));
    CHECK_OK(MPI_Comm_free(&pairs));
}

TEST(new_communicators_take_no_more_device_memory)
{
    size_t after_first = 0;
    for (int i = 0; i < 4; i++) {
        MPI_Comm copy;
        CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
        check_example(copy, (struct example){INT32, SUM, .count = 10});
        CHECK_OK(MPI_Comm_free(&copy));
        if (i == 0)
            after_first = free_device_memory();
    }
    CHECK_EQUAL(free_device_memory(), after_first);
}

/* Between two ranks the order cannot matter, so any bits will do: subnormal numbers, ties, NaN. */
TEST_ON_REQUEST(rounding_is_that_of_the_host)
{
    enum { WORDS = 512 };
    device_open(world_rank);
    MPI_Comm pair;
    CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, world_rank < 2 ? 0 : MPI_UNDEFINED, 0, &pair));
    uint64_t state = random_seed() + world_rank, bits[WORDS], from_device[WORDS];
    for (enum number number = FLOAT8_E4M3; pair != MPI_COMM_NULL && number < NUMBERS; number++)
        for (enum operation operation = 0; operation < OPERATIONS; operation++) {
            for (int i = 0; i < WORDS; i++)
                bits[i] = random_next(&state);
            int count = (int)(sizeof bits / number_bytes(number));
            void *on_device = device_new(bits, sizeof bits);
            CHECK_OK(
                MPI_Allreduce(MPI_IN_PLACE, on_device, count, types[number], ops[operation], pair));
            CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, bits, count, types[number], ops[operation], pair));
            device_read(from_device, on_device, sizeof bits);
            device_free(on_device);
            if (memcmp(bits, from_device, sizeof bits) != 0)
                FAIL("number %d, operation %d: the bits differ", number, operation);
        }
    if (pair != MPI_COMM_NULL)
        CHECK_OK(MPI_Comm_free(&pair));
}

static void dawdle(void *unused)
{
    (void)unused;
    usleep(30000);
}

TEST(work_in_the_default_stream_comes_first)
{
    device_open(world_rank);
    int *value = device_new(&(int){0}, sizeof(int)), sum;
    CU(cuLaunchHostFunc, NULL, dawdle, NULL);
    CU(cuMemsetD32, (CUdeviceptr)value, 7, 1);
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    device_read(&sum, value, sizeof sum);
    CHECK_EQUAL(sum, 7 * world_size);
    device_free(value);
}

TEST(the_current_context_is_neither_needed_nor_changed)
{
    device_open(world_rank);
    struct example example = {INT32, SUM, .count = 50};
    struct buffers buffers = example_prepare(&example, world_rank, world_size);
    CUcontext current;
    CU(cuCtxSetCurrent, NULL);
    CHECK_OK(MPI_Allreduce(buffers.input, buffers.output, 50, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CU(cuCtxGetCurrent, &current);
    CHECK(current == NULL);
    CU(cuCtxSetCurrent, device.context);
    example_check(&example, buffers, world_rank, world_size);
}

TEST(managed_memory_and_a_contiguous_type)
{
    device_open(world_rank);
    CUdeviceptr address;
    CU(cuMemAllocManaged, &address, 6 * sizeof(int), CU_MEM_ATTACH_GLOBAL);
    int *values = (int *)address;
    for (int i = 0; i < 6; i++)
        values[i] = i;
    MPI_Datatype triple;
    CHECK_OK(MPI_Type_contiguous(3, MPI_INT, &triple));
    CHECK_OK(MPI_Type_commit(&triple));
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, values, 2, triple, MPI_SUM, MPI_COMM_WORLD));
    for (int i = 0; i < 6; i++)
        CHECK_EQUAL(values[i], i * world_size);
    CHECK_OK(MPI_Type_free(&triple));
    device_free(values);
}

/* Holds the default stream, and with it rank 0's kernel, until the message has arrived. */
static void await_message(void *message)
{
    while (*(volatile int *)message == 0)
        usleep(1000);
}

static void *send_late(void *unused)
{
    usleep(100000);
    CHECK_OK(MPI_Send(&(int){1}, 1, MPI_INT, 0, 0, MPI_COMM_WORLD));
    return unused;
}

/* Needs --threads. */
TEST_ON_REQUEST(messages_move_while_the_kernel_is_pending)
{
    struct example example = {INT32, SUM, .count = 50};
    check_example(MPI_COMM_WORLD, example);
    struct buffers buffers = example_prepare(&example, world_rank, world_size);
    int message = 0;
    bool sends = world_rank == 1;
    MPI_Request request = MPI_REQUEST_NULL;
    pthread_t sender;
    if (world_rank == 0) {
        CHECK_OK(MPI_Irecv(&message, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request));
        CU(cuLaunchHostFunc, NULL, await_message, &message);
    }
    if (sends)
        CHECK_EQUAL(pthread_create(&sender, NULL, send_late, NULL), 0);
    CHECK_OK(MPI_Allreduce(buffers.input, buffers.output, 50, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (sends)
        pthread_join(sender, NULL);
    example_check(&example, buffers, world_rank, world_size);
}

TEST_ON_REQUEST(ranks_that_disagree_get_an_error)
{
    device_open(world_rank);
    void *data = device_new(NULL, 64);
    bool odd = world_rank == 1;
    MPI_Comm world = MPI_COMM_WORLD;
    CHECK_ERROR(MPI_Allreduce(MPI_IN_PLACE, data, 2 + odd, MPI_INT, MPI_SUM, world),
                MPI_ERR_TRUNCATE);
    CHECK_ERROR(MPI_Bcast(data, 2, MPI_INT, odd, world), MPI_ERR_ROOT);
    CHECK_ERROR(MPI_Allreduce(MPI_IN_PLACE, data, 2, odd ? MPI_FLOAT : MPI_INT, MPI_SUM, world),
                MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Allreduce(MPI_IN_PLACE, data, 2, MPI_INT, odd ? MPI_MAX : MPI_SUM, world),
                MPI_ERR_OP);
    device_free(data);
    check_example(world, (struct example){INT32, SUM, .count = 50});
}

/* Only on the simulator. */
TEST_ON_REQUEST(a_failed_launch_ends_the_other_kernels)
{
    check_example(MPI_COMM_WORLD, (struct example){INT32, SUM, .count = 50});
    void *data = device_new(NULL, 64);
    if (world_rank == 1)
        setenv("GPUSIM_FAIL", "cuLaunchKernel", 1);
    CHECK_ERROR(MPI_Allreduce(MPI_IN_PLACE, data, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD),
                MPI_ERR_OTHER);
    unsetenv("GPUSIM_FAIL");
    device_free(data);
    check_example(MPI_COMM_WORLD, (struct example){INT32, SUM, .count = 50});
}

/* Only on the simulator. */
TEST_ON_REQUEST(set_up_goes_on_after_any_failure)
{
    static const char *const functions[] = {"cuModuleLoadData", "cuMemHostRegister",
                                            "cuStreamCreate", ""};
    device_open(world_rank);
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        struct example example = {INT32, SUM, .count = 50};
        struct buffers buffers = example_prepare(&example, world_rank, world_size);
        setenv("GPUSIM_FAIL", world_rank == 1 ? functions[i] : "", 1);
        CHECK_OK(
            MPI_Allreduce(buffers.input, buffers.output, 50, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
        unsetenv("GPUSIM_FAIL");
        example_check(&example, buffers, world_rank, world_size);
    }
}

static void die_now(void *unused)
{
    (void)unused;
    raise(SIGKILL);
}

/* The vote is over by then, and the other ranks' kernels spin. */
TEST_ON_REQUEST(a_rank_dies_in_a_kernel)
{
    struct example example = {INT32, SUM, .count = 50};
    check_example(MPI_COMM_WORLD, example);
    struct buffers buffers = example_prepare(&example, world_rank, world_size);
    for (int i = 0; world_rank == 1 && i < 10; i++)
        CU(cuLaunchHostFunc, NULL, i < 9 ? dawdle : die_now, NULL);
    CHECK_OK(MPI_Allreduce(buffers.input, buffers.output, 50, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    FAIL("the call ended without rank 1");
}

/* As many programs do before MPI_Finalize. Must come last. */
TEST_ON_REQUEST(the_device_is_reset)
{
    check_example(MPI_COMM_WORLD, (struct example){INT32, SUM, .count = 50});
    CU(cuDevicePrimaryCtxReset, device.handle);
    device.context = NULL;
    check_example(MPI_COMM_WORLD, (struct example){INT32, SUM, .count = 50});
}
