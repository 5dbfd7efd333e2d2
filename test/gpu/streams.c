/* Stream-ordered calls. */
#include <mpi-ext.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu/calls.h"

/* Integers. The second is more than all the trays hold at once. */
enum { SHORT = 300, VERY_LONG = 2500003 };

#define WORLD MPI_COMM_WORLD

static CUstream new_stream(void)
{
    device_open(world_rank);
    CUstream stream;
    CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
}

/* A copy from pageable memory may still be under way, and our streams do not wait for it. */
static int *ready_sequence(int start, int count)
{
    int *values = new_sequence(start, count);
    CU(cuStreamSynchronize, NULL);
    return values;
}

static void finish(CUstream stream)
{
    CU(cuStreamSynchronize, stream);
    CU(cuStreamDestroy, stream);
}

static int sum_in_place(int *values, int count, MPI_Comm comm, CUstream stream)
{
    return MPIX_Allreduce_enqueue(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, comm, stream);
}

/* A communicator that has had its first collective. */
static MPI_Comm connected_copy(void)
{
    MPI_Comm comm;
    CUstream stream = new_stream();
    CHECK_OK(MPI_Comm_dup(WORLD, &comm));
    CHECK_OK(MPIX_Barrier_enqueue(comm, stream));
    finish(stream);
    return comm;
}

/* A stream waits at a gate until the host opens it. */
static volatile uint32_t *new_gate(void)
{
    uint32_t *gate;
    CU(cuMemHostAlloc, (void **)&gate, sizeof *gate, CU_MEMHOSTALLOC_DEVICEMAP);
    *gate = 0;
    return gate;
}

static void wait_at(volatile uint32_t *gate, CUstream stream)
{
    CU(cuStreamWaitValue32, stream, (CUdeviceptr)gate, 1, CU_STREAM_WAIT_VALUE_GEQ);
}

static void open_gate(volatile uint32_t *gate)
{
    __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
}

static int enqueue(const struct example *example, struct buffers buffers, CUstream stream)
{
    const void *input = example_is_in_place(example, world_rank) ? MPI_IN_PLACE : buffers.input;
    void *output = buffers.output;
    int count = (int)example->count, root = example->root;
    MPI_Datatype type = types[example->number];
    MPI_Op op = ops[example->operation];
    switch (example->collective) {
    case REDUCE:
        return MPIX_Reduce_enqueue(input, output, count, type, op, root, WORLD, stream);
    case BCAST:
        return MPIX_Bcast_enqueue(output, count, type, root, WORLD, stream);
    case ALLGATHER:
        return MPIX_Allgather_enqueue(input, count, type, output, count, type, WORLD, stream);
    case REDUCE_SCATTER:
        return MPIX_Reduce_scatter_block_enqueue(input, output, count, type, op, WORLD, stream);
    case ALLTOALL:
        return MPIX_Alltoall_enqueue(input, count, type, output, count, type, WORLD, stream);
    default:
        return MPIX_Allreduce_enqueue_c(input, output, count, type, op, WORLD, stream);
    }
}

/* Each rank puts them into its two streams in a pattern of its own. */
TEST_ON_REQUEST(every_collective_in_streams)
{
    enum { CALLS = 2 * COLLECTIVES };
    CUstream streams[] = {new_stream(), new_stream()};
    struct example examples[CALLS];
    struct buffers buffers[CALLS];
    for (int i = 0; i < CALLS; i++) {
        examples[i] =
            (struct example){i % NUMBERS,       i % OPERATIONS,      i % 2 ? 77 : 1001,
                             .in_place = i % 2, .collective = i / 2, .root = i % world_size};
        if (world_size > 8) /* the sums of narrow numbers would depend on their order */
            examples[i].number = FLOAT32;
        buffers[i] = example_prepare(&examples[i], world_rank, world_size);
    }
    CU(cuStreamSynchronize, NULL);
    for (int i = 0; i < CALLS; i++)
        CHECK_OK(enqueue(&examples[i], buffers[i], streams[i / (world_rank + 1) % 2]));
    finish(streams[0]);
    finish(streams[1]);
    CHECK_OK(MPIX_Comm_check_enqueued(WORLD));
    for (int i = 0; i < CALLS; i++)
        example_check(&examples[i], buffers[i], world_rank, world_size);
}

