#include "io/view.h"

#include <inttypes.h>

/* What a layout's runs are like. `last` and `end` bound the last one, from the layout's origin. */
struct shape {
    int64_t runs, last, end;
    bool overlaps, descends;
};

static struct layout entry_of(const struct layout_list *list, int64_t i)
{
    return list->entries ? list->entries[i]
                         : layout_of_run(list->offsets[i], list->starts[i + 1] - list->starts[i]);
}

static struct shape shape_of(const struct layout *layout);

static struct shape shape_of_list(const struct layout_list *list)
{
    struct shape whole = {0};
    for (int64_t i = 0; i < list->count; i++) {
        struct layout entry = entry_of(list, i);
        struct shape part = shape_of(&entry);
        part.overlaps |= whole.overlaps || entry.offset < whole.end;
        part.descends |= whole.descends || entry.offset < whole.last;
        part.runs += whole.runs;
        whole = part;
    }
    return whole;
}

static struct shape shape_of(const struct layout *layout)
{
    struct shape shape = layout->list ? shape_of_list(layout->list)
                                      : (struct shape){.runs = 1, .end = layout->bytes};
    int64_t last_block = layout->offset + (layout->count - 1) * layout->stride;
    shape.overlaps |= layout->count > 1 && layout->stride < shape.end;
    shape.descends |= layout->count > 1 && layout->stride < shape.last;
    shape.runs *= layout->count;
    shape.last += last_block;
    shape.end += last_block;
    return shape;
}

/* The standard names no class for these faults, and this is the one that MPICH gives. */
static enum status check_order(const struct datatype *type, const char *name, bool writable,
                               struct shape *shape)
{
    *shape = shape_of(&type->layout);
    if (type->true_lower_bound < 0)
        return fail(ERR_IO, "the %s has a negative displacement (%" PRId64 ")", name,
                    type->true_lower_bound);
    if (shape->descends)
        return fail(ERR_IO,
                    "the %s's displacements decrease: sort them, and reorder the data with the "
                    "buffer's datatype",
                    name);
    if (shape->overlaps && writable)
        return fail(ERR_IO, "the %s overlaps itself, which needs MPI_MODE_RDONLY", name);
    return OK;
}

enum status view_init(struct view *view, int64_t displacement, const struct datatype *etype,
                      struct datatype *tile, bool writable)
{
    int64_t end;
    struct shape shape;
    if (displacement < 0)
        return fail(ERR_ARG, "the displacement is negative (%" PRId64 ")", displacement);
    if (etype->size == 0 && tile->size > 0)
        return fail(ERR_TYPE, "the etype is empty");
    if (tile->size > 0 && tile->size % etype->size != 0)
        return fail(ERR_TYPE,
                    "the filetype (%" PRId64 " bytes) is not made of etypes (%" PRId64 " bytes)",
                    tile->size, etype->size);
    TRY(check_order(etype, "etype", writable, &shape));
    TRY(check_order(tile, "filetype", writable, &shape));
    if (__builtin_add_overflow(displacement, tile->true_lower_bound + tile->true_extent, &end))
        return fail(ERR_ARG, "the view starts beyond the largest offset of a file");

    *view = (struct view){displacement, tile, MAX(etype->size, 1), .mean_run = INT64_MAX};
    datatype_retain(tile);
    if (tile->size == 0)
        return OK;
    int64_t tiles = tile->extent > 0 ? 1 + (INT64_MAX - end) / tile->extent : 1;
    view->capacity = MIN(tiles, INT64_MAX / tile->size) * tile->size;
    if (!shape.overlaps)
        view->ascending = tile->extent >= tile->true_extent ? view->capacity : tile->size;
    if (!tile->contiguous)
        view->mean_run = tile->size / shape.runs;
    return OK;
}

int64_t view_offset(const struct view *view, int64_t position, int64_t *run)
{
    const struct datatype *tile = view->tile;
    int64_t offset = view->displacement + position / tile->size * tile->extent;
    int64_t within = position % tile->size;
    struct layout layout = tile->layout;
    for (;;) {
        offset += layout.offset + within / layout.bytes * layout.stride;
        within %= layout.bytes;
        const struct layout_list *list = layout.list;
        if (!list)
            break;
        int64_t i = layout_find_entry(list, within);
        within -= list->starts[i];
        layout = entry_of(list, i);
    }
    if (run)
        *run = tile->contiguous ? view->capacity - position : layout.bytes - within;
    return offset + within;
}

int64_t view_find(const struct view *view, int64_t from, int64_t to, int64_t offset)
{
    if (from < to && view_offset(view, to - 1, NULL) < offset)
        return to;
    while (from < to) {
        int64_t middle = from + (to - from) / 2;
        if (view_offset(view, middle, NULL) < offset)
            from = middle + 1;
        else
            to = middle;
    }
    return from;
}
