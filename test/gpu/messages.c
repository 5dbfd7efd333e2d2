/* Point-to-point messages and datatypes in device memory. */
#include <mpi-ext.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/calls.h"
#include "support/random.h"

/* Integers: more than a short message, and more than both slots of a relay hold at once. */
enum { LONG = 70001, VERY_LONG = 2500003 };

static void pass_on(const void *sent, int count, MPI_Datatype sent_type, void *received, int room,
                    MPI_Datatype received_type)
{
    CHECK_OK(MPI_Sendrecv(sent, count, sent_type, next_rank(), 0, received, room, received_type,
                          previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

TEST_ON_REQUEST(point_to_point)
{
    static const int counts[] = {1, 5, 9000, LONG, 1 << 17, VERY_LONG};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        int count = counts[i];
        int *sent = new_sequence(world_rank, count), *received = new_sequence(-count, count + 1);
        pass_on(sent, count, MPI_INT, received, count + 1, MPI_INT);
        check_sequence(received, previous_rank(), 1, count);
        check_sequence(received + count, 0, 0, 1);
        CHECK_OK(MPI_Sendrecv(sent, count, MPI_INT, 0, 0, received, count, MPI_INT, 0, 0,
                              MPI_COMM_SELF, MPI_STATUS_IGNORE));
        check_sequence(received, world_rank, 1, count);
        device_free(sent);
        device_free(received);
    }
}

/* Only the last 4 bytes come back to the host. */
TEST_ON_REQUEST(one_long_message)
{
    device_open(world_rank);
    int *data = device_new(NULL, VERY_LONG * sizeof *data);
    CU(cuMemsetD32, (CUdeviceptr)data, world_rank, VERY_LONG);
    if (world_rank == 0)
        CHECK_OK(MPI_Send(data, VERY_LONG, MPI_INT, 1, 0, MPI_COMM_WORLD));
    if (world_rank == 1) {
        CHECK_OK(MPI_Recv(data, VERY_LONG, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        check_sequence(data + VERY_LONG - 1, 0, 0, 1);
    }
    device_free(data);
}

enum kind { HOST, DEVICE, MANAGED, POOL, KINDS };

static int *new_of_kind(enum kind kind, int start, int count)
{
    int *values = new_sequence(start, count);
    if (kind == DEVICE)
        return values;
    size_t bytes = count * sizeof *values;
    CUdeviceptr made;
    if (kind == HOST)
        made = (CUdeviceptr)malloc(bytes);
    else if (kind == MANAGED)
        CU(cuMemAllocManaged, &made, bytes, CU_MEM_ATTACH_GLOBAL);
    else
        CU(cuMemAllocAsync, &made, bytes, NULL);
    CU(cuMemcpyAsync, made, (CUdeviceptr)values, bytes, NULL);
    CU(cuStreamSynchronize, NULL);
    device_free(values);
    return (int *)made;
}

static void check_and_free(enum kind kind, int *values, int start, int count)
{
    if (kind != HOST) {
        check_sequence(values, start, 1, count);
        return device_free(values);
    }
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(values[i], start + i);
    free(values);
}

TEST_ON_REQUEST(every_kind_of_memory_to_every_other)
{
    enum { COUNT = 300001 };
    for (enum kind from = 0; from < KINDS; from++)
        for (enum kind to = 0; to < KINDS; to++) {
            int *sent = new_of_kind(from, world_rank, COUNT),
                *received = new_of_kind(to, -9, COUNT);
            pass_on(sent, COUNT, MPI_INT, received, COUNT, MPI_INT);
            check_and_free(to, received, previous_rank(), COUNT);
            check_and_free(from, sent, world_rank, COUNT);
        }
    int *pooled = new_of_kind(POOL, 0, LONG);
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, pooled, LONG, MPI_INT, MPI_MAX, MPI_COMM_WORLD));
    check_and_free(POOL, pooled, 0, LONG);
}

/* More than there are conveyors, to every rank. */
TEST_ON_REQUEST(many_long_messages_at_once)
{
    enum { EACH = 10, MOST = 8 * EACH };
    int total = EACH * world_size, *sent[MOST], *received[MOST];
    MPI_Request requests[2 * MOST];
    CHECK(total <= MOST);
    for (int i = 0; i < total; i++) {
        sent[i] = new_sequence(100 * world_rank + i / world_size, LONG);
        received[i] = new_sequence(0, LONG);
    }
    for (int i = 0; i < total; i++) {
        int peer = i % world_size, tag = i / world_size;
        CHECK_OK(MPI_Isend(sent[i], LONG, MPI_INT, peer, tag, MPI_COMM_WORLD, &requests[i]));
        CHECK_OK(
            MPI_Irecv(received[i], LONG, MPI_INT, peer, tag, MPI_COMM_WORLD, &requests[total + i]));
    }
    CHECK_OK(MPI_Waitall(2 * total, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < total; i++) {
        check_sequence(received[i], 100 * (i % world_size) + i / world_size, 1, LONG);
        device_free(sent[i]);
        device_free(received[i]);
    }
}

TEST_ON_REQUEST(a_long_message_is_truncated)
{
    int *sent = new_sequence(world_rank, 2 * LONG), *received = new_sequence(-LONG, LONG + 1);
    CHECK_ERROR(MPI_Sendrecv(sent, 2 * LONG, MPI_INT, next_rank(), 0, received, LONG, MPI_INT,
                             previous_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                MPI_ERR_TRUNCATE);
    check_sequence(received, previous_rank(), 1, LONG);
    check_sequence(received + LONG, 0, 0, 1);
    device_free(sent);
    device_free(received);
}

/* The addresses come round again, with new contents. */
TEST_ON_REQUEST(buffers_come_and_go_and_memory_stays_flat)
{
    device_open(world_rank);
    size_t after_first = 0;
    for (int round = 0; round < 12; round++) {
        int *sent = new_sequence(round + world_rank, LONG), *received = new_sequence(-1, LONG);
        pass_on(sent, LONG, MPI_INT, received, LONG, MPI_INT);
        check_sequence(received, round + previous_rank(), 1, LONG);
        CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, sent, 100, MPI_INT, MPI_MIN, MPI_COMM_WORLD));
        check_sequence(sent, round, 1, 100);
        device_free(round % 2 ? sent : received);
        device_free(round % 2 ? received : sent);
        if (round == 0)
            after_first = free_device_memory();
    }
    CHECK_EQUAL(free_device_memory(), after_first);
}

TEST_ON_REQUEST(a_buffer_is_freed_before_its_message_leaves)
{
    int *data = new_sequence(0, LONG);
    MPI_Request request;
    if (world_rank == 0) {
        CHECK_OK(MPI_Isend(data, LONG, MPI_INT, 1, 0, MPI_COMM_WORLD, &request));
        device_free(data);
    }
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    if (world_rank == 0)
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    else
        CHECK_OK(MPI_Recv(data, LONG, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

/* Datatypes. The host's packing, which has tests of its own, says what is right. */

enum { SHAPES = 7, ROOM = 700000, ORIGIN = ROOM / 2 };

/* Each has gaps, and a different widest access. */
static MPI_Datatype new_shape(int shape, int *count)
{
    enum { RUNS = 500 };
    int lengths[RUNS], places[RUNS];
    uint64_t state = shape;
    for (int i = 0; i < RUNS; i++) {
        lengths[i] = (int)random_between(&state, 1, 40);
        places[i] = 50 * ((i * 7) % RUNS);
    }
    MPI_Datatype type;
    *count = 1;
    if (shape == 0) {
        CHECK_OK(MPI_Type_vector(20, 4096, 8192, MPI_CHAR, &type));
    } else if (shape == 1) {
        CHECK_OK(MPI_Type_vector(9000, 1, -3, MPI_DOUBLE, &type));
    } else if (shape == 2) {
        CHECK_OK(MPI_Type_vector(700, 3, 5, MPI_CHAR, &type));
        *count = 3;
    } else if (shape == 3) {
        CHECK_OK(MPI_Type_create_subarray(3, (int[]){150, 9, 12}, (int[]){140, 7, 5},
                                          (int[]){3, 1, 2}, MPI_ORDER_C, MPI_FLOAT, &type));
    } else if (shape == 4) {
        CHECK_OK(MPI_Type_indexed(RUNS, lengths, places, MPI_INT, &type));
    } else if (shape == 5) {
        CHECK_OK(MPI_Type_create_indexed_block(RUNS, 3, places, MPI_SHORT, &type));
    } else {
        CHECK_OK(MPI_Type_create_struct(3, (int[]){1, 2, 1}, (MPI_Aint[]){0, 8, 28},
                                        (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_INT}, &type));
        *count = 4000;
    }
    CHECK_OK(MPI_Type_commit(&type));
    return type;
}

static char *noise(uint64_t seed)
{
    char *bytes = malloc(ROOM);
    for (int i = 0; i < ROOM; i++)
        bytes[i] = (char)random_next(&seed);
    return bytes;
}

static void check_same(const char *on_device, const char *expected, size_t bytes, int shape)
{
    char *found = malloc(bytes);
    device_read(found, on_device, bytes);
    if (memcmp(found, expected, bytes) != 0)
        FAIL("shape %d has other bytes than on the host", shape);
    free(found);
}

TEST_ON_REQUEST(types_with_gaps)
{
    device_open(world_rank);
    for (int shape = 0; shape < SHAPES; shape++) {
        int count, bytes = 0, on_device = 0;
        MPI_Datatype type = new_shape(shape, &count);
        char *sent = noise(world_rank), *received = noise(99), *packed = malloc(ROOM);
        char *device_sent = device_new(sent, ROOM), *device_received = device_new(received, ROOM);
        char *device_packed = device_new(NULL, ROOM);
        pass_on(sent + ORIGIN, count, type, received + ORIGIN, count, type);
        pass_on(device_sent + ORIGIN, count, type, device_received + ORIGIN, count, type);
        check_same(device_received, received, ROOM, shape);

        CHECK_OK(MPI_Pack(sent + ORIGIN, count, type, packed, ROOM, &bytes, MPI_COMM_WORLD));
        CHECK_OK(MPI_Pack(device_sent + ORIGIN, count, type, device_packed, ROOM, &on_device,
                          MPI_COMM_WORLD));
        check_same(device_packed, packed, bytes, shape);
        CHECK_OK(
            MPI_Unpack(packed, ROOM, &(int){0}, received + ORIGIN, count, type, MPI_COMM_WORLD));
        CHECK_OK(MPI_Unpack(packed, ROOM, &(int){0}, device_received + ORIGIN, count, type,
                            MPI_COMM_WORLD));
        check_same(device_received, received, ROOM, shape);
        device_free(device_sent);
        device_free(device_received);
        device_free(device_packed);
        free(sent);
        free(received);
        free(packed);
        CHECK_OK(MPI_Type_free(&type));
    }
}

/* Only on the simulator: with no copies left to the driver, only a kernel can do it. */
TEST_ON_REQUEST(a_kernel_packs)
{
    int *data = new_sequence(0, 3000), *packed = new_sequence(0, 1000);
    MPI_Datatype type;
    CHECK_OK(MPI_Type_vector(1000, 1, 3, MPI_INT, &type));
    CHECK_OK(MPI_Type_commit(&type));
    setenv("GPUSIM_FAIL", "cuMemcpyAsync", 1);
    CHECK_OK(MPI_Pack(data, 1, type, packed, 4000, &(int){0}, MPI_COMM_WORLD));
    unsetenv("GPUSIM_FAIL");
    check_sequence(packed, 0, 3, 1000);
    CHECK_OK(MPI_Type_free(&type));
    device_free(data);
    device_free(packed);
}

TEST_ON_REQUEST(absolute_addresses_in_two_allocations)
{
    int *first = new_sequence(0, 100), *second = new_sequence(100, 100);
    int *received = new_sequence(7, 200);
    MPI_Datatype both;
    CHECK_OK(MPI_Type_create_hindexed_block(2, 100, (MPI_Aint[]){(MPI_Aint)first, (MPI_Aint)second},
                                            MPI_INT, &both));
    CHECK_OK(MPI_Type_commit(&both));
    pass_on(MPI_BOTTOM, 1, both, received, 200, MPI_INT);
    check_sequence(received, 0, 1, 200);
    CHECK_OK(MPI_Type_free(&both));
    device_free(first);
    device_free(second);
    device_free(received);
}

TEST_ON_REQUEST(cuda_support_is_on)
{
    CHECK_EQUAL(MPIX_CUDA_AWARE_SUPPORT, 1);
    CHECK_EQUAL(MPIX_Query_cuda_support(), 1);
}

TEST_ON_REQUEST(cuda_support_is_off)
{
    CHECK_EQUAL(MPIX_Query_cuda_support(), 0);
    CHECK(MPIX_Barrier_enqueue(MPI_COMM_WORLD, NULL) != MPI_SUCCESS);
}
