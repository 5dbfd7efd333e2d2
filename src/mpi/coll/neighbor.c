/* The collectives among the neighbours in a topology. */
#include "mpi/bodies.h"
#include "mpi/coll/call.h"

static enum status describe_exchange(struct coll_call *call, const struct topology *topology,
                                     const struct given *send, const struct given *recv)
{
    if (!topology)
        return fail(ERR_TOPOLOGY, "the communicator has no topology, and so no neighbours");
    if (topology->lopsided)
        return fail(ERR_TOPOLOGY, "the graph has more edges one way than back between some ranks: "
                                  "make it symmetric, or use MPI_Dist_graph_create");
    const struct neighbors *neighbors = call->neighbors = &topology->neighbors;
    int sent = neighbors->out_degree;
    if (call->kind == COLL_NEIGHBOR_ALLGATHER)
        sent = MIN(sent, 1);
    TRY(describe(&call->send, *send, sent));
    TRY(describe(&call->recv, *recv, neighbors->in_degree));
    for (int i = 0; i < MIN(sent, neighbors->in_degree); i++)
        if (neighbors->sources[i] != RANK_NULL && neighbors->destinations[i] != RANK_NULL)
            TRY(check_apart(block_of(&call->send, i), block_of(&call->recv, i)));
    return OK;
}

static enum status exchange(enum coll_kind kind, struct given send, struct given recv,
                            struct comm *comm, struct form form)
{
    struct coll_call call;
    begin(&call, kind, comm);
    call.irregular = recv.shape != SHAPE_EVEN;
    return finish(&call, describe_exchange(&call, comm->topology, &send, &recv), form);
}

enum status mpi_neighbor_allgather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                                   void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                                   struct comm *comm, struct form form)
{
    return exchange(COLL_NEIGHBOR_ALLGATHER, even(sendbuf, sendcount, sendtype),
                    even(recvbuf, recvcount, recvtype), comm, form);
}

enum status mpi_neighbor_allgatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                                    void *recvbuf, struct integers recvcounts,
                                    struct integers displs, MPI_Datatype recvtype,
                                    struct comm *comm, struct form form)
{
    return exchange(COLL_NEIGHBOR_ALLGATHER, even(sendbuf, sendcount, sendtype),
                    v_form(recvbuf, recvcounts, displs, recvtype), comm, form);
}

enum status mpi_neighbor_alltoall(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                                  void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype,
                                  struct comm *comm, struct form form)
{
    return exchange(COLL_NEIGHBOR_ALLTOALL, even(sendbuf, sendcount, sendtype),
                    even(recvbuf, recvcount, recvtype), comm, form);
}

enum status mpi_neighbor_alltoallv(const void *sendbuf, struct integers sendcounts,
                                   struct integers sdispls, MPI_Datatype sendtype, void *recvbuf,
                                   struct integers recvcounts, struct integers rdispls,
                                   MPI_Datatype recvtype, struct comm *comm, struct form form)
{
    return exchange(COLL_NEIGHBOR_ALLTOALL, v_form(sendbuf, sendcounts, sdispls, sendtype),
                    v_form(recvbuf, recvcounts, rdispls, recvtype), comm, form);
}

enum status mpi_neighbor_alltoallw(const void *sendbuf, struct integers sendcounts,
                                   struct integers sdispls, const MPI_Datatype *sendtypes,
                                   void *recvbuf, struct integers recvcounts,
                                   struct integers rdispls, const MPI_Datatype *recvtypes,
                                   struct comm *comm, struct form form)
{
    return exchange(COLL_NEIGHBOR_ALLTOALL, w_form(sendbuf, sendcounts, sdispls, sendtypes),
                    w_form(recvbuf, recvcounts, rdispls, recvtypes), comm, form);
}
