/* Starting and ending MPI. */
#include <pthread.h>

#include "base/memory.h"
#include "boot/boot.h"
#include "coll/coll.h"
#include "comm/attribute.h"
#include "comm/errhandler.h"
#include "io/pointer.h"
#include "mpi/bodies.h"
#include "mpi/comm/predefined.h"
#include "mpi/datatype/predefined.h"
#include "mpi/enqueue.h"
#include "mpi/env/invocation.h"
#include "mpi/p2p/lifetime.h"
#include "pml/pml.h"
#include "profile/profile.h"

static int thread_level;
static pthread_t main_thread;

/* NULL if there is no such level. */
static const char *thread_level_name(int level)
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

static void define_handles(int argc, char *const argv[])
{
    mpi_datatypes_init();
    mpi_comms_init();
    mpi_p2p_init();
    define_errhandler(MPI_ERRORS_ARE_FATAL, &errhandler_fatal);
    define_errhandler(MPI_ERRORS_ABORT, &errhandler_abort);
    define_errhandler(MPI_ERRORS_RETURN, &errhandler_return);
    comm_world->errhandler = &errhandler_fatal;
    comm_self->errhandler = &errhandler_fatal;

    struct info *environment = invocation_describe(argc, argv);
    info_set_number(environment, "maxprocs", job.size);
    info_set(environment, "thread_level", thread_level_name(thread_level));
    handle_define(HANDLE_INFO, (uintptr_t)MPI_INFO_ENV, environment);
}

enum status mpi_init_thread(int *argc, char ***argv, int required, int *provided)
{
    if (mpi_phase == PHASE_RUNNING)
        return fail(ERR_OTHER, "MPI is already initialized: ask MPI_Initialized first");
    if (mpi_phase == PHASE_FINALIZED)
        return fail(ERR_OTHER, "MPI cannot be initialized again after MPI_Finalize");
    if (!thread_level_name(required))
        return fail(ERR_ARG, "%d is not a thread level: use one of the MPI_THREAD_ constants",
                    required);
    thread_level = required;
    main_thread = pthread_self();

    /* If this turns the lock on, we hold it from here on, and our wrapper releases it. */
    TRY(pml_init(required == MPI_THREAD_MULTIPLE));
    TRY(coll_init());
    TRY(profile_start());
    TRY(comm_init());
    define_handles(argc && argv ? *argc : 0, argv ? *argv : NULL);
    mpi_phase = PHASE_RUNNING;
    *provided = required;
    return OK;
}

enum status mpi_init(int *argc, char ***argv)
{
    int provided;
    return mpi_init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

enum status mpi_finalize(void)
{
    /* Libraries clean up in these callbacks, with all of MPI still at their service. */
    TRY(mpi_blame(comm_self, attributes_delete(&comm_self->dressing)));
    TRY(mpi_blame(comm_world, attributes_delete(&comm_world->dressing)));
    TRY(mpi_check_running()); /* one of them may have called us */
    profile_stop();
    enqueue_finalize();
    leaks_report();
    mpi_p2p_finalize();
    pointers_finalize();
    comm_finalize();
    coll_finalize();
    profile_report();
    enum status status = pml_finalize();
    mpi_phase = PHASE_FINALIZED;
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
    *flag = mpi_phase != PHASE_BEFORE_INIT;
    return OK;
}

enum status mpi_finalized(int *flag)
{
    *flag = mpi_phase == PHASE_FINALIZED;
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
