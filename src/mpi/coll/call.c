#include "mpi/coll/call.h"

#include "mpi/enqueue.h"
#include "pml/meter.h"

const struct coll_call blank_call;

static enum status describe_block(struct buffer *block, const struct given *given,
                                  struct datatype *type, int index)
{
    int64_t count = integers_at(given->counts, index);
    if (count == 0) { /* its displacement and its own type mean nothing */
        *block = (struct buffer){(char *)given->address, 0, type, MEMORY_HOST};
        return OK;
    }
    int64_t offset = integers_at(given->displacements, index);
    if (given->shape == SHAPE_W)
        TRY(mpi_find_datatype(given->types[index], &type));
    else if (__builtin_mul_overflow(offset, type->extent, &offset))
        return fail(ERR_ARG, "the displacement does not fit 63 bits of bytes");
    /* Only displacements in bytes can make addresses out of MPI_BOTTOM. */
    if (given->address == MPI_IN_PLACE || (!given->address && given->shape == SHAPE_V))
        TRY(mpi_check_buffer(given->address, count, type));
    return mpi_buffer((const void *)((uintptr_t)given->address + offset), count, type, block);
}

enum status describe_blocks(struct coll_side *side, struct given given, int blocks)
{
    struct buffer *all = memory_resize(NULL, blocks, sizeof *all);
    side->blocks = all;
    struct datatype *type = datatype_byte;
    TRY(mpi_check_array(given.counts.values, blocks, "counts"));
    TRY(mpi_check_array(given.displacements.values, blocks, "displacements"));
    if (given.shape == SHAPE_W)
        TRY(mpi_check_array(given.types, blocks, "types"));
    else
        TRY(mpi_find_datatype(given.type, &type));
    for (int i = 0; i < blocks; i++) {
        enum status status = describe_block(&all[i], &given, type, i);
        if (unlikely(status != OK))
            return fail(status, "block %d: %s", i, status_message());
    }
    return OK;
}

enum status submit_for_later(const struct coll_call *call, struct form form)
{
    if (form.kind != FORM_PERSISTENT)
        METER(joins, call);
    if (form.kind == FORM_ENQUEUED)
        return enqueue_collective(call, form.stream);
    struct request *made;
    TRY(form.kind == FORM_PERSISTENT ? coll_prepare(call, &made) : coll_start(call, &made));
    *form.request = mpi_request_handle(made);
    return OK;
}
