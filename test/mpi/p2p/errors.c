/* Bad arguments give the right class, through the right handler, in words that name the call. */
#include "mpi/p2p/ring.h"

static void check_words(int code, const char *words)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;
    CHECK_OK(MPI_Error_string(code, text, &length));
    if (!strstr(text, words))
        FAIL("\"%s\" does not say \"%s\"", text, words);
}

#define CHECK_REFUSED(class, function, ...) \
    do {                                    \
        int code = function(__VA_ARGS__);   \
        CHECK_ERROR(code, class);           \
        check_words(code, #function ":");   \
    } while (0)

struct arguments {
    void *data;
    int count;
    MPI_Datatype type;
    int rank, tag;
    MPI_Comm comm;
};

#define SPREAD(a) a.data, a.count, a.type, a.rank, a.tag, a.comm

static void check_sends_refuse(int class, struct arguments a)
{
    MPI_Request request;
    CHECK_REFUSED(class, MPI_Send, SPREAD(a));
    CHECK_REFUSED(class, MPI_Ssend_c, SPREAD(a));
    CHECK_REFUSED(class, MPI_Bsend, SPREAD(a));
    CHECK_REFUSED(class, MPI_Irsend, SPREAD(a), &request);
    CHECK_REFUSED(class, MPI_Send_init, SPREAD(a), &request);
    CHECK_REFUSED(class, MPI_Psend_init, a.data, 1, a.count, a.type, a.rank, a.tag, a.comm,
                  MPI_INFO_NULL, &request);
    CHECK_REFUSED(class, MPI_Sendrecv, a.data, a.count, a.type, a.rank, a.tag, NULL, 0, MPI_INT, 0,
                  0, a.comm, MPI_STATUS_IGNORE);
    CHECK_REFUSED(class, MPI_Isendrecv_replace, a.data, a.count, a.type, a.rank, a.tag, 0, 0,
                  a.comm, &request);
}

static void check_all_refuse(int class, struct arguments a)
{
    MPI_Request request;
    MPI_Message message;
    int found;
    check_sends_refuse(class, a);
    CHECK_REFUSED(class, MPI_Recv, SPREAD(a), MPI_STATUS_IGNORE);
    CHECK_REFUSED(class, MPI_Irecv_c, SPREAD(a), &request);
    CHECK_REFUSED(class, MPI_Recv_init, SPREAD(a), &request);
    CHECK_REFUSED(class, MPI_Isendrecv, NULL, 0, MPI_INT, 0, 0, SPREAD(a), &request);
    if (class == MPI_ERR_RANK || class == MPI_ERR_TAG || class == MPI_ERR_COMM) {
        CHECK_REFUSED(class, MPI_Probe, a.rank, a.tag, a.comm, MPI_STATUS_IGNORE);
        CHECK_REFUSED(class, MPI_Improbe, a.rank, a.tag, a.comm, &found, &message,
                      MPI_STATUS_IGNORE);
    }
}

TEST(bad_messages_are_refused_and_nothing_is_sent)
{
    int value = 0, found;
    MPI_Datatype uncommitted, freed = new_gapped_type(), stale = freed;
    CHECK_OK(MPI_Type_free(&freed));
    CHECK_OK(MPI_Type_contiguous(1, MPI_INT, &uncommitted));
    check_all_refuse(MPI_ERR_BUFFER, (struct arguments){NULL, 1, MPI_INT, 0, 0, WORLD});
    check_all_refuse(MPI_ERR_BUFFER, (struct arguments){MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD});
    check_all_refuse(MPI_ERR_COUNT, (struct arguments){&value, -1, MPI_INT, 0, 0, WORLD});
    check_all_refuse(MPI_ERR_TYPE, (struct arguments){&value, 1, MPI_DATATYPE_NULL, 0, 0, WORLD});
    check_all_refuse(MPI_ERR_TYPE, (struct arguments){&value, 1, uncommitted, 0, 0, WORLD});
    check_all_refuse(MPI_ERR_TYPE, (struct arguments){&value, 1, stale, 0, 0, WORLD});
    check_all_refuse(MPI_ERR_RANK, (struct arguments){&value, 1, MPI_INT, world_size, 0, WORLD});
    check_all_refuse(MPI_ERR_RANK, (struct arguments){&value, 1, MPI_INT, MPI_ROOT, 0, WORLD});
    check_all_refuse(MPI_ERR_TAG, (struct arguments){&value, 1, MPI_INT, 0, -1, WORLD});
    check_all_refuse(MPI_ERR_COMM, (struct arguments){&value, 1, MPI_INT, 0, 0, MPI_COMM_NULL});
    check_sends_refuse(MPI_ERR_RANK,
                       (struct arguments){&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD});
    check_sends_refuse(MPI_ERR_TAG, (struct arguments){&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD});
    CHECK_REFUSED(MPI_ERR_COUNT, MPI_Send_c, &value, INT64_MAX / 2, MPI_INT, 0, 0, WORLD);
    CHECK_REFUSED(MPI_ERR_ARG, MPI_Isend, &value, 1, MPI_INT, 0, 0, WORLD, NULL);
    check_words(MPI_Send(&value, 1, MPI_INT, 4242, 0, WORLD), "rank 4242");
    CHECK_OK(MPI_Type_free(&uncommitted));
    CHECK_OK(MPI_Barrier(WORLD));
    CHECK_OK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE));
    CHECK(!found);
}

