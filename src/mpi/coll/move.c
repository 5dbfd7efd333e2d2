/* The collectives that only move data. */
#include "mpi/bodies.h"
#include "mpi/coll/call.h"

enum status mpi_barrier(struct comm *comm, struct form form)
{
    struct coll_call call;
    begin(&call, COLL_BARRIER, comm);
    return submit_as(&call, COLL_BARRIER, form);
}

enum status mpi_bcast(void *buffer, MPI_Count count, MPI_Datatype datatype, int root,
                      struct comm *comm, struct form form)
{
    struct coll_call call;
    begin(&call, COLL_BCAST, comm);
    call.root = root;
    TRY(check_root(call.team, root));
    if (root != MPI_PROC_NULL)
        TRY(describe(&call.recv, even(buffer, count, datatype), 1));
    return submit_as(&call, COLL_BCAST, form);
}

/* One side has a block for each rank, and the other is this rank's own block. */
static ALWAYS_INLINE enum status describe_both(struct coll_call *call, struct coll_side *one,
                                               struct given given_one, struct coll_side *all,
                                               struct given given_all)
{
    const struct team *team = call->team;
    TRY(describe(all, given_all, team->partners->size));
    if (given_one.address == MPI_IN_PLACE) {
        TRY(enter_in_place(call));
        one->first = block_of(all, team->rank);
        return OK;
    }
    TRY(describe(one, given_one, 1));
    if (!team_is_inter(team))
        TRY(check_apart(one->first, block_of(all, team->rank)));
    return check_apart(one->first, block_of(all, 0));
}

static ALWAYS_INLINE enum status describe_rooted(struct coll_call *call, struct coll_side *one,
                                                 struct given given_one, struct coll_side *all,
                                                 struct given given_all)
{
    TRY(check_root(call->team, call->root));
    if (call->root == MPI_PROC_NULL)
        return OK;
    if (call->root == MPI_ROOT)
        return describe(all, given_all, call->team->partners->size);
    if (is_root(call->team, call->root))
        return describe_both(call, one, given_one, all, given_all);
    return describe(one, given_one, 1);
}

static ALWAYS_INLINE enum status gather(struct given send, struct given recv, int root,
                                        struct comm *comm, struct form form)
{
    struct coll_call call;
    begin(&call, COLL_GATHER, comm);
    call.irregular = recv.shape != SHAPE_EVEN;
    call.root = root;
    return finish(&call, describe_rooted(&call, &call.send, send, &call.recv, recv), form);
}

enum status mpi_gather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                       void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root,
                       struct comm *comm, struct form form)
{
    return gather(even(sendbuf, sendcount, sendtype), even(recvbuf, recvcount, recvtype), root,
                  comm, form);
}

enum status mpi_gatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                        void *recvbuf, struct integers recvcounts, struct integers displs,
                        MPI_Datatype recvtype, int root, struct comm *comm, struct form form)
{
    return gather(even(sendbuf, sendcount, sendtype), v_form(recvbuf, recvcounts, displs, recvtype),
                  root, comm, form);
}

static ALWAYS_INLINE enum status scatter(struct given send, struct given recv, int root,
                                         struct comm *comm, struct form form)
{
    struct coll_call call;
    begin(&call, COLL_SCATTER, comm);
    call.irregular = send.shape != SHAPE_EVEN;
    call.root = root;
    return finish(&call, describe_rooted(&call, &call.recv, recv, &call.send, send), form);
}

enum status mpi_scatter(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                        void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root,
                        struct comm *comm, struct form form)
{
    return scatter(even(sendbuf, sendcount, sendtype), even(recvbuf, recvcount, recvtype), root,
                   comm, form);
}

enum status mpi_scatterv(const void *sendbuf, struct integers sendcounts, struct integers displs,
                         MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount,
                         MPI_Datatype recvtype, int root, struct comm *comm, struct form form)
{
    return scatter(v_form(sendbuf, sendcounts, displs, sendtype),
                   even(recvbuf, recvcount, recvtype), root, comm, form);
}

static ALWAYS_INLINE enum status allgather(struct given send, struct given recv, struct comm *comm,
                                           struct form form)
{
    struct coll_call call;
    begin(&call, COLL_ALLGATHER, comm);
    call.irregular = recv.shape != SHAPE_EVEN;
    return finish(&call, describe_both(&call, &call.send, send, &call.recv, recv), form);
}

enum status mpi_allgather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                          void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                          struct comm *comm, struct form form)
{
    return allgather(even(sendbuf, sendcount, sendtype), even(recvbuf, recvcount, recvtype), comm,
                     form);
}

enum status mpi_allgatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                           void *recvbuf, struct integers recvcounts, struct integers displs,
                           MPI_Datatype recvtype, struct comm *comm, struct form form)
{
    return allgather(even(sendbuf, sendcount, sendtype),
                     v_form(recvbuf, recvcounts, displs, recvtype), comm, form);
}

static ALWAYS_INLINE enum status describe_alltoall(struct coll_call *call, struct given send,
                                                   struct given recv)
{
    int blocks = call->team->partners->size;
    TRY(describe(&call->recv, recv, blocks));
    if (send.address == MPI_IN_PLACE) {
        call->send = call->recv;
        return enter_in_place(call);
    }
    TRY(describe(&call->send, send, blocks));
    for (int i = 0; i < (call->irregular ? blocks : 1); i++)
        TRY(check_apart(block_of(&call->send, i), block_of(&call->recv, i)));
    return OK;
}

static ALWAYS_INLINE enum status alltoall(struct given send, struct given recv, struct comm *comm,
                                          struct form form)
{
    struct coll_call call;
    begin(&call, COLL_ALLTOALL, comm);
    call.irregular = recv.shape != SHAPE_EVEN;
    return finish(&call, describe_alltoall(&call, send, recv), form);
}

enum status mpi_alltoall(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                         void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                         struct comm *comm, struct form form)
{
    return alltoall(even(sendbuf, sendcount, sendtype), even(recvbuf, recvcount, recvtype), comm,
                    form);
}

enum status mpi_alltoallv(const void *sendbuf, struct integers sendcounts, struct integers sdispls,
                          MPI_Datatype sendtype, void *recvbuf, struct integers recvcounts,
                          struct integers rdispls, MPI_Datatype recvtype, struct comm *comm,
                          struct form form)
{
    return alltoall(v_form(sendbuf, sendcounts, sdispls, sendtype),
                    v_form(recvbuf, recvcounts, rdispls, recvtype), comm, form);
}

enum status mpi_alltoallw(const void *sendbuf, struct integers sendcounts, struct integers sdispls,
                          const MPI_Datatype *sendtypes, void *recvbuf, struct integers recvcounts,
                          struct integers rdispls, const MPI_Datatype *recvtypes, struct comm *comm,
                          struct form form)
{
    return alltoall(w_form(sendbuf, sendcounts, sdispls, sendtypes),
                    w_form(recvbuf, recvcounts, rdispls, recvtypes), comm, form);
}
