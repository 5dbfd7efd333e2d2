/* Buffered sends, and the buffers that processes and communicators attach for them. */
#include "mpi/p2p/ring.h"

enum { SLOT = LARGE + MPI_BSEND_OVERHEAD };

static char space[3 * SLOT];

/* Spoils the message as soon as the call returns. */
static int send_buffered(int seed, MPI_Comm comm)
{
    static char out[LARGE];
    memcpy(out, pattern(seed), LARGE);
    int code = MPI_Bsend(out, LARGE, MPI_BYTE, NEXT, seed, comm);
    memset(out, 0, LARGE);
    return code;
}

static void receive(int seed, MPI_Comm comm)
{
    char *in = new_blank(LARGE);
    CHECK_OK(MPI_Recv(in, LARGE, MPI_BYTE, PREVIOUS, seed, comm, MPI_STATUS_IGNORE));
    CHECK_ARRIVED(in, LARGE, seed);
    free(in);
}

/* Returns when the next rank has finished the receives that come before its own call. */
static void hear_from_receiver(void)
{
    CHECK_OK(MPI_Sendrecv(NULL, 0, MPI_BYTE, PREVIOUS, 99, NULL, 0, MPI_BYTE, NEXT, 99, WORLD,
                          MPI_STATUS_IGNORE));
}

static void detach(const void *expected_address, int expected_size)
{
    void *address;
    int size;
    CHECK_OK(MPI_Buffer_detach(&address, &size));
    CHECK(address == expected_address);
    CHECK_EQUAL(size, expected_size);
}

TEST(a_buffer_holds_its_messages_and_no_more)
{
    CHECK_OK(MPI_Buffer_attach(space, sizeof space));
    for (int seed = 0; seed < 3; seed++)
        CHECK_OK(send_buffered(seed, WORLD));
    CHECK_ERROR(send_buffered(3, WORLD), MPI_ERR_BUFFER);
    CHECK_OK(MPI_Barrier(WORLD));
    receive(1, WORLD);
    hear_from_receiver();
    CHECK_OK(send_buffered(3, WORLD));
    receive(3, WORLD);
    receive(0, WORLD);
    receive(2, WORLD);
    detach(space, sizeof space);
}

TEST(a_buffered_send_needs_a_buffer)
{
    void *address;
    int size = 0;
    MPI_Request request;
    CHECK_ERROR(MPI_Bsend(&size, 1, MPI_INT, NEXT, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Buffer_detach(&address, &size), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Buffer_attach(space, -1), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Buffer_attach(NULL, 10), MPI_ERR_BUFFER);

    CHECK_OK(MPI_Bsend_init(pattern(0), LARGE, MPI_BYTE, NEXT, 0, WORLD, &request));
    CHECK_ERROR(MPI_Start(&request), MPI_ERR_BUFFER);
    CHECK_OK(MPI_Buffer_attach_c(space, SLOT));
    CHECK_ERROR(MPI_Buffer_attach(space, SLOT), MPI_ERR_BUFFER);
    CHECK_OK(MPI_Start(&request));
    CHECK(is_done(request));
    CHECK_OK(MPI_Request_free(&request));
    receive(0, WORLD);
    detach(space, SLOT);
}

TEST(a_communicator_uses_its_own_buffer_first)
{
    MPI_Comm comm;
    CHECK_OK(MPI_Comm_dup(WORLD, &comm));
    CHECK_OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, -5));
    CHECK_OK(MPI_Comm_attach_buffer(comm, space, SLOT));
    CHECK_OK(send_buffered(0, comm));
    CHECK_ERROR(send_buffered(1, comm), MPI_ERR_BUFFER);
    CHECK_OK(MPI_Barrier(WORLD));
    receive(0, comm);

    void *address;
    MPI_Count size;
    CHECK_OK(MPI_Comm_detach_buffer_c(comm, &address, &size));
    CHECK(address == space && size == SLOT);
    for (int seed = 0; seed < 5; seed++)
        CHECK_OK(send_buffered(seed, comm));
    for (int seed = 4; seed >= 0; seed--)
        receive(seed, comm);
    detach(MPI_BUFFER_AUTOMATIC, 0);
    CHECK_OK(MPI_Comm_free(&comm));
}

TEST(a_flush_waits_for_earlier_messages_only)
{
    for (int own = 0; own < 2; own++) {
        MPI_Comm comm;
        MPI_Request flush;
        CHECK_OK(MPI_Comm_dup(WORLD, &comm));
        CHECK_OK(own ? MPI_Comm_attach_buffer_c(comm, space, 2 * SLOT)
                     : MPI_Buffer_attach(space, 2 * SLOT));
        CHECK_OK(send_buffered(0, comm));
        CHECK_OK(own ? MPI_Comm_iflush_buffer(comm, &flush) : MPI_Buffer_iflush(&flush));
        CHECK_OK(send_buffered(1, comm));
        CHECK(!is_done(flush));
        CHECK_OK(MPI_Barrier(WORLD));
        receive(0, comm);
        CHECK_OK(MPI_Wait(&flush, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Barrier(WORLD));
        receive(1, comm);
        CHECK_OK(own ? MPI_Comm_flush_buffer(comm) : MPI_Buffer_flush());
        for (int seed = 2; seed < 4; seed++)
            CHECK_OK(send_buffered(seed, comm));
        receive(2, comm);
        receive(3, comm);
        if (!own)
            detach(space, 2 * SLOT);
        CHECK_OK(MPI_Comm_free(&comm));
    }
}

TEST(buffered_messages_outlive_their_communicator)
{
    enum { ELEMENTS = 100000, BYTES = ELEMENTS * GAPPED_SIZE };
    char *out = new_gapped(ELEMENTS, BYTES, 0), *in = new_blank(BYTES);
    MPI_Datatype gapped = new_gapped_type();
    MPI_Comm comm;
    MPI_Message message;
    CHECK_OK(MPI_Comm_dup(WORLD, &comm));
    CHECK_OK(MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0));
    CHECK_OK(MPI_Bsend(out, ELEMENTS, gapped, NEXT, 0, comm));
    free(out);
    CHECK_OK(MPI_Mprobe(PREVIOUS, 0, comm, &message, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Comm_free(&comm));
    CHECK_OK(MPI_Mrecv(in, BYTES, MPI_BYTE, &message, MPI_STATUS_IGNORE));
    CHECK_ARRIVED(in, BYTES, 0);
    CHECK_OK(MPI_Type_free(&gapped));
    free(in);
}
