/* Requests as users hold them. */
#pragma once

#include "mpi/arguments.h"
#include "mpi/p2p/generalized.h"

/* What is complete when it starts gets one of two shared requests, which are never freed. Their
 * handles follow MPI_REQUEST_NULL, in the range that the ABI keeps for requests. */
#define REQUEST_COMPLETE ((MPI_Request)0x181)
#define REQUEST_NO_PROC ((MPI_Request)0x182) /* a receive from MPI_PROC_NULL */

static inline bool is_shared_request(MPI_Request handle)
{
    return (uintptr_t)handle < HANDLE_PREDEFINED;
}

/* A request like that shared one, which can be told from all others. */
MPI_Request unshared_request(MPI_Request shared) COLD;

/* One of those two; but PLAIT_CHECK must be able to see it leak. */
static inline MPI_Request finished_request(MPI_Request shared)
{
    return unlikely(params.check) ? unshared_request(shared) : shared;
}

/* NULL stands for a request that has already succeeded. */
static inline MPI_Request handle_or_complete(struct request *request)
{
    return request ? mpi_request_handle(request) : finished_request(REQUEST_COMPLETE);
}

/* Raises a failure on the request's communicator. */
static inline enum status blame_request(const struct request *request, enum status status)
{
    if (unlikely(status != OK) && request->team)
        mpi_record_blame(comm_of_team(request->team));
    return status;
}

/* Ends the user's hold on a request, which need not be done. */
static inline enum status release_request(MPI_Request *handle, struct request *request)
{
    MPI_Request released = *handle;
    *handle = MPI_REQUEST_NULL;
    if (is_shared_request(released))
        return OK;
    if (unlikely(is_generalized(request)))
        return generalized_free(request);
    handle_free((uintptr_t)released);
    request_free(request);
    return OK;
}

static inline enum status check_request_array(int count, const MPI_Request handles[])
{
    if (count < 0)
        return fail(ERR_COUNT, "the count %d is negative", count);
    return mpi_check_array(handles, count, "array_of_requests");
}
