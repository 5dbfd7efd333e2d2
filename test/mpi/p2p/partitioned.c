/* Partitioned sends and receives. */
#include "mpi/p2p/ring.h"

enum { TAG = 4 };

struct end {
    char *data;
    int partitions;
    MPI_Count count;
    MPI_Datatype type;
};

static void make_pair(struct end out, struct end in, MPI_Request *send, MPI_Request *receive)
{
    CHECK_OK(MPI_Psend_init(out.data, out.partitions, out.count, out.type, NEXT, TAG, WORLD,
                            MPI_INFO_NULL, send));
    CHECK_OK(MPI_Precv_init(in.data, in.partitions, in.count, in.type, PREVIOUS, TAG, WORLD,
                            MPI_INFO_NULL, receive));
}

static void free_requests(int count, MPI_Request requests[])
{
    for (int i = 0; i < count; i++)
        CHECK_OK(MPI_Request_free(&requests[i]));
}

static bool has_arrived(MPI_Request request, int partition)
{
    int arrived;
    CHECK_OK(MPI_Parrived(request, partition, &arrived));
    return arrived;
}

static struct end new_end(int partitions, int bytes, MPI_Datatype type, int seed)
{
    if (type == MPI_BYTE)
        return (struct end){memcpy(new_blank(bytes), pattern(seed), bytes), partitions,
                            bytes / partitions, type};
    return (struct end){new_gapped(bytes / GAPPED_SIZE, bytes, seed), partitions,
                        bytes / GAPPED_SIZE / partitions, type};
}

static size_t span(struct end end)
{
    return end.partitions * end.count * (end.type == MPI_BYTE ? 1 : GAPPED_EXTENT) + GUARD_BYTES;
}

static void mark_all_ready(int partitions, int round, MPI_Request send)
{
    int list[64];
    for (int i = 0; i < partitions; i++)
        list[i] = (i + partitions / 2) % partitions;
    if (round == 0)
        CHECK_OK(MPI_Pready_range(0, partitions - 1, send));
    if (round == 1)
        CHECK_OK(MPI_Pready_list(partitions, list, send));
    for (int i = partitions - 1; round == 2 && i >= 0; i--)
        CHECK_OK(MPI_Pready(i, send));
}

static void run_rounds(int bytes, int sent, MPI_Datatype send_type, int received,
                       MPI_Datatype receive_type)
{
    struct end out = new_end(sent, bytes, send_type, 9);
    struct end in = new_end(received, bytes, receive_type, 9);
    MPI_Request requests[2];
    make_pair(out, in, &requests[0], &requests[1]);
    for (int round = 0; round < 3; round++) {
        struct end fresh = new_end(sent, bytes, send_type, round);
        struct end expected = new_end(received, bytes, receive_type, round);
        MPI_Status statuses[2];
        CHECK_OK(MPI_Startall(2, requests));
        memcpy(out.data, fresh.data, span(out));
        mark_all_ready(sent, round, requests[0]);
        CHECK_OK(MPI_Waitall(2, requests, statuses));
        CHECK_STATUS(&statuses[1], PREVIOUS, TAG, bytes);
        CHECK(!memcmp(in.data, expected.data, span(in)));
        free(fresh.data);
        free(expected.data);
    }
    free_requests(2, requests);
    free(out.data);
    free(in.data);
}

/* With 9 partitions of bytes, the sender's partitions end inside the receiver's elements. */
TEST(the_two_ends_may_partition_differently)
{
    static const int counts[][2] = {{1, 1}, {4, 4}, {1, 20}, {20, 1}, {4, 5}, {5, 4}, {60, 3}};
    static const int sizes[] = {0, 180, 180 * 1001};
    MPI_Datatype gapped = new_gapped_type();
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        for (int j = 0; j < COUNT_OF(counts); j++)
            run_rounds(sizes[i], counts[j][0], j % 2 ? gapped : MPI_BYTE, counts[j][1],
                       j % 3 ? gapped : MPI_BYTE);
        run_rounds(sizes[i], 9, MPI_BYTE, 2, gapped);
    }
    CHECK_OK(MPI_Type_free(&gapped));
}

TEST(a_partition_arrives_when_all_that_cover_it_are_ready)
{
    enum { BYTES = 600, SENT = 3, RECEIVED = 4 };
    static const int order[SENT] = {2, 0, 1};
    static const char *const arrived_after[SENT] = {"...x", "x..x", "xxxx"};
    struct end out = new_end(SENT, BYTES, MPI_BYTE, 1), in = new_end(RECEIVED, BYTES, MPI_BYTE, 0);
    MPI_Request requests[2];
    make_pair(out, in, &requests[0], &requests[1]);
    CHECK(has_arrived(requests[1], 0) && has_arrived(MPI_REQUEST_NULL, 0));
    CHECK_OK(MPI_Startall(2, requests));
    for (int step = 0; step < SENT; step++) {
        CHECK(!is_done(requests[0]) && !is_done(requests[1]));
        CHECK_OK(MPI_Barrier(WORLD));
        CHECK_OK(MPI_Pready(order[step], requests[0]));
        ring_catch_up();
        for (int i = 0, bytes = BYTES / RECEIVED; i < RECEIVED; i++) {
            bool expected = arrived_after[step][i] == 'x';
            while (expected && !has_arrived(requests[1], i))
                continue;
            CHECK_EQUAL(has_arrived(requests[1], i), expected);
            CHECK(!expected || !memcmp(in.data + i * bytes, pattern(1) + i * bytes, bytes));
        }
    }
    CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    free_requests(2, requests);
    free(out.data);
    free(in.data);
}

