/* Receives, alone and paired with a send. */
#include "mpi/bodies.h"
#include "mpi/enqueue.h"
#include "mpi/p2p/message.h"
#include "mpi/p2p/requests.h"
#include "pml/compound.h"
#include "pml/meter.h"
#include "pml/persistent.h"

enum status mpi_recv(void *buf, MPI_Count count, MPI_Datatype datatype, int source, int tag,
                     struct comm *comm, struct form form)
{
    struct buffer buffer;
    struct envelope from;
    TRY(check_data(buf, count, datatype, &buffer));
    TRY(check_source(comm, source, tag, &from));
    if (form.kind == FORM_BLOCKING) {
        struct outcome outcome = OUTCOME_NULL;
        enum status status =
            source == MPI_PROC_NULL ? check_not_revoked(&from) : pml_recv(&buffer, &from, &outcome);
        METER(collects, from.team, &outcome);
        mpi_status_fill(form.status, &outcome);
        return status;
    }
    if (form.kind == FORM_ENQUEUED)
        return enqueue_receive(&buffer, &from, form.stream);
    if (form.kind == FORM_PERSISTENT)
        *form.request = mpi_request_handle(persistent_receive(&buffer, &from));
    else if (source == MPI_PROC_NULL)
        *form.request = finished_request(REQUEST_NO_PROC);
    else
        *form.request = mpi_request_handle(pml_irecv(&buffer, &from));
    return OK;
}

static enum status exchange_in_form(const struct exchange *exchange, struct form form)
{
    METER(sends, exchange->to.rank == MPI_PROC_NULL ? 0 : buffer_bytes(&exchange->sent));
    if (form.kind == FORM_BLOCKING) {
        struct outcome outcome;
        enum status status = exchange_run(exchange, &outcome);
        METER(collects, exchange->from.team, &outcome);
        mpi_status_fill(form.status, &outcome);
        return status;
    }
    struct request *request;
    TRY(exchange_start(exchange, &request));
    *form.request = mpi_request_handle(request);
    return OK;
}

enum status mpi_sendrecv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest,
                         int sendtag, void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                         int source, int recvtag, struct comm *comm, struct form form)
{
    struct exchange exchange;
    exchange.replace = false;
    TRY(check_data(sendbuf, sendcount, sendtype, &exchange.sent));
    TRY(check_destination(comm, dest, sendtag, &exchange.to));
    TRY(check_data(recvbuf, recvcount, recvtype, &exchange.received));
    TRY(check_source(comm, source, recvtag, &exchange.from));
    return exchange_in_form(&exchange, form);
}

enum status mpi_sendrecv_replace(void *buf, MPI_Count count, MPI_Datatype datatype, int dest,
                                 int sendtag, int source, int recvtag, struct comm *comm,
                                 struct form form)
{
    struct exchange exchange = {.replace = true};
    TRY(check_data(buf, count, datatype, &exchange.sent));
    TRY(check_destination(comm, dest, sendtag, &exchange.to));
    TRY(check_source(comm, source, recvtag, &exchange.from));
    exchange.received = exchange.sent;
    return exchange_in_form(&exchange, form);
}
