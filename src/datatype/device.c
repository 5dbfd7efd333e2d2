#include "datatype/device.h"

#include "base/memory.h"
#include "gpu/kit.h"

/* The kernel counts in 32 bits. */
enum { LONGEST_PORTION = 1024 * MiB };

/* Turns runs into launches of the pack kernel or, without a kit, into a copy each. */
struct packer {
    struct visitor visitor;
    const struct gpu_kit *kit;
    CUstream stream;
    enum status status;
    struct pack_work work;
};

static enum status copy(CUstream stream, uint64_t spread, uint64_t packed, size_t bytes,
                        bool packing)
{
    return DRIVER(cuMemcpyAsync, packing ? packed : spread, packing ? spread : packed, bytes,
                  stream);
}

static void launch(struct packer *packer)
{
    if (packer->status == OK && packer->work.group_count)
        packer->status = kit_pack(packer->kit, packer->stream, &packer->work);
    packer->work.group_count = 0;
}

static void add_group(struct packer *packer, struct pack_group group)
{
    struct pack_work *work = &packer->work;
    if (packer->kit) {
        work->groups[work->group_count++] = group;
        if (work->group_count == PACK_MAX_GROUPS)
            launch(packer);
        return;
    }
    for (uint64_t i = 0; i < group.count && packer->status == OK; i++)
        packer->status =
            copy(packer->stream, group.address + i * group.stride,
                 work->packed + group.packed_at + i * group.step, group.bytes, work->packing);
}

static void add_runs(struct visitor *visitor, const struct runs *runs, size_t at)
{
    struct packer *packer = CONTAINER_OF(visitor, struct packer, visitor);
    if (!runs->offsets)
        add_group(packer, (struct pack_group){runs->address, runs->stride, at, runs->step,
                                              runs->count, runs->bytes});
    for (int64_t i = 0; runs->offsets && i < runs->count; i++)
        add_group(packer,
                  (struct pack_group){runs->address + runs->offsets[i], .count = 1,
                                      .packed_at = at + i * runs->step, .bytes = runs->bytes});
}

/* A type of absolute addresses may join memory that one kernel cannot reach. */
static bool lies_in_one_allocation(const struct buffer *buffer)
{
    struct gpu_pointer first = gpu_describe(buffer_start(buffer));
    int64_t spread = (buffer->count - 1) * buffer->type->extent;
    return gpu_pointer_holds(&first, (uintptr_t)buffer_start(buffer) + MIN(spread, 0),
                             buffer->type->true_extent + MAX(spread, -spread));
}

static enum status enqueue(const struct gpu_kit *kit, CUstream stream, struct portion portion)
{
    const struct buffer *buffer = portion.buffer;
    if (portion.bytes == 0)
        return OK;
    if (buffer->type->contiguous)
        return copy(stream, (uintptr_t)buffer_start(buffer) + portion.offset, portion.packed,
                    portion.bytes, portion.packing);
    struct packer packer = {{add_runs},
                            lies_in_one_allocation(buffer) ? kit : NULL,
                            stream,
                            .work.packing = portion.packing};
    for (size_t done = 0; done < portion.bytes; done += LONGEST_PORTION) {
        packer.work.packed = portion.packed + done;
        buffer_visit(buffer, portion.offset + done, MIN(portion.bytes - done, LONGEST_PORTION),
                     &packer.visitor);
        launch(&packer);
    }
    return packer.status;
}

enum status device_enqueue(const struct gpu_context *context, CUstream stream,
                           struct portion portion)
{
    return enqueue(context->kit, stream, portion);
}

static void insist(enum status status, const struct buffer *buffer)
{
    if (unlikely(status != OK))
        die("cannot copy the buffer at %p, in device memory: %s", (void *)buffer_start(buffer),
            status_message());
}

static enum status move_now(struct gpu_context *context, struct portion portion)
{
    GPU_ENTER(context);
    TRY(enqueue(kit_of(context), gpu_copy_stream(context), portion));
    return DRIVER(cuStreamSynchronize, gpu_copy_stream(context));
}

void device_move_within(struct gpu_context *context, struct portion portion)
{
    insist(move_now(context, portion), portion.buffer);
}

