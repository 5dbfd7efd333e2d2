/* Checks on the arguments that describe a message. */
#pragma once

#include "mpi/arguments.h"
#include "pml/failure.h"
#include "pml/pml.h"

static inline enum status check_rank(const struct team *team, int rank, bool wildcards)
{
    int size = team->partners->size;
    if (likely((unsigned)rank < (unsigned)size) || rank == MPI_PROC_NULL)
        return OK;
    if (rank == MPI_ANY_SOURCE)
        return wildcards ? OK : fail(ERR_RANK, "rank -1 (MPI_ANY_SOURCE) is not allowed here");
    return fail(ERR_RANK, "there is no rank %d: the %s has ranks 0 to %d", rank,
                team_is_inter(team) ? "remote group" : "communicator", size - 1);
}

static inline enum status check_tag(int tag, bool wildcards)
{
    if (likely(tag >= 0))
        return OK;
    if (tag == MPI_ANY_TAG)
        return wildcards ? OK : fail(ERR_TAG, "tag -2 (MPI_ANY_TAG) is not allowed here");
    return fail(ERR_TAG, "the tag %d is negative", tag);
}

static inline enum status check_envelope(struct comm *comm, int rank, int tag, bool wildcards,
                                         struct envelope *envelope)
{
    *envelope = (struct envelope){&comm->team, LANE_USER, rank, tag};
    TRY(check_rank(&comm->team, rank, wildcards));
    return check_tag(tag, wildcards);
}

static inline enum status check_destination(struct comm *comm, int rank, int tag,
                                            struct envelope *to)
{
    return check_envelope(comm, rank, tag, false, to);
}

static inline enum status check_source(struct comm *comm, int rank, int tag, struct envelope *from)
{
    return check_envelope(comm, rank, tag, true, from);
}

/* An empty message may have MPI_DATATYPE_NULL, which programs written for MPICH rely on. */
static inline enum status check_data(const void *address, MPI_Count count, MPI_Datatype datatype,
                                     struct buffer *buffer)
{
    struct datatype *type = datatype_byte;
    if (likely(count != 0 || datatype != MPI_DATATYPE_NULL))
        TRY(mpi_find_datatype(datatype, &type));
    return mpi_buffer(address, count, type, buffer);
}

/* All that can go wrong with MPI_PROC_NULL. */
static inline enum status check_not_revoked(const struct envelope *envelope)
{
    bool revoked = unlikely(failures.count) && team_fate(envelope->team)->revoked;
    return revoked ? team_check(envelope->team) : OK;
}
