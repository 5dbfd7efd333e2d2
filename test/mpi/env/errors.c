/* Error handlers, codes and messages, and the checks that every entry point shares. */
#include <stdint.h>
#include <string.h>

#include "support/harness.h"

static struct {
    int calls, code;
    MPI_Comm comm;
} seen;

static void note_error(MPI_Comm *comm, int *code, ...)
{
    seen.calls++;
    seen.code = *code;
    seen.comm = *comm;
}

static void watch(MPI_Comm comm, MPI_Comm_errhandler_function *function)
{
    MPI_Errhandler handler;
    CHECK_OK(MPI_Comm_create_errhandler(function, &handler));
    CHECK_OK(MPI_Comm_set_errhandler(comm, handler));
    CHECK_OK(MPI_Errhandler_free(&handler));
    CHECK(handler == MPI_ERRHANDLER_NULL);
    seen.calls = 0;
}

static MPI_Comm watched_comm(MPI_Comm_errhandler_function *function)
{
    MPI_Comm comm;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
    watch(comm, function);
    return comm;
}

static const char *text_of(int code)
{
    static char text[MPI_MAX_ERROR_STRING];
    int length;
    CHECK_OK(MPI_Error_string(code, text, &length));
    CHECK_EQUAL(length, strlen(text));
    return text;
}

#define CHECK_SAYS(call, class, words)                                  \
    do {                                                                \
        int code_ = (call);                                             \
        CHECK_ERROR(code_, class);                                      \
        if (!strstr(text_of(code_), words))                             \
            FAIL("\"%s\" does not hold \"%s\"", text_of(code_), words); \
    } while (0)

TEST(message_names_the_call_and_the_cause)
{
    int value = 0;
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request request;
    CHECK_SAYS(MPI_Send(&value, -7, MPI_INT, 0, 0, world), MPI_ERR_COUNT,
               "MPI_Send: the count is negative (-7)");
    CHECK_SAYS(MPI_Isend_c(&value, -1, MPI_INT, 0, 0, world, &request), MPI_ERR_COUNT,
               "MPI_Isend_c: ");
    CHECK_SAYS(MPI_Comm_rank(world, NULL), MPI_ERR_ARG, "`rank` is NULL");
    CHECK_SAYS(MPI_Irecv(&value, 1, MPI_INT, 0, 0, world, NULL), MPI_ERR_ARG, "`request` is NULL");
}

TEST(bad_buffers_are_refused)
{
    int value = 0;
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Datatype pair;
    CHECK_OK(MPI_Type_contiguous(2, MPI_SHORT, &pair));
    CHECK_SAYS(MPI_Send(&value, 1, pair, 0, 0, world), MPI_ERR_TYPE, "not committed");
    CHECK_OK(MPI_Type_free(&pair));
    CHECK_SAYS(MPI_Send(NULL, 3, MPI_INT, 0, 0, world), MPI_ERR_BUFFER, "12 bytes");
    CHECK_SAYS(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, world), MPI_ERR_BUFFER, "MPI_IN_PLACE");
    CHECK_ERROR(MPI_Send_c(&value, INT64_MAX / 4 + 1, MPI_INT, 0, 0, world), MPI_ERR_COUNT);
    CHECK_OK(MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, world));
}

TEST(null_stale_and_garbage_handles_are_told_apart)
{
    int size;
    MPI_Comm comm, next;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
    MPI_Comm stale = comm;
    CHECK_OK(MPI_Comm_free(&comm));
    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &next)); /* may take the place of the freed one */
    CHECK_SAYS(MPI_Comm_size(comm, &size), MPI_ERR_COMM, "MPI_COMM_NULL");
    CHECK_SAYS(MPI_Comm_size(stale, &size), MPI_ERR_COMM, "has been freed");
    CHECK_SAYS(MPI_Comm_size((MPI_Comm)MPI_INT, &size), MPI_ERR_COMM, "not the handle");
    CHECK_OK(MPI_Comm_free(&next));

    void *garbage[] = {NULL, &size, (void *)0x44000000, (void *)UINTPTR_MAX, MPI_COMM_WORLD};
    for (size_t i = 0; i < sizeof garbage / sizeof *garbage; i++) {
        CHECK_ERROR(MPI_Type_size(garbage[i], &size), MPI_ERR_TYPE);
        CHECK_ERROR(MPI_Group_size(garbage[i], &size), MPI_ERR_GROUP);
        CHECK_ERROR(MPI_Op_commutative(garbage[i], &size), MPI_ERR_OP);
        CHECK_ERROR(MPI_Info_get_nkeys(garbage[i], &size), MPI_ERR_INFO);
        CHECK_ERROR(MPI_Comm_set_errhandler(MPI_COMM_SELF, garbage[i]), MPI_ERR_ERRHANDLER);
    }
}

