/* The MPI function of each collective, in each form, with int and with large counts. */
#include "trial.h"

#define CALL(Name, name, c, ...)                                \
    (trial->form == BLOCKING ? MPI_##Name##c(__VA_ARGS__, comm) \
     : trial->form == NONBLOCKING                               \
         ? MPI_I##name##c(__VA_ARGS__, comm, request)           \
         : MPI_##Name##_init##c(__VA_ARGS__, comm, MPI_INFO_NULL, request))

#define EVEN(side, width) side->address, side->width.count, side->type
#define V(side, width) side->address, side->width.counts, side->width.displacements, side->type
#define W(side, width, bytes) side->address, side->width.counts, side->bytes, side->types
#define BOTH(counts) send->address, recv->address, counts, type, op

#define DEFINE_CALLS(c, w)                                                                        \
    static int call_##w(struct trial *trial, struct side *send, struct side *recv, int root,      \
                        MPI_Datatype type, MPI_Op op, MPI_Count count, MPI_Comm comm,             \
                        MPI_Request *request)                                                     \
    {                                                                                             \
        switch (trial->collective) {                                                              \
        case BCAST:                                                                               \
            return CALL(Bcast, bcast, c, EVEN((send->count ? send : recv), w), root);             \
        case GATHER:                                                                              \
            return CALL(Gather, gather, c, EVEN(send, w), EVEN(recv, w), root);                   \
        case GATHERV:                                                                             \
            return CALL(Gatherv, gatherv, c, EVEN(send, w), V(recv, w), root);                    \
        case SCATTER:                                                                             \
            return CALL(Scatter, scatter, c, EVEN(send, w), EVEN(recv, w), root);                 \
        case SCATTERV:                                                                            \
            return CALL(Scatterv, scatterv, c, V(send, w), EVEN(recv, w), root);                  \
        case ALLGATHER:                                                                           \
            return CALL(Allgather, allgather, c, EVEN(send, w), EVEN(recv, w));                   \
        case ALLGATHERV:                                                                          \
            return CALL(Allgatherv, allgatherv, c, EVEN(send, w), V(recv, w));                    \
        case ALLTOALL:                                                                            \
            return CALL(Alltoall, alltoall, c, EVEN(send, w), EVEN(recv, w));                     \
        case ALLTOALLV:                                                                           \
            return CALL(Alltoallv, alltoallv, c, V(send, w), V(recv, w));                         \
        case ALLTOALLW:                                                                           \
            return CALL(Alltoallw, alltoallw, c, W(send, w, w.bytes), W(recv, w, w.bytes));       \
        case REDUCE:                                                                              \
            return CALL(Reduce, reduce, c, BOTH(count), root);                                    \
        case ALLREDUCE:                                                                           \
            return CALL(Allreduce, allreduce, c, BOTH(count));                                    \
        case REDUCE_SCATTER_BLOCK:                                                                \
            return CALL(Reduce_scatter_block, reduce_scatter_block, c, BOTH(count));              \
        case REDUCE_SCATTER:                                                                      \
            return CALL(Reduce_scatter, reduce_scatter, c, BOTH(send->w.counts));                 \
        case SCAN:                                                                                \
            return CALL(Scan, scan, c, BOTH(count));                                              \
        case EXSCAN:                                                                              \
            return CALL(Exscan, exscan, c, BOTH(count));                                          \
        case NEIGHBOR_ALLGATHER:                                                                  \
            return CALL(Neighbor_allgather, neighbor_allgather, c, EVEN(send, w), EVEN(recv, w)); \
        case NEIGHBOR_ALLGATHERV:                                                                 \
            return CALL(Neighbor_allgatherv, neighbor_allgatherv, c, EVEN(send, w), V(recv, w));  \
        case NEIGHBOR_ALLTOALL:                                                                   \
            return CALL(Neighbor_alltoall, neighbor_alltoall, c, EVEN(send, w), EVEN(recv, w));   \
        case NEIGHBOR_ALLTOALLV:                                                                  \
            return CALL(Neighbor_alltoallv, neighbor_alltoallv, c, V(send, w), V(recv, w));       \
        default:                                                                                  \
            return CALL(Neighbor_alltoallw, neighbor_alltoallw, c, W(send, w, wide.bytes),        \
                        W(recv, w, wide.bytes));                                                  \
        }                                                                                         \
    }

DEFINE_CALLS(, narrow)
DEFINE_CALLS(_c, wide)

int trial_call(struct trial *trial)
{
    MPI_Comm comm = trial->arena->comm;
    if (trial->collective == BARRIER)
        return trial->form == BLOCKING ? MPI_Barrier(comm)
               : trial->form == NONBLOCKING
                   ? MPI_Ibarrier(comm, &trial->request)
                   : MPI_Barrier_init(comm, MPI_INFO_NULL, &trial->request);
    const struct side *reduced = trial->send.count ? &trial->send : &trial->recv;
    MPI_Op op = reduced->count ? word_op_handle(trial->op) : MPI_OP_NULL;
    return (trial->large ? call_wide : call_narrow)(trial, &trial->send, &trial->recv,
                                                    trial->root_argument, reduced->type, op,
                                                    reduced->wide.count, comm, &trial->request);
}
