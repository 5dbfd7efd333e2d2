/* Control and performance variables, their enumerations and their categories. Two ranks. */
#include <string.h>

#include "support/harness.h"

static MPI_T_pvar_session session;

static void begin(void)
{
    int provided;
    CHECK_OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
    CHECK_OK(MPI_T_pvar_session_create(&session));
}

static MPI_T_pvar_handle gauge(const char *name, int var_class, MPI_Comm comm)
{
    int index, count;
    MPI_T_pvar_handle handle;
    CHECK_OK(MPI_T_pvar_get_index(name, var_class, &index));
    CHECK_OK(MPI_T_pvar_handle_alloc(session, index, &comm, &handle, &count));
    CHECK_EQUAL(count, comm == MPI_COMM_NULL ? 1 : world_size);
    return handle;
}

static unsigned long long value_of(MPI_T_pvar_handle handle)
{
    unsigned long long value;
    CHECK_OK(MPI_T_pvar_read(session, handle, &value));
    return value;
}

static void make_calls(int count)
{
    for (int rank; count > 0; count--)
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
}

TEST(a_choice_has_an_enumeration_and_names_are_cut_to_fit)
{
    begin();
    int index, scope, items, value, length = 0, count;
    char name[32];
    MPI_Datatype type;
    MPI_T_enum choices;
    CHECK_OK(MPI_T_cvar_get_index("PLAIT_DEADLOCK", &index));
    CHECK_OK(
        MPI_T_cvar_get_info(index, name, &length, NULL, &type, &choices, NULL, NULL, NULL, &scope));
    CHECK(length == sizeof "PLAIT_DEADLOCK" && type == MPI_INT && scope == MPI_T_SCOPE_READONLY);
    length = 6;
    CHECK_OK(MPI_T_enum_get_info(choices, &items, name, &length));
    CHECK(items == 2 && length == 6 && !strcmp(name, "PLAIT"));
    CHECK_OK(MPI_T_enum_get_item(choices, 1, &value, name, &(int){sizeof name}));
    CHECK(value == 1 && !strcmp(name, "report"));
    CHECK_EQUAL(MPI_T_enum_get_item(choices, 2, &value, NULL, NULL), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &items, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);

    MPI_T_cvar_handle handle;
    CHECK_OK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    CHECK_OK(MPI_T_cvar_read(handle, &value));
    CHECK_EQUAL(value, 0);
    MPI_T_cvar_handle stale = handle;
    CHECK_OK(MPI_T_cvar_handle_free(&handle));
    CHECK(handle == MPI_T_CVAR_HANDLE_NULL);
    CHECK_EQUAL(MPI_T_cvar_read(stale, &value), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_cvar_handle_alloc(-1, NULL, &handle, &count), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_cvar_get_index("PLAIT_NOTHING", &index), MPI_T_ERR_INVALID_NAME);
    CHECK_OK(MPI_T_finalize());
}

TEST(everything_is_in_one_category)
{
    enum { KINDS = 3, MOST = 256 };
    int (*const count_all[KINDS])(int *) = {MPI_T_cvar_get_num, MPI_T_pvar_get_num,
                                            MPI_T_event_get_num};
    int (*const list[KINDS])(int, int, int *) = {MPI_T_category_get_cvars, MPI_T_category_get_pvars,
                                                 MPI_T_category_get_events};
    int categories, children = 0, seen[KINDS][MOST] = {0}, indices[MOST];
    begin();
    CHECK_OK(MPI_T_category_get_num(&categories));
    for (int category = 0; category < categories; category++) {
        int counts[KINDS], own_children, index;
        char name[32];
        CHECK_OK(MPI_T_category_get_info(category, name, &(int){sizeof name}, NULL, NULL,
                                         &counts[0], &counts[1], &own_children));
        CHECK_OK(MPI_T_category_get_num_events(category, &counts[2]));
        CHECK_OK(MPI_T_category_get_index(name, &index));
        CHECK_EQUAL(index, category);
        children += own_children;
        for (int kind = 0; kind < KINDS; kind++) {
            CHECK_OK(list[kind](category, MOST, indices));
            for (int i = 0; i < counts[kind]; i++)
                seen[kind][indices[i]]++;
        }
    }
    for (int kind = 0, count; kind < KINDS; kind++) {
        CHECK_OK(count_all[kind](&count));
        for (int i = 0; i < MOST; i++)
            CHECK_EQUAL(seen[kind][i], i < count);
    }
    CHECK_EQUAL(children, categories - 3);
    int parameters, core;
    CHECK_OK(MPI_T_category_get_index("parameters", &parameters));
    CHECK_OK(MPI_T_category_get_index("core", &core));
    indices[1] = -1;
    CHECK_OK(MPI_T_category_get_categories(parameters, 1, indices));
    CHECK(indices[0] == core && indices[1] == -1);
    CHECK_EQUAL(MPI_T_category_get_cvars(categories, 1, indices), MPI_T_ERR_INVALID_INDEX);
    CHECK_OK(MPI_T_finalize());
}

