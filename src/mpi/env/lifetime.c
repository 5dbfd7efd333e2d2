/* Starting and ending MPI. */
#include <pthread.h>

#include "base/exits.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "coll/coll.h"
#include "comm/attribute.h"
#include "comm/errhandler.h"
#include "comm/introduce.h"
#include "io/pointer.h"
#include "mpi/bodies.h"
#include "mpi/comm/predefined.h"
#include "mpi/datatype/predefined.h"
#include "mpi/enqueue.h"
#include "mpi/env/invocation.h"
#include "mpi/env/lifetime.h"
#include "mpi/p2p/lifetime.h"
#include "pml/pml.h"
#include "profile/profile.h"

static _Atomic enum mpi_phase world_phase;
static bool runtime_is_up;
static int sessions;
static int thread_level = MPI_THREAD_MULTIPLE;
static pthread_t main_thread;

const char *mpi_thread_level_name(int level)
{
    switch (level) {
    case MPI_THREAD_SINGLE:
        return "MPI_THREAD_SINGLE";
    case MPI_THREAD_FUNNELED:
        return "MPI_THREAD_FUNNELED";
    case MPI_THREAD_SERIALIZED:
        return "MPI_THREAD_SERIALIZED";
    case MPI_THREAD_MULTIPLE:
        return "MPI_THREAD_MULTIPLE";
    default:
        return NULL;
    }
}

static void define_errhandler(MPI_Errhandler handle, struct errhandler *handler)
{
    handler->handle = (uintptr_t)handle;
    handle_define(HANDLE_ERRHANDLER, handler->handle, handler);
}

void mpi_define_errhandlers(void)
{
    define_errhandler(MPI_ERRORS_ARE_FATAL, &errhandler_fatal);
    define_errhandler(MPI_ERRORS_ABORT, &errhandler_abort);
    define_errhandler(MPI_ERRORS_RETURN, &errhandler_return);
}

static void describe_invocation(int argc, char *const argv[])
{
    struct info *environment = invocation_describe(argc, argv);
    info_set_number(environment, "maxprocs", job.size);
    info_set(environment, "thread_level", mpi_thread_level_name(thread_level));
    info_free(handle_find(HANDLE_INFO, (uintptr_t)MPI_INFO_ENV));
    handle_define(HANDLE_INFO, (uintptr_t)MPI_INFO_ENV, environment);
}

/* If this turns the lock on, we hold it from here on, and our wrapper releases it. */
static enum status start_runtime(bool threads)
{
    if (runtime_is_up)
        return OK;
    TRY(pml_init(threads));
    TRY(coll_init());
    TRY(mpi_phase == PHASE_BEFORE_INIT ? profile_start() : OK);
    TRY(comm_init());
    mpi_datatypes_init();
    mpi_comms_init();
    mpi_p2p_init();
    mpi_define_errhandlers();
    comm_world->errhandler = &errhandler_fatal;
    comm_self->errhandler = &errhandler_fatal;
    describe_invocation(0, NULL);
    runtime_is_up = true;
    return OK;
}

static enum status stop_runtime(void)
{
    profile_stop();
    enqueue_finalize();
    leaks_report();
    mpi_p2p_finalize();
    pointers_finalize();
    comm_finalize();
    coll_finalize();
    profile_report();
    enum status status = pml_finalize();
    comm_part_from_strangers();
    runtime_is_up = false;
    mpi_phase = PHASE_FINALIZED;
    return status;
}

static void stop_at_exit(int exit_status)
{
    if (exit_status == 0 && runtime_is_up && mpi_phase != PHASE_RUNNING && stop_runtime() != OK)
        die("%s", status_message());
}

enum status mpi_open_session(void)
{
    TRY(start_runtime(true));
    record.is.multiple = true;
    sessions++;
    mpi_phase = PHASE_RUNNING;
    return OK;
}

void mpi_close_session(void)
{
    if (--sessions > 0 || world_phase == PHASE_RUNNING)
        return;
    mpi_phase = PHASE_FINALIZED;
    at_exit_do(EXIT_LEAVE_JOB, stop_at_exit);
}

enum status mpi_init_thread(int *argc, char ***argv, int required, int *provided)
{
    if (world_phase == PHASE_RUNNING)
        return fail(ERR_OTHER, "MPI is already initialized: ask MPI_Initialized first");
    if (world_phase == PHASE_FINALIZED)
        return fail(ERR_OTHER, "MPI cannot be initialized again after MPI_Finalize");
    if (!mpi_thread_level_name(required))
        return fail(ERR_ARG, "%d is not a thread level: use one of the MPI_THREAD_ constants",
                    required);
    thread_level = required;
    main_thread = pthread_self();

    TRY(start_runtime(required == MPI_THREAD_MULTIPLE));
    describe_invocation(argc && argv ? *argc : 0, argv ? *argv : NULL);
    TRY(mpi_find_parent());
    world_phase = mpi_phase = PHASE_RUNNING;
    *provided = required;
    return OK;
}

enum status mpi_init(int *argc, char ***argv)
{
    int provided;
    return mpi_init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

static enum status check_world(void)
{
    if (world_phase == PHASE_RUNNING)
        return OK;
    return fail(ERR_OTHER, "called %s",
                world_phase == PHASE_BEFORE_INIT ? "before MPI_Init" : "after MPI_Finalize");
}

enum status mpi_finalize(void)
{
    TRY(check_world());
    /* Libraries clean up in these callbacks, with all of MPI still at their service. */
    TRY(mpi_blame(comm_self, attributes_delete(&comm_self->dressing)));
    TRY(mpi_blame(comm_world, attributes_delete(&comm_world->dressing)));
    TRY(check_world()); /* one of them may have called us */

    enum status status = sessions ? OK : stop_runtime();
    world_phase = PHASE_FINALIZED;
    return status;
}

/* The standard lets this end more ranks than those of `comm`. */
enum status mpi_abort(MPI_Comm comm, int errorcode)
{
    (void)comm;
    boot_abort(errorcode, text_format("the program called MPI_Abort with code %d", errorcode));
}

enum status mpi_initialized(int *flag)
{
    *flag = world_phase != PHASE_BEFORE_INIT;
    return OK;
}

enum status mpi_finalized(int *flag)
{
    *flag = world_phase == PHASE_FINALIZED;
    return OK;
}

enum status mpi_query_thread(int *provided)
{
    *provided = thread_level;
    return OK;
}

enum status mpi_is_thread_main(int *flag)
{
    *flag = pthread_equal(pthread_self(), main_thread) != 0;
    return OK;
}
