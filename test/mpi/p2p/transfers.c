/* The bytes arrive: at every size, in every mode and layout, whichever end comes first. */
#include "mpi/p2p/ring.h"

enum { TAG = 7 };

enum order { RECEIVE_FIRST, SEND_FIRST, PROBE_FIRST, ORDERS };

struct side {
    void *data;
    int count;
    MPI_Datatype type;
};

/* Returns the code of the receive. */
static int pass_on(struct side out, struct side in, enum order order, MPI_Status *status)
{
    MPI_Request request;
    if (order == RECEIVE_FIRST) {
        CHECK_OK(MPI_Irecv(in.data, in.count, in.type, PREVIOUS, TAG, WORLD, &request));
        CHECK_OK(MPI_Barrier(WORLD));
        CHECK_OK(MPI_Send(out.data, out.count, out.type, NEXT, TAG, WORLD));
        return MPI_Wait(&request, status);
    }
    int code;
    CHECK_OK(MPI_Isend(out.data, out.count, out.type, NEXT, TAG, WORLD, &request));
    if (order == SEND_FIRST) {
        ring_catch_up();
        code = MPI_Recv(in.data, in.count, in.type, PREVIOUS, TAG, WORLD, status);
    } else {
        MPI_Message message;
        CHECK_OK(MPI_Mprobe(PREVIOUS, TAG, WORLD, &message, MPI_STATUS_IGNORE));
        code = MPI_Mrecv(in.data, in.count, in.type, &message, status);
        CHECK(message == MPI_MESSAGE_NULL);
    }
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    return code;
}

static struct side bytes_of(const char *data, int bytes)
{
    return (struct side){(void *)data, bytes, MPI_BYTE};
}

