/* The wait, test and get-status calls, and what they put in statuses. */
#include <limits.h>

#include "mpi/p2p/ring.h"

#define SELF MPI_COMM_SELF

static const MPI_Status STALE = {77, 77, 77, {77, 77, 77, 77, 77}};

static void check_empty(const MPI_Status *status)
{
    CHECK_STATUS(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0);
    CHECK_EQUAL(status->MPI_ERROR, MPI_SUCCESS);
}

static int class_of(int code)
{
    int class;
    CHECK_OK(MPI_Error_class(code, &class));
    return class;
}

enum manner { WAIT, POLL, LOOK, MANNERS };

/* The three calls of each family, under one signature. */
static int complete_one(enum manner manner, MPI_Request *request, int *flag, MPI_Status *status)
{
    *flag = manner == WAIT ? true : -1;
    return manner == WAIT   ? MPI_Wait(request, status)
           : manner == POLL ? MPI_Test(request, flag, status)
                            : MPI_Request_get_status(*request, flag, status);
}

static int complete_any(enum manner manner, int count, MPI_Request requests[], int *index,
                        int *flag, MPI_Status *status)
{
    *flag = manner == WAIT ? true : -1;
    return manner == WAIT   ? MPI_Waitany(count, requests, index, status)
           : manner == POLL ? MPI_Testany(count, requests, index, flag, status)
                            : MPI_Request_get_status_any(count, requests, index, flag, status);
}

static int complete_some(enum manner manner, int count, MPI_Request requests[], int *done,
                         int indices[], MPI_Status statuses[])
{
    return manner == WAIT   ? MPI_Waitsome(count, requests, done, indices, statuses)
           : manner == POLL ? MPI_Testsome(count, requests, done, indices, statuses)
                            : MPI_Request_get_status_some(count, requests, done, indices, statuses);
}

static int complete_all(enum manner manner, int count, MPI_Request requests[], int *flag,
                        MPI_Status statuses[])
{
    *flag = manner == WAIT ? true : -1;
    return manner == WAIT   ? MPI_Waitall(count, requests, statuses)
           : manner == POLL ? MPI_Testall(count, requests, flag, statuses)
                            : MPI_Request_get_status_all(count, requests, flag, statuses);
}

TEST(null_and_inactive_requests_give_empty_statuses)
{
    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    CHECK_OK(MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, SELF, &requests[1]));
    for (int manner = 0; manner < MANNERS; manner++)
        for (int count = 0; count <= 2; count++) {
            MPI_Status one = STALE, any = STALE, all[2] = {STALE, STALE};
            int flag, index = 0, done = 0, indices[2];
            CHECK_OK(complete_one(manner, &requests[count % 2], &flag, &one));
            CHECK_EQUAL(flag, true);
            check_empty(&one);
            CHECK_OK(complete_any(manner, count, requests, &index, &flag, &any));
            CHECK(flag == true && index == MPI_UNDEFINED);
            check_empty(&any);
            CHECK_OK(complete_some(manner, count, requests, &done, indices, MPI_STATUSES_IGNORE));
            CHECK_EQUAL(done, MPI_UNDEFINED);
            CHECK_OK(complete_all(manner, count, requests, &flag, all));
            CHECK_EQUAL(flag, true);
            for (int i = 0; i < count; i++)
                check_empty(&all[i]);
        }
    CHECK_OK(MPI_Request_free(&requests[1]));
}

/* Receives of one int from ourselves, each with its index as the tag. The first is null. */
enum { RECEIVES = 4 };

static void post(MPI_Request requests[RECEIVES])
{
    static int values[RECEIVES];
    requests[0] = MPI_REQUEST_NULL;
    for (int tag = 1; tag < RECEIVES; tag++)
        CHECK_OK(MPI_Irecv(&values[tag], 1, MPI_INT, 0, tag, SELF, &requests[tag]));
}

/* Two ints are one too many. */
static void satisfy(int tag, int ints)
{
    CHECK_OK(MPI_Ssend(pattern(0), ints, MPI_INT, 0, tag, SELF));
}

