/* Ranks, tags, statuses, requests and arrays of them, through MPICH's ABI. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

#define NEXT ((world_rank + 1) % world_size)
#define PREVIOUS ((world_rank + world_size - 1) % world_size)

enum { MANY = 700 }; /* more than the library translates on its stack */

TEST(wildcards_match_and_the_status_says_what_did)
{
    short sent[3] = {1, 2, (short)world_rank}, got[5] = {0};
    MPI_Status status = {.MPI_ERROR = 1234};
    CHECK_OK(MPI_Sendrecv(sent, 3, MPI_SHORT, NEXT, 7, got, 5, MPI_SHORT, MPI_ANY_SOURCE,
                          MPI_ANY_TAG, MPI_COMM_WORLD, &status));
    CHECK_EQUAL(got[2], PREVIOUS);
    CHECK_EQUAL(status.MPI_SOURCE, PREVIOUS);
    CHECK_EQUAL(status.MPI_TAG, 7);
    CHECK_EQUAL(status.MPI_ERROR, 1234);
    int count;
    CHECK_OK(MPI_Get_count(&status, MPI_SHORT, &count));
    CHECK_EQUAL(count, 3);
}

TEST(the_null_process_is_known_both_ways)
{
    MPI_Status status;
    MPI_Message message;
    CHECK_OK(MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE));
    CHECK(message == MPI_MESSAGE_NO_PROC);
    CHECK_OK(MPI_Mrecv(NULL, 0, MPI_INT, &message, &status));
    CHECK(message == MPI_MESSAGE_NULL);
    CHECK_EQUAL(status.MPI_SOURCE, MPI_PROC_NULL);
    CHECK_EQUAL(status.MPI_TAG, MPI_ANY_TAG);

    MPI_Comm line;
    int below, above;
    CHECK_OK(MPI_Cart_create(MPI_COMM_SELF, 1, (int[]){1}, (int[]){0}, 0, &line));
    CHECK_OK(MPI_Cart_shift(line, 0, 1, &below, &above));
    CHECK(below == MPI_PROC_NULL && above == MPI_PROC_NULL);
    CHECK_OK(MPI_Comm_free(&line));

    MPI_Group group;
    int ranks[2];
    CHECK_OK(MPI_Comm_group(MPI_COMM_WORLD, &group));
    CHECK_OK(MPI_Group_translate_ranks(group, 2, (int[]){MPI_PROC_NULL, 0}, group, ranks));
    CHECK(ranks[0] == MPI_PROC_NULL && ranks[1] == 0);
    CHECK_OK(MPI_Group_free(&group));
}

TEST(what_means_something_only_to_plait_is_invalid)
{
    int value = 0, flag;
    CHECK_ERROR(MPI_Iprobe(0, -2, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE), MPI_ERR_TAG);
    CHECK_ERROR(MPI_Send(&value, 1, MPI_INT, -3, 0, MPI_COMM_WORLD), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Barrier((MPI_Comm)0x101), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Barrier((MPI_Comm)MPI_INT), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_dup(MPI_COMM_WORLD, NULL), MPI_ERR_ARG);
}

TEST(setting_one_field_of_a_status_keeps_the_others)
{
    MPI_Status status = {.MPI_SOURCE = 5, .MPI_TAG = 6};
    MPI_Count count, huge = (MPI_Count)5 << 32 | 9;
    int cancelled;
    CHECK_OK(MPI_Status_set_cancelled(&status, 1));
    CHECK_OK(MPI_Status_set_elements_x(&status, MPI_BYTE, huge));
    CHECK_OK(MPI_Test_cancelled(&status, &cancelled));
    CHECK_OK(MPI_Get_elements_x(&status, MPI_BYTE, &count));
    CHECK(cancelled && count == huge && status.MPI_SOURCE == 5 && status.MPI_TAG == 6);
    int words[2];
    memcpy(words, &status, sizeof words);
    CHECK(words[0] == 9 && words[1] == (5 << 1 | 1));
}

