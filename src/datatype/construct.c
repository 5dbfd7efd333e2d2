#include "datatype/construct.h"

#include <inttypes.h>

#include "base/memory.h"

/* From `low` up to `high`. Wide, so that overflow is found after the arithmetic. */
struct range {
    int128 low, high;
};

/* What is known of a type before it is allocated. */
struct measure {
    int128 size;
    struct range data;    /* if size > 0 */
    struct range padded;  /* the same, with the padding at the end of each element */
    struct range markers; /* if resized */
    bool resized;
    int depth;
    int64_t parts, pieces;
    const struct datatype *last; /* the type of the last part */
};

static enum status too_large(void)
{
    return fail(ERR_VALUE_TOO_LARGE,
                "the datatype's size, bounds or extent would not fit 63 bits of bytes");
}

static bool fits(int128 value)
{
    return value >= -INT64_MAX && value <= INT64_MAX;
}

/* Widens `range` to cover `count` of itself, `stride` apart. */
static bool spread(struct range *range, int64_t count, int64_t stride)
{
    int128 reach = (int128)(count - 1) * stride;
    *(reach < 0 ? &range->low : &range->high) += reach;
    return fits(range->low) && fits(range->high);
}

/* Adds to `total`, or if that is not `started` sets it to, where `count` of `block` put `one`. */
static bool cover(struct range *total, bool started, struct range one, const struct block *block,
                  int64_t count, int64_t stride)
{
    one.low += block->displacement;
    one.high += block->displacement;
    if (!spread(&one, block->length, block->type->extent) || !spread(&one, count, stride))
        return false;
    total->low = started ? MIN(total->low, one.low) : one.low;
    total->high = started ? MAX(total->high, one.high) : one.high;
    return fits(total->high - total->low);
}

static bool measure_block(struct measure *measure, const struct block *block, int64_t count,
                          int64_t stride)
{
    const struct datatype *type = block->type;
    measure->depth = MAX(measure->depth, type->depth + 1);
    if (block->length == 0 || count == 0)
        return true;

    if (type->resized) {
        struct range markers = {type->lower_bound, type->lower_bound + type->extent};
        if (!cover(&measure->markers, measure->resized, markers, block, count, stride))
            return false;
        measure->resized = true;
    }
    if (type->size == 0)
        return true;

    struct range data = {type->true_lower_bound, type->true_lower_bound + type->true_extent};
    int128 block_bytes = (int128)block->length * type->size;
    if (!fits(block_bytes) || !cover(&measure->data, measure->size > 0, data, block, count, stride))
        return false;
    data.high = type->resized ? data.high : type->lower_bound + type->extent;
    if (!cover(&measure->padded, measure->size > 0, data, block, count, stride))
        return false;
    measure->size += block_bytes * count;
    measure->pieces++;
    measure->parts += type != measure->last;
    measure->last = type;
    return fits(measure->size);
}

/* A type's parts follow it in memory. */
static struct datatype *place_parts(struct datatype *type)
{
    type->parts = (struct part *)(type + 1);
    type->part_count = 0;
    return type;
}

static void add_part(struct datatype *type, int64_t count, struct datatype *old)
{
    if (type->part_count == 0 || old->basic != type->basic) {
        type->basic = type->part_count == 0 ? old->basic : NULL;
        type->element = type->basic ? old->element : ELEMENT_NONE;
        type->family = type->basic ? old->family : FAMILY_OPAQUE;
    }
    if (type->part_count == 0 || type->parts[type->part_count - 1].type != old) {
        datatype_retain(old);
        type->parts[type->part_count++] = (struct part){0, old};
    }
    type->parts[type->part_count - 1].count += count;
    type->basic_count += count * old->basic_count;
    type->external_size += count * old->external_size;
    type->alignment = MAX(type->alignment, old->alignment);
}

static void set_bounds(struct datatype *type, int64_t lower_bound, int64_t extent)
{
    type->lower_bound = lower_bound;
    type->extent = extent;
    type->contiguous = type->size == 0 || (layout_is_run(&type->layout) && extent == type->size);
}

/* Without markers, the bounds are those of the elements, padded as a C structure is. An element's
 * own padding makes a difference only if it is misaligned; mpi4py needs it to be inside. */
static enum status finish(struct datatype *type, const struct measure *measure)
{
    struct range bounds = measure->resized ? measure->markers : measure->padded;
    if (!measure->resized)
        bounds.high += (bounds.low - bounds.high) & (type->alignment - 1);
    if (!fits(bounds.high) || !fits(bounds.high - bounds.low))
        return too_large();

    type->size = (int64_t)measure->size;
    type->true_lower_bound = (int64_t)measure->data.low;
    type->true_extent = (int64_t)(measure->data.high - measure->data.low);
    type->resized = measure->resized;
    type->depth = measure->depth;
    set_bounds(type, (int64_t)bounds.low, (int64_t)(bounds.high - bounds.low));
    return OK;
}

