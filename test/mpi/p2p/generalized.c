/* Which callbacks of a generalised request run, in what order, and where their codes go. */
#include "mpi/p2p/ring.h"

struct work {
    char calls[16]; /* q: query, f: free, c: cancel before completion, C: cancel after it */
    int query_code, free_code, cancel_code;
};

static void note(struct work *work, char call)
{
    work->calls[strlen(work->calls)] = call;
}

static int query(void *state, MPI_Status *status)
{
    struct work *work = state;
    note(work, 'q');
    status->MPI_SOURCE = 11;
    status->MPI_TAG = 12;
    CHECK_OK(MPI_Status_set_elements(status, MPI_BYTE, 13));
    CHECK_OK(MPI_Status_set_cancelled(status, strchr(work->calls, 'c') != NULL));
    return work->query_code;
}

static int release(void *state)
{
    note(state, 'f');
    return ((struct work *)state)->free_code;
}

static int cancel(void *state, int complete)
{
    note(state, complete ? 'C' : 'c');
    return ((struct work *)state)->cancel_code;
}

static MPI_Request start(struct work *work)
{
    MPI_Request request;
    CHECK_OK(MPI_Grequest_start(query, release, cancel, work, &request));
    return request;
}

TEST(a_generalised_request_is_queried_and_then_freed)
{
    struct work work = {0};
    MPI_Request request = start(&work);
    MPI_Status status;
    CHECK(!is_done(request));
    CHECK_OK(MPI_Grequest_complete(request));
    CHECK_ERROR(MPI_Grequest_complete(request), MPI_ERR_REQUEST);
    CHECK(!strcmp(work.calls, ""));
    CHECK(is_done(request));
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK_STATUS(&status, 11, 12, 13);
    CHECK(!strcmp(work.calls, "qqf") && request == MPI_REQUEST_NULL);
}

TEST(a_generalised_request_is_freed_by_the_later_of_two_calls)
{
    struct work early = {0}, late = {0};
    MPI_Request request = start(&early), copy = request;
    CHECK_OK(MPI_Request_free(&request));
    CHECK(!strcmp(early.calls, "") && request == MPI_REQUEST_NULL);
    CHECK_OK(MPI_Grequest_complete(copy));
    CHECK(!strcmp(early.calls, "f"));
    CHECK_ERROR(MPI_Grequest_complete(copy), MPI_ERR_REQUEST);

    request = start(&late);
    CHECK_OK(MPI_Grequest_complete(request));
    CHECK_OK(MPI_Request_free(&request));
    CHECK(!strcmp(late.calls, "f"));
}

TEST(cancelling_a_generalised_request_says_whether_it_is_complete)
{
    struct work work = {0};
    MPI_Request request = start(&work);
    MPI_Status status;
    CHECK_OK(MPI_Cancel(&request));
    CHECK(!is_done(request));
    CHECK_OK(MPI_Grequest_complete(request));
    work.cancel_code = MPI_ERR_IO;
    CHECK_ERROR(MPI_Cancel(&request), MPI_ERR_IO);
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK(was_cancelled(&status) && !strcmp(work.calls, "cCqf"));
}

TEST(the_last_callback_that_fails_gives_the_code)
{
    struct work works[] = {{.query_code = MPI_ERR_IO, .free_code = MPI_ERR_FILE},
                           {.query_code = MPI_ERR_IO},
                           {.query_code = MPI_SUCCESS}};
    MPI_Request requests[COUNT_OF(works)];
    MPI_Status statuses[2];
    for (int i = 0; i < COUNT_OF(works); i++) {
        requests[i] = start(&works[i]);
        CHECK_OK(MPI_Grequest_complete(requests[i]));
    }
    CHECK_ERROR(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPI_ERR_FILE);
    CHECK_ERROR(MPI_Waitall(2, &requests[1], statuses), MPI_ERR_IN_STATUS);
    CHECK_ERROR(statuses[0].MPI_ERROR, MPI_ERR_IO);
    CHECK_OK(statuses[1].MPI_ERROR);
    for (int i = 0; i < COUNT_OF(works); i++)
        CHECK(!strcmp(works[i].calls, "qf") && requests[i] == MPI_REQUEST_NULL);
}
