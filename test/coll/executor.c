/* What the host executor does at the edges of its segments and caches, and when ranks disagree. */
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

#define WORLD MPI_COMM_WORLD

/* Doubles in one chunk of one segment, in a team of up to 64. */
enum { SLICE = 256 * 1024 / sizeof(double) };

static double *numbers(size_t count, int rank)
{
    double *values = malloc((count + 1) * sizeof *values);
    CHECK(values);
    for (size_t i = 0; i <= count; i++)
        values[i] = (double)(i % 1021) + 1024.0 * rank;
    return values;
}

static void check_numbers(const double *values, size_t first, size_t count, int rank)
{
    for (size_t i = 0; i < count; i++)
        CHECK_EQUAL(values[i], (first + i) % 1021 + 1024 * rank);
}

static void check_sums(const double *values, size_t count, int ranks)
{
    for (size_t i = 0; i < count; i++)
        CHECK_EQUAL(values[i], ranks * (i % 1021) + 512 * ranks * (ranks - 1));
}

static int wait_for(int code, MPI_Request *request)
{
    return code == MPI_SUCCESS ? MPI_Wait(request, MPI_STATUS_IGNORE) : code;
}

/* More segments than tracks, and a last segment that is full, or has fewer elements than chunks. */
TEST(vectors_end_anywhere_in_a_segment)
{
    for (int extra = -1; extra <= 1; extra++) {
        int count = 9 * SLICE + extra;
        double *in = numbers(count, world_rank), *out = numbers(count, world_rank);
        MPI_Request request;
        CHECK_OK(wait_for(MPI_Iallreduce(extra ? in : MPI_IN_PLACE, out, count, MPI_DOUBLE, MPI_SUM,
                                         WORLD, &request),
                          &request));
        check_sums(out, count, world_size);
        check_numbers(out + count, count, 1, world_rank);
        CHECK_OK(
            wait_for(MPI_Iscan(in, out, count, MPI_DOUBLE, MPI_SUM, WORLD, &request), &request));
        check_sums(out, count, world_rank + 1);
        free(in);
        free(out);
    }
}

/* No segment ends where an element of the root's type does. */
TEST(a_broadcast_is_cut_by_bytes_whatever_the_types)
{
    enum { RUN = 7, COUNT = 3 * SLICE / RUN };
    MPI_Datatype run, spaced;
    MPI_Type_contiguous(RUN, MPI_DOUBLE, &run);
    MPI_Type_create_resized(run, 0, (RUN + 1) * sizeof(double), &spaced);
    MPI_Type_commit(&spaced);
    bool gaps = world_rank % 2 == 0;
    double *data = numbers(COUNT * (RUN + 1), world_rank);
    MPI_Request request;
    CHECK_OK(wait_for(MPI_Ibcast(data, gaps ? COUNT : COUNT * RUN, gaps ? spaced : MPI_DOUBLE, 0,
                                 WORLD, &request),
                      &request));
    for (size_t i = 0; i < COUNT; i++) {
        check_numbers(data + i * (RUN + gaps), i * (RUN + 1), RUN, 0);
        if (gaps)
            check_numbers(data + i * (RUN + 1) + RUN, i * (RUN + 1) + RUN, 1, world_rank);
    }
    free(data);
    MPI_Type_free(&run);
    MPI_Type_free(&spaced);
}

static int pair_count(int a, int b)
{
    return a + b == 1 ? 9 * SLICE + 5 : (a + b) % 3 * (SLICE / 2 + 1);
}

static int pair_offset(int rank, int other)
{
    int offset = 0;
    for (int earlier = 0; earlier < other; earlier++)
        offset += pair_count(rank, earlier);
    return offset;
}

TEST(ranks_of_an_alltoallv_in_place_need_different_numbers_of_segments)
{
    int counts[world_size], offsets[world_size];
    for (int other = 0; other < world_size; other++) {
        counts[other] = pair_count(world_rank, other);
        offsets[other] = pair_offset(world_rank, other);
    }
    double *data = numbers(pair_offset(world_rank, world_size), world_rank);
    CHECK_OK(MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_DOUBLE, data, counts, offsets, MPI_DOUBLE,
                           WORLD));
    for (int other = 0; other < world_size; other++)
        check_numbers(data + offsets[other], pair_offset(other, world_rank), counts[other], other);
    free(data);
}