TEST(an_empty_message_needs_no_datatype)
{
    CHECK_OK(MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, NEXT, 0, NULL, 0, MPI_DATATYPE_NULL, PREVIOUS,
                          0, WORLD, MPI_STATUS_IGNORE));
}

static MPI_Request pending_receive(MPI_Comm comm)
{
    MPI_Request request;
    CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, comm, &request));
    return request;
}

static void give_up(MPI_Request request)
{
    CHECK_OK(MPI_Cancel(&request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

/* The first request of the array never ends, so each call must look before it waits. */
TEST(bad_request_handles_are_refused)
{
    MPI_Request stale = pending_receive(WORLD);
    give_up(stale);
    MPI_Request bad[] = {stale, NULL, (MPI_Request)WORLD, (MPI_Request)&stale};
    for (int i = 0; i < COUNT_OF(bad); i++) {
        MPI_Request pair[] = {pending_receive(WORLD), bad[i]};
        MPI_Status statuses[2];
        int flag, indices[2];
        CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Wait, &bad[i], statuses);
        CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Test, &bad[i], &flag, statuses);
        CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Request_get_status, bad[i], &flag, statuses);
        CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Waitall, 2, pair, statuses);
        CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Waitany, 2, pair, indices, statuses);
        CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Waitsome, 2, pair, &flag, indices, statuses);
        CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Testall, 2, pair, &flag, statuses);
        CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Start, &bad[i]);
        CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Cancel, &bad[i]);
        CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Request_free, &bad[i]);
        CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Pready, 0, bad[i]);
        give_up(pair[0]);
    }
}

TEST(requests_refuse_what_their_kind_or_state_forbids)
{
    MPI_Request null = MPI_REQUEST_NULL, plain = pending_receive(WORLD), persistent;
    MPI_Message message = MPI_MESSAGE_NULL;
    CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Request_free, &null);
    CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Cancel, &null);
    CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Start, &plain);
    CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Grequest_complete, plain);
    CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Mrecv, NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE);
    CHECK_REFUSED(MPI_ERR_COUNT, MPI_Waitall, -1, &plain, MPI_STATUSES_IGNORE);
    CHECK_REFUSED(MPI_ERR_ARG, MPI_Startall, 1, NULL);

    CHECK_OK(MPI_Cancel(&plain));
    MPI_Request twice[] = {plain, plain};
    MPI_Status statuses[2];
    CHECK_EQUAL(MPI_Waitall(2, twice, statuses), MPI_ERR_IN_STATUS);
    CHECK_ERROR(statuses[1].MPI_ERROR, MPI_ERR_REQUEST);

    CHECK_OK(MPI_Recv_init(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &persistent));
    CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Cancel, &persistent);
    CHECK_OK(MPI_Start(&persistent));
    CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Start, &persistent);
    CHECK_OK(MPI_Request_free(&persistent));
}

/* Rank 0's barrier cannot end before the others have heard from it. */
TEST(a_collective_request_may_be_freed_only_once_it_has_ended)
{
    MPI_Request barrier;
    if (world_rank > 0)
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Ibarrier(WORLD, &barrier));
    for (int rank = 1; world_rank == 0 && rank < world_size; rank++) {
        CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Cancel, &barrier);
        CHECK_REFUSED(MPI_ERR_REQUEST, MPI_Request_free, &barrier);
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, rank, 0, WORLD));
    }
    while (!is_done(barrier))
        continue;
    CHECK_OK(MPI_Request_free(&barrier));
}

static int raised_count, raised_code;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    raised_count++;
    raised_code = *code;
}

/* Even when the request holds the last reference to the communicator. */
TEST(a_request_fails_through_the_handler_of_its_communicator)
{
    MPI_Errhandler handler;
    CHECK_OK(MPI_Comm_create_errhandler(count_error, &handler));
    for (int call = 0; call < 3; call++) {
        MPI_Comm comm;
        MPI_Request send, receive;
        MPI_Message message;
        CHECK_OK(MPI_Comm_dup(WORLD, &comm));
        CHECK_OK(MPI_Comm_set_errhandler(comm, handler));
        CHECK_OK(MPI_Isend(pattern(0), 1234, MPI_BYTE, NEXT, 0, comm, &send));
        if (call < 2)
            receive = pending_receive(comm);
        else
            CHECK_OK(MPI_Mprobe(PREVIOUS, 0, comm, &message, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Request_free(&send));
        CHECK_OK(MPI_Comm_free(&comm));
        raised_count = 0;
        if (call == 0)
            CHECK_REFUSED(MPI_ERR_TRUNCATE, MPI_Wait, &receive, MPI_STATUS_IGNORE);
        else if (call == 1)
            CHECK_EQUAL(MPI_Waitall(1, &receive, MPI_STATUSES_IGNORE), MPI_ERR_IN_STATUS);
        else
            CHECK_REFUSED(MPI_ERR_TRUNCATE, MPI_Mrecv, NULL, 0, MPI_INT, &message,
                          MPI_STATUS_IGNORE);
        CHECK_EQUAL(raised_count, 1);
        CHECK_ERROR(raised_code, MPI_ERR_TRUNCATE);
        check_words(raised_code, "1234");
    }
    CHECK_OK(MPI_Errhandler_free(&handler));
}