TEST_ON_REQUEST(calls_without_a_kernel_in_streams)
{
    CUstream stream = new_stream();
    int last = world_size - 1, all = SHORT * world_size;
    int *mine = ready_sequence(SHORT * world_rank, SHORT), *gathered = ready_sequence(-1, all);
    int *back = ready_sequence(-1, SHORT), *bits = ready_sequence(0, VERY_LONG);
    CHECK_OK(
        MPIX_Gather_enqueue(mine, SHORT, MPI_INT, gathered, SHORT, MPI_INT, last, WORLD, stream));
    CHECK_OK(
        MPIX_Scatter_enqueue(gathered, SHORT, MPI_INT, back, SHORT, MPI_INT, last, WORLD, stream));
    CHECK_OK(
        MPIX_Allreduce_enqueue(MPI_IN_PLACE, bits, VERY_LONG, MPI_INT, MPI_BXOR, WORLD, stream));
    CHECK_OK(sum_in_place(NULL, 0, WORLD, stream));
    CHECK_OK(MPIX_Allreduce_enqueue(back, mine, SHORT, MPI_INT, MPI_SUM, MPI_COMM_SELF, stream));
    finish(stream);
    if (world_rank == last)
        check_sequence(gathered, 0, 1, all);
    check_sequence(back, SHORT * world_rank, 1, SHORT);
    check_sequence(mine, SHORT * world_rank, 1, SHORT);
    check_sequence(bits, 0, world_size % 2, VERY_LONG);
    device_free(mine);
    device_free(gathered);
    device_free(back);
    device_free(bits);
}

static void keep_greater(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int *left = in, *right = inout, i = 0; i < *count; i++)
        right[i] = left[i] > right[i] ? left[i] : right[i];
}

TEST_ON_REQUEST(a_users_operator_in_streams)
{
    CUstream streams[] = {new_stream(), new_stream()};
    int *values = ready_sequence(world_rank, 8 * SHORT);
    MPI_Op op;
    CHECK_OK(MPI_Op_create(keep_greater, true, &op));
    for (int i = 0; i < 8; i++)
        CHECK_OK(MPIX_Allreduce_enqueue(MPI_IN_PLACE, values + i * SHORT, SHORT, MPI_INT, op, WORLD,
                                        streams[i % 2]));
    CHECK_OK(MPI_Op_free(&op));
    CHECK_OK(MPI_Barrier(WORLD));
    finish(streams[0]);
    finish(streams[1]);
    check_sequence(values, world_size - 1, 1, 8 * SHORT);
    device_free(values);
}

/* The type is freed while the calls are pending. */
TEST_ON_REQUEST(types_with_gaps_in_streams)
{
    CUstream stream = new_stream();
    int *spread = ready_sequence(0, 2 * SHORT), *dense = ready_sequence(-1, SHORT);
    MPI_Datatype every_other;
    CHECK_OK(MPI_Type_vector(SHORT, 1, 2, MPI_INT, &every_other));
    CHECK_OK(MPI_Type_commit(&every_other));
    CHECK_OK(MPIX_Allreduce_enqueue(MPI_IN_PLACE, spread, 1, every_other, MPI_SUM, WORLD, stream));
    CHECK_OK(MPIX_Send_enqueue(spread, 1, every_other, next_rank(), 0, WORLD, stream));
    CHECK_OK(MPIX_Recv_enqueue(dense, SHORT, MPI_INT, previous_rank(), 0, WORLD, stream));
    CHECK_OK(MPI_Type_free(&every_other));
    finish(stream);
    check_sequence(dense, 0, 2 * world_size, SHORT);
    check_sequence(spread + 2 * SHORT - 1, 2 * SHORT - 1, 0, 1);
    device_free(spread);
    device_free(dense);
}

