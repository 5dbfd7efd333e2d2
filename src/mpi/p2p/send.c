/* Sends in the four modes, each blocking, nonblocking or persistent. */
#include "mpi/bodies.h"
#include "mpi/enqueue.h"
#include "mpi/p2p/message.h"
#include "mpi/p2p/requests.h"
#include "pml/persistent.h"

static inline __attribute__((always_inline)) enum status
send_in_mode(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
             struct comm *comm, struct form form, enum send_mode mode)
{
    struct buffer buffer;
    struct envelope to;
    TRY(check_data(buf, count, datatype, &buffer));
    TRY(check_destination(comm, dest, tag, &to));
    if (form.kind == FORM_BLOCKING)
        return dest == MPI_PROC_NULL ? check_not_revoked(&to) : pml_send(&buffer, &to, mode);
    if (form.kind == FORM_ENQUEUED)
        return enqueue_send(&buffer, &to, form.stream);
    if (form.kind == FORM_PERSISTENT)
        *form.request = mpi_request_handle(persistent_send(&buffer, &to, mode));
    else if (dest == MPI_PROC_NULL)
        *form.request = finished_request(REQUEST_COMPLETE);
    else
        *form.request = handle_or_complete(pml_isend(&buffer, &to, mode));
    return OK;
}

enum status mpi_send(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                     struct comm *comm, struct form form)
{
    return send_in_mode(buf, count, datatype, dest, tag, comm, form, SEND_STANDARD);
}

enum status mpi_ssend(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                      struct comm *comm, struct form form)
{
    return send_in_mode(buf, count, datatype, dest, tag, comm, form, SEND_SYNCHRONOUS);
}

enum status mpi_rsend(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                      struct comm *comm, struct form form)
{
    return mpi_send(buf, count, datatype, dest, tag, comm, form);
}

enum status mpi_bsend(const void *buf, MPI_Count count, MPI_Datatype datatype, int dest, int tag,
                      struct comm *comm, struct form form)
{
    struct buffer buffer;
    struct envelope to;
    TRY(check_data(buf, count, datatype, &buffer));
    TRY(check_destination(comm, dest, tag, &to));
    if (form.kind == FORM_PERSISTENT) {
        *form.request =
            mpi_request_handle(persistent_buffered_send(&comm->send_pool, &buffer, &to));
        return OK;
    }
    if (dest != MPI_PROC_NULL)
        TRY(buffered_send(&comm->send_pool, &buffer, &to));
    if (form.kind == FORM_NONBLOCKING)
        *form.request = finished_request(REQUEST_COMPLETE);
    return OK;
}
