/* Communication: checks a call, and describes it for its group. */
#include <stdio.h>

#include "base/handle.h"
#include "base/memory.h"
#include "coll/schedule.h"
#include "nccl/bodies.h"
#include "nccl/group.h"

struct scaled_sum {
    struct op *op;
    uintptr_t comm;
    ncclDataType_t type;
};

struct arguments {
    const char *name;
    enum coll_kind kind;
    const void *input;
    void *output;
    size_t count;
    ncclDataType_t type;
    struct nccl_comm *comm;
    cudaStream_t stream;
    ncclRedOp_t op;
    int other; /* the root or the peer */
    enum queue_verb verb;
};

static enum status find_type(ncclDataType_t type, struct datatype **found)
{
    static const enum predefined_datatype TYPES[ncclNumTypes] = {
        TYPE_INT8_T,  TYPE_UINT8_T,  TYPE_INT32_T,     TYPE_UINT32_T,
        TYPE_INT64_T, TYPE_UINT64_T, TYPE_C_FLOAT16,   TYPE_FLOAT,
        TYPE_DOUBLE,  TYPE_BFLOAT16, TYPE_FLOAT8_E4M3, TYPE_FLOAT8_E5M2};
    if ((unsigned)type >= ncclNumTypes)
        return fail(ERR_ARG, "%d is not a data type", type);
    *found = &predefined_datatypes[TYPES[type]];
    return OK;
}

/* Operators */

static enum status find_scaled_sum(ncclRedOp_t op, const struct nccl_comm *comm,
                                   struct scaled_sum **sum)
{
    *sum = handle_find(HANDLE_NCCL_OP, handle_from_index(op));
    if (!*sum || (*sum)->comm != comm->handle)
        return fail(ERR_ARG, "%d is not an operator of this communicator", op);
    return OK;
}

static enum status find_op(const struct arguments *given, struct op **op)
{
    struct op *const predefined[ncclNumOps] = {op_sum, &predefined_ops[OP_PROD], op_max, op_min,
                                               &op_average};
    struct scaled_sum *sum = NULL;
    if ((unsigned)given->op >= ncclNumOps)
        TRY(find_scaled_sum(given->op, given->comm, &sum));
    if (sum && sum->type != given->type)
        return fail(ERR_ARG, "the operator was made for another data type");
    *op = sum ? sum->op : predefined[given->op];
    return OK;
}

enum status nccl_red_op_create_pre_mul_sum(ncclRedOp_t *op, void *scalar, ncclDataType_t type,
                                           ncclScalarResidence_t residence, struct nccl_comm *comm)
{
    struct datatype *found;
    TRY(find_type(type, &found));
    if (residence != ncclScalarDevice && residence != ncclScalarHostImmediate)
        return fail(ERR_ARG, "%d is not a scalar's residence", residence);
    struct scaled_sum sum = {op_new_scaled_sum(found, scalar, residence == ncclScalarDevice),
                             comm->handle, type};
    *op = (ncclRedOp_t)(uint32_t)handle_new(HANDLE_NCCL_OP, memory_clone(&sum, sizeof sum));
    return OK;
}

enum status nccl_red_op_destroy(ncclRedOp_t op, struct nccl_comm *comm)
{
    struct scaled_sum *sum;
    TRY(find_scaled_sum(op, comm, &sum));
    handle_free(handle_from_index(op));
    op_release(sum->op);
    free(sum);
    return OK;
}

/* Calls */

/* In place, the one block is this rank's among the many. */
static void describe_collective(const struct arguments *given, struct buffer input,
                                struct buffer output, struct deferred *deferred)
{
    struct coll_call *call = &deferred->given.call;
    enum coll_kind kind = call->kind = given->kind;
    bool is_root = given->other == given->comm->rank;
    size_t own = given->comm->rank * buffer_bytes(&input);
    call->root = coll_has_root(kind) ? given->other : 0;
    if (kind != COLL_BCAST && (kind != COLL_SCATTER || is_root))
        call->send.first = input;
    if ((kind != COLL_REDUCE && kind != COLL_GATHER) || is_root)
        call->recv.first = output;
    if (kind == COLL_BCAST && is_root && input.address != output.address)
        deferred->copied = input.address;
    if (kind == COLL_ALLGATHER)
        call->in_place = (uintptr_t)input.address == (uintptr_t)output.address + own;
    else if (kind == COLL_ALLREDUCE || kind == COLL_ALLTOALL || (kind == COLL_REDUCE && is_root))
        call->in_place = input.address == output.address;
    deferred->given.may_overlap = kind == COLL_REDUCE_SCATTER;
}