/* Rank 0 has made all its calls, and run a later one in another stream, before any other begins. */
TEST_ON_REQUEST(calls_return_at_once_and_overlap)
{
    MPI_Comm slow = connected_copy(), fast = connected_copy();
    CUstream held = new_stream(), other = new_stream();
    volatile uint32_t *gate = new_gate();
    int *first = ready_sequence(0, SHORT), *second = ready_sequence(0, SHORT);
    int *message = ready_sequence(-1, SHORT);
    if (world_rank == 0)
        wait_at(gate, held);
    else
        CHECK_OK(MPI_Barrier(WORLD));
    CU(cuMemsetD32Async, (CUdeviceptr)first, 3, SHORT, held);
    CHECK_OK(sum_in_place(first, SHORT, slow, held));
    CHECK_OK(MPIX_Send_enqueue(first, SHORT, MPI_INT, next_rank(), 0, slow, held));
    CHECK_OK(MPIX_Recv_enqueue(message, SHORT, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, slow, held));
    CHECK_OK(sum_in_place(second, SHORT, fast, other));
    if (world_rank == 0)
        CHECK_OK(MPI_Barrier(WORLD));
    CU(cuStreamSynchronize, other);
    CHECK_OK(MPI_Barrier(WORLD));
    CHECK_EQUAL(device.cuStreamQuery(held), CUDA_ERROR_NOT_READY);
    CHECK_OK(MPI_Barrier(WORLD));
    CHECK_OK(MPI_Comm_free(&slow));
    open_gate(gate);
    finish(held);
    finish(other);
    check_sequence(message, 3 * world_size, 0, SHORT);
    check_sequence(second, 0, world_size, SHORT);
    CHECK_OK(MPI_Comm_free(&fast));
    CU(cuMemFreeHost, (void *)gate);
    device_free(first);
    device_free(second);
    device_free(message);
}

/* A receive that waits does not hold up a send in another stream; and plain calls match both. */
TEST_ON_REQUEST(messages_in_streams)
{
    CUstream in = new_stream(), out = new_stream();
    int *sent = ready_sequence(world_rank, VERY_LONG), *received = ready_sequence(-1, VERY_LONG);
    CHECK_OK(MPIX_Recv_enqueue(received, VERY_LONG, MPI_INT, previous_rank(), 1, WORLD, in));
    CHECK_OK(MPIX_Send_enqueue(sent, VERY_LONG, MPI_INT, next_rank(), 1, WORLD, out));
    CHECK_OK(MPIX_Send_enqueue(sent, 1, MPI_INT, MPI_PROC_NULL, 1, WORLD, out));
    for (int i = 0; i < 20; i++)
        CHECK_OK(MPIX_Send_enqueue(sent + i, i % 2, MPI_INT, next_rank(), 2, WORLD, out));
    for (int i = 0, value = -1; i < 20; i++) {
        CHECK_OK(MPI_Recv(&value, 1, MPI_INT, previous_rank(), 2, WORLD, MPI_STATUS_IGNORE));
        CHECK(i % 2 == 0 || value == previous_rank() + i);
    }
    CU(cuStreamSynchronize, in);
    check_sequence(received, previous_rank(), 1, VERY_LONG);
    CHECK_OK(MPIX_Recv_enqueue(received, SHORT, MPI_INT, next_rank(), 3, WORLD, in));
    CHECK_OK(MPI_Send(sent, SHORT, MPI_INT, previous_rank(), 3, WORLD));
    finish(in);
    finish(out);
    check_sequence(received, next_rank(), 1, SHORT);
    device_free(sent);
    device_free(received);
}

