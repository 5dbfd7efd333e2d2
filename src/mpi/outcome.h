/* MPI_Status, which is how users see a struct outcome. */
#pragma once

#include <mpi.h>
#include <string.h>

#include "pml/request.h"

/* Places in MPI_internal. The bytes take two. */
enum { STATUS_BYTES_AT = 0, STATUS_CANCELLED_AT = 2 };

static inline int64_t mpi_status_bytes(const MPI_Status *status)
{
    int64_t bytes;
    memcpy(&bytes, &status->MPI_internal[STATUS_BYTES_AT], sizeof bytes);
    return bytes;
}

static inline void mpi_status_put_bytes(MPI_Status *status, int64_t bytes)
{
    memcpy(&status->MPI_internal[STATUS_BYTES_AT], &bytes, sizeof bytes);
}

static inline bool mpi_status_cancelled(const MPI_Status *status)
{
    return status->MPI_internal[STATUS_CANCELLED_AT];
}

static inline void mpi_status_put_cancelled(MPI_Status *status, bool cancelled)
{
    status->MPI_internal[STATUS_CANCELLED_AT] = cancelled;
}

/* `status` may be MPI_STATUS_IGNORE. Leaves MPI_ERROR alone: only a call that returns
 * MPI_ERR_IN_STATUS sets that, with mpi_error_code. */
static inline void mpi_status_fill(MPI_Status *status, const struct outcome *outcome)
{
    if (status == MPI_STATUS_IGNORE)
        return;
    status->MPI_SOURCE = outcome->source;
    status->MPI_TAG = outcome->tag;
    mpi_status_put_bytes(status, (int64_t)outcome->bytes);
    mpi_status_put_cancelled(status, outcome->cancelled);
}

/* The reverse. The outcome's own status is OK. */
static inline struct outcome mpi_status_outcome(const MPI_Status *status)
{
    return (struct outcome){.source = status->MPI_SOURCE,
                            .tag = status->MPI_TAG,
                            .cancelled = mpi_status_cancelled(status),
                            .bytes = (size_t)mpi_status_bytes(status)};
}