static enum status add(struct arguments given)
{
    struct nccl_comm *comm = given.comm;
    struct datatype *type;
    TRY(nccl_comm_settle(comm));
    TRY(find_type(given.type, &type));
    if (comm->ending)
        return fail(ERR_USAGE, "the communicator is %s", comm->ending);
    if (given.other < 0 || given.other >= comm->size)
        return fail(ERR_ARG, "there is no rank %d among %d", given.other, comm->size);
    if (given.count > (size_t)(INT64_MAX / type->size / comm->size))
        return fail(ERR_ARG, "the count is absurd (%zu)", given.count);

    struct deferred call = {
        .given = {given.verb, .call.team = &comm->team, .rank = given.other,
                  .stream = given.stream},
        .call = {.context = comm->team.context, .peer = given.other, .traits = CALL_ON_TEAM},
        .comm = comm};
    struct buffer input = {(char *)given.input, (int64_t)given.count, type, MEMORY_DEVICE};
    struct buffer output = {given.output, (int64_t)given.count, type, MEMORY_DEVICE};
    snprintf(call.call.name, sizeof call.call.name, "%s", given.name);
    if (given.verb == QUEUE_SEND) {
        call.given.call.send.first = input;
        call.call.traits |= CALL_TO;
    } else if (given.verb == QUEUE_RECEIVE) {
        call.given.call.recv.first = output;
        call.call.traits |= CALL_FROM;
    } else {
        TRY(coll_reduces(given.kind) ? find_op(&given, &call.given.call.op) : OK);
        describe_collective(&given, input, output, &call);
        call.call.traits |= CALL_NUMBERED | (coll_has_root(given.kind) ? CALL_ROOT : 0);
    }
    return given.count ? group_add_call(&call) : OK;
}

enum status nccl_all_reduce(const void *input, void *output, size_t count, ncclDataType_t type,
                            ncclRedOp_t op, struct nccl_comm *comm, cudaStream_t stream)
{
    return add((struct arguments){"ncclAllReduce", COLL_ALLREDUCE, input, output, count, type, comm,
                                  .stream = stream, .op = op});
}

enum status nccl_reduce(const void *input, void *output, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, struct nccl_comm *comm, cudaStream_t stream)
{
    return add((struct arguments){"ncclReduce", COLL_REDUCE, input, output, count, type, comm,
                                  .stream = stream, .op = op, .other = root});
}

enum status nccl_reduce_scatter(const void *input, void *output, size_t count, ncclDataType_t type,
                                ncclRedOp_t op, struct nccl_comm *comm, cudaStream_t stream)
{
    return add((struct arguments){"ncclReduceScatter", COLL_REDUCE_SCATTER, input, output, count,
                                  type, comm, .stream = stream, .op = op});
}

enum status nccl_broadcast(const void *input, void *output, size_t count, ncclDataType_t type,
                           int root, struct nccl_comm *comm, cudaStream_t stream)
{
    return add((struct arguments){"ncclBroadcast", COLL_BCAST, input, output, count, type, comm,
                                  .stream = stream, .other = root});
}

enum status nccl_all_gather(const void *input, void *output, size_t count, ncclDataType_t type,
                            struct nccl_comm *comm, cudaStream_t stream)
{
    return add((struct arguments){"ncclAllGather", COLL_ALLGATHER, input, output, count, type, comm,
                                  .stream = stream});
}

enum status nccl_allto_all(const void *input, void *output, size_t count, ncclDataType_t type,
                           struct nccl_comm *comm, cudaStream_t stream)
{
    return add((struct arguments){"ncclAlltoAll", COLL_ALLTOALL, input, output, count, type, comm,
                                  .stream = stream});
}

enum status nccl_gather(const void *input, void *output, size_t count, ncclDataType_t type,
                        int root, struct nccl_comm *comm, cudaStream_t stream)
{
    return add((struct arguments){"ncclGather", COLL_GATHER, input, output, count, type, comm,
                                  .stream = stream, .other = root});
}

enum status nccl_scatter(const void *input, void *output, size_t count, ncclDataType_t type,
                         int root, struct nccl_comm *comm, cudaStream_t stream)
{
    return add((struct arguments){"ncclScatter", COLL_SCATTER, input, output, count, type, comm,
                                  .stream = stream, .other = root});
}

enum status nccl_bcast(void *buffer, size_t count, ncclDataType_t type, int root,
                       struct nccl_comm *comm, cudaStream_t stream)
{
    return nccl_broadcast(buffer, buffer, count, type, root, comm, stream);
}

enum status nccl_send(const void *input, size_t count, ncclDataType_t type, int peer,
                      struct nccl_comm *comm, cudaStream_t stream)
{
    return add((struct arguments){"ncclSend", COLL_KINDS, input, NULL, count, type, comm, stream,
                                  .other = peer, .verb = QUEUE_SEND});
}

enum status nccl_recv(void *output, size_t count, ncclDataType_t type, int peer,
                      struct nccl_comm *comm, cudaStream_t stream)
{
    return add((struct arguments){"ncclRecv", COLL_KINDS, NULL, output, count, type, comm, stream,
                                  .other = peer, .verb = QUEUE_RECEIVE});
}