static enum status move_through_bay(struct gpu_context *context, struct portion all)
{
    char *bay = context->kit->bays[0].data;
    for (size_t done = 0; done < all.bytes; done += BAY_BYTES) {
        size_t bytes = MIN(all.bytes - done, BAY_BYTES);
        char *packed = (char *)all.packed + done;
        if (!all.packing)
            TRY(gpu_copy(bay, packed, bytes));
        TRY(move_now(context, (struct portion){all.buffer, all.offset + done, bytes, (uintptr_t)bay,
                                               all.packing}));
        if (all.packing)
            TRY(gpu_copy(packed, bay, bytes));
    }
    return OK;
}

static enum status move_anywhere(struct portion portion)
{
    char *spread = buffer_start(portion.buffer) + portion.offset, *packed = (char *)portion.packed;
    struct gpu_context *context;
    TRY(gpu_context_at(buffer_start(portion.buffer), &context));
    if (portion.buffer->type->contiguous)
        return portion.packing ? gpu_copy(packed, spread, portion.bytes)
                               : gpu_copy(spread, packed, portion.bytes);
    struct gpu_pointer place = gpu_describe(packed);
    if (!kit_of(context) || (place.on_device && place.context == context->handle))
        return move_now(context, portion);
    return move_through_bay(context, portion);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the GPU writes it */
void device_move(const struct buffer *buffer, size_t offset, char *packed, size_t bytes,
                 bool packing)
{
    if (bytes > 0)
        insist(move_anywhere((struct portion){buffer, offset, bytes, (uintptr_t)packed, packing}),
               buffer);
}

/* Conveyors: the host works on one bay while the GPU works on the other. */

struct conveyor {
    struct gpu_context *context;
    const struct buffer *buffer;
    size_t bytes, moved;
    bool packing;
    struct bay *bays[2];
};

/* Of the stream's part with this number, if there is one. */
static enum status begin_copy(const struct conveyor *conveyor, size_t part)
{
    const struct bay *bay = conveyor->bays[part % 2];
    size_t offset = part * BAY_BYTES;
    if (offset >= conveyor->bytes)
        return OK;
    CUstream stream = gpu_copy_stream(conveyor->context);
    GPU_ENTER(conveyor->context);
    TRY(device_enqueue(conveyor->context, stream,
                       (struct portion){conveyor->buffer, offset,
                                        MIN(conveyor->bytes - offset, BAY_BYTES),
                                        (uintptr_t)bay->data, conveyor->packing}));
    return DRIVER(cuEventRecord, bay->copied, stream);
}

static enum status await_copy(const struct conveyor *conveyor, size_t part)
{
    GPU_ENTER(conveyor->context);
    return DRIVER(cuEventSynchronize, conveyor->bays[part % 2]->copied);
}

struct conveyor *conveyor_open(const struct buffer *buffer, size_t bytes, bool packing)
{
    struct conveyor made = {.buffer = buffer, .bytes = bytes, .packing = packing};
    insist(gpu_context_at(buffer_start(buffer), &made.context), buffer);
    struct gpu_kit *kit = kit_of(made.context);
    int found = 0;
    for (int i = 1; kit && i < KIT_BAYS && found < 2; i++)
        if (!kit->bays[i].taken)
            made.bays[found++] = &kit->bays[i];
    if (found < 2)
        return NULL;
    for (size_t part = 0; part < 2; part++) {
        made.bays[part]->taken = true;
        if (packing)
            insist(begin_copy(&made, part), buffer);
    }
    return memory_clone(&made, sizeof made);
}

void conveyor_move(struct conveyor *conveyor, char *piece, size_t bytes)
{
    for (size_t length; bytes > 0; piece += length, bytes -= length) {
        size_t part = conveyor->moved / BAY_BYTES, at = conveyor->moved % BAY_BYTES;
        char *held = conveyor->bays[part % 2]->data + at;
        length = MIN(bytes, BAY_BYTES - at);
        if (at == 0)
            insist(await_copy(conveyor, part), conveyor->buffer);
        memcpy(conveyor->packing ? piece : held, conveyor->packing ? held : piece, length);
        conveyor->moved += length;
        if (at + length == BAY_BYTES || conveyor->moved == conveyor->bytes)
            insist(begin_copy(conveyor, conveyor->packing ? part + 2 : part), conveyor->buffer);
    }
}

void conveyor_close(struct conveyor *conveyor)
{
    for (size_t part = 0; part < 2; part++) {
        insist(await_copy(conveyor, part), conveyor->buffer);
        conveyor->bays[part]->taken = false;
    }
    free(conveyor);
}