TEST(old_code_keeps_its_class)
{
    int size, first = MPI_Comm_size(MPI_COMM_NULL, &size);
    for (int i = 0; i < 1000; i++) {
        int code = MPI_Type_size(MPI_DATATYPE_NULL, &size);
        CHECK(code > MPI_SUCCESS && code <= MPI_ERR_LASTCODE);
        CHECK_SAYS(code, MPI_ERR_TYPE, "MPI_Type_size: ");
        CHECK_SAYS(first, MPI_ERR_COMM, i < 100 ? "MPI_Comm_size: " : "communicator");
    }
}

TEST(each_class_is_its_own_code_with_its_own_text)
{
    char previous[MPI_MAX_ERROR_STRING] = "";
    for (int class = MPI_SUCCESS; class <= MPI_ERR_ABI; class ++) {
        CHECK_ERROR(class, class);
        CHECK(*text_of(class) && strcmp(text_of(class), previous) != 0);
        strcpy(previous, text_of(class));
    }
    int class;
    CHECK_ERROR(MPI_Error_class(-1, &class), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Error_class(INT32_MAX, &class), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Error_string(INT32_MIN, previous, &class), MPI_ERR_ARG);
}

TEST(handler_gets_the_communicator_and_the_code)
{
    MPI_Comm comm = watched_comm(note_error), child;
    int code = MPI_Send(&child, 1, MPI_DATATYPE_NULL, 0, 0, comm);
    CHECK_ERROR(code, MPI_ERR_TYPE);
    CHECK(seen.calls == 1 && seen.comm == comm && seen.code == code);

    CHECK_OK(MPI_Comm_dup(comm, &child));
    CHECK_OK(MPI_Comm_free(&comm));
    CHECK_OK(MPI_Comm_call_errhandler(child, MPI_ERR_OTHER));
    CHECK(seen.calls == 2 && seen.comm == child && seen.code == MPI_ERR_OTHER);
    CHECK_OK(MPI_Comm_free(&child));
}

TEST(error_without_a_communicator_goes_to_self)
{
    int size;
    watch(MPI_COMM_SELF, note_error);
    CHECK_ERROR(MPI_Type_size(MPI_DATATYPE_NULL, &size), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Comm_size(MPI_COMM_NULL, &size), MPI_ERR_COMM);
    CHECK(seen.calls == 2 && seen.comm == MPI_COMM_SELF);
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
}

TEST(error_goes_to_a_handler_among_the_arguments)
{
    MPI_Errhandler handler;
    MPI_Comm comm;
    seen.calls = 0;
    CHECK_OK(MPI_Comm_create_errhandler(note_error, &handler));
    CHECK_ERROR(MPI_Comm_create_from_group(MPI_GROUP_NULL, "tag", MPI_INFO_NULL, handler, &comm),
                MPI_ERR_GROUP);
    CHECK(seen.calls == 1 && seen.comm == MPI_COMM_NULL);
    CHECK_OK(MPI_Errhandler_free(&handler));
}

/* A receive that will be truncated, and that holds the last reference to its communicator. */
static MPI_Request doomed_receive(void)
{
    static int sent[2], received;
    MPI_Comm comm = watched_comm(note_error);
    MPI_Request request;
    CHECK_OK(MPI_Irecv(&received, 1, MPI_INT, 0, 0, comm, &request));
    CHECK_OK(MPI_Send(sent, 2, MPI_INT, 0, 0, comm));
    CHECK_OK(MPI_Comm_free(&comm));
    return request;
}

