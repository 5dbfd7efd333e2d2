/* The program's functions get MPICH's handles, statuses and codes. */
#include <stddef.h>

#include "support/harness.h"

static struct {
    MPI_Datatype type;
    MPI_Comm comm;
    int key, code;
} seen;

static void add_pairs(void *in, void *inout, int *count, MPI_Datatype *type)
{
    seen.type = *type;
    for (int i = 0; i < 2 * *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

TEST(an_operator_gets_its_datatype)
{
    MPI_Op op;
    MPI_Datatype types[] = {MPI_2INT, MPI_DATATYPE_NULL};
    CHECK_OK(MPI_Type_contiguous(2, MPI_INT, &types[1]));
    CHECK_OK(MPI_Type_commit(&types[1]));
    CHECK_OK(MPI_Op_create(add_pairs, 1, &op));
    for (int i = 0; i < 2; i++) {
        int sum[] = {10, 20};
        CHECK_OK(MPI_Reduce_local((int[]){1, 2}, sum, 1, types[i], op));
        CHECK(seen.type == types[i] && sum[0] == 11 && sum[1] == 22);
    }
    CHECK_OK(MPI_Op_free(&op));
    CHECK_OK(MPI_Type_free(&types[1]));
}

static void note_error(MPI_Comm *comm, int *code, ...)
{
    seen.comm = *comm;
    seen.code = *code;
}

TEST(a_handler_gets_its_communicator_and_the_code)
{
    MPI_Comm comm;
    MPI_Errhandler handler;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    CHECK_OK(MPI_Comm_create_errhandler(note_error, &handler));
    CHECK_OK(MPI_Comm_set_errhandler(comm, handler));
    int code = MPI_Bcast(NULL, 0, MPI_INT, world_size, comm);
    CHECK_ERROR(code, MPI_ERR_ROOT);
    CHECK(seen.comm == comm && seen.code == code);
    int made_up[] = {MPI_ERR_ARG, 54, 99, 1001, 16383, 20000, MPI_ERR_LASTCODE, 0x7fffffff, -5};
    for (size_t i = 0; i < sizeof made_up / sizeof *made_up; i++) {
        CHECK_OK(MPI_Comm_call_errhandler(comm, made_up[i]));
        CHECK_EQUAL(seen.code, made_up[i]);
    }
    CHECK_OK(MPI_Errhandler_free(&handler));
    CHECK_OK(MPI_Comm_free(&comm));
}

static int note_deletion(MPI_Comm comm, int key, void *value, void *verdict)
{
    CHECK(value == &seen);
    seen.comm = comm;
    seen.key = key;
    return *(int *)verdict;
}

TEST(attributes_are_copied_and_deleted)
{
    int key, verdict = MPI_ERR_QUOTA;
    MPI_Comm copy;
    CHECK_OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note_deletion, &key, &verdict));
    CHECK_OK(MPI_Comm_set_attr(MPI_COMM_SELF, key, &seen));
    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &copy));
    CHECK_ERROR(MPI_Comm_delete_attr(copy, key), MPI_ERR_QUOTA);
    CHECK(seen.comm == copy && seen.key == key);
    verdict = MPI_SUCCESS;
    CHECK_OK(MPI_Comm_free(&copy));
    CHECK_OK(MPI_Comm_delete_attr(MPI_COMM_SELF, key));
    CHECK(seen.comm == MPI_COMM_SELF);
    CHECK_OK(MPI_Comm_free_keyval(&key));
    CHECK_EQUAL(key, MPI_KEYVAL_INVALID);
}

static int query(void *state, MPI_Status *status)
{
    status->MPI_SOURCE = MPI_PROC_NULL;
    status->MPI_TAG = *(int *)state;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_INT, 3);
}

static int release(void *state)
{
    *(int *)state = 0;
    return MPI_SUCCESS;
}

static int cancel(void *state, int complete)
{
    *(int *)state += !complete;
    return MPI_SUCCESS;
}

TEST(a_generalised_request_fills_its_status)
{
    int state = 40, count;
    MPI_Request request;
    MPI_Status status;
    CHECK_OK(MPI_Grequest_start(query, release, cancel, &state, &request));
    CHECK_OK(MPI_Cancel(&request));
    CHECK_OK(MPI_Grequest_complete(request));
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK_OK(MPI_Get_count(&status, MPI_INT, &count));
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == 41 && count == 3 && state == 0);
}

static void count_event(MPI_T_event_instance event, MPI_T_event_registration registration,
                        MPI_T_cb_safety safety, void *count)
{
    (void)event, (void)registration;
    CHECK(safety == MPI_T_CB_REQUIRE_NONE || safety == MPI_T_CB_REQUIRE_MPI_RESTRICTED);
    ++*(int *)count;
}

/* With threads too, where the safety level is another. */
TEST(an_event_is_described_and_bound_to_a_communicator)
{
    int provided, index, binding, elements = 2, count = 0;
    MPI_Datatype types[3] = {[2] = MPI_CHAR};
    MPI_Aint places[3];
    MPI_Comm comm = MPI_COMM_SELF;
    MPI_T_event_registration registration;
    CHECK_OK(MPI_T_init_thread(MPI_THREAD_FUNNELED, &provided));
    CHECK(provided >= MPI_THREAD_FUNNELED && provided <= MPI_THREAD_MULTIPLE);
    CHECK_EQUAL(MPI_T_event_get_index("no such event", &index), MPI_T_ERR_INVALID_NAME);
    CHECK_OK(MPI_T_event_get_index("comm_call_entered", &index));
    CHECK_OK(MPI_T_event_get_info(index, NULL, NULL, NULL, types, places, &elements, NULL, NULL,
                                  NULL, NULL, &binding));
    CHECK(binding == MPI_T_BIND_MPI_COMM && types[1] == MPI_COUNT && types[2] == MPI_CHAR);
    CHECK_OK(MPI_T_event_handle_alloc(index, &comm, MPI_INFO_NULL, &registration));
    CHECK_OK(MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_THREAD_SAFE,
                                           MPI_INFO_NULL, &count, count_event));
    CHECK_OK(MPI_Barrier(MPI_COMM_SELF));
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_OK(MPI_T_event_handle_free(registration, NULL, NULL));
    CHECK_EQUAL(count, 1);
    CHECK_OK(MPI_T_finalize());
}
