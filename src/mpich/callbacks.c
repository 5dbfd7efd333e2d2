/* Calling the program's functions with MPICH's handles, statuses and codes. */
#include "mpich/entry.h"

static void reduce(any_function *function, void *in, void *inout, void *count, uintptr_t type)
{
    ((void (*)(void *, void *, void *, int *))function)(in, inout, count,
                                                        &(int){mpich_handle_again((void *)type)});
}

static int handle_error(any_function *function, enum handle_kind kind, uintptr_t object, int code)
{
    int given = mpich_error_out(code), left = given;
    int handle = mpich_handle_again((void *)object);
    MPI_File file = object == (uintptr_t)MPI_COMM_NULL ? NULL : mpich_file_out((MPI_File)object);
    ((void (*)(void *, int *, ...))function)(kind == HANDLE_FILE ? (void *)&file : &handle, &left);
    return left == given ? code : mpich_error_in(left);
}

static int copy_attribute(any_function *function, uintptr_t object, int key, void *state,
                          void *value, void *copy, int *keep)
{
    return mpich_error_in(((int (*)(int, int, void *, void *, void *, int *))function)(
        mpich_handle_out((void *)object), key, state, value, copy, keep));
}

static int delete_attribute(any_function *function, uintptr_t object, int key, void *value,
                            void *state)
{
    return mpich_error_in(((int (*)(int, int, void *, void *))function)(
        mpich_handle_out((void *)object), key, value, state));
}

static int safety(int level)
{
    return mpich_value_out(&mpich_safety_set, level);
}

__attribute__((constructor)) static void set_callers(void)
{
    plait_set_callers(
        &(struct callers){reduce, handle_error, copy_attribute, delete_attribute, safety});
}

/* MPI_COMM_DUP_FN and its like. */
ENTRY(int, MPIR_Dup_fn, int object, int key, void *state, void *value, void *copy, int *keep)
{
    (void)object, (void)key, (void)state;
    memcpy(copy, &value, sizeof value);
    *keep = true;
    return MPICH_SUCCESS;
}

/* A generalised request's functions have a state, which can carry the program's. */
typedef int query_function(void *state, struct mpich_status *status);

struct generalized {
    query_function *query;
    MPI_Grequest_free_function *free;
    MPI_Grequest_cancel_function *cancel;
    void *state;
};

static int query_request(void *state, MPI_Status *status)
{
    const struct generalized *self = state;
    struct mpich_status theirs = {0};
    mpich_status_out(&theirs, status);
    int code = self->query ? self->query(self->state, &theirs) : MPICH_SUCCESS;
    mpich_status_in(status, &theirs);
    return mpich_error_in(code);
}

static int free_request(void *state)
{
    struct generalized *self = state;
    int code = self->free ? self->free(self->state) : MPICH_SUCCESS;
    free(self);
    return mpich_error_in(code);
}

static int cancel_request(void *state, int complete)
{
    const struct generalized *self = state;
    return self->cancel ? mpich_error_in(self->cancel(self->state, complete)) : MPI_SUCCESS;
}

ENTRY(int, MPI_Grequest_start, query_function *query, MPI_Grequest_free_function *release,
      MPI_Grequest_cancel_function *cancel, void *state, int *request)
{
    struct generalized *self = mpich_allocate(1, sizeof *self);
    *self = (struct generalized){query, release, cancel, state};
    MPI_Request ours = MPI_REQUEST_NULL;
    int code = plait_MPI_Grequest_start(query_request, free_request, cancel_request, self,
                                        request ? &ours : NULL);
    if (code == MPI_SUCCESS && request)
        *request = mpich_handle_out(ours);
    else
        free(self);
    return mpich_error_out(code);
}
