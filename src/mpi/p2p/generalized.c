#include "mpi/p2p/generalized.h"

#include "base/memory.h"
#include "mpi/bodies.h"

struct generalized {
    struct request request; /* not active once the user has freed it */
    MPI_Request handle;
    MPI_Grequest_query_function *query;
    MPI_Grequest_free_function *free;
    MPI_Grequest_cancel_function *cancel;
    void *state;
};

static struct generalized *generalized_of(struct request *request)
{
    return CONTAINER_OF(request, struct generalized, request);
}

static enum status callback_status(int code, const char *name)
{
    if (code == MPI_SUCCESS)
        return OK;
    return fail(code, "the %s function of a generalised request returned %d", name, code);
}

static enum status generalized_cancel(struct request *request)
{
    struct generalized self = *generalized_of(request);
    runtime_unlock();
    int code = self.cancel ? self.cancel(self.state, self.request.done) : MPI_SUCCESS;
    runtime_lock();
    return callback_status(code, "cancel");
}

const struct request_kind generalized_kind = {.cancel = generalized_cancel};

enum status generalized_query(struct request *request, MPI_Status *status)
{
    const struct generalized *self = generalized_of(request);
    MPI_Status answer = {.MPI_SOURCE = MPI_ANY_SOURCE, .MPI_TAG = MPI_ANY_TAG};
    runtime_unlock();
    int code = self->query ? self->query(self->state, &answer) : MPI_SUCCESS;
    runtime_lock();
    struct outcome outcome = mpi_status_outcome(&answer);
    mpi_status_fill(status, &outcome);
    return callback_status(code, "query");
}

enum status generalized_free(struct request *request)
{
    request->active = false;
    if (!request->done)
        return OK;
    struct generalized *self = generalized_of(request);
    handle_free((uintptr_t)self->handle);
    runtime_unlock();
    int code = self->free ? self->free(self->state) : MPI_SUCCESS;
    runtime_lock();
    free(self);
    return callback_status(code, "free");
}

enum status mpi_grequest_start(MPI_Grequest_query_function *query_fn,
                               MPI_Grequest_free_function *free_fn,
                               MPI_Grequest_cancel_function *cancel_fn, void *extra_state,
                               MPI_Request *request)
{
    struct generalized *self = memory_new(1, sizeof *self);
    *self = (struct generalized){
        .query = query_fn, .free = free_fn, .cancel = cancel_fn, .state = extra_state};
    request_init(&self->request, &generalized_kind, NULL);
    self->handle = mpi_request_handle(&self->request);
    *request = self->handle;
    return OK;
}

enum status mpi_grequest_complete(struct request *request)
{
    if (!is_generalized(request))
        return fail(ERR_REQUEST, "the request does not come from MPI_Grequest_start");
    if (request->done)
        return fail(ERR_REQUEST, "the request is already complete");
    request_complete(request);
    return request->active ? OK : generalized_free(request);
}
