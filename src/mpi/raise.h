/* Handing a failed call's error to the right error handler. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

#include "base/handle.h"
#include "base/status.h"

struct comm;
struct errhandler;

/* Errors without a communicator go to MPI_COMM_SELF once the program has set a handler there. Until
 * then they go to MPI_COMM_WORLD, as programs written for MPI 3 expect. */
extern INTERNAL bool mpi_self_has_handler;

/* For a body whose communicator is not among its arguments: `return mpi_blame(comm, status)`.
 * If `status` is a failure, which the body must then return, it goes to the handler that `comm` has
 * now, and `comm` may be freed meanwhile. NULL blames nobody. The first blame in a call stands. */
void mpi_record_blame(const struct comm *comm) COLD;

static inline enum status mpi_blame(const struct comm *comm, enum status status)
{
    if (unlikely(status != OK) && comm)
        mpi_record_blame(comm);
    return status;
}

/* For a body about to return ERR_IN_STATUS: a user's handler gets this code, from the status. */
void mpi_blame_code(int code) COLD;

/* Runs the handler that was blamed, or else the one that `handle` has or is, or else the one for
 * errors without a communicator. Returns the error code. Call without the lock. */
int mpi_raise(const char *call, enum handle_kind kind, const void *handle, enum status status) COLD;

/* Runs the handler of the object with this handle on a code that the user chose. Call with the
 * lock. */
void mpi_raise_code(const char *call, struct errhandler *handler, uintptr_t handle, int code);

/* Whether an object of this kind may have the handler. */
enum status mpi_check_errhandler(const struct errhandler *handler, enum handle_kind kind);