static void pass_bytes(int bytes, int room, enum order order)
{
    char *in = new_blank(room);
    MPI_Status status;
    int code =
        pass_on(bytes_of(pattern(bytes + world_rank), bytes), bytes_of(in, room), order, &status);
    int fitting = bytes < room ? bytes : room;
    CHECK_ERROR(code, bytes > room ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    CHECK_STATUS(&status, PREVIOUS, TAG, fitting);
    CHECK_ARRIVED(in, fitting, bytes + PREVIOUS);
    free(in);
}

TEST(every_small_size_arrives)
{
    for (int bytes = 0; bytes <= 200; bytes++)
        for (int order = 0; order < ORDERS; order++)
            pass_bytes(bytes, bytes, order);
}

/* A protocol's limit is a power of two, or lies a header below one. */
TEST(sizes_around_powers_of_two_arrive)
{
    for (int power = 256; power <= 4 * MiB; power *= 2)
        for (int below = 0; below <= (power <= 64 * KiB ? 96 : 0); below += 8)
            for (int bytes = power - below - 1; bytes <= power - below + 1; bytes++)
                pass_bytes(bytes, bytes, (bytes + below / 8) % ORDERS);
}

TEST(a_short_message_leaves_the_rest_alone)
{
    for (int i = 0; i < COUNT_OF(SIZES); i++)
        for (int order = 0; order < ORDERS; order++)
            pass_bytes(SIZES[i], LARGE + 100, order);
}

TEST(a_long_message_is_truncated_in_every_protocol)
{
    for (int i = 1; i < COUNT_OF(SIZES); i++)
        for (int order = 0; order < ORDERS; order++) {
            pass_bytes(SIZES[i], SIZES[i] - 1, order);
            pass_bytes(SIZES[i], SIZES[i - 1], order);
            pass_bytes(SIZES[i], 0, order);
        }
}

/* A message may end within the receiver's last element, or past it. */
static void pass_into_gaps(struct side out, int bytes, int elements, MPI_Datatype gapped,
                           enum order order)
{
    int fitting = bytes < elements * GAPPED_SIZE ? bytes : elements * GAPPED_SIZE;
    char *in = new_gapped(elements, 0, 0), *expected = new_gapped(elements, fitting, PREVIOUS);
    MPI_Status status;
    CHECK_ERROR(pass_on(out, (struct side){in, elements, gapped}, order, &status),
                fitting < bytes ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    CHECK_STATUS(&status, PREVIOUS, TAG, fitting);
    CHECK(!memcmp(in, expected, elements * GAPPED_EXTENT + GUARD_BYTES));
    free(in);
    free(expected);
}

TEST(either_end_may_have_gaps)
{
    MPI_Datatype gapped = new_gapped_type();
    for (int i = 1; i < COUNT_OF(SIZES); i++) {
        int elements = SIZES[i] / GAPPED_SIZE + 1, bytes = elements * GAPPED_SIZE;
        struct side out = {new_gapped(elements, bytes, world_rank), elements, gapped};
        for (int order = RECEIVE_FIRST; order <= SEND_FIRST; order++) {
            pass_into_gaps(out, bytes, elements, gapped, order);
            pass_into_gaps(out, bytes, elements - 1, gapped, order);
            pass_into_gaps(bytes_of(pattern(world_rank), bytes - 1), bytes - 1, elements, gapped,
                           order);
            char *in = new_blank(bytes);
            CHECK_OK(pass_on(out, bytes_of(in, bytes), order, MPI_STATUS_IGNORE));
            CHECK_ARRIVED(in, bytes, PREVIOUS);
            free(in);
        }
        free(out.data);
    }
    CHECK_OK(MPI_Type_free(&gapped));
}

TEST(absolute_addresses_work_at_both_ends)
{
    const int bytes = LARGE;
    char *in = new_blank(bytes);
    const char *places[] = {pattern(world_rank), in};
    struct side sides[2] = {{MPI_BOTTOM, 1, NULL}, {MPI_BOTTOM, 1, NULL}};
    for (int i = 0; i < 2; i++) {
        MPI_Aint address;
        CHECK_OK(MPI_Get_address(places[i], &address));
        CHECK_OK(MPI_Type_create_hindexed(1, &bytes, &address, MPI_BYTE, &sides[i].type));
        CHECK_OK(MPI_Type_commit(&sides[i].type));
    }
    CHECK_OK(pass_on(sides[0], sides[1], SEND_FIRST, MPI_STATUS_IGNORE));
    CHECK_ARRIVED(in, bytes, PREVIOUS);
    for (int i = 0; i < 2; i++)
        CHECK_OK(MPI_Type_free(&sides[i].type));
    free(in);
}

static const struct mode {
    __typeof__(MPI_Send) *send;
    __typeof__(MPI_Send_c) *send_c;
    __typeof__(MPI_Isend) *isend, *init;
    __typeof__(MPI_Isend_c) *isend_c, *init_c;
} modes[] = {
    {MPI_Send, MPI_Send_c, MPI_Isend, MPI_Send_init, MPI_Isend_c, MPI_Send_init_c},
    {MPI_Ssend, MPI_Ssend_c, MPI_Issend, MPI_Ssend_init, MPI_Issend_c, MPI_Ssend_init_c},
    {MPI_Rsend, MPI_Rsend_c, MPI_Irsend, MPI_Rsend_init, MPI_Irsend_c, MPI_Rsend_init_c},
    {MPI_Bsend, MPI_Bsend_c, MPI_Ibsend, MPI_Bsend_init, MPI_Ibsend_c, MPI_Bsend_init_c},
};

enum call { SEND, SEND_C, ISEND, ISEND_C, INIT, INIT_C, CALLS };

static void send_by(const struct mode *mode, enum call call, const char *data, int bytes, int to)
{
    MPI_Request request = MPI_REQUEST_NULL;
    bool persistent = call >= INIT;
    if (call == SEND)
        CHECK_OK(mode->send(data, bytes, MPI_BYTE, to, TAG, WORLD));
    else if (call == SEND_C)
        CHECK_OK(mode->send_c(data, bytes, MPI_BYTE, to, TAG, WORLD));
    else if (call == ISEND || call == INIT)
        CHECK_OK((persistent ? mode->init : mode->isend)(data, bytes, MPI_BYTE, to, TAG, WORLD,
                                                         &request));
    else
        CHECK_OK((persistent ? mode->init_c : mode->isend_c)(data, bytes, MPI_BYTE, to, TAG, WORLD,
                                                             &request));
    if (persistent)
        CHECK_OK(MPI_Start(&request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (persistent)
        CHECK_OK(MPI_Request_free(&request));
    CHECK(request == MPI_REQUEST_NULL);
}

TEST(every_mode_delivers_through_every_call)
{
    CHECK_OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    for (int i = 0; i < COUNT_OF(SIZES); i++)
        for (int turn = 0; turn < COUNT_OF(modes) * CALLS; turn++) {
            char *in = new_blank(SIZES[i]);
            MPI_Request receive;
            MPI_Status status;
            CHECK_OK(MPI_Irecv_c(in, SIZES[i], MPI_BYTE, PREVIOUS, TAG, WORLD, &receive));
            CHECK_OK(MPI_Barrier(WORLD));
            send_by(&modes[turn / CALLS], turn % CALLS, pattern(0), SIZES[i], MPI_PROC_NULL);
            send_by(&modes[turn / CALLS], turn % CALLS, pattern(turn), SIZES[i], NEXT);
            CHECK_OK(MPI_Wait(&receive, &status));
            CHECK_STATUS(&status, PREVIOUS, TAG, SIZES[i]);
            CHECK_ARRIVED(in, SIZES[i], turn);
            free(in);
        }
    void *address;
    int size;
    CHECK_OK(MPI_Buffer_detach(&address, &size));
}

TEST(a_synchronous_send_waits_for_its_receive)
{
    for (int i = 0; i < COUNT_OF(SIZES); i++) {
        MPI_Request sends[2];
        CHECK_OK(MPI_Issend(pattern(0), SIZES[i], MPI_BYTE, NEXT, TAG, WORLD, &sends[0]));
        CHECK_OK(MPI_Ssend_init(pattern(1), SIZES[i], MPI_BYTE, NEXT, TAG, WORLD, &sends[1]));
        CHECK_OK(MPI_Start(&sends[1]));
        ring_catch_up();
        CHECK_OK(MPI_Probe(PREVIOUS, TAG, WORLD, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Barrier(WORLD));
        CHECK(!is_done(sends[0]) && !is_done(sends[1]));
        CHECK_OK(MPI_Barrier(WORLD));
        char *in = new_blank(SIZES[i]);
        for (int seed = 0; seed < 2; seed++) {
            CHECK_OK(MPI_Recv_c(in, SIZES[i], MPI_BYTE, PREVIOUS, TAG, WORLD, MPI_STATUS_IGNORE));
            CHECK_ARRIVED(in, SIZES[i], seed);
        }
        CHECK_OK(MPI_Waitall(2, sends, MPI_STATUSES_IGNORE));
        CHECK_OK(MPI_Request_free(&sends[1]));
        free(in);
    }
}

/* Shifts along a line or round the ring, by one of the four send-receive calls. */
static void shift(int bytes, bool wraps, bool replaces, bool blocks)
{
    int to = wraps || NEXT != 0 ? NEXT : MPI_PROC_NULL;
    int from = wraps || world_rank != 0 ? PREVIOUS : MPI_PROC_NULL;
    const char *out = pattern(world_rank);
    char *in = memcpy(new_blank(bytes), out, bytes);
    MPI_Request request;
    MPI_Status status;
    if (replaces && blocks)
        CHECK_OK(MPI_Sendrecv_replace(in, bytes, MPI_BYTE, to, TAG, from, TAG, WORLD, &status));
    else if (replaces)
        CHECK_OK(MPI_Isendrecv_replace(in, bytes, MPI_BYTE, to, TAG, from, TAG, WORLD, &request));
    else if (blocks)
        CHECK_OK(MPI_Sendrecv(out, bytes, MPI_BYTE, to, TAG, in, bytes, MPI_BYTE, from, TAG, WORLD,
                              &status));
    else
        CHECK_OK(MPI_Isendrecv(out, bytes, MPI_BYTE, to, TAG, in, bytes, MPI_BYTE, from, TAG, WORLD,
                               &request));
    if (!blocks)
        CHECK_OK(MPI_Wait(&request, &status));
    bool heard = from != MPI_PROC_NULL;
    CHECK_STATUS(&status, from, heard ? TAG : MPI_ANY_TAG, heard ? bytes : 0);
    CHECK_ARRIVED(in, bytes, heard ? from : world_rank);
    free(in);
}

TEST(send_receive_shifts)
{
    for (int i = 0; i < COUNT_OF(SIZES); i++)
        for (int bits = 0; bits < 8; bits++)
            shift(SIZES[i], bits & 1, bits & 2, bits & 4);
}

TEST(send_receive_replaces_between_gaps)
{
    enum { ELEMENTS = 100000, BYTES = ELEMENTS * GAPPED_SIZE };
    MPI_Datatype gapped = new_gapped_type();
    char *data = new_gapped(ELEMENTS, BYTES, world_rank);
    char *expected = new_gapped(ELEMENTS, BYTES, PREVIOUS);
    CHECK_OK(MPI_Sendrecv_replace_c(data, ELEMENTS, gapped, NEXT, TAG, MPI_ANY_SOURCE, TAG, WORLD,
                                    MPI_STATUS_IGNORE));
    CHECK(!memcmp(data, expected, ELEMENTS * GAPPED_EXTENT + GUARD_BYTES));
    CHECK_OK(MPI_Type_free(&gapped));
    free(data);
    free(expected);
}

TEST(ranks_of_an_intercommunicator_name_the_other_group)
{
    if (world_size == 1)
        return;
    bool alone = world_rank == 0;
    MPI_Comm group, inter;
    CHECK_OK(MPI_Comm_split(WORLD, alone, -world_rank, &group));
    CHECK_OK(MPI_Intercomm_create(group, 0, WORLD, alone ? world_size - 1 : 0, TAG, &inter));
    for (int other = 0; other < (alone ? world_size - 1 : 1); other++) {
        char *in = new_blank(LARGE);
        MPI_Status status;
        CHECK_OK(MPI_Sendrecv(pattern(world_rank), LARGE, MPI_BYTE, other, TAG, in, LARGE, MPI_BYTE,
                              other, MPI_ANY_TAG, inter, &status));
        CHECK_STATUS(&status, other, TAG, LARGE);
        CHECK_ARRIVED(in, LARGE, alone ? world_size - 1 - other : 0);
        free(in);
    }
    CHECK_ERROR(MPI_Send(NULL, 0, MPI_BYTE, alone ? world_size - 1 : 1, TAG, inter), MPI_ERR_RANK);
    CHECK_OK(MPI_Comm_free(&inter));
    CHECK_OK(MPI_Comm_free(&group));
}