TEST(a_request_keeps_a_schedule_that_the_cache_drops)
{
    enum { GRAPHS = 80 };
    MPI_Request request;
    int root = world_size - 1, value = world_rank, got[GRAPHS], neighbors[GRAPHS];
    CHECK_OK(MPI_Bcast_init(&value, 1, MPI_INT, root, WORLD, MPI_INFO_NULL, &request));
    for (int degree = 1; degree <= GRAPHS; degree++) {
        MPI_Comm graph;
        neighbors[degree - 1] = root - world_rank;
        CHECK_OK(MPI_Dist_graph_create_adjacent(WORLD, degree, neighbors, MPI_UNWEIGHTED, degree,
                                                neighbors, MPI_UNWEIGHTED, MPI_INFO_NULL, 0,
                                                &graph));
        got[degree - 1] = -1;
        CHECK_OK(MPI_Neighbor_allgather(&world_rank, 1, MPI_INT, got, 1, MPI_INT, graph));
        CHECK_EQUAL(got[degree - 1], root - world_rank);
        MPI_Comm_free(&graph);
    }
    CHECK_OK(wait_for(MPI_Start(&request), &request));
    CHECK_EQUAL(value, root);
    MPI_Request_free(&request);
}

/* The second communicator is likely to have the address of the first. */
TEST(a_call_that_repeats_sees_its_new_data_and_communicator)
{
    int in, out;
    for (int round = 0; round < 4; round++) {
        MPI_Comm comm;
        MPI_Request request;
        CHECK_OK(MPI_Comm_split(WORLD, round % 2 ? world_rank : 0, 0, &comm));
        for (in = 1; in < 4; in++) {
            MPI_Op op = in == 3 ? MPI_MAX : MPI_SUM;
            CHECK_OK(wait_for(MPI_Iallreduce(&in, &out, 1, MPI_INT, op, comm, &request), &request));
            CHECK_EQUAL(out, round % 2 || op == MPI_MAX ? in : in * world_size);
        }
        MPI_Comm_free(&comm);
    }
}

static void check_still_usable(void)
{
    int sum = 1;
    MPI_Request request;
    CHECK_OK(wait_for(MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request),
                      &request));
    CHECK_EQUAL(sum, world_size);
}

/* The last rank's count is far from the others', or off by just one segment or one element. */
static const struct {
    int most, last;
} disagreements[] = {{3, 2}, {2, 3}, {1, 0}, {4 * SLICE, 1}, {1, 4 * SLICE}, {2 * SLICE, SLICE}};

TEST_ON_REQUEST(counts_that_disagree_end_in_errors)
{
    double *in = numbers(4 * SLICE, 0);
    for (size_t i = 0; i < sizeof disagreements / sizeof *disagreements; i++) {
        bool last = world_rank == world_size - 1;
        int count = last ? disagreements[i].last : disagreements[i].most;
        double *out = numbers(count, world_rank);
        MPI_Request request;
        int code = wait_for(MPI_Iallreduce(in, out, count, MPI_DOUBLE, MPI_SUM, WORLD, &request),
                            &request);
        if (count > 0) /* an empty result is never wrong */
            CHECK_ERROR(code, MPI_ERR_TRUNCATE);
        check_still_usable();

        code = wait_for(MPI_Ibcast(world_rank ? out : in, count, MPI_DOUBLE, 0, WORLD, &request),
                        &request);
        if (last)
            CHECK_ERROR(code, MPI_ERR_TRUNCATE);
        else if (code == MPI_SUCCESS && world_rank > 0)
            check_numbers(out, 0, count, 0);
        check_numbers(out + count, count, 1, world_rank);
        check_still_usable();
        free(out);
    }
    free(in);
}

TEST_ON_REQUEST(a_rank_without_memory_fails_the_call_for_all)
{
    MPI_Datatype pair;
    MPI_Aint stride = world_rank == 1 ? (MPI_Aint)1 << 57 : (MPI_Aint)sizeof(int);
    MPI_Type_create_hvector(2, 1, stride, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    int data[2] = {0};
    CHECK_ERROR(MPI_Allreduce(MPI_IN_PLACE, data, 1, pair, MPI_SUM, WORLD), MPI_ERR_NO_MEM);
    check_still_usable();
    MPI_Type_free(&pair);
}

TEST_ON_REQUEST(a_mismatch_names_both_calls)
{
    double *data = numbers(2 * SLICE, 0);
    MPI_Request request;
    int done = false, code, length;
    if (world_rank == 0) {
        CHECK_OK(MPI_Ibcast(data, 1, MPI_DOUBLE, 0, WORLD, &request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    } else {
        CHECK_OK(MPI_Iscan(MPI_IN_PLACE, data, 2 * SLICE, MPI_DOUBLE, MPI_SUM, WORLD, &request));
        do
            code = MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        while (code == MPI_SUCCESS && !done);
        char text[MPI_MAX_ERROR_STRING];
        MPI_Error_string(code, text, &length);
        if (!strstr(text, "rank 1 calls nonblocking scan (MPI_SUM, 524288 bytes), but rank 0 calls "
                          "nonblocking bcast (root 0, 8 bytes)"))
            FAIL("the message is: %s", text);
    }
    free(data);
}

TEST_ON_REQUEST(one_call_of_each_form)
{
    for (int round = 0; round < 2; round++) {
        int value = 1;
        CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD));
        CHECK_EQUAL(value, world_size);
        check_still_usable();
    }
}
