#include "datatype/datatype.h"

#include <inttypes.h>
#include <stdlib.h>

void datatype_destroy(struct datatype *type)
{
    for (int64_t i = 0; i < type->part_count; i++)
        datatype_release(type->parts[i].type);
    for (int64_t i = 0; type->recipe && i < type->recipe->type_count; i++)
        datatype_release(type->recipe->types[i]);
    layout_release(&type->layout);
    if (type->dressing.handle)
        handle_free(type->dressing.handle);
    free(type->dressing.name);
    free(type->recipe);
    free(type);
}

/* A hidden handle keeps its slot, so that it has the same value when it is shown again. */
static void set_handle_kind(const struct datatype *type, enum handle_kind kind)
{
    if (type->dressing.handle)
        handle_table.slots[(uint32_t)type->dressing.handle].kind = kind;
}

void datatype_show_handle(struct datatype *type)
{
    if (!type->predefined && type->handle_users++ == 0)
        set_handle_kind(type, HANDLE_DATATYPE);
}

void datatype_hide_handle(struct datatype *type)
{
    if (!type->predefined && --type->handle_users == 0)
        set_handle_kind(type, HANDLE_NONE);
}

int64_t datatype_elements_in(const struct datatype *type, int64_t bytes)
{
    int64_t elements = 0;
    if (type->size == 0)
        return bytes == 0 ? 0 : -1;
    for (;;) {
        elements += bytes / type->size * type->basic_count;
        bytes %= type->size;
        if (bytes == 0)
            return elements;
        if (type->part_count == 0)
            return -1;
        const struct part *part = type->parts;
        for (; bytes >= part->count * part->type->size; part++) {
            bytes -= part->count * part->type->size;
            elements += part->count * part->type->basic_count;
        }
        type = part->type;
    }
}

enum status datatype_bytes_of(const struct datatype *type, int64_t elements, int64_t *bytes)
{
    if (elements < 0)
        return fail(ERR_COUNT, "the count is negative (%" PRId64 ")", elements);
    if (elements > 0 && type->size == 0)
        return fail(ERR_COUNT, "an empty datatype cannot hold %" PRId64 " elements", elements);

    int128 total = 0;
    for (int64_t left = elements; left > 0;) {
        total += (int128)(left / type->basic_count) * type->size;
        left %= type->basic_count;
        if (left == 0)
            break;
        const struct part *part = type->parts;
        for (; left >= part->count * part->type->basic_count; part++) {
            left -= part->count * part->type->basic_count;
            total += (int128)part->count * part->type->size;
        }
        type = part->type;
    }
    if (total > INT64_MAX)
        return fail(ERR_COUNT, "%" PRId64 " elements do not fit 63 bits of bytes", elements);
    *bytes = (int64_t)total;
    return OK;
}

/* A bound further than this from the data is taken for a stride, and not for a structure's edge. */
enum { MAX_PADDING = 64 * KiB };

static int128 padding(int128 distance)
{
    return distance > 0 && distance <= MAX_PADDING ? distance : 0;
}

struct datatype_room datatype_room(const struct datatype *type, int64_t count)
{
    if (count == 0 || type->size == 0)
        return (struct datatype_room){0};
    int128 low = type->true_lower_bound, high = low + type->true_extent;
    int128 reach = (int128)(count - 1) * type->extent;
    low += MIN(reach, 0) - padding(low - type->lower_bound);
    high += MAX(reach, 0) + padding((int128)type->lower_bound + type->extent - high);
    low &= -CACHE_LINE;
    return (struct datatype_room){round_up((size_t)MIN(high - low, (int128)1 << 56), CACHE_LINE),
                                  (int64_t)-low};
}
