/* Requests that are restarted, cancelled or freed early, and that outlive what they were made of.
 */
#include "mpi/p2p/ring.h"

TEST(persistent_requests_run_many_rounds)
{
    for (int i = 0; i < COUNT_OF(SIZES); i++) {
        char *out = new_blank(SIZES[i]), *in = new_blank(SIZES[i]);
        MPI_Request requests[2];
        MPI_Status statuses[2];
        CHECK_OK(MPI_Recv_init_c(in, SIZES[i], MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD,
                                 &requests[0]));
        CHECK_OK(MPI_Send_init(out, SIZES[i], MPI_BYTE, NEXT, 3, WORLD, &requests[1]));
        for (int round = 0; round < 3; round++) {
            memcpy(out, pattern(round), SIZES[i]);
            CHECK_OK(MPI_Startall(2, requests));
            CHECK_OK(MPI_Waitall(2, requests, statuses));
            CHECK_STATUS(&statuses[0], PREVIOUS, 3, SIZES[i]);
            CHECK_ARRIVED(in, SIZES[i], round);
        }
        CHECK_OK(MPI_Request_free(&requests[0]));
        CHECK_OK(MPI_Request_free(&requests[1]));
        free(out);
        free(in);
    }
}

TEST(a_persistent_receive_forgets_how_its_last_round_ended)
{
    int value;
    MPI_Request request;
    MPI_Status status;
    CHECK_OK(MPI_Recv_init(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request));
    CHECK_OK(MPI_Start(&request));
    CHECK_OK(MPI_Cancel(&request));
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK(was_cancelled(&status));
    for (int ints = 2; ints >= 0; ints--) {
        CHECK_OK(MPI_Start(&request));
        CHECK_OK(MPI_Send(pattern(0), ints, MPI_INT, 0, 0, MPI_COMM_SELF));
        CHECK_ERROR(MPI_Wait(&request, &status), ints == 2 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        CHECK_STATUS(&status, 0, 0, ints ? sizeof value : 0);
    }
    CHECK_OK(MPI_Request_free(&request));
}

TEST(persistent_requests_of_no_process_end_at_once)
{
    enum { RECEIVES = 2, KINDS = 7 };
    const int nobody = MPI_PROC_NULL;
    int value = 5;
    MPI_Request requests[KINDS];
    CHECK_OK(MPI_Recv_init(&value, 1, MPI_INT, nobody, 1, WORLD, &requests[0]));
    CHECK_OK(MPI_Precv_init(&value, 1, 1, MPI_INT, nobody, 1, WORLD, MPI_INFO_NULL, &requests[1]));
    CHECK_OK(MPI_Psend_init(&value, 1, 1, MPI_INT, nobody, 1, WORLD, MPI_INFO_NULL, &requests[2]));
    CHECK_OK(MPI_Send_init(&value, 1, MPI_INT, nobody, 1, WORLD, &requests[3]));
    CHECK_OK(MPI_Ssend_init(&value, 1, MPI_INT, nobody, 1, WORLD, &requests[4]));
    CHECK_OK(MPI_Rsend_init(&value, 1, MPI_INT, nobody, 1, WORLD, &requests[5]));
    CHECK_OK(MPI_Bsend_init(&value, 1, MPI_INT, nobody, 1, WORLD, &requests[6]));
    for (int round = 0; round < 3; round++) {
        CHECK_OK(MPI_Startall(KINDS, requests));
        CHECK_OK(MPI_Pready(0, requests[2]));
        for (int i = 0; i < KINDS; i++) {
            MPI_Status status;
            CHECK(is_done(requests[i]));
            CHECK_OK(MPI_Wait(&requests[i], &status));
            if (i < RECEIVES)
                CHECK_STATUS(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
        }
    }
    CHECK_EQUAL(value, 5);
    for (int i = 0; i < KINDS; i++)
        CHECK_OK(MPI_Request_free(&requests[i]));
}

static bool cancel(MPI_Request *request)
{
    MPI_Status status;
    CHECK_OK(MPI_Cancel(request));
    CHECK_OK(MPI_Wait(request, &status));
    return was_cancelled(&status);
}

/* Either the message is withdrawn or it arrives, and the one behind it arrives in any case. */
TEST(a_send_that_waits_for_its_receive_can_be_cancelled)
{
    static __typeof__(MPI_Isend) *const calls[] = {MPI_Issend, MPI_Ssend_init, MPI_Isend};
    char *in = new_blank(LARGE);
    for (int i = 0; i < COUNT_OF(SIZES); i++)
        for (int call = 0; call < COUNT_OF(calls); call++) {
            MPI_Request request;
            CHECK_OK(calls[call](pattern(0), SIZES[i], MPI_BYTE, NEXT, 0, WORLD, &request));
            if (calls[call] == MPI_Ssend_init)
                CHECK_OK(MPI_Start(&request));
            int cancelled = cancel(&request), withdrawn, found;
            CHECK(cancelled || (calls[call] == MPI_Isend && SIZES[i] < LARGE));
            if (request != MPI_REQUEST_NULL)
                CHECK_OK(MPI_Request_free(&request));
            CHECK_OK(MPI_Sendrecv(&cancelled, 1, MPI_INT, NEXT, 1, &withdrawn, 1, MPI_INT, PREVIOUS,
                                  1, WORLD, MPI_STATUS_IGNORE));
            CHECK_OK(MPI_Iprobe(PREVIOUS, 0, WORLD, &found, MPI_STATUS_IGNORE));
            CHECK_EQUAL(found, !withdrawn);
            if (found)
                CHECK_OK(MPI_Recv(in, LARGE, MPI_BYTE, PREVIOUS, 0, WORLD, MPI_STATUS_IGNORE));
            CHECK_OK(MPI_Barrier(WORLD));
        }
    free(in);
}

TEST(what_is_matched_is_not_cancelled)
{
    for (int i = 0; i < COUNT_OF(SIZES); i++) {
        char *in = new_blank(SIZES[i]);
        MPI_Request receive, send;
        CHECK_OK(MPI_Irecv(in, SIZES[i], MPI_BYTE, PREVIOUS, 0, WORLD, &receive));
        CHECK_OK(MPI_Barrier(WORLD));
        CHECK_OK(MPI_Issend(pattern(i), SIZES[i], MPI_BYTE, NEXT, 0, WORLD, &send));
        ring_catch_up();
        CHECK(!cancel(&send));
        CHECK(!cancel(&receive));
        CHECK_ARRIVED(in, SIZES[i], i);
        free(in);
    }
}

TEST(a_send_receive_can_be_cancelled)
{
    char *data = new_blank(LARGE);
    MPI_Request request;
    CHECK_OK(MPI_Isendrecv_replace_c(data, LARGE, MPI_BYTE, NEXT, 0, PREVIOUS, 1, WORLD, &request));
    CHECK(cancel(&request));
    free(data);
}

TEST(freed_requests_still_deliver)
{
    for (int i = 0; i < COUNT_OF(SIZES); i++) {
        char *in = new_blank(SIZES[i]);
        MPI_Request requests[2];
        CHECK_OK(MPI_Isend(pattern(0), SIZES[i], MPI_BYTE, NEXT, 0, WORLD, &requests[0]));
        CHECK_OK(MPI_Ssend_init(pattern(1), SIZES[i], MPI_BYTE, NEXT, 0, WORLD, &requests[1]));
        CHECK_OK(MPI_Start(&requests[1]));
        for (int seed = 0; seed < 2; seed++) {
            CHECK_OK(MPI_Request_free(&requests[seed]));
            CHECK(requests[seed] == MPI_REQUEST_NULL);
            CHECK_OK(MPI_Recv(in, SIZES[i], MPI_BYTE, PREVIOUS, 0, WORLD, MPI_STATUS_IGNORE));
            CHECK_ARRIVED(in, SIZES[i], seed);
        }
        free(in);
    }
}

TEST(requests_outlive_their_communicator_and_datatype)
{
    enum { ELEMENTS = 100000, BYTES = ELEMENTS * GAPPED_SIZE };
    char *out = new_gapped(ELEMENTS, BYTES, 0);
    char *in[] = {new_gapped(ELEMENTS, 0, 0), new_gapped(ELEMENTS, 0, 0)};
    MPI_Datatype gapped = new_gapped_type();
    MPI_Comm comm;
    MPI_Request requests[4];
    MPI_Message message;
    CHECK_OK(MPI_Comm_dup(WORLD, &comm));
    CHECK_OK(MPI_Recv_init(in[0], ELEMENTS, gapped, PREVIOUS, 0, comm, &requests[0]));
    CHECK_OK(MPI_Send_init(out, ELEMENTS, gapped, NEXT, 0, comm, &requests[1]));
    CHECK_OK(MPI_Isend(out, ELEMENTS, gapped, NEXT, 1, comm, &requests[2]));
    CHECK_OK(MPI_Mprobe(PREVIOUS, 1, comm, &message, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Comm_free(&comm));
    CHECK_OK(MPI_Imrecv(in[1], ELEMENTS, gapped, &message, &requests[3]));
    CHECK_OK(MPI_Type_free(&gapped));
    CHECK_OK(MPI_Startall(2, requests));
    CHECK_OK(MPI_Waitall(4, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < 2; i++) {
        CHECK(!memcmp(in[i], out, ELEMENTS * GAPPED_EXTENT));
        CHECK_OK(MPI_Request_free(&requests[i]));
        free(in[i]);
    }
    free(out);
}

/* Ends the program itself, so that no call before MPI_Finalize moves anything along. */
TEST_ON_REQUEST(finalize_delivers_what_was_given_up)
{
    enum { MESSAGES = 40 };
    char *in[MESSAGES];
    MPI_Request request;
    CHECK_OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    for (int i = 0; i < MESSAGES; i++) {
        in[i] = new_blank(LARGE);
        CHECK_OK(MPI_Irecv(in[i], LARGE, MPI_BYTE, PREVIOUS, 0, WORLD, &request));
        CHECK_OK(MPI_Request_free(&request));
    }
    for (int i = 0; i < MESSAGES; i++) {
        CHECK_OK((i % 2 ? MPI_Isend : MPI_Ibsend)(pattern(i), LARGE, MPI_BYTE, NEXT, 0, WORLD,
                                                  &request));
        CHECK_OK(MPI_Request_free(&request));
    }
    CHECK_OK(MPI_Finalize());
    for (int i = 0; i < MESSAGES; i++) {
        CHECK_ARRIVED(in[i], LARGE, i);
        free(in[i]);
    }
    exit(0);
}