/* The plain calls wait for the default stream, which waits for the runtime's thread. */
TEST_ON_REQUEST(plain_calls_follow_the_default_stream)
{
    int *values = new_sequence(0, SHORT), *received = new_sequence(-1, SHORT);
    MPI_Request requests[2];
    CHECK_OK(MPI_Send_init(values, SHORT, MPI_INT, next_rank(), 0, WORLD, &requests[0]));
    CHECK_OK(MPI_Recv_init(received, SHORT, MPI_INT, previous_rank(), 0, WORLD, &requests[1]));
    for (int round = 1; round <= 2; round++) {
        CU(cuMemsetD32, (CUdeviceptr)values, world_rank ? 0 : round, SHORT);
        CHECK_OK(
            MPIX_Allreduce_enqueue(MPI_IN_PLACE, values, SHORT, MPI_INT, MPI_BOR, WORLD, NULL));
        if (round == 1)
            CHECK_OK(MPI_Sendrecv(values, SHORT, MPI_INT, next_rank(), 0, received, SHORT, MPI_INT,
                                  previous_rank(), 0, WORLD, MPI_STATUS_IGNORE));
        else
            CHECK_OK(MPI_Startall(2, requests));
        CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
        check_sequence(received, round, 0, SHORT);
    }
    CHECK_OK(MPI_Request_free(&requests[0]));
    CHECK_OK(MPI_Request_free(&requests[1]));
    device_free(values);
    device_free(received);
}

static CUgraphExec end_capture(CUstream stream)
{
    CUgraph graph;
    CUgraphExec executable;
    CU(cuStreamEndCapture, stream, &graph);
    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
    CU(cuGraphDestroy, graph);
    return executable;
}

/* The capture has the communicator's first call, and the graph outlives the communicator. */
TEST_ON_REQUEST(graphs_replay)
{
    enum { REPLAYS = 4 };
    CUstream stream = new_stream(), other = new_stream();
    int *sum = ready_sequence(0, SHORT), *passed = ready_sequence(world_rank, SHORT);
    int *between = ready_sequence(0, SHORT), factor = 1;
    MPI_Comm comm;
    CHECK_OK(MPI_Comm_dup(WORLD, &comm));
    CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    CHECK_OK(sum_in_place(sum, SHORT, comm, stream));
    CHECK_OK(MPIX_Send_enqueue(passed, SHORT, MPI_INT, next_rank(), 0, comm, stream));
    CHECK_OK(MPIX_Recv_enqueue(passed, SHORT, MPI_INT, previous_rank(), 0, comm, stream));
    CHECK_OK(MPIX_Allreduce_enqueue(MPI_IN_PLACE, sum, SHORT, MPI_INT, MPI_BOR, comm, stream));
    CHECK_OK(MPIX_Bcast_enqueue(sum, SHORT, MPI_INT, 0, comm, stream));
    CUgraphExec graph = end_capture(stream);
    check_sequence(sum, 0, 1, SHORT);
    for (int i = 0; i < REPLAYS; i++, factor *= world_size) {
        CU(cuGraphLaunch, graph, stream);
        if (i < REPLAYS - 2)
            CHECK_OK(MPIX_Allreduce_enqueue(MPI_IN_PLACE, between, SHORT, MPI_INT, MPI_MAX, comm,
                                            other));
        if (i == REPLAYS - 3)
            CHECK_OK(MPI_Comm_free(&comm));
    }
    CU(cuGraphExecDestroy, graph);
    finish(stream);
    finish(other);
    check_sequence(sum, 0, factor, SHORT);
    check_sequence(passed, (world_rank + (world_size - 1) * REPLAYS) % world_size, 1, SHORT);
    check_sequence(between, 0, 1, SHORT);
    device_free(sum);
    device_free(passed);
    device_free(between);
}

static CUgraphExec survivor;

static void destroy_survivor(void)
{
    CU(cuGraphExecDestroy, survivor);
    CU(cuCtxSynchronize);
}

/* Must come last. */
TEST_ON_REQUEST(work_and_a_graph_outlast_the_program)
{
    CUstream stream = new_stream();
    int *values = ready_sequence(0, SHORT);
    CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    CHECK_OK(sum_in_place(values, SHORT, WORLD, stream));
    CHECK_OK(MPIX_Barrier_enqueue(WORLD, stream));
    survivor = end_capture(stream);
    CU(cuGraphLaunch, survivor, stream);
    CHECK_OK(sum_in_place(values, SHORT, WORLD, stream));
    atexit(destroy_survivor);
}

