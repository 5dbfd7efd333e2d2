/* Users' operators, and reduction within a process. */
#include "datatype/op.h"

#include "base/memory.h"
#include "mpi/bodies.h"

static enum status publish(struct op *op, MPI_Op *handle)
{
    op->handle = handle_new(HANDLE_OP, op);
    *handle = (MPI_Op)op->handle;
    return OK;
}

enum status mpi_op_create(MPI_User_function *user_fn, int commute, MPI_Op *op)
{
    return publish(op_new((op_function *)user_fn, NULL, commute), op);
}

enum status mpi_op_create_c(MPI_User_function_c *user_fn, int commute, MPI_Op *op)
{
    return publish(op_new(NULL, (op_large_function *)user_fn, commute), op);
}

enum status mpi_op_free(MPI_Op *handle)
{
    struct op *op;
    TRY(mpi_find_op(*handle, &op));
    if (op->predefined)
        return fail(ERR_OP, "%s is predefined, and cannot be freed", op->name);
    handle_free(op->handle);
    op_release(op);
    *handle = MPI_OP_NULL;
    return OK;
}

enum status mpi_op_commutative(const struct op *op, int *commute)
{
    *commute = op->commutative;
    return OK;
}

/* Makes *host the buffer itself, or if that is on a device, a copy that lies in *memory. */
static enum status bring_to_host(const struct buffer *buffer, struct buffer *host, char **memory)
{
    *host = *buffer;
    if (buffer->memory == MEMORY_HOST)
        return OK;
    *memory = buffer_allocate(buffer->type, buffer->count, host);
    if (!*memory)
        return ERR_NO_MEM;
    buffer_copy(host, buffer, buffer_bytes(buffer));
    return OK;
}

static enum status reduce_buffers(const struct op *op, const struct buffer *in,
                                  const struct buffer *inout)
{
    struct buffer left, right;
    char *left_memory = NULL, *right_memory = NULL;
    enum status status = bring_to_host(in, &left, &left_memory);
    if (status == OK)
        status = bring_to_host(inout, &right, &right_memory);
    if (status == OK) {
        op_reduce(op, in->type, right.address, left.address, right.address, in->count);
        buffer_copy(inout, &right, buffer_bytes(inout));
    }
    free(left_memory);
    free(right_memory);
    return status;
}

enum status mpi_reduce_local(const void *inbuf, void *inoutbuf, MPI_Count count,
                             struct datatype *type, struct op *op)
{
    struct buffer in, inout;
    TRY(mpi_buffer(inbuf, count, type, &in));
    TRY(mpi_buffer(inoutbuf, count, type, &inout));
    TRY(op_check_partial(op, type));
    if (buffer_bytes(&in) == 0)
        return OK;
    if (inbuf == inoutbuf)
        return fail(ERR_BUFFER, "`inbuf` and `inoutbuf` are the same buffer");

    /* Another thread may free either while the user's function runs. */
    op_retain(op);
    datatype_retain(type);
    enum status status = reduce_buffers(op, &in, &inout);
    datatype_release(type);
    op_release(op);
    return status;
}