/* The first pair is freed unused, and an ordinary receive takes nothing from any of them. */
TEST(partitioned_requests_match_in_the_order_of_their_making)
{
    enum { PAIRS = 4 };
    int out[PAIRS], in[PAIRS] = {0}, found;
    MPI_Request sends[PAIRS], receives[PAIRS];
    for (int i = 0; i < PAIRS; i++) {
        out[i] = 100 + i;
        make_pair((struct end){(char *)&out[i], 1, 1, MPI_INT},
                  (struct end){(char *)&in[i], 1, 1, MPI_INT}, &sends[i], &receives[i]);
        if (i == 0) {
            free_requests(1, sends);
            free_requests(1, receives);
        }
    }
    for (int i = PAIRS - 1; i > 0; i--) {
        CHECK_OK(MPI_Start(&sends[i]));
        CHECK_OK(MPI_Pready(0, sends[i]));
    }
    ring_catch_up();
    CHECK_OK(MPI_Iprobe(PREVIOUS, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE));
    CHECK(!found);
    CHECK_OK(MPI_Startall(PAIRS - 1, receives + 1));
    CHECK_OK(MPI_Waitall(PAIRS, receives, MPI_STATUSES_IGNORE));
    CHECK_OK(MPI_Waitall(PAIRS, sends, MPI_STATUSES_IGNORE));
    for (int i = 0; i < PAIRS; i++)
        CHECK_EQUAL(in[i], i ? 100 + i : 0);
    free_requests(PAIRS - 1, sends + 1);
    free_requests(PAIRS - 1, receives + 1);
}

TEST(too_many_partitioned_bytes_are_truncated)
{
    struct end out = new_end(4, 400, MPI_BYTE, 1), in = new_end(2, 150, MPI_BYTE, 0);
    MPI_Request requests[2];
    make_pair(out, in, &requests[0], &requests[1]);
    CHECK_OK(MPI_Startall(2, requests));
    CHECK_OK(MPI_Pready_range(0, 3, requests[0]));
    CHECK_ERROR(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK_OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    CHECK_ARRIVED(in.data, 150, 1);
    free_requests(2, requests);
    free(out.data);
    free(in.data);
}

TEST(misused_partitions_are_refused_and_do_no_harm)
{
    struct end out = new_end(4, 400, MPI_BYTE, 1), in = new_end(4, 400, MPI_BYTE, 0);
    MPI_Request send, receive;
    MPI_Info none = MPI_INFO_NULL;
    int flag;
    CHECK_ERROR(MPI_Psend_init(out.data, 0, 1, MPI_BYTE, 0, 0, WORLD, none, &send), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Psend_init(out.data, INT32_MAX, 0, MPI_BYTE, 0, 0, WORLD, none, &send),
                MPI_ERR_ARG);
    CHECK_ERROR(MPI_Psend_init(out.data, 4, INT64_MAX / 2, MPI_BYTE, 0, 0, WORLD, none, &send),
                MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Precv_init(in.data, 1, 1, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, none, &receive),
                MPI_ERR_RANK);
    CHECK_ERROR(MPI_Precv_init(in.data, 1, 1, MPI_BYTE, 0, MPI_ANY_TAG, WORLD, none, &receive),
                MPI_ERR_TAG);
    make_pair(out, in, &send, &receive);
    CHECK_ERROR(MPI_Pready(0, send), MPI_ERR_REQUEST);
    CHECK_OK(MPI_Start(&send));
    CHECK_OK(MPI_Start(&receive));
    CHECK_ERROR(MPI_Pready(0, receive), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Parrived(send, 0, &flag), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Parrived(receive, 4, &flag), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Pready(-1, send), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Pready_range(2, 4, send), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Pready_range(2, 1, send), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Pready_list(3, (int[]){0, 1, 0}, send), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Cancel(&send), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Request_free(&send), MPI_ERR_REQUEST); /* the receive may have ended */
    CHECK_OK(MPI_Pready_range(0, 3, send));
    CHECK_OK(MPI_Wait(&receive, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
    CHECK_ARRIVED(in.data, 400, 1);
    free_requests(1, &send);
    free_requests(1, &receive);
    free(out.data);
    free(in.data);
}
