#include "mpi/handles.h"

static const struct {
    const char *noun, *null_name;
    const void *null;
} kinds[] = {
    [HANDLE_COMM] = {"communicator", "MPI_COMM_NULL", MPI_COMM_NULL},
    [HANDLE_DATATYPE] = {"datatype", "MPI_DATATYPE_NULL", MPI_DATATYPE_NULL},
    [HANDLE_ERRHANDLER] = {"error handler", "MPI_ERRHANDLER_NULL", MPI_ERRHANDLER_NULL},
    [HANDLE_GROUP] = {"group", "MPI_GROUP_NULL", MPI_GROUP_NULL},
    [HANDLE_INFO] = {"info object", "MPI_INFO_NULL", MPI_INFO_NULL},
    [HANDLE_MESSAGE] = {"message", "MPI_MESSAGE_NULL", MPI_MESSAGE_NULL},
    [HANDLE_OP] = {"operator", "MPI_OP_NULL", MPI_OP_NULL},
    [HANDLE_REQUEST] = {"request", "MPI_REQUEST_NULL", MPI_REQUEST_NULL},
    [HANDLE_WIN] = {"window", "MPI_WIN_NULL", MPI_WIN_NULL},
    [HANDLE_FILE] = {"file", "MPI_FILE_NULL", MPI_FILE_NULL},
    [HANDLE_SESSION] = {"session", "MPI_SESSION_NULL", MPI_SESSION_NULL},
};

void mpi_explain_handle(enum handle_kind kind, const void *handle)
{
    const char *noun = kinds[kind].noun;
    uintptr_t value = (uintptr_t)handle;
    uint32_t index = (uint32_t)value;
    if (handle == kinds[kind].null)
        status_record("the %s is %s", noun, kinds[kind].null_name);
    else if (kind == HANDLE_COMM && handle_find(HANDLE_PENDING_COMM, value))
        status_record("the communicator is not ready: first complete the request of MPI_Comm_idup");
    else if (index < handle_table.used && value < handle_from_index(index))
        status_record("the %s (handle %#tx) has been freed", noun, value);
    else
        status_record("%#tx is not the handle of any %s: is the variable set, and was the program "
                      "compiled with this library's mpi.h?",
                      value, noun);
}

enum status mpi_find_info(MPI_Info handle, struct info **object)
{
    *object = handle_find(HANDLE_INFO, (uintptr_t)handle);
    if (*object || handle == MPI_INFO_NULL)
        return OK;
    mpi_explain_handle(HANDLE_INFO, handle);
    return ERR_INFO;
}
