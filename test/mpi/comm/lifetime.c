/* What a communicator inherits, how long it lives, and how many there may be. */
#include <malloc.h>
#include <pthread.h>
#include <string.h>

#include "members.h"

#define WORLD MPI_COMM_WORLD

/* Sends on each, and receives in the opposite order: shared contexts would swap the messages. */
static void check_separate(const MPI_Comm *comms, int count)
{
    int next = (world_rank + 1) % world_size, *numbers = malloc(count * sizeof *numbers);
    MPI_Request *sends = malloc(count * sizeof *sends);
    for (int i = 0; i < count; i++) {
        numbers[i] = i;
        CHECK_OK(MPI_Isend(&numbers[i], 1, MPI_INT, next, 0, comms[i], &sends[i]));
    }
    for (int i = count - 1, heard; i >= 0; i--) {
        CHECK_OK(MPI_Recv(&heard, 1, MPI_INT, MPI_ANY_SOURCE, 0, comms[i], MPI_STATUS_IGNORE));
        CHECK_EQUAL(heard, i);
    }
    CHECK_OK(MPI_Waitall(count, sends, MPI_STATUSES_IGNORE));
    free(numbers);
    free(sends);
}

/* Odd ranks take the two parents in the opposite order. */
TEST(many_duplications_may_be_outstanding)
{
    enum { COUNT = 400 };
    MPI_Comm parents[2] = {WORLD}, comms[COUNT];
    MPI_Request requests[COUNT];
    CHECK_OK(MPI_Comm_dup(WORLD, &parents[1]));
    for (int step = 0; step < COUNT; step++) {
        int i = (step + world_rank % 2 * COUNT / 2) % COUNT;
        CHECK_OK(MPI_Comm_idup(parents[i / (COUNT / 2)], &comms[i], &requests[i]));
    }
    CHECK_OK(MPI_Comm_free(&parents[1]));
    CHECK_OK(MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE));
    check_separate(comms, COUNT);
    for (int i = 0; i < COUNT; i++)
        CHECK_OK(MPI_Comm_free(&comms[i]));
}

/* Rank 0 starts last, so the others' duplicates cannot be ready. */
TEST(a_duplicate_is_no_communicator_until_it_is_ready)
{
    MPI_Comm comm;
    MPI_Request request;
    for (int rank = 1; world_rank == 0 && rank < world_size; rank++)
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Comm_idup(WORLD, &comm, &request));
    if (world_rank > 0) {
        CHECK_ERROR(MPI_Barrier(comm), MPI_ERR_COMM);
        CHECK_OK(MPI_Comm_set_errhandler(comm, MPI_ERRORS_ABORT));
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD));
    }
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    MPI_Errhandler handler;
    CHECK_OK(MPI_Comm_get_errhandler(comm, &handler));
    CHECK(handler == (world_rank > 0 ? MPI_ERRORS_ABORT : MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN));
    consume_comm(comm, EVERYBODY, NOBODY);
}

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* All of them carry a message and a collective while all are alive. */
TEST_ON_REQUEST(a_hundred_thousand_small_communicators)
{
    enum { COUNT = 100000, BYTES_EACH = 1024 };
    static MPI_Comm comms[COUNT];
    size_t before = heap_in_use();
    for (int i = 0; i < COUNT; i++) {
        CHECK_OK(i % 2 ? MPI_Comm_dup(WORLD, &comms[i]) : MPI_Comm_split(WORLD, 0, 0, &comms[i]));
        int total;
        CHECK_OK(MPI_Allreduce(&i, &total, 1, MPI_INT, MPI_SUM, comms[i]));
        CHECK_EQUAL(total, i * world_size);
    }
    size_t each = (heap_in_use() - before) / COUNT;
    if (each > BYTES_EACH)
        FAIL("a communicator takes %zu bytes", each);
    check_separate(comms, COUNT);
    for (int i = 0; i < COUNT; i++)
        CHECK_OK(MPI_Comm_free(&comms[i]));
}

