/* Checks and translations that the calls on communicators share. */
#pragma once

#include "comm/group.h"
#include "comm/hints.h"
#include "comm/topology.h"
#include "mpi/arguments.h"

_Static_assert((int)RANK_UNDEFINED == MPI_UNDEFINED && (int)RANK_NULL == MPI_PROC_NULL &&
                   (int)RANK_ROOT == MPI_ROOT,
               "ranks pass untranslated");
_Static_assert((int)TOPOLOGY_GRID == MPI_CART && (int)TOPOLOGY_GRAPH == MPI_GRAPH &&
                   (int)TOPOLOGY_DISTRIBUTED == MPI_DIST_GRAPH,
               "kinds pass untranslated");

static inline enum status check_intra(const struct comm *comm)
{
    if (unlikely(team_is_inter(&comm->team)))
        return fail(ERR_COMM, "this call does not take an intercommunicator");
    return OK;
}

static inline enum status check_inter(const struct comm *comm)
{
    if (!team_is_inter(&comm->team))
        return fail(ERR_COMM, "this call takes only an intercommunicator");
    return OK;
}

static inline enum status check_rank(int rank, int size, const char *name)
{
    if (rank < 0 || rank >= size)
        return fail(ERR_RANK, "`%s` has rank %d, but the ranks are 0 to %d", name, rank, size - 1);
    return OK;
}

static inline enum status check_length(int length, const char *name)
{
    return length < 0 ? fail(ERR_ARG, "`%s` is negative (%d)", name, length) : OK;
}

static inline enum status check_topology(const struct comm *comm, enum topology_kind kind)
{
    if (comm->topology && comm->topology->kind == kind)
        return OK;
    return fail(ERR_TOPOLOGY, "the communicator has no %s topology",
                kind == TOPOLOGY_GRID    ? "Cartesian"
                : kind == TOPOLOGY_GRAPH ? "graph"
                                         : "distributed graph");
}

/* Copies as many of `count` numbers as the user has room for. */
static inline enum status copy_out(int *to, int room, const int *from, int count, const char *name)
{
    if (room < 0)
        return fail(ERR_ARG, "the length of `%s` is negative (%d)", name, room);
    if (room == 0 || count == 0)
        return OK;
    TRY(mpi_check_pointer(to, name));
    memcpy(to, from, MIN(room, count) * sizeof *to);
    return OK;
}

/* Ends a constructor, which began by setting `*handle` to MPI_COMM_NULL. */
static inline enum status hand_over(struct comm *comm, const struct info *hints, MPI_Comm *handle)
{
    if (comm) {
        hints_apply(comm, hints);
        *handle = (MPI_Comm)comm->dressing.handle;
    }
    return OK;
}
