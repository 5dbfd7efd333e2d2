/* Starting, cancelling and freeing requests. */
#include "mpi/p2p/requests.h"

#include "base/memory.h"
#include "mpi/bodies.h"

static void free_copy(struct request *request)
{
    free(request);
}

MPI_Request unshared_request(MPI_Request shared)
{
    static const struct request_kind copied = {.destroy = free_copy};
    struct request *copy =
        memory_clone(handle_find(HANDLE_REQUEST, (uintptr_t)shared), sizeof *copy);
    copy->kind = &copied;
    return mpi_request_handle(copy);
}

static enum status start(struct request *request)
{
    if (!request->kind->start)
        return fail(ERR_REQUEST, "the request is not persistent");
    if (request->active)
        return fail(ERR_REQUEST, "the request is still active; wait for it or test it first");
    return request_start(request);
}

enum status mpi_start(MPI_Request *handle)
{
    struct request *request;
    TRY(mpi_find_request(*handle, &request));
    return blame_request(request, start(request));
}

enum status mpi_startall(int count, MPI_Request array_of_requests[])
{
    TRY(check_request_array(count, array_of_requests));
    for (int i = 0; i < count; i++)
        TRY(mpi_start(&array_of_requests[i]));
    return OK;
}

/* Collective and partitioned operations are those that cannot be cancelled. */
static enum status check_may_be_given_up(const struct request *request, const char *how)
{
    if (!request->done && !request->kind->cancel)
        return fail(ERR_REQUEST,
                    "an unfinished collective or partitioned request cannot be %s; wait for it",
                    how);
    return OK;
}

static enum status cancel(struct request *request)
{
    if (!request->active)
        return fail(ERR_REQUEST, "the request is not active");
    TRY(check_may_be_given_up(request, "cancelled"));
    return request->done ? OK : request->kind->cancel(request);
}

enum status mpi_cancel(MPI_Request *handle)
{
    struct request *request;
    TRY(mpi_find_request(*handle, &request));
    if (is_generalized(request))
        return request->kind->cancel(request);
    return blame_request(request, cancel(request));
}

enum status mpi_request_free(MPI_Request *handle)
{
    struct request *request;
    TRY(mpi_find_request(*handle, &request));
    TRY(blame_request(request, check_may_be_given_up(request, "freed")));
    return release_request(handle, request);
}
