/* Probes, matched probes, and the receives of what those took. */
#include "mpi/bodies.h"
#include "mpi/p2p/message.h"
#include "mpi/p2p/requests.h"
#include "pml/compound.h"
#include "pml/failure.h"
#include "pml/meter.h"
#include "pml/waits.h"

/* What a lost peer had sent is still found. A probe cannot stay pending. */
static enum status look(const struct envelope *from, struct outcome *outcome,
                        struct message **taken, bool *found)
{
    enum status status = envelope_check(from);
    *found = status != ERR_REVOKED && pml_probe(from, outcome, taken);
    return *found ? OK : status == ERR_PROC_FAILED_PENDING ? ERR_PROC_FAILED : status;
}

static void describe(const void *subject, struct wait *wait)
{
    const struct envelope *from = subject;
    wait_for_rank(wait, from->team, from->rank, false);
}

/* Without a `flag` it waits. With a `message` it takes what it finds. */
static enum status probe(int source, int tag, struct comm *comm, int *flag, MPI_Message *message,
                         MPI_Status *status)
{
    struct envelope from;
    TRY(check_source(comm, source, tag, &from));
    struct outcome outcome = OUTCOME_NULL;
    struct message *taken = NULL, **take = message ? &taken : NULL;
    bool found = source == MPI_PROC_NULL;
    if (!found)
        TRY(look(&from, &outcome, take, &found));
    if (!found && flag) {
        progress_test();
        TRY(look(&from, &outcome, take, &found));
    }
    for (struct waiter waiter = {.describe = describe, .subject = &from}; !found && !flag;) {
        progress_wait(&waiter);
        TRY(look(&from, &outcome, take, &found));
    }

    if (flag)
        *flag = found;
    if (found) {
        mpi_status_fill(status, &outcome);
        METER(probes, from.team, &outcome);
    }
    if (taken)
        *message = (MPI_Message)mpi_owed_handle(HANDLE_MESSAGE, taken);
    else if (message)
        *message = found ? MPI_MESSAGE_NO_PROC : MPI_MESSAGE_NULL;
    return OK;
}

enum status mpi_probe(int source, int tag, struct comm *comm, MPI_Status *status)
{
    return probe(source, tag, comm, NULL, NULL, status);
}

enum status mpi_iprobe(int source, int tag, struct comm *comm, int *flag, MPI_Status *status)
{
    return probe(source, tag, comm, flag, NULL, status);
}

enum status mpi_mprobe(int source, int tag, struct comm *comm, MPI_Message *message,
                       MPI_Status *status)
{
    return probe(source, tag, comm, NULL, message, status);
}

enum status mpi_improbe(int source, int tag, struct comm *comm, int *flag, MPI_Message *message,
                        MPI_Status *status)
{
    return probe(source, tag, comm, flag, message, status);
}

static enum status receive_taken(void *buf, MPI_Count count, MPI_Datatype datatype,
                                 MPI_Message *message, MPI_Request *request)
{
    struct buffer buffer;
    if (*message == MPI_MESSAGE_NO_PROC) {
        TRY(check_data(buf, count, datatype, &buffer));
        *request = finished_request(REQUEST_NO_PROC);
    } else {
        struct message *taken;
        TRY(mpi_find_message(*message, &taken));
        TRY(mpi_blame(comm_of_team(pml_message_team(taken)),
                      check_data(buf, count, datatype, &buffer)));
        handle_free((uintptr_t)*message);
        *request = mpi_request_handle(pml_irecv_message(&buffer, taken));
    }
    *message = MPI_MESSAGE_NULL;
    return OK;
}

enum status mpi_mrecv(void *buf, MPI_Count count, MPI_Datatype datatype, MPI_Message *message,
                      struct form form)
{
    if (form.kind == FORM_NONBLOCKING)
        return receive_taken(buf, count, datatype, message, form.request);
    MPI_Request request;
    TRY(receive_taken(buf, count, datatype, message, &request));
    return mpi_wait(&request, form.status);
}
