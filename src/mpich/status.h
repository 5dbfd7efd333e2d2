/* MPICH's MPI_Status. A call writes only some fields of a status, and the rest of the program's may
 * be unset. So it gets a blank one, and the fields that are no longer blank are copied out. */
#pragma once

#include <limits.h>

#include "mpi/outcome.h"
#include "mpich/values.h"

struct mpich_status {
    uint32_t bytes_low;
    uint32_t bytes_high_and_cancelled; /* the latter is bit 0 */
    int source, tag, error;
};

enum { MPICH_BLANK = INT_MIN };

static inline bool mpich_status_is_ignored(const struct mpich_status *status)
{
    return (uintptr_t)status <= MPICH_STATUS_IGNORE; /* or NULL */
}

/* These two return `room`, or MPI_STATUS_IGNORE. */
static inline MPI_Status *mpich_status_in(MPI_Status *room, const struct mpich_status *status)
{
    if (mpich_status_is_ignored(status))
        return MPI_STATUS_IGNORE;
    room->MPI_SOURCE = mpich_rank_in(status->source);
    room->MPI_TAG = mpich_tag_in(status->tag);
    room->MPI_ERROR = mpich_error_in(status->error);
    mpi_status_put_bytes(room, (int64_t)(status->bytes_high_and_cancelled >> 1) << 32 |
                                   status->bytes_low);
    mpi_status_put_cancelled(room, status->bytes_high_and_cancelled & 1);
    return room;
}

static inline MPI_Status *mpich_status_blank(MPI_Status *room, const struct mpich_status *status)
{
    if (mpich_status_is_ignored(status))
        return MPI_STATUS_IGNORE;
    room->MPI_SOURCE = room->MPI_TAG = room->MPI_ERROR = MPICH_BLANK;
    room->MPI_internal[STATUS_CANCELLED_AT] = MPICH_BLANK;
    mpi_status_put_bytes(room, MPICH_BLANK);
    return room;
}

void mpich_status_out_by_field(struct mpich_status *status, const MPI_Status *written);

static inline void mpich_status_out(struct mpich_status *status, const MPI_Status *written)
{
    int64_t bytes = mpi_status_bytes(written);
    int cancelled = written->MPI_internal[STATUS_CANCELLED_AT];
    if (unlikely((written->MPI_SOURCE | written->MPI_TAG | cancelled | bytes) < 0)) {
        mpich_status_out_by_field(status, written);
        return;
    }
    status->bytes_low = (uint32_t)bytes;
    status->bytes_high_and_cancelled = (uint32_t)(bytes >> 32 << 1) | cancelled;
    status->source = written->MPI_SOURCE;
    status->tag = written->MPI_TAG;
    if (written->MPI_ERROR != MPICH_BLANK)
        status->error = mpich_error_out(written->MPI_ERROR);
}
