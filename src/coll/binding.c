#include "coll/binding.h"

#include "coll/scratch.h"

static int64_t units_in(const struct binding *binding, const struct buffer *buffer)
{
    if (!buffer->type || buffer->type->size == 0)
        return 0;
    return binding->element ? buffer->count : (int64_t)buffer_bytes(buffer);
}

static int blocks_in(const struct schedule *schedule, int side)
{
    return schedule->chunks > 1 ? 1 : schedule->areas[side].count;
}

/* The type of a reduction. A rank may have only one of the two sides, or neither. */
static struct datatype *element_of(const struct coll_call *call)
{
    if (call->send.blocks)
        return call->send.blocks->type;
    return call->send.first.type ? call->send.first.type : call->recv.first.type;
}

static void cut_segments(struct binding *binding, int64_t slice)
{
    int64_t longest = MAX(binding->units[INPUT], binding->units[OUTPUT]);
    for (int side = INPUT; side <= OUTPUT; side++) {
        const struct buffer *blocks = binding->sides[side].blocks;
        for (int i = 0; blocks && i < binding->schedule->areas[side].count; i++)
            longest = MAX(longest, units_in(binding, &blocks[i]));
    }
    binding->segments = 1;
    binding->segment_units = longest;
    int64_t unit_bytes = binding->element ? binding->element->size : 1;
    if (likely(!slice || longest * unit_bytes <= slice))
        return;
    binding->segment_units = MAX(slice / unit_bytes, 1) * binding->schedule->chunks;
    binding->segments = (longest - 1) / binding->segment_units + 1;
}

static bool end_to_end(const struct buffer *blocks, int count)
{
    const char *end = NULL;
    for (const struct buffer *block = blocks; block < blocks + count; block++) {
        if (buffer_bytes(block) == 0)
            continue;
        if (!block->type->contiguous || (end && buffer_start(block) != end))
            return false;
        end = address_plus(buffer_start(block), (int64_t)buffer_bytes(block));
    }
    return true;
}

/* Whether some span of this side would not be whole elements of one host buffer. */
static bool needs_staging(const struct binding *binding, int which)
{
    const struct coll_side *side = &binding->sides[which];
    const struct area *area = &binding->schedule->areas[which];
    if (!area->used)
        return false;
    if (side_on_device(side, area->count))
        return true;
    if (binding->element)
        return false;
    bool cut = binding->segments > 1 || binding->schedule->chunks > 1;
    if (!side->blocks)
        return cut && binding->units[which] && !side->first.type->contiguous;
    for (int i = 0; cut && i < area->count; i++)
        if (!side->blocks[i].type->contiguous)
            return true;
    return area->wide && !end_to_end(side->blocks, area->count);
}

static COLD enum status stage(struct binding *binding, const struct coll_call *call, int side)
{
    if (side == OUTPUT) {
        int root = team_is_inter(call->team) ? RANK_ROOT : call->team->rank;
        bool only_read = call->kind == COLL_BCAST && call->root == root;
        /* In a v form, or among neighbours, some of the output may stay as it was. */
        binding->loads_output = only_read || call->in_place || call->irregular || call->neighbors;
        binding->stores_output = !only_read;
    }
    return staging_new(&binding->sides[side], blocks_in(binding->schedule, side), !binding->element,
                       &binding->stagings[side]);
}

enum status binding_open(struct binding *binding, const struct coll_call *call,
                         const struct schedule *schedule, int64_t slice)
{
    binding->schedule = schedule;
    binding->sides[INPUT] = call->send;
    binding->sides[OUTPUT] = call->recv;
    binding->element = coll_reduces(call->kind) ? element_of(call) : NULL;
    binding->units[INPUT] = call->send.blocks ? 0 : units_in(binding, &call->send.first);
    binding->units[OUTPUT] = call->recv.blocks ? 0 : units_in(binding, &call->recv.first);
    binding->stagings[INPUT] = binding->stagings[OUTPUT] = NULL;
    binding->loads_output = binding->stores_output = false;
    cut_segments(binding, slice);
    for (int side = INPUT; side <= OUTPUT; side++)
        if (unlikely(needs_staging(binding, side)))
            TRY(stage(binding, call, side));
    return OK;
}

/* The units in chunks `first` up to `end` of a side, in the segment that starts `skip` units in. */
static inline int64_t measure(const struct binding *binding, int side, int first, int end,
                              int64_t skip)
{
    const struct buffer *blocks = binding->sides[side].blocks;
    if (unlikely(blocks)) {
        int64_t units = 0;
        for (int i = first; i < end; i++)
            units += MIN(MAX(units_in(binding, &blocks[i]) - skip, 0), binding->segment_units);
        return units;
    }
    int64_t part = MIN(MAX(binding->units[side] - skip, 0), binding->segment_units);
    int chunks = binding->schedule->chunks;
    if (chunks == 1)
        return (end - first) * part;
    int64_t chunk = (part + chunks - 1) / chunks;
    return MIN(end * chunk, part) - MIN(first * chunk, part);
}

size_t binding_lay_out(const struct binding *binding, int64_t *origins)
{
    const struct schedule *schedule = binding->schedule;
    size_t bytes = 0;
    for (int i = SCRATCH; i < schedule->area_count; i++) {
        const struct area *area = &schedule->areas[i];
        if (!area->used)
            continue;
        /* No later segment has larger chunks than the first. */
        int64_t units = measure(binding, area->like, area->first, area->first + area->count, 0);
        struct datatype_room room =
            datatype_room(binding->element ? binding->element : datatype_byte, units);
        origins[i] = (int64_t)bytes + room.origin;
        bytes = MIN(bytes + room.bytes, SCRATCH_ABSURD);
    }
    return bytes;
}

struct buffer binding_locate(const struct binding *binding, struct span span, int64_t segment,
                             char *origin)
{
    const struct area *area = &binding->schedule->areas[span.area];
    const struct coll_side *side = &binding->sides[area->like];
    int64_t skip = segment * binding->segment_units;
    int64_t units = measure(binding, area->like, span.first, span.first + span.count, skip);
    if (units == 0)
        return buffer_of_bytes(NULL, 0);

    struct buffer buffer;
    int64_t offset = skip;
    if (span.area >= SCRATCH) {
        buffer = (struct buffer){origin, 0, binding->element ? binding->element : datatype_byte,
                                 MEMORY_HOST};
        offset = measure(binding, area->like, area->first, span.first, skip);
    } else if (side->blocks) {
        while (buffer_bytes(&side->blocks[span.first]) == 0) /* its address means nothing */
            span.first++;
        buffer = side->blocks[span.first];
    } else {
        buffer = side->first;
        offset += binding->schedule->chunks > 1 ? measure(binding, span.area, 0, span.first, skip)
                                                : span.first * binding->units[span.area];
    }

    if (!binding->element) {
        if (likely(buffer.type->contiguous))
            return buffer_of_bytes(address_plus(buffer_start(&buffer), offset), units);
        offset /= buffer.type->size;
        units /= buffer.type->size;
    }
    buffer.address = address_plus(buffer.address, offset * buffer.type->extent);
    buffer.count = units;
    return buffer;
}
