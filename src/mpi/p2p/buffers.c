/* The buffers that a process, its sessions and its communicators attach for buffered sends. */
#include "mpi/bodies.h"
#include "mpi/p2p/requests.h"
#include "pml/buffered.h"

static enum status attach(struct send_pool **slot, void *buffer, MPI_Count size)
{
    if (buffer == MPI_BUFFER_AUTOMATIC)
        return send_pool_attach(slot, buffer, SIZE_MAX);
    if (size < 0)
        return fail(ERR_ARG, "the size %lld is negative", (long long)size);
    if (!buffer && size)
        return fail(ERR_BUFFER, "the buffer is NULL, but its size is %lld", (long long)size);
    return send_pool_attach(slot, buffer, size);
}

static enum status detach(struct send_pool **slot, void *buffer_addr, MPI_Count *size)
{
    void *buffer;
    size_t capacity;
    TRY(send_pool_detach(slot, &buffer, &capacity));
    memcpy(buffer_addr, &buffer, sizeof buffer);
    *size = buffer == MPI_BUFFER_AUTOMATIC ? 0 : (MPI_Count)capacity;
    return OK;
}

enum status mpi_buffer_attach(void *buffer, MPI_Count size)
{
    return attach(&process_send_pool, buffer, size);
}

enum status mpi_buffer_detach(void *buffer_addr, MPI_Count *size)
{
    return detach(&process_send_pool, buffer_addr, size);
}

enum status mpi_buffer_flush(void)
{
    return request_finish(send_pool_flush(process_send_pool, NULL));
}

enum status mpi_buffer_iflush(MPI_Request *request)
{
    *request = handle_or_complete(send_pool_flush(process_send_pool, NULL));
    return OK;
}

enum status mpi_comm_attach_buffer(struct comm *comm, void *buffer, MPI_Count size)
{
    return attach(&comm->send_pool, buffer, size);
}

enum status mpi_comm_detach_buffer(struct comm *comm, void *buffer_addr, MPI_Count *size)
{
    return detach(&comm->send_pool, buffer_addr, size);
}

enum status mpi_comm_flush_buffer(struct comm *comm)
{
    return request_finish(send_pool_flush(comm->send_pool, &comm->team));
}

enum status mpi_comm_iflush_buffer(struct comm *comm, MPI_Request *request)
{
    *request = handle_or_complete(send_pool_flush(comm->send_pool, &comm->team));
    return OK;
}

enum status mpi_session_attach_buffer(struct session *session, void *buffer, MPI_Count size)
{
    return mpi_comm_attach_buffer(comm_lent_to(session), buffer, size);
}

enum status mpi_session_detach_buffer(struct session *session, void *buffer_addr, MPI_Count *size)
{
    return mpi_comm_detach_buffer(comm_lent_to(session), buffer_addr, size);
}

enum status mpi_session_flush_buffer(struct session *session)
{
    return mpi_comm_flush_buffer(comm_lent_to(session));
}

enum status mpi_session_iflush_buffer(struct session *session, MPI_Request *request)
{
    return mpi_comm_iflush_buffer(comm_lent_to(session), request);
}
