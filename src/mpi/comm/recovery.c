/* The calls of ULFM, user-level failure mitigation. */
#include <mpi-ext.h>

#include "comm/recovery.h"
#include "mpi/bodies.h"
#include "mpi/comm/checks.h"
#include "pml/failure.h"

_Static_assert((int)ERR_PROC_FAILED == MPIX_ERR_PROC_FAILED &&
                   (int)ERR_REVOKED == MPIX_ERR_REVOKED &&
                   (int)ERR_PROC_FAILED_PENDING == MPIX_ERR_PROC_FAILED_PENDING,
               "classes pass untranslated");

enum status mpix_comm_revoke(struct comm *comm)
{
    team_revoke(&comm->team, NULL);
    return OK;
}

enum status mpix_comm_is_revoked(struct comm *comm, int *flag)
{
    progress_test();
    *flag = team_fate(&comm->team)->revoked;
    return OK;
}

enum status mpix_comm_get_failed(struct comm *comm, MPI_Group *failed_group)
{
    *failed_group = (MPI_Group)comm_failed(comm)->handle;
    return OK;
}

enum status mpix_comm_ack_failed(struct comm *comm, int num_to_ack, int *num_acked)
{
    TRY(check_length(num_to_ack, "num_to_ack"));
    *num_acked = comm_acknowledge(comm, num_to_ack);
    return OK;
}

enum status mpix_comm_failure_ack(struct comm *comm)
{
    comm_acknowledge(comm, comm->whole->size);
    return OK;
}

enum status mpix_comm_failure_get_acked(struct comm *comm, MPI_Group *failed_group)
{
    *failed_group = (MPI_Group)comm_acknowledged(comm)->handle;
    return OK;
}

static enum status finish_in_form(struct request *request, struct form form)
{
    if (form.kind == FORM_BLOCKING)
        return request_finish(request);
    *form.request = mpi_request_handle(request);
    return OK;
}

enum status mpix_comm_agree(struct comm *comm, int *flag, struct form form)
{
    return finish_in_form(comm_start_agree(comm, flag), form);
}

enum status mpix_comm_shrink(struct comm *comm, MPI_Comm *newcomm, struct form form)
{
    *newcomm = MPI_COMM_NULL;
    return finish_in_form(comm_start_shrink(comm, (uintptr_t *)newcomm), form);
}