/* The links of the last one or two may linger. */
TEST_ON_REQUEST(communicators_with_streams_come_and_go)
{
    enum { HELD = 3 };
    MPI_Comm held[HELD];
    long long before = 0, each = 0;
    for (int i = 0; i < HELD; i++) {
        held[i] = connected_copy();
        long long now = (long long)free_device_memory();
        each = before - now > each ? before - now : each;
        before = now;
    }
    for (int i = 0; i < 9; i++) {
        CHECK_OK(MPI_Comm_free(&held[i % HELD]));
        held[i % HELD] = connected_copy();
    }
    CHECK(before - (long long)free_device_memory() <= 2 * each);
    for (int i = 0; i < HELD; i++)
        CHECK_OK(MPI_Comm_free(&held[i]));
}

static void *meet_often(void *comm)
{
    CU(cuCtxSetCurrent, device.context);
    CUstream stream = new_stream();
    for (int i = 0; i < 5; i++)
        CHECK_OK(MPIX_Barrier_enqueue(*(MPI_Comm *)comm, stream));
    finish(stream);
    return NULL;
}

/* Needs --threads. */
TEST_ON_REQUEST(threads_enqueue_at_once)
{
    enum { THREADS = 3 };
    MPI_Comm comms[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        comms[i] = connected_copy();
    for (int i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, meet_often, &comms[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        CHECK_OK(MPIX_Comm_check_enqueued(comms[i]));
        CHECK_OK(MPI_Comm_free(&comms[i]));
    }
}

/* Errors */

TEST_ON_REQUEST(bad_arguments_leave_the_stream_alone)
{
    CUstream stream = new_stream();
    int on_host = 0, *values = ready_sequence(0, SHORT);
    CHECK_ERROR(sum_in_place(&on_host, 1, WORLD, stream), MPI_ERR_BUFFER);
    CHECK_ERROR(sum_in_place(values, -1, WORLD, stream), MPI_ERR_COUNT);
    CHECK_ERROR(MPIX_Send_enqueue(values, 1, MPI_INT, world_size, 0, WORLD, stream), MPI_ERR_RANK);
    CHECK_OK(sum_in_place(values, SHORT, WORLD, stream));
    finish(stream);
    check_sequence(values, 0, world_size, SHORT);
    device_free(values);
}

/* Every stream goes on, every rank hears, and other communicators still work. */
static void expect_failure(MPI_Comm comm, CUstream stream, int *values)
{
    CU(cuStreamSynchronize, stream);
    while (MPIX_Comm_check_enqueued(comm) == MPI_SUCCESS)
        usleep(1000);
    CHECK(sum_in_place(values, 1, comm, stream) != MPI_SUCCESS);
    CHECK_OK(MPI_Comm_free(&comm));
    CU(cuMemsetD32Async, (CUdeviceptr)values, 1, SHORT, stream);
    CHECK_OK(sum_in_place(values, SHORT, WORLD, stream));
    finish(stream);
    check_sequence(values, world_size, 0, SHORT);
    device_free(values);
}

/* The others may have heard already. */
TEST_ON_REQUEST(streams_disagree_on_a_count)
{
    MPI_Comm comm = connected_copy();
    CUstream stream = new_stream();
    int *values = ready_sequence(0, 100 * SHORT);
    (void)sum_in_place(values, world_rank == 1 ? 100 * SHORT : SHORT, comm, stream);
    expect_failure(comm, stream, values);
}

TEST_ON_REQUEST(a_message_in_a_stream_is_too_short)
{
    MPI_Comm comm = connected_copy();
    CUstream stream = new_stream();
    int *values = ready_sequence(0, SHORT);
    if (world_rank == 0)
        CHECK_OK(MPIX_Recv_enqueue(values, SHORT, MPI_INT, 1, 0, comm, stream));
    if (world_rank == 1)
        CHECK_OK(MPI_Send(values, 1, MPI_INT, 0, 0, comm));
    expect_failure(comm, stream, values);
}

/* Only on the simulator. */
TEST_ON_REQUEST(the_driver_refuses_a_call_in_a_stream)
{
    MPI_Comm comm = connected_copy();
    CUstream stream = new_stream();
    int *values = ready_sequence(0, SHORT);
    if (world_rank == 1)
        setenv("GPUSIM_FAIL", "cuLaunchKernel", 1);
    int error = sum_in_place(values, SHORT, comm, stream);
    unsetenv("GPUSIM_FAIL");
    CHECK(world_rank != 1 || error != MPI_SUCCESS);
    expect_failure(comm, stream, values);
}

TEST_ON_REQUEST(a_failure_in_a_stream_is_fatal_by_default)
{
    CHECK_OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL));
    CUstream stream = new_stream();
    int *values = ready_sequence(0, SHORT);
    CHECK_OK(MPIX_Bcast_enqueue(values, SHORT, MPI_INT, world_rank, WORLD, stream));
    sleep(100);
}

