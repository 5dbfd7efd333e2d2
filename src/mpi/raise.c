#include "mpi/raise.h"

#include <stdio.h>

#include "base/callers.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "comm/errhandler.h"
#include "mpi/arguments.h"

/* Where an error goes. It outlives its communicator. */
struct target {
    struct errhandler *handler; /* retained; NULL: none yet */
    void *handle;               /* of its object */
};

bool mpi_self_has_handler;

static _Thread_local struct target blamed;
static _Thread_local int blamed_code;

static struct target target_of(const struct comm *comm)
{
    if (!comm || !comm->errhandler)
        return (struct target){&errhandler_fatal, MPI_COMM_NULL};
    MPI_Comm handle = comm->dressing.handle ? (MPI_Comm)comm->dressing.handle : MPI_COMM_NULL;
    return (struct target){errhandler_retain(comm->errhandler), handle};
}

void mpi_record_blame(const struct comm *comm)
{
    if (!blamed.handler)
        blamed = target_of(comm);
}

void mpi_blame_code(int code)
{
    blamed_code = code;
}

static struct target take_target(enum handle_kind kind, const void *handle)
{
    struct target target = blamed;
    blamed.handler = NULL;
    if (target.handler)
        return target;
    void *object = handle_find(kind, (uintptr_t)handle);
    if (object && kind == HANDLE_ERRHANDLER)
        return (struct target){errhandler_retain(object), MPI_COMM_NULL};
    if (mpi_phase != PHASE_RUNNING)
        return target_of(NULL);
    if (!object && kind == HANDLE_FILE)
        return (struct target){errhandler_retain(errhandler_for_files), MPI_FILE_NULL};
    if (object && kind != HANDLE_COMM)
        object = comm_lent_to(object);
    return target_of(object ? object : mpi_self_has_handler ? comm_self : comm_world);
}

/* Returns the code as the handler left it. */
static int deliver(struct target target, const char *call, const char *message, int code)
{
    if (target.handler->function) {
        runtime_unlock();
        code = callers.handle_error(target.handler->function, target.handler->kind,
                                    (uintptr_t)target.handle, code);
        runtime_lock();
    } else if (target.handler != &errhandler_return) {
        int class = code_class(code);
        const char *name = code_class_name(class);
        if (name && class != MPI_SUCCESS)
            boot_abort(class, text_format("%s: %s (%s)", call, message, name));
        boot_abort(1, text_format("%s: %s (error code %d)", call, message, code));
    }
    errhandler_release(target.handler);
    return code;
}

int mpi_raise(const char *call, enum handle_kind kind, const void *handle, enum status status)
{
    runtime_lock();
    int code = code_of_failure(call, status);
    int cause = status == ERR_IN_STATUS && blamed_code ? blamed_code : code;
    blamed_code = MPI_SUCCESS;
    int left = deliver(take_target(kind, handle), call, status_message(), cause);
    runtime_unlock();
    return kind == HANDLE_FILE ? left : code; /* programs written for ROMIO count on that */
}

void mpi_raise_code(const char *call, struct errhandler *handler, uintptr_t handle, int code)
{
    char text[MPI_MAX_ERROR_STRING];
    bool has_text = code_text(code, text) == OK && *text;
    deliver((struct target){errhandler_retain(handler), (void *)handle}, call,
            has_text ? text : "the program raised an error", code);
}

enum status mpi_check_errhandler(const struct errhandler *handler, enum handle_kind kind)
{
    if (handler->function && handler->kind != kind)
        return fail(ERR_ERRHANDLER, "the error handler was created for another kind of object");
    return OK;
}