TEST(a_freed_communicator_finishes_its_messages)
{
    enum { COUNT = 100000 };
    static int sent[COUNT], received[COUNT], buffered;
    int next = (world_rank + 1) % world_size, previous = (world_rank + world_size - 1) % world_size;
    MPI_Comm comm, stale;
    MPI_Request requests[3];
    sent[COUNT - 1] = world_rank;
    CHECK_OK(MPI_Comm_dup(WORLD, &comm));
    CHECK_OK(MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0));
    CHECK_OK(MPI_Bsend(&world_rank, 1, MPI_INT, next, 1, comm));
    CHECK_OK(MPI_Irecv(&buffered, 1, MPI_INT, previous, 1, comm, &requests[0]));
    CHECK_OK(MPI_Irecv(received, COUNT, MPI_INT, previous, 0, comm, &requests[1]));
    CHECK_OK(MPI_Issend(sent, COUNT, MPI_INT, next, 0, comm, &requests[2]));
    stale = comm;
    CHECK_OK(MPI_Comm_free(&comm));
    CHECK_ERROR(MPI_Barrier(stale), MPI_ERR_COMM);
    CHECK_OK(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
    CHECK(buffered == previous && received[COUNT - 1] == previous);
}

static int copy_or_fail(MPI_Comm comm, int key, void *state, void *value, void *copy, int *keep)
{
    (void)comm, (void)key;
    *(void **)copy = value;
    *keep = true;
    return *(int *)state;
}

static int delete_or_fail(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value;
    return *(int *)state;
}

static void *attribute_of(MPI_Comm comm, int key)
{
    void *value;
    int found;
    CHECK_OK(MPI_Comm_get_attr(comm, key, &value, &found));
    return found ? value : NULL;
}

TEST(only_duplicates_inherit_attributes_but_all_inherit_the_error_handler)
{
    int key, verdict = MPI_SUCCESS, early, late;
    MPI_Comm parent, comms[4];
    MPI_Request request;
    MPI_Errhandler handler;
    CHECK_OK(MPI_Comm_create_keyval(copy_or_fail, delete_or_fail, &key, &verdict));
    CHECK_OK(MPI_Comm_dup(WORLD, &parent));
    CHECK_OK(MPI_Comm_set_errhandler(parent, MPI_ERRORS_ABORT));
    CHECK_OK(MPI_Comm_set_attr(parent, key, &early));
    CHECK_OK(MPI_Comm_idup(parent, &comms[0], &request));
    CHECK_OK(MPI_Comm_set_attr(parent, key, &late));
    CHECK_OK(MPI_Comm_dup(parent, &comms[1]));
    CHECK_OK(MPI_Comm_split(parent, 0, 0, &comms[2]));
    CHECK_OK(MPI_Cart_create(parent, 1, &world_size, (int[]){false}, 0, &comms[3]));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    for (int i = 0; i < 4; i++) {
        CHECK(attribute_of(comms[i], key) == (i == 0 ? &early : i == 1 ? &late : NULL));
        CHECK_OK(MPI_Comm_get_errhandler(comms[i], &handler));
        CHECK(handler == MPI_ERRORS_ABORT);
        CHECK_OK(MPI_Comm_free(&comms[i]));
    }
    CHECK_OK(MPI_Comm_free(&parent));
    CHECK_OK(MPI_Comm_free_keyval(&key));
}

/* It fails on rank 0 alone, and the others do not wait for ever. */
TEST(a_failing_callback_fails_only_its_own_rank)
{
    int key, verdict = world_rank == 0 ? MPI_ERR_OTHER : MPI_SUCCESS;
    MPI_Comm parent, comms[2];
    MPI_Request request = MPI_REQUEST_NULL;
    CHECK_OK(MPI_Comm_create_keyval(copy_or_fail, delete_or_fail, &key, &verdict));
    CHECK_OK(MPI_Comm_dup(WORLD, &parent));
    CHECK_OK(MPI_Comm_set_attr(parent, key, &key));
    CHECK_ERROR(MPI_Comm_idup(parent, &comms[0], &request), verdict);
    CHECK_ERROR(MPI_Comm_dup(parent, &comms[1]), verdict);
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    for (int i = 0; i < 2; i++)
        CHECK_ERROR(MPI_Comm_free(&comms[i]), world_rank == 0 ? MPI_ERR_COMM : MPI_SUCCESS);
    verdict = MPI_ERR_OTHER;
    CHECK_ERROR(MPI_Comm_free(&parent), MPI_ERR_OTHER);
    verdict = MPI_SUCCESS;
    consume_comm(parent, EVERYBODY, NOBODY);
    CHECK_OK(MPI_Comm_free_keyval(&key));
}

