#include <string.h>

#include "support/harness.h"

struct log {
    int events, frees, function, peer, tag;
    MPI_Count bytes, time, dropped;
    MPI_T_event_instance instance;
    bool leaves, calls_mpi;
};

static void on_free(MPI_T_event_registration handle, MPI_T_cb_safety safety, void *log)
{
    (void)handle, (void)safety;
    ((struct log *)log)->frees++;
}

static void on_dropped(MPI_Count count, MPI_T_event_registration handle, int source,
                       MPI_T_cb_safety safety, void *log)
{
    (void)handle, (void)source, (void)safety;
    ((struct log *)log)->dropped += count;
}

static void on_event(MPI_T_event_instance event, MPI_T_event_registration handle,
                     MPI_T_cb_safety safety, void *data)
{
    struct log *log = data;
    log->events++;
    log->instance = event;
    CHECK_OK(MPI_T_event_read(event, 1, &log->bytes));
    CHECK_OK(MPI_T_event_read(event, 2, &log->function));
    CHECK_OK(MPI_T_event_read(event, 3, &log->peer));
    CHECK_EQUAL(MPI_T_event_read(event, 5, &log->peer), MPI_T_ERR_INVALID_INDEX);
    CHECK_OK(MPI_T_event_get_timestamp(event, &log->time));

    MPI_Aint places[5];
    char copy[64];
    CHECK_OK(MPI_T_event_get_info(0, NULL, NULL, NULL, NULL, places, &(int){5}, NULL, NULL, NULL,
                                  NULL, NULL));
    CHECK_OK(MPI_T_event_copy(event, copy));
    memcpy(&log->tag, copy + places[4], sizeof log->tag);
    if (log->calls_mpi) {
        CHECK_EQUAL(safety, MPI_T_CB_REQUIRE_NONE);
        for (int i = 0, rank; i < 20; i++)
            CHECK_OK(MPI_Comm_rank(MPI_COMM_SELF, &rank));
    }
    if (log->leaves)
        CHECK_OK(MPI_T_event_handle_free(handle, log, on_free));
}

static MPI_T_event_registration listen_for(const char *name, MPI_Comm comm, MPI_T_cb_safety safety,
                                           struct log *log)
{
    int index;
    MPI_T_event_registration handle;
    CHECK_OK(MPI_T_event_get_index(name, &index));
    CHECK_OK(MPI_T_event_handle_alloc(index, &comm, MPI_INFO_NULL, &handle));
    CHECK_OK(MPI_T_event_register_callback(handle, safety, MPI_INFO_NULL, log, on_event));
    CHECK_OK(MPI_T_event_set_dropped_handler(handle, on_dropped));
    return handle;
}

static void begin(void)
{
    int provided;
    CHECK_OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
}

static void check_function(int function, const char *expected)
{
    int index;
    MPI_T_enum functions;
    char name[64];
    CHECK_OK(MPI_T_pvar_get_index("last_call", MPI_T_PVAR_CLASS_STATE, &index));
    CHECK_OK(MPI_T_pvar_get_info(index, NULL, NULL, NULL, NULL, NULL, &functions, NULL, NULL, NULL,
                                 NULL, NULL, NULL));
    CHECK_OK(MPI_T_enum_get_item(functions, function, NULL, name, &(int){sizeof name}));
    CHECK(!strcmp(name, expected));
}