TEST_ON_REQUEST(a_rank_dies_while_streams_wait)
{
    MPI_Comm comm = connected_copy();
    CUstream stream = new_stream();
    int *values = ready_sequence(0, SHORT);
    if (world_rank != 1)
        CHECK_OK(sum_in_place(values, SHORT, comm, stream));
    CHECK_OK(MPI_Barrier(WORLD));
    if (world_rank == 1)
        raise(SIGKILL);
    finish(stream);
    FAIL("the call ended without rank 1");
}

static bool status_says(const char *words)
{
    char command[64], text[4096];
    snprintf(command, sizeof command, "plait status %d", getpid());
    FILE *report = popen(command, "r"); /* NOLINT(cert-env33-c) */
    text[fread(text, 1, sizeof text - 1, report)] = '\0';
    CHECK_EQUAL(pclose(report), 0);
    return strstr(text, words);
}

/* Rank 1 joins only when it has seen that the others' GPUs wait. */
TEST_ON_REQUEST(a_waiting_stream_shows_in_the_status)
{
    MPI_Comm comm = connected_copy();
    CUstream stream = new_stream();
    int *values = ready_sequence(0, SHORT);
    while (world_rank == 1 && !status_says("its GPU in MPIX_Allreduce_enqueue #2"))
        usleep(50000);
    CHECK_OK(sum_in_place(values, SHORT, comm, stream));
    finish(stream);
    device_free(values);
    CHECK_OK(MPI_Comm_free(&comm));
}

static void *open_gate_late(void *gate)
{
    usleep(4500000); /* longer than it takes to find a deadlock */
    open_gate(gate);
    return NULL;
}

TEST_ON_REQUEST(a_stream_ends_a_cycle_of_waits)
{
    CUstream stream = new_stream();
    int *values = ready_sequence(0, 1), value = 0;
    if (world_rank == 0) {
        CHECK_OK(MPIX_Send_enqueue(values, 1, MPI_INT, 1, 0, WORLD, stream));
        volatile uint32_t *gate = new_gate();
        pthread_t opener;
        wait_at(gate, stream);
        CHECK_OK(MPIX_Send_enqueue(values, 1, MPI_INT, 1, 1, WORLD, stream));
        pthread_create(&opener, NULL, open_gate_late, (void *)gate);
        CHECK_OK(MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE));
        pthread_join(opener, NULL);
    } else {
        for (int tag = 0; tag < 2; tag++)
            CHECK_OK(MPI_Recv(&value, 1, MPI_INT, 0, tag, WORLD, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD));
    }
    finish(stream);
    device_free(values);
}

TEST_ON_REQUEST(a_device_collective_is_in_a_cycle_of_waits)
{
    device_open(world_rank);
    int *values = new_sequence(0, SHORT);
    for (int calls = 0; calls < 2 - world_rank; calls++)
        MPI_Allreduce(MPI_IN_PLACE, values, SHORT, MPI_INT, MPI_SUM, WORLD);
    MPI_Recv(values, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}
