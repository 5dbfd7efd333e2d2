#include "mpich/status.h"

void mpich_status_out_by_field(struct mpich_status *status, const MPI_Status *written)
{
    int64_t bytes = mpi_status_bytes(written);
    uint32_t *shared = &status->bytes_high_and_cancelled;
    if (written->MPI_SOURCE != MPICH_BLANK)
        status->source = mpich_rank_out(written->MPI_SOURCE);
    if (written->MPI_TAG != MPICH_BLANK)
        status->tag = mpich_tag_out(written->MPI_TAG);
    if (written->MPI_ERROR != MPICH_BLANK)
        status->error = mpich_error_out(written->MPI_ERROR);
    if (written->MPI_internal[STATUS_CANCELLED_AT] != MPICH_BLANK)
        *shared = (*shared & ~1U) | mpi_status_cancelled(written);
    if (bytes != MPICH_BLANK) {
        status->bytes_low = (uint32_t)bytes;
        *shared = (uint32_t)((uint64_t)bytes >> 32 << 1) | (*shared & 1);
    }
}