static enum status compile(struct datatype *type, const struct block *blocks, int64_t block_count,
                           int64_t count, int64_t stride, int64_t piece_count)
{
    struct layout few[4], *pieces = few;
    if (piece_count > (int64_t)COUNT_OF(few))
        pieces = memory_try(piece_count, sizeof *pieces, "a datatype's blocks");
    if (!pieces)
        return ERR_NO_MEM;

    int64_t used = 0;
    for (int64_t i = 0; i < block_count && used < piece_count; i++) {
        struct datatype *old = blocks[i].type;
        if (blocks[i].length == 0 || old->size == 0)
            continue;
        add_part(type, blocks[i].length * count, old);
        struct layout piece = layout_share(&old->layout);
        piece.offset += blocks[i].displacement;
        piece = layout_repeat(piece, blocks[i].length, old->extent);
        pieces[used++] = layout_repeat(piece, count, stride);
    }
    enum status status = layout_join(pieces, used, &type->layout);
    if (pieces != few)
        free(pieces);
    return status;
}

/* Each of the blocks, `count` times and `stride` apart. */
static enum status construct(const struct block *blocks, int64_t block_count, int64_t count,
                             int64_t stride, struct datatype **made)
{
    if (count < 0 || block_count < 0)
        return fail(ERR_COUNT, "the count is negative (%" PRId64 ")", MIN(count, block_count));
    struct measure measure = {0};
    for (int64_t i = 0; i < block_count; i++) {
        if (blocks[i].length < 0)
            return fail(ERR_ARG, "the length of block %" PRId64 " is negative (%" PRId64 ")", i,
                        blocks[i].length);
        if (!measure_block(&measure, &blocks[i], count, stride))
            return too_large();
    }
    if (measure.depth > DATATYPE_MAX_DEPTH)
        return fail(ERR_TYPE,
                    "datatypes may be nested at most %d deep: join many types in one "
                    "MPI_Type_create_struct, and not two at a time",
                    DATATYPE_MAX_DEPTH);

    struct datatype *type =
        memory_try(1, sizeof *type + measure.parts * sizeof(struct part), "a datatype");
    if (!type)
        return ERR_NO_MEM;
    *type = (struct datatype){.references = 1, .alignment = 1};
    enum status status =
        compile(place_parts(type), blocks, block_count, count, stride, measure.pieces);
    if (status == OK)
        status = finish(type, &measure);
    if (status == OK)
        *made = type;
    else
        datatype_destroy(type);
    return status;
}

enum status datatype_blocks(const struct block *blocks, int64_t count, struct datatype **made)
{
    return construct(blocks, count, 1, 0, made);
}

enum status datatype_vector(struct block block, int64_t count, int64_t stride,
                            struct datatype **made)
{
    return construct(&block, 1, count, stride, made);
}

enum status datatype_resized(struct datatype *old, int64_t lower_bound, int64_t extent,
                             struct datatype **made)
{
    if (!fits(lower_bound) || !fits(extent) || !fits((int128)lower_bound + extent))
        return too_large();
    TRY(datatype_contiguous(1, old, made));
    (*made)->resized = true;
    set_bounds(*made, lower_bound, extent);
    return OK;
}

struct datatype *datatype_alias(struct datatype *old)
{
    struct datatype *type = memory_new(1, sizeof *type + sizeof(struct part));
    *type = *old;
    type->predefined = false;
    type->references = 1;
    type->layout = layout_share(&old->layout);
    type->name = NULL;
    type->recipe = NULL;
    type->dressing = (struct dressing){0};
    type->handle_users = 0;
    place_parts(type);
    type->parts[type->part_count++] = (struct part){1, old};
    datatype_retain(old);
    return type;
}

enum status datatype_scale(const struct datatype *type, int64_t count, int64_t *bytes)
{
    return __builtin_mul_overflow(count, type->extent, bytes) ? too_large() : OK;
}

/* One more dimension: whole periods, and then the block that the end cuts short. */
static enum status take_slice(const struct slice *slice, struct datatype *old,
                              struct datatype **made)
{
    int64_t extent;
    TRY(datatype_scale(old, slice->size, &extent));
    int64_t start = MIN(slice->start, slice->size), left = slice->size - start;
    int64_t period = slice->period > 0 && slice->period <= left ? slice->period : 0;
    int64_t periods = period ? left / period : 0, rest = left - periods * period;
    if (rest >= slice->length) {
        periods++;
        rest = 0;
    }

    struct datatype *whole, *both;
    struct block first = {slice->length, start * old->extent, old};
    TRY(datatype_vector(first, periods, period * old->extent, &whole));
    struct block blocks[] = {{1, 0, whole}, {rest, (slice->size - rest) * old->extent, old}};
    enum status status = datatype_blocks(blocks, COUNT_OF(blocks), &both);
    datatype_release(whole);
    TRY(status);
    both->resized = true;
    set_bounds(both, 0, extent);
    *made = both;
    return OK;
}

enum status datatype_slices(const struct slice *slices, int dimensions, struct datatype *old,
                            struct datatype **made)
{
    datatype_retain(old);
    for (int i = 0; i < dimensions; i++) {
        struct datatype *inner = old;
        enum status status = take_slice(&slices[i], inner, &old);
        datatype_release(inner);
        TRY(status);
    }
    *made = old;
    return OK;
}
