/* From users' handles to objects. */
#pragma once

#include <mpi.h>

#include "base/handle.h"
#include "base/param.h"
#include "mpi/leaks.h"

struct comm;
struct datatype;
struct errhandler;
struct file;
struct group;
struct info;
struct message;
struct op;
struct request;
struct session;
struct win;

/* Records why `handle` names no object of this kind. */
void mpi_explain_handle(enum handle_kind kind, const void *handle) COLD;

/* Each is `enum status mpi_find_comm(MPI_Comm handle, struct comm **object)`. */
#define DEFINE_FIND(name, Handle, kind, error)                                     \
    static inline enum status mpi_find_##name(Handle handle, struct name **object) \
    {                                                                              \
        *object = handle_find(kind, (uintptr_t)handle);                            \
        if (likely(*object))                                                       \
            return OK;                                                             \
        mpi_explain_handle(kind, handle);                                          \
        return error;                                                              \
    }

DEFINE_FIND(comm, MPI_Comm, HANDLE_COMM, ERR_COMM)
DEFINE_FIND(datatype, MPI_Datatype, HANDLE_DATATYPE, ERR_TYPE)
DEFINE_FIND(errhandler, MPI_Errhandler, HANDLE_ERRHANDLER, ERR_ERRHANDLER)
DEFINE_FIND(group, MPI_Group, HANDLE_GROUP, ERR_GROUP)
DEFINE_FIND(message, MPI_Message, HANDLE_MESSAGE, ERR_REQUEST)
DEFINE_FIND(op, MPI_Op, HANDLE_OP, ERR_OP)
DEFINE_FIND(request, MPI_Request, HANDLE_REQUEST, ERR_REQUEST)
DEFINE_FIND(win, MPI_Win, HANDLE_WIN, ERR_WIN)
DEFINE_FIND(file, MPI_File, HANDLE_FILE, ERR_FILE)
DEFINE_FIND(session, MPI_Session, HANDLE_SESSION, ERR_SESSION)

#undef DEFINE_FIND

/* MPI_INFO_NULL gives NULL. */
enum status mpi_find_info(MPI_Info handle, struct info **object);

/* For an object that the user must be done with by MPI_Finalize. */
static inline uintptr_t mpi_owed_handle(enum handle_kind kind, void *object)
{
    uintptr_t handle = handle_new(kind, object);
    if (unlikely(params.check))
        leaks_note(handle);
    return handle;
}

/* A new handle, through which the user now owns the object. */
static inline MPI_Request mpi_request_handle(struct request *request)
{
    return (MPI_Request)mpi_owed_handle(HANDLE_REQUEST, request);
}

static inline MPI_Info mpi_info_handle(struct info *info)
{
    return (MPI_Info)handle_new(HANDLE_INFO, info);
}