TEST(a_test_that_finds_nothing_changes_nothing)
{
    for (int manner = POLL; manner <= LOOK; manner++) {
        MPI_Request requests[RECEIVES], before[RECEIVES];
        MPI_Status statuses[RECEIVES];
        int flag, index, done, indices[RECEIVES];
        post(requests);
        memcpy(before, requests, sizeof before);
        CHECK_OK(complete_one(manner, &requests[1], &flag, statuses));
        CHECK_EQUAL(flag, false);
        CHECK_OK(complete_any(manner, RECEIVES, requests, &index, &flag, statuses));
        CHECK(!flag && index == MPI_UNDEFINED);
        CHECK_OK(complete_some(manner, RECEIVES, requests, &done, indices, statuses));
        CHECK_EQUAL(done, 0);
        satisfy(1, 1);
        satisfy(3, 1);
        CHECK_OK(complete_all(manner, RECEIVES, requests, &flag, statuses));
        CHECK_EQUAL(flag, false);
        CHECK(!memcmp(before, requests, sizeof before));
        satisfy(2, 1);
        CHECK_OK(MPI_Waitall(RECEIVES, requests, MPI_STATUSES_IGNORE));
    }
}

TEST(single_completions_return_the_error_and_leave_its_field)
{
    for (int turn = 0; turn < 2 * MANNERS; turn++) {
        int manner = turn / 2, ints = 1 + turn % 2, flag, index;
        int expected = ints == 1 ? MPI_SUCCESS : MPI_ERR_TRUNCATE;
        MPI_Request requests[RECEIVES];
        MPI_Status one = STALE, any = STALE;
        post(requests);
        satisfy(3, ints);
        CHECK_ERROR(complete_any(manner, RECEIVES, requests, &index, &flag, &any), expected);
        CHECK(flag == true && index == 3 && any.MPI_ERROR == STALE.MPI_ERROR);
        CHECK_STATUS(&any, 0, 3, sizeof(int));
        satisfy(2, ints);
        CHECK_ERROR(complete_one(manner, &requests[2], &flag, &one), expected);
        CHECK(flag == true && one.MPI_ERROR == STALE.MPI_ERROR);
        CHECK_STATUS(&one, 0, 2, sizeof(int));
        for (int i = 2; i <= 3; i++)
            CHECK_EQUAL(requests[i] == MPI_REQUEST_NULL, manner != LOOK);
        satisfy(1, 1);
        CHECK_ERROR(MPI_Waitall(RECEIVES, requests, MPI_STATUSES_IGNORE),
                    manner == LOOK && expected ? MPI_ERR_IN_STATUS : MPI_SUCCESS);
    }
}

TEST(multiple_completions_put_errors_in_the_statuses)
{
    for (int turn = 0; turn < 2 * MANNERS; turn++) {
        int manner = turn / 2, ints = 1 + turn % 2, flag, done, indices[RECEIVES];
        int overall = ints == 1 ? MPI_SUCCESS : MPI_ERR_IN_STATUS;
        int own = ints == 1 ? MPI_SUCCESS : MPI_ERR_TRUNCATE;
        MPI_Request requests[RECEIVES];
        MPI_Status some[RECEIVES] = {STALE, STALE}, all[RECEIVES] = {STALE, STALE, STALE, STALE};
        post(requests);
        satisfy(3, ints);
        satisfy(1, 1);
        CHECK_ERROR(complete_some(manner, RECEIVES, requests, &done, indices, some), overall);
        CHECK(done == 2 && indices[0] == 1 && indices[1] == 3);
        CHECK_STATUS(&some[0], 0, 1, sizeof(int));
        CHECK_STATUS(&some[1], 0, 3, sizeof(int));
        CHECK(some[0].MPI_ERROR == MPI_SUCCESS && class_of(some[1].MPI_ERROR) == own);

        satisfy(2, ints);
        CHECK_ERROR(complete_all(manner, RECEIVES, requests, &flag, all), overall);
        CHECK_EQUAL(flag, true);
        check_empty(&all[0]);
        CHECK_STATUS(&all[2], 0, 2, sizeof(int));
        CHECK(all[1].MPI_ERROR == MPI_SUCCESS && class_of(all[2].MPI_ERROR) == own);
        for (int i = 1; i < RECEIVES; i++) {
            CHECK_EQUAL(requests[i] == MPI_REQUEST_NULL, manner != LOOK);
            if (manner == LOOK)
                CHECK_OK(MPI_Request_free(&requests[i]));
        }
    }
}

