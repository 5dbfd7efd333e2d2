/* Error handlers and error codes. */
#include "comm/errhandler.h"
#include "mpi/bodies.h"

static MPI_Errhandler give_to_user(struct errhandler *handler)
{
    if (handler->function)
        handler->user_references++;
    return (MPI_Errhandler)handler->handle;
}

static enum status create(enum handle_kind kind, void (*function)(void), MPI_Errhandler *handle)
{
    *handle = give_to_user(errhandler_new(kind, function));
    return OK;
}

static enum status get(struct errhandler *handler, MPI_Errhandler *handle)
{
    *handle = give_to_user(errhandler_retain(handler));
    return OK;
}

static enum status set(enum handle_kind kind, struct errhandler **place, struct errhandler *handler)
{
    TRY(mpi_check_errhandler(handler, kind));
    errhandler_set(place, handler);
    return OK;
}

/* mpi4py makes this call on the result of MPI_Comm_idup at once, and no harm comes of it. */
enum status mpi_comm_set_errhandler(MPI_Comm handle, MPI_Errhandler errhandler)
{
    struct comm *comm = handle_find(HANDLE_PENDING_COMM, (uintptr_t)handle);
    struct errhandler *handler;
    TRY(comm ? OK : mpi_find_comm(handle, &comm));
    TRY(mpi_find_errhandler(errhandler, &handler));
    TRY(set(HANDLE_COMM, &comm->errhandler, handler));
    mpi_self_has_handler |= comm == comm_self;
    return OK;
}

enum status mpi_comm_get_errhandler(struct comm *comm, MPI_Errhandler *errhandler)
{
    return get(comm->errhandler, errhandler);
}

static enum status find_file_handler(MPI_File handle, struct errhandler ***place)
{
    struct file *file = NULL;
    TRY(handle == MPI_FILE_NULL ? OK : mpi_find_file(handle, &file));
    *place = file ? &comm_lent_to(file)->errhandler : &errhandler_for_files;
    return OK;
}

enum status mpi_file_set_errhandler(MPI_File file, struct errhandler *errhandler)
{
    struct errhandler **place;
    TRY(find_file_handler(file, &place));
    return set(HANDLE_FILE, place, errhandler);
}

enum status mpi_file_get_errhandler(MPI_File file, MPI_Errhandler *errhandler)
{
    struct errhandler **place;
    TRY(find_file_handler(file, &place));
    return get(*place, errhandler);
}

enum status mpi_file_call_errhandler(MPI_File file, int errorcode)
{
    struct errhandler **place;
    TRY(find_file_handler(file, &place));
    mpi_raise_code("MPI_File_call_errhandler", *place, (uintptr_t)file, errorcode);
    return OK;
}

enum status mpi_comm_call_errhandler(struct comm *comm, int errorcode)
{
    mpi_raise_code("MPI_Comm_call_errhandler", comm->errhandler, comm->dressing.handle, errorcode);
    return OK;
}

enum status mpi_win_set_errhandler(struct win *win, struct errhandler *errhandler)
{
    return set(HANDLE_WIN, &comm_lent_to(win)->errhandler, errhandler);
}

enum status mpi_win_get_errhandler(struct win *win, MPI_Errhandler *errhandler)
{
    return get(comm_lent_to(win)->errhandler, errhandler);
}

enum status mpi_win_call_errhandler(struct win *win, int errorcode)
{
    const struct comm *comm = comm_lent_to(win);
    mpi_raise_code("MPI_Win_call_errhandler", comm->errhandler, comm->dressing.handle, errorcode);
    return OK;
}

enum status mpi_session_set_errhandler(struct session *session, struct errhandler *errhandler)
{
    return set(HANDLE_SESSION, &comm_lent_to(session)->errhandler, errhandler);
}

enum status mpi_session_get_errhandler(struct session *session, MPI_Errhandler *errhandler)
{
    return get(comm_lent_to(session)->errhandler, errhandler);
}

enum status mpi_session_call_errhandler(struct session *session, int errorcode)
{
    const struct comm *comm = comm_lent_to(session);
    mpi_raise_code("MPI_Session_call_errhandler", comm->errhandler, comm->dressing.handle,
                   errorcode);
    return OK;
}

enum status mpi_comm_create_errhandler(MPI_Comm_errhandler_function *function,
                                       MPI_Errhandler *errhandler)
{
    return create(HANDLE_COMM, (void (*)(void))function, errhandler);
}

enum status mpi_win_create_errhandler(MPI_Win_errhandler_function *function,
                                      MPI_Errhandler *errhandler)
{
    return create(HANDLE_WIN, (void (*)(void))function, errhandler);
}

enum status mpi_file_create_errhandler(MPI_File_errhandler_function *function,
                                       MPI_Errhandler *errhandler)
{
    return create(HANDLE_FILE, (void (*)(void))function, errhandler);
}

enum status mpi_session_create_errhandler(MPI_Session_errhandler_function *function,
                                          MPI_Errhandler *errhandler)
{
    return create(HANDLE_SESSION, (void (*)(void))function, errhandler);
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
