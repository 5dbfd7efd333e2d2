/* Error handlers and error codes. */
#include "comm/errhandler.h"
#include "mpi/bodies.h"

static MPI_Errhandler give_to_user(struct errhandler *handler)
{
    if (handler->function)
        handler->user_references++;
    return (MPI_Errhandler)handler->handle;
}

enum status mpi_comm_create_errhandler(MPI_Comm_errhandler_function *function,
                                       MPI_Errhandler *errhandler)
{
    *errhandler = give_to_user(errhandler_new((void (*)(void))function));
    return OK;
}

enum status mpi_comm_get_errhandler(struct comm *comm, MPI_Errhandler *errhandler)
{
    *errhandler = give_to_user(errhandler_retain(comm->errhandler));
    return OK;
}

enum status mpi_comm_set_errhandler(struct comm *comm, struct errhandler *errhandler)
{
    struct errhandler *old = comm->errhandler;
    comm->errhandler = errhandler_retain(errhandler);
    errhandler_release(old);
    mpi_self_has_handler |= comm == comm_self;
    return OK;
}

enum status mpi_comm_call_errhandler(struct comm *comm, int errorcode)
{
    mpi_raise_code(comm, errorcode);
    return OK;
}

enum status mpi_errhandler_free(MPI_Errhandler *errhandler)
{
    MPI_Errhandler handle = *errhandler;
    if (handle != MPI_ERRORS_ARE_FATAL && handle != MPI_ERRORS_ABORT &&
        handle != MPI_ERRORS_RETURN) {
        struct errhandler *handler;
        TRY(mpi_find_errhandler(handle, &handler));
        if (handler->user_references == 0)
            return fail(ERR_ERRHANDLER, "the error handler has been freed already");
        handler->user_references--;
        errhandler_release(handler);
    }
    *errhandler = MPI_ERRHANDLER_NULL;
    return OK;
}

enum status mpi_error_class(int errorcode, int *errorclass)
{
    TRY(code_check(errorcode));
    *errorclass = code_class(errorcode);
    return OK;
}

enum status mpi_error_string(int errorcode, char *string, int *resultlen)
{
    TRY(code_text(errorcode, string));
    *resultlen = (int)strlen(string);
    return OK;
}

enum status mpi_add_error_class(int *errorclass)
{
    *errorclass = code_add_class();
    return OK;
}

enum status mpi_add_error_code(int errorclass, int *errorcode)
{
    return code_add(errorclass, errorcode);
}

enum status mpi_add_error_string(int errorcode, const char *string)
{
    return code_set_text(errorcode, string);
}

enum status mpi_remove_error_class(int errorclass)
{
    return code_remove_class(errorclass);
}

enum status mpi_remove_error_code(int errorcode)
{
    return code_remove(errorcode);
}

enum status mpi_remove_error_string(int errorcode)
{
    return code_remove_text(errorcode);
}