TEST(handles_of_one_counter_are_independent)
{
    begin();
    MPI_T_pvar_handle first = gauge("calls", MPI_T_PVAR_CLASS_COUNTER, MPI_COMM_NULL);
    MPI_T_pvar_handle second = gauge("calls", MPI_T_PVAR_CLASS_COUNTER, MPI_COMM_NULL);
    make_calls(1);
    CHECK_OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    make_calls(3);
    CHECK_OK(MPI_T_pvar_stop(session, first));
    make_calls(4);
    CHECK_EQUAL(value_of(first), 3);
    unsigned long long value;
    CHECK_OK(MPI_T_pvar_readreset(session, second, &value));
    CHECK_EQUAL(value, 7);
    CHECK_OK(MPI_T_pvar_write(session, first, &(unsigned long long){100}));
    CHECK_OK(MPI_T_pvar_start(session, first));
    make_calls(2);
    CHECK(value_of(first) == 102 && value_of(second) == 2);
    CHECK_OK(MPI_T_pvar_reset(session, MPI_T_PVAR_ALL_HANDLES));
    CHECK(value_of(first) == 0 && value_of(second) == 0);

    MPI_T_pvar_session other;
    CHECK_OK(MPI_T_pvar_session_create(&other));
    CHECK_EQUAL(MPI_T_pvar_read(other, first, &value), MPI_T_ERR_INVALID_HANDLE);
    CHECK_OK(MPI_T_pvar_session_free(&other));
    CHECK_EQUAL(MPI_T_pvar_read(other, first, &value), MPI_T_ERR_INVALID_SESSION);
    CHECK_OK(MPI_T_pvar_handle_free(session, &first));
    CHECK_EQUAL(MPI_T_pvar_start(session, first), MPI_T_ERR_INVALID_HANDLE);
    CHECK_OK(MPI_T_finalize());
}

TEST(levels_show_the_queues)
{
    begin();
    MPI_T_pvar_handle posted = gauge("posted_receives", MPI_T_PVAR_CLASS_LEVEL, MPI_COMM_NULL);
    MPI_T_pvar_handle kept = gauge("unexpected_messages", MPI_T_PVAR_CLASS_LEVEL, MPI_COMM_NULL);
    CHECK_EQUAL(MPI_T_pvar_start(session, kept), MPI_T_ERR_PVAR_NO_STARTSTOP);
    CHECK_EQUAL(MPI_T_pvar_reset(session, kept), MPI_T_ERR_PVAR_NO_WRITE);
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_SELF, &request);
    CHECK_EQUAL(value_of(posted), 1);
    MPI_Send(NULL, 0, MPI_INT, 0, 2, MPI_COMM_SELF);
    MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_SELF);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(value_of(posted) == 0 && value_of(kept) >= 1);
    unsigned long long before = value_of(kept);
    MPI_Recv(NULL, 0, MPI_INT, 0, 2, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK_EQUAL(value_of(kept), before - 1);
    CHECK_OK(MPI_T_finalize());
}

TEST(packets_are_counted_by_rank_in_the_communicator)
{
    begin();
    MPI_Comm reversed;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &reversed);
    MPI_T_pvar_handle sent = gauge("packets_sent", MPI_T_PVAR_CLASS_COUNTER, reversed);
    MPI_Comm_free(&reversed);
    CHECK_OK(MPI_T_pvar_start(session, sent));
    for (int i = 0; i < 5; i++)
        MPI_Send(&i, 1, MPI_INT, 1 - world_rank, 0, MPI_COMM_WORLD);
    unsigned packets[2];
    CHECK_OK(MPI_T_pvar_read(session, sent, packets));
    CHECK(packets[world_rank] == 5 && packets[1 - world_rank] == 0);
    for (int i = 0, value; i < 5; i++)
        MPI_Recv(&value, 1, MPI_INT, 1 - world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_OK(MPI_T_finalize());
}

TEST(the_timer_runs_only_in_calls)
{
    begin();
    MPI_T_pvar_handle timer = gauge("time_in_calls", MPI_T_PVAR_CLASS_TIMER, MPI_COMM_NULL);
    double began = MPI_Wtime(), first, second;
    CHECK_OK(MPI_T_pvar_start(session, timer));
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_OK(MPI_T_pvar_read(session, timer, &first));
    CHECK(first > 0 && first <= MPI_Wtime() - began);
    CHECK_OK(MPI_T_pvar_read(session, timer, &second));
    CHECK(second == first);
    CHECK_EQUAL(MPI_T_pvar_write(session, timer, &(double){-1}), MPI_T_ERR_INVALID);
    CHECK_OK(MPI_T_finalize());
}