TEST(request_fails_on_its_freed_communicator)
{
    MPI_Request request = doomed_receive();
    CHECK_SAYS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "MPI_Wait: ");
    int size;
    CHECK_ERROR(MPI_Comm_size(MPI_COMM_NULL, &size), MPI_ERR_COMM); /* the blame is spent */
    CHECK_EQUAL(seen.calls, 1);
}

TEST(handler_gets_the_code_from_the_status)
{
    MPI_Request request = doomed_receive();
    MPI_Status status;
    CHECK_EQUAL(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
    CHECK_ERROR(status.MPI_ERROR, MPI_ERR_TRUNCATE);
    CHECK(seen.calls == 1 && seen.code == status.MPI_ERROR);
}

static void replace_self_and_fail(MPI_Comm *comm, int *code, ...)
{
    note_error(comm, code);
    CHECK_OK(MPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN));
    CHECK_ERROR(MPI_Comm_rank(*comm, NULL), MPI_ERR_ARG);
}

TEST(handler_may_call_mpi)
{
    MPI_Comm comm = watched_comm(replace_self_and_fail);
    CHECK_SAYS(MPI_Comm_size(comm, NULL), MPI_ERR_ARG, "MPI_Comm_size: ");
    CHECK_EQUAL(seen.calls, 1);
    CHECK_OK(MPI_Comm_free(&comm));
}

TEST(freeing_a_handler_too_often_spares_its_communicator)
{
    MPI_Comm comm = watched_comm(note_error);
    MPI_Errhandler handler, copy;
    CHECK_OK(MPI_Comm_get_errhandler(comm, &handler));
    copy = handler;
    CHECK_OK(MPI_Errhandler_free(&handler));
    CHECK_ERROR(MPI_Errhandler_free(&copy), MPI_ERR_ERRHANDLER);
    CHECK_OK(MPI_Comm_call_errhandler(comm, MPI_ERR_IO));
    CHECK_EQUAL(seen.calls, 1);
    CHECK_OK(MPI_Comm_free(&comm));

    CHECK_OK(MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler));
    CHECK(handler == MPI_ERRORS_RETURN);
    CHECK_OK(MPI_Errhandler_free(&handler));
    CHECK_ERROR(MPI_Errhandler_free(&handler), MPI_ERR_ERRHANDLER);
}

static int last_used_code(void)
{
    int *value, flag;
    CHECK_OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &value, &flag));
    return *value;
}

TEST(users_add_and_remove_classes_codes_and_strings)
{
    int class, code, other;
    CHECK_OK(MPI_Add_error_class(&class));
    CHECK(class > MPI_ERR_LASTCODE && last_used_code() == class);
    CHECK_OK(MPI_Add_error_code(class, &code));
    CHECK_OK(MPI_Add_error_code(MPI_ERR_IO, &other));
    CHECK_ERROR(other, MPI_ERR_IO);
    CHECK(!*text_of(code));
    CHECK_OK(MPI_Add_error_string(code, "first"));
    CHECK_OK(MPI_Add_error_string(code, "second"));
    CHECK_SAYS(code, class, "second");

    char endless[MPI_MAX_ERROR_STRING + 1] = {0};
    memset(endless, 'x', MPI_MAX_ERROR_STRING);
    CHECK_ERROR(MPI_Add_error_string(code, endless), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Add_error_string(MPI_ERR_IO, "mine"), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Add_error_code(code, &other), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Remove_error_class(class), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Remove_error_class(other), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Remove_error_code(code), MPI_ERR_ARG);

    CHECK_OK(MPI_Remove_error_string(code));
    CHECK_OK(MPI_Remove_error_code(code));
    CHECK_OK(MPI_Remove_error_code(other));
    CHECK_OK(MPI_Remove_error_class(class));
    CHECK_ERROR(MPI_Error_class(code, &class), MPI_ERR_ARG);
    CHECK_EQUAL(last_used_code(), MPI_ERR_LASTCODE);
}
