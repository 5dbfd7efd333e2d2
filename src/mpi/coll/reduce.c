/* The collectives that combine data. */
#include "mpi/bodies.h"
#include "mpi/coll/call.h"

/* For a rank that gives and gets `count` elements. */
static ALWAYS_INLINE enum status describe_both(struct coll_call *call, const void *sendbuf,
                                               void *recvbuf, MPI_Count count,
                                               struct datatype *type)
{
    TRY(mpi_buffer(recvbuf, count, type, &call->recv.first));
    if (sendbuf == MPI_IN_PLACE) {
        call->send.first = call->recv.first;
        return enter_in_place(call);
    }
    TRY(mpi_buffer(sendbuf, count, type, &call->send.first));
    return check_apart(call->send.first, call->recv.first);
}

enum status mpi_reduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                       MPI_Op op, int root, struct comm *comm, struct form form)
{
    struct coll_call call;
    begin(&call, COLL_REDUCE, comm);
    call.root = root;
    TRY(check_root(call.team, root));
    if (root == MPI_PROC_NULL)
        return submit(&call, form);
    struct datatype *type;
    TRY(mpi_find_datatype(datatype, &type));
    TRY(mpi_find_op(op, &call.op));
    TRY(op_check(call.op, type));
    if (root == MPI_ROOT)
        TRY(mpi_buffer(recvbuf, count, type, &call.recv.first));
    else if (is_root(call.team, root))
        TRY(describe_both(&call, sendbuf, recvbuf, count, type));
    else
        TRY(mpi_buffer(sendbuf, count, type, &call.send.first));
    return submit(&call, form);
}

enum status mpi_allreduce(const void *sendbuf, void *recvbuf, MPI_Count count,
                          struct datatype *datatype, struct op *op, struct comm *comm,
                          struct form form)
{
    struct coll_call call;
    begin(&call, COLL_ALLREDUCE, comm);
    call.op = op;
    TRY(op_check(op, datatype));
    TRY(describe_both(&call, sendbuf, recvbuf, count, datatype));
    return submit_as(&call, COLL_ALLREDUCE, form);
}

enum status mpi_scan(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype,
                     struct op *op, struct comm *comm, struct form form)
{
    struct coll_call call;
    begin(&call, COLL_SCAN, comm);
    call.op = op;
    TRY(check_intra(comm));
    TRY(op_check_partial(op, datatype));
    TRY(describe_both(&call, sendbuf, recvbuf, count, datatype));
    return submit(&call, form);
}

enum status mpi_exscan(const void *sendbuf, void *recvbuf, MPI_Count count,
                       struct datatype *datatype, struct op *op, struct comm *comm,
                       struct form form)
{
    struct coll_call call;
    begin(&call, COLL_EXSCAN, comm);
    call.op = op;
    TRY(check_intra(comm));
    TRY(op_check_partial(op, datatype));
    /* Rank 0 gets nothing, but it fails with the others if all pass one buffer twice. */
    if (comm->team.rank == 0 && sendbuf != MPI_IN_PLACE && (sendbuf != recvbuf || !recvbuf))
        TRY(mpi_buffer(sendbuf, count, datatype, &call.send.first));
    else
        TRY(describe_both(&call, sendbuf, recvbuf, count, datatype));
    return submit(&call, form);
}

/* A reduce-scatter's input is a block for each local rank, and its result is like one of them. */
static ALWAYS_INLINE enum status describe_result(struct coll_call *call, const void *sendbuf,
                                                 void *recvbuf, const struct buffer *input)
{
    int64_t count = block_of(&call->send, call->team->rank).count;
    TRY(op_check(call->op, input->type));
    TRY(mpi_buffer(recvbuf, count, input->type, &call->recv.first));
    return sendbuf == MPI_IN_PLACE ? enter_in_place(call) : check_apart(*input, call->recv.first);
}

enum status mpi_reduce_scatter_block(const void *sendbuf, void *recvbuf, MPI_Count recvcount,
                                     MPI_Datatype datatype, struct op *op, struct comm *comm,
                                     struct form form)
{
    struct coll_call call;
    begin(&call, COLL_REDUCE_SCATTER, comm);
    call.op = op;
    const void *address = sendbuf == MPI_IN_PLACE ? recvbuf : sendbuf;
    TRY(describe(&call.send, even(address, recvcount, datatype), comm->team.size));
    TRY(describe_result(&call, sendbuf, recvbuf, &call.send.first));
    return submit(&call, form);
}

static enum status add_up(struct integers counts, int size, int64_t *total)
{
    TRY(mpi_check_pointer(counts.values, "recvcounts"));
    for (int i = 0; i < size; i++) {
        int64_t count = integers_at(counts, i);
        if (count < 0)
            return fail(ERR_COUNT, "recvcounts[%d] is negative (%lld)", i, (long long)count);
        if (__builtin_add_overflow(*total, count, total))
            return fail(ERR_COUNT, "the sum of recvcounts does not fit 63 bits");
    }
    return OK;
}

enum status mpi_reduce_scatter(const void *sendbuf, void *recvbuf, struct integers recvcounts,
                               struct datatype *datatype, struct op *op, struct comm *comm,
                               struct form form)
{
    int64_t total = 0;
    struct buffer input;
    TRY(add_up(recvcounts, comm->team.size, &total));
    TRY(mpi_buffer(sendbuf == MPI_IN_PLACE ? recvbuf : sendbuf, total, datatype, &input));

    struct buffer *blocks = memory_resize(NULL, comm->team.size, sizeof *blocks);
    struct buffer block = input;
    for (int i = 0; i < comm->team.size; i++) {
        block.count = integers_at(recvcounts, i);
        blocks[i] = block;
        block.address = (char *)((uintptr_t)block.address + block.count * datatype->extent);
    }
    struct coll_call call;
    begin(&call, COLL_REDUCE_SCATTER, comm);
    call.send.blocks = blocks;
    call.irregular = true;
    call.op = op;
    return finish(&call, describe_result(&call, sendbuf, recvbuf, &input), form);
}