TEST(events_describe_the_call)
{
    begin();
    struct log entered = {0}, returned = {0};
    MPI_T_event_registration handle =
        listen_for("call_entered", MPI_COMM_NULL, MPI_T_CB_REQUIRE_THREAD_SAFE, &entered);
    listen_for("comm_call_returned", MPI_COMM_WORLD, MPI_T_CB_REQUIRE_MPI_RESTRICTED, &returned);
    MPI_Count before, after;
    double data[3] = {0};
    CHECK_OK(MPI_T_source_get_timestamp(0, &before));
    if (world_rank == 0)
        MPI_Send(data, 3, MPI_DOUBLE, 1, 7, MPI_COMM_WORLD);
    else
        MPI_Recv(data, 3, MPI_DOUBLE, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_OK(MPI_T_source_get_timestamp(0, &after));
    CHECK(entered.events == 1 && returned.events == 1);
    CHECK(before <= entered.time && entered.time <= returned.time && returned.time <= after);
    CHECK(returned.bytes == sizeof data && returned.peer == 1 - world_rank && returned.tag == 7);
    check_function(returned.function, world_rank ? "MPI_Recv" : "MPI_Send");
    CHECK_EQUAL(MPI_T_event_copy(entered.instance, data), MPI_T_ERR_INVALID_HANDLE);

    MPI_Barrier(MPI_COMM_SELF);
    CHECK(entered.events == 2 && returned.events == 1);
    CHECK(entered.bytes == MPI_UNDEFINED && entered.peer == MPI_UNDEFINED);
    check_function(entered.function, "MPI_Barrier");

    CHECK_OK(MPI_T_event_handle_free(handle, &entered, on_free));
    CHECK_OK(MPI_T_finalize());
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(entered.events == 2 && entered.frees == 1 && returned.events == 1);
}

TEST(a_callback_may_free_its_registration)
{
    begin();
    struct log once = {.leaves = true}, always = {0};
    listen_for("call_entered", MPI_COMM_NULL, MPI_T_CB_REQUIRE_THREAD_SAFE, &once);
    listen_for("call_entered", MPI_COMM_NULL, MPI_T_CB_REQUIRE_THREAD_SAFE, &always);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(once.events == 1 && once.frees == 1 && always.events == 2);
    CHECK_OK(MPI_T_finalize());
}

TEST(an_unrestricted_callback_runs_or_is_told_what_it_missed)
{
    int level;
    MPI_Query_thread(&level);
    begin();
    struct log log = {.calls_mpi = true};
    MPI_T_event_registration handle =
        listen_for("call_entered", MPI_COMM_NULL, MPI_T_CB_REQUIRE_NONE, &log);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_OK(MPI_T_event_handle_free(handle, NULL, NULL));
    CHECK_EQUAL(log.events + log.dropped, 2);
    if (level == MPI_THREAD_MULTIPLE)
        CHECK_EQUAL(log.dropped, 2);
    CHECK_OK(MPI_T_finalize());
}

TEST(bad_registrations_are_refused)
{
    begin();
    int index, keys;
    MPI_Info info;
    MPI_T_event_registration handle;
    CHECK_OK(MPI_T_event_get_index("comm_call_entered", &index));
    CHECK_EQUAL(MPI_T_event_handle_alloc(index, &(MPI_Comm){MPI_COMM_NULL}, MPI_INFO_NULL, &handle),
                MPI_T_ERR_INVALID);
    CHECK_EQUAL(MPI_T_event_handle_alloc(99, NULL, MPI_INFO_NULL, &handle),
                MPI_T_ERR_INVALID_INDEX);
    CHECK_OK(MPI_T_event_handle_alloc(index, &(MPI_Comm){MPI_COMM_SELF}, MPI_INFO_NULL, &handle));
    CHECK_EQUAL(MPI_T_event_register_callback(handle, 1, MPI_INFO_NULL, NULL, on_event),
                MPI_T_ERR_INVALID);
    CHECK_OK(MPI_T_event_handle_get_info(handle, &info));
    MPI_Info_get_nkeys(info, &keys);
    CHECK_EQUAL(keys, 0);
    CHECK_OK(MPI_T_event_callback_set_info(handle, MPI_T_CB_REQUIRE_NONE, info));
    MPI_Info_free(&info);
    CHECK_OK(MPI_T_event_handle_free(handle, NULL, NULL));
    CHECK_EQUAL(MPI_T_event_handle_free(handle, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_source_get_timestamp(1, &(MPI_Count){0}), MPI_T_ERR_INVALID_INDEX);
    CHECK_OK(MPI_T_finalize());
}