TEST_ON_REQUEST(waitall_does_not_hide_a_failure_behind_a_hang)
{
    MPI_Request requests[RECEIVES];
    MPI_Status statuses[RECEIVES];
    post(requests);
    satisfy(2, 2);
    satisfy(3, 1);
    CHECK_ERROR(MPI_Waitall(RECEIVES, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_EQUAL(statuses[1].MPI_ERROR, MPI_ERR_PENDING);
    CHECK_EQUAL(class_of(statuses[2].MPI_ERROR), MPI_ERR_TRUNCATE);
    CHECK_EQUAL(statuses[3].MPI_ERROR, MPI_SUCCESS);
    satisfy(1, 1);
    CHECK_OK(MPI_Wait(&requests[1], statuses));
    CHECK_STATUS(statuses, 0, 1, sizeof(int));
}

/* A loop of any one of the calls must be enough to move a rendezvous along. */
TEST(every_test_makes_progress)
{
    char *in = new_blank(LARGE);
    for (int turn = 0; turn < 4 * MANNERS; turn++) {
        MPI_Request request;
        CHECK_OK(MPI_Isendrecv(pattern(turn), LARGE, MPI_BYTE, NEXT, 0, in, LARGE, MPI_BYTE,
                               PREVIOUS, 0, WORLD, &request));
        MPI_Status status;
        for (int done = 0, index, manner = turn / 4; !done;)
            CHECK_OK(turn % 4 == 0   ? complete_one(manner, &request, &done, &status)
                     : turn % 4 == 1 ? complete_any(manner, 1, &request, &index, &done, &status)
                     : turn % 4 == 2 ? complete_some(manner, 1, &request, &done, &index, &status)
                                     : complete_all(manner, 1, &request, &done, &status));
        CHECK_STATUS(&status, PREVIOUS, 0, LARGE);
        CHECK_ARRIVED(in, LARGE, turn);
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    free(in);
}

TEST(waitall_takes_many_requests_that_end_in_reverse)
{
    enum { MANY = 20000 };
    static MPI_Request requests[2 * MANY];
    static int out[MANY], in[MANY];
    for (int i = 0; i < MANY; i++)
        CHECK_OK(MPI_Irecv(&in[i], 1, MPI_INT, PREVIOUS, i, WORLD, &requests[i]));
    for (int i = MANY - 1; i >= 0; i--) {
        out[i] = i + world_rank;
        CHECK_OK(MPI_Isend(&out[i], 1, MPI_INT, NEXT, i, WORLD, &requests[MANY + i]));
    }
    CHECK_OK(MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < MANY; i++)
        CHECK(in[i] == i + PREVIOUS && requests[i] == MPI_REQUEST_NULL &&
              requests[MANY + i] == MPI_REQUEST_NULL);
}

TEST(receives_and_probes_of_no_process_end_at_once)
{
    MPI_Status statuses[7] = {STALE, STALE, STALE, STALE, STALE, STALE, STALE};
    MPI_Request request;
    MPI_Message message;
    int value = 5, flag = 0;
    CHECK_OK(MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 1, WORLD, &statuses[0]));
    CHECK_OK(MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 1, WORLD, &request));
    CHECK_OK(MPI_Cancel(&request));
    CHECK_OK(MPI_Wait(&request, &statuses[1]));
    CHECK_OK(MPI_Probe(MPI_PROC_NULL, 1, WORLD, &statuses[2]));
    CHECK_OK(MPI_Mprobe(MPI_PROC_NULL, 1, WORLD, &message, &statuses[3]));
    CHECK(message == MPI_MESSAGE_NO_PROC);
    CHECK_OK(MPI_Mrecv_c(&value, 1, MPI_INT, &message, &statuses[4]));
    CHECK(message == MPI_MESSAGE_NULL);
    CHECK_OK(MPI_Improbe(MPI_PROC_NULL, 1, WORLD, &flag, &message, &statuses[5]));
    CHECK(flag && message == MPI_MESSAGE_NO_PROC);
    CHECK_OK(MPI_Imrecv_c(&value, 1, MPI_INT, &message, &request));
    CHECK_OK(MPI_Wait(&request, &statuses[6]));
    CHECK(value == 5 && message == MPI_MESSAGE_NULL && request == MPI_REQUEST_NULL);
    for (int i = 0; i < COUNT_OF(statuses); i++) {
        CHECK_STATUS(&statuses[i], MPI_PROC_NULL, MPI_ANY_TAG, 0);
        CHECK_EQUAL(statuses[i].MPI_ERROR, STALE.MPI_ERROR);
    }
}

static void check_count(MPI_Count bytes, MPI_Datatype type, MPI_Count expected)
{
    MPI_Status status;
    MPI_Count wide;
    int narrow;
    CHECK_OK(MPI_Status_set_elements_c(&status, MPI_BYTE, bytes));
    CHECK_OK(MPI_Get_count_c(&status, type, &wide));
    CHECK_OK(MPI_Get_count(&status, type, &narrow));
    CHECK_EQUAL(wide, expected);
    CHECK_EQUAL(narrow, expected > INT_MAX ? MPI_UNDEFINED : expected);
}

TEST(counts_are_whole_elements_of_any_number)
{
    for (int bits = 3; bits < 63; bits++) {
        MPI_Count power = (MPI_Count)1 << bits;
        check_count(power, MPI_BYTE, power);
        check_count(power - 1, MPI_BYTE, power - 1);
        check_count(power, MPI_INT64_T, power / 8);
        check_count(power + 4, MPI_INT64_T, MPI_UNDEFINED);
    }
    MPI_Datatype empty;
    CHECK_OK(MPI_Type_contiguous(0, MPI_INT, &empty));
    CHECK_OK(MPI_Type_commit(&empty));
    check_count(0, empty, 0);
    CHECK_OK(MPI_Type_free(&empty));
}

TEST(the_fields_of_a_status_are_independent)
{
    MPI_Status status = STALE;
    int source, tag, error;
    CHECK_OK(MPI_Status_set_elements(&status, MPI_BYTE, 9));
    CHECK_OK(MPI_Status_set_source(&status, 1));
    CHECK_OK(MPI_Status_set_tag(&status, 2));
    CHECK_OK(MPI_Status_set_error(&status, 3));
    CHECK_OK(MPI_Status_set_cancelled(&status, 256));
    CHECK(was_cancelled(&status));
    CHECK_OK(MPI_Status_set_cancelled(&status, 0));
    CHECK_STATUS(&status, 1, 2, 9);
    CHECK_OK(MPI_Status_get_source(&status, &source));
    CHECK_OK(MPI_Status_get_tag(&status, &tag));
    CHECK_OK(MPI_Status_get_error(&status, &error));
    CHECK(source == 1 && tag == 2 && error == 3 && status.MPI_ERROR == 3);
}

/* mpi4py's tests drop such a receive's buffer after one MPI_Test. */
TEST(a_synchronous_message_from_oneself_is_received_at_once)
{
    char sent[1000] = "text", received[sizeof sent] = "";
    MPI_Request requests[2];
    MPI_Message message;
    int done;
    CHECK_OK(MPI_Issend(sent, sizeof sent, MPI_CHAR, 0, 0, MPI_COMM_SELF, &requests[0]));
    CHECK_OK(MPI_Mprobe(0, 0, MPI_COMM_SELF, &message, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Imrecv(received, sizeof received, MPI_CHAR, &message, &requests[1]));
    CHECK_OK(MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE));
    CHECK(done && received[3] == 't');
}
