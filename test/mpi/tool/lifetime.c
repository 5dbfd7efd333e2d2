/* The tool interface before MPI_Init, beside it on a thread of its own, and after MPI_Finalize. */
#undef NDEBUG
#include <assert.h>
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static MPI_T_pvar_session session;
static atomic_bool done;

static void expect(int code, int expected)
{
    assert(code == expected);
}

static void ok(int code)
{
    expect(code, MPI_SUCCESS);
}

static MPI_T_cvar_handle control(const char *name, int expected_scope)
{
    int index, count, scope;
    MPI_T_cvar_handle handle;
    ok(MPI_T_cvar_get_index(name, &index));
    ok(MPI_T_cvar_get_info(index, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &scope));
    expect(scope, expected_scope);
    ok(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    return handle;
}

static MPI_T_pvar_handle counter(const char *name, MPI_Comm comm)
{
    int index, count;
    MPI_T_pvar_handle handle;
    ok(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index));
    ok(MPI_T_pvar_handle_alloc(session, index, &comm, &handle, &count));
    ok(MPI_T_pvar_start(session, handle));
    return handle;
}

static void *sample(void *calls)
{
    unsigned long long before = 0, now;
    while (!done) {
        ok(MPI_T_pvar_read(session, calls, &now));
        assert(now >= before);
        before = now;
    }
    return NULL;
}

static void write_controls(void)
{
    MPI_T_cvar_handle limit = control("PLAIT_NET_TIMEOUT", MPI_T_SCOPE_LOCAL);
    unsigned long long number;
    ok(MPI_T_cvar_read(limit, &number));
    assert(number == 41);
    ok(MPI_T_cvar_write(limit, &(unsigned long long){42}));
    expect(MPI_T_cvar_write(limit, &(unsigned long long){1ULL << 63}), MPI_T_ERR_INVALID);
    ok(MPI_T_cvar_read(limit, &number));
    assert(number == 42);

    MPI_T_cvar_handle check = control("PLAIT_CHECK", MPI_T_SCOPE_ALL_EQ);
    expect(MPI_T_cvar_write(check, &(int){2}), MPI_T_ERR_INVALID);
    ok(MPI_T_cvar_write(check, &(int){1}));
    ok(MPI_T_cvar_write(control("PLAIT_BTL", MPI_T_SCOPE_LOCAL), "shm"));
}

static void see_controls_in_effect(void)
{
    /* Only PLAIT_CHECK finds that the ranks name different operators. */
    int rank, value = 1;
    MPI_Comm comm;
    ok(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    ok(MPI_Comm_rank(comm, &rank));
    ok(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN));
    int code = MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, comm);
    assert(code != MPI_SUCCESS);
    ok(MPI_Comm_free(&comm));

    MPI_T_cvar_handle limit = control("PLAIT_NET_TIMEOUT", MPI_T_SCOPE_LOCAL);
    unsigned long long number;
    expect(MPI_T_cvar_write(limit, &(unsigned long long){43}), MPI_T_ERR_CVAR_SET_NEVER);
    ok(MPI_T_cvar_read(limit, &number));
    assert(number == 42);
}

int main(void)
{
    int provided, count;
    setenv("PLAIT_NET_TIMEOUT", "41", 1);
    expect(MPI_T_cvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
    ok(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided));
    write_controls();
    ok(MPI_T_finalize());
    expect(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);

    ok(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided));
    expect(provided, MPI_THREAD_MULTIPLE);
    ok(MPI_T_pvar_session_create(&session));
    MPI_T_pvar_handle calls = counter("calls", MPI_COMM_NULL);
    pthread_t sampler;
    ok(pthread_create(&sampler, NULL, sample, calls));

    ok(MPI_Init(NULL, NULL));
    see_controls_in_effect();
    MPI_T_pvar_handle sent = counter("packets_sent", MPI_COMM_WORLD);
    ok(MPI_T_pvar_stop(session, calls));
    done = 1;
    ok(pthread_join(sampler, NULL));
    ok(MPI_T_pvar_start(session, calls));
    ok(MPI_Finalize());

    unsigned long long total;
    unsigned packets[2];
    ok(MPI_T_pvar_read(session, calls, &total));
    assert(total == 7);
    expect(MPI_T_pvar_read(session, sent, packets), MPI_T_ERR_NOT_ACCESSIBLE);
    char text[4096];
    ok(MPI_T_cvar_read(control("PLAIT_BTL", MPI_T_SCOPE_LOCAL), text));
    assert(!strcmp(text, "shm"));
    return MPI_T_finalize();
}