TEST(arrays_of_requests_are_completed)
{
    static int got[MANY];
    static MPI_Request requests[MANY];
    static MPI_Status statuses[MANY];
    for (int count = 2; count <= MANY; count += MANY - 2) {
        for (int i = 0; i < count; i++)
            CHECK_OK(MPI_Irecv(&got[i], 1, MPI_INT, PREVIOUS, i, MPI_COMM_WORLD, &requests[i]));
        for (int i = 0; i < count; i++)
            CHECK_OK(MPI_Send(&i, 1, MPI_INT, NEXT, i, MPI_COMM_WORLD));
        CHECK_OK(MPI_Waitall(count, requests, statuses));
        for (int i = 0; i < count; i++)
            CHECK(got[i] == i && statuses[i].MPI_TAG == i && requests[i] == MPI_REQUEST_NULL);
    }
}

TEST(a_failure_is_in_its_status_and_other_statuses_are_left)
{
    int got, done, indices[2];
    MPI_Request requests[2];
    MPI_Status statuses[2] = {{.MPI_TAG = 88}, {.MPI_TAG = 99}};
    CHECK_OK(MPI_Irecv(&got, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &requests[0]));
    CHECK_OK(MPI_Irecv(&got, 1, MPI_INT, 0, 2, MPI_COMM_SELF, &requests[1]));
    CHECK_OK(MPI_Send((int[]){1, 2}, 2, MPI_INT, 0, 2, MPI_COMM_SELF));
    CHECK_EQUAL(MPI_Waitsome(2, requests, &done, indices, statuses), MPI_ERR_IN_STATUS);
    CHECK(done == 1 && indices[0] == 1 && statuses[1].MPI_TAG == 99);
    CHECK_ERROR(statuses[0].MPI_ERROR, MPI_ERR_TRUNCATE);
    CHECK(requests[0] != MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
    CHECK_OK(MPI_Cancel(&requests[0]));
    CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
}

TEST(addresses_with_a_meaning_keep_it)
{
    int sum = world_rank + 1, size;
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK_EQUAL(sum, world_size * (world_size + 1) / 2);
    void *buffer;
    CHECK_OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    CHECK_OK(MPI_Buffer_detach(&buffer, &size));
    CHECK(buffer == MPI_BUFFER_AUTOMATIC);
}

TEST(there_is_a_datatype_for_each_peer_or_neighbour)
{
    enum { MOST = 8 };
    int values[MOST], counts[MOST], at[MOST], got = -1;
    MPI_Datatype types[MOST];
    CHECK(world_size <= MOST);
    for (int i = 0; i < world_size; i++) {
        values[i] = world_rank;
        counts[i] = 1;
        at[i] = i * (int)sizeof(int);
        types[i] = MPI_INT;
    }
    CHECK_OK(
        MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, values, counts, at, types, MPI_COMM_WORLD));
    for (int i = 0; i < world_size; i++)
        CHECK_EQUAL(values[i], i);

    MPI_Comm ring;
    MPI_Request request;
    int topology;
    CHECK_OK(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, (int[]){PREVIOUS}, MPI_UNWEIGHTED, 1,
                                            (int[]){NEXT}, MPI_UNWEIGHTED, MPI_INFO_NULL, 0,
                                            &ring));
    CHECK_OK(MPI_Topo_test(ring, &topology));
    CHECK_EQUAL(topology, MPI_DIST_GRAPH);
    MPI_Aint start = 0;
    CHECK_OK(MPI_Ineighbor_alltoallw(&world_rank, counts, &start, types, &got, counts, &start,
                                     types, ring, &request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQUAL(got, PREVIOUS);
    CHECK_OK(MPI_Comm_free(&ring));
}

static void *exchange_with_self(void *tag)
{
    enum { REQUESTS = 6000 }; /* all threads' together fill more than a page of generations */
    MPI_Request *requests = calloc(REQUESTS, sizeof(MPI_Request));
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < REQUESTS; i++)
            CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, 0, *(int *)tag, MPI_COMM_SELF, &requests[i]));
        for (int i = 0; i < REQUESTS; i++)
            CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 0, *(int *)tag, MPI_COMM_SELF));
        CHECK_OK(MPI_Waitall(REQUESTS, requests, MPI_STATUSES_IGNORE));
    }
    free(requests);
    return NULL;
}

TEST_ON_REQUEST(threads_make_handles_at_once)
{
    int level, tags[] = {0, 1, 2, 3};
    CHECK_OK(MPI_Query_thread(&level));
    CHECK_EQUAL(level, MPI_THREAD_MULTIPLE);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, exchange_with_self, &tags[i]) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}