static void check_hint(MPI_Comm comm, const char *key, const char *expected)
{
    MPI_Info info;
    char value[64] = "";
    int length = sizeof value, found;
    CHECK_OK(MPI_Comm_get_info(comm, &info));
    CHECK_OK(MPI_Info_get_string(info, key, &length, value, &found));
    CHECK(expected ? found && !strcmp(value, expected) : !found);
    CHECK_OK(MPI_Info_free(&info));
}

TEST(hints_are_kept_but_not_inherited)
{
    const char *tag = "mpi_assert_no_any_tag", *length = "mpi_assert_exact_length";
    MPI_Info info;
    MPI_Comm comms[3];
    MPI_Request request;
    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, tag, "true"));
    CHECK_OK(MPI_Info_set(info, "unheard_of", "true"));
    CHECK_OK(MPI_Comm_dup_with_info(WORLD, info, &comms[0]));
    CHECK_OK(MPI_Comm_idup_with_info(WORLD, info, &comms[1], &request));
    CHECK_OK(MPI_Info_delete(info, tag));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Comm_dup(comms[0], &comms[2]));
    CHECK_OK(MPI_Info_set(info, length, "true"));
    CHECK_OK(MPI_Comm_set_info(comms[0], info));
    CHECK_OK(MPI_Info_free(&info));
    for (int i = 0; i < 3; i++) {
        check_hint(comms[i], tag, i < 2 ? "true" : "false");
        check_hint(comms[i], length, i == 0 ? "true" : "false");
        check_hint(comms[i], "unheard_of", NULL);
        CHECK_OK(MPI_Comm_free(&comms[i]));
    }
}

enum { THREADS = 4 };

struct worker {
    pthread_t thread;
    int number;
    MPI_Comm parent;
};

/* Each has a parent of its own; or, where the standard allows it, a tag of its own. */
static void *construct(void *argument)
{
    const struct worker *worker = argument;
    const char name[] = {(char)('a' + worker->number), '\0'};
    struct members mine = members_between(world_rank % 2, world_size, 2);
    struct members others = members_between(1 - world_rank % 2, world_size, 2);
    MPI_Group group = members_group(EVERYBODY);
    for (int round = 0; round < 15; round++) {
        MPI_Comm comms[4], half, inter;
        MPI_Request request;
        CHECK_OK(MPI_Comm_idup(worker->parent, &comms[0], &request));
        CHECK_OK(MPI_Comm_dup(worker->parent, &comms[1]));
        CHECK_OK(MPI_Comm_create_group(WORLD, group, worker->number, &comms[2]));
        CHECK_OK(
            MPI_Comm_create_from_group(group, name, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comms[3]));
        CHECK_OK(MPI_Comm_split(worker->parent, world_rank % 2, 0, &half));
        if (others.size) {
            CHECK_OK(MPI_Intercomm_create(half, 0, WORLD, others.ranks[0], worker->number, &inter));
            consume_comm(inter, mine, others);
        }
        consume_comm(half, mine, NOBODY);
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        for (int i = 0; i < 4; i++)
            consume_comm(comms[i], EVERYBODY, NOBODY);
    }
    CHECK_OK(MPI_Group_free(&group));
    return NULL;
}

TEST_ON_REQUEST(threads_construct_at_once)
{
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i].number = i;
        CHECK_OK(MPI_Comm_dup(WORLD, &workers[i].parent));
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&workers[i].thread, NULL, construct, &workers[i]) == 0);
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_join(workers[i].thread, NULL) == 0);
        CHECK_OK(MPI_Comm_free(&workers[i].parent));
    }
}
