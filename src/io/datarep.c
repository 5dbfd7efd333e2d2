#include "io/datarep.h"

#include <stdlib.h>
#include <string.h>

#include "datatype/external.h"

static enum status measure_external(struct datarep *datarep UNUSED, struct datatype *basic,
                                    int64_t *bytes)
{
    *bytes = basic->external_size;
    return OK;
}

/* The end of the file has cut element `index` short. */
static enum status unpack_part(const struct buffer *buffer, int64_t index, int64_t items,
                               const char *packed)
{
    struct datatype *type = buffer->type;
    struct buffer whole, target = *buffer;
    struct buffer source =
        buffer_of_bytes(packed + index * type->external_size, type->external_size);
    int64_t bytes;
    TRY(datatype_bytes_of(type, items, &bytes));
    void *memory = buffer_allocate(type, 1, &whole);
    if (!memory)
        return ERR_NO_MEM;
    external_unpack(&whole, &source);
    target.address = (char *)((uintptr_t)target.address + index * type->extent);
    buffer_copy(&target, &whole, bytes);
    free(memory);
    return OK;
}

static enum status convert_external(struct datarep *datarep UNUSED, bool writing,
                                    const struct buffer *buffer, int64_t items, char *packed)
{
    struct buffer native = *buffer;
    native.count = items / buffer->type->basic_count;
    struct buffer external = buffer_of_bytes(packed, native.count * buffer->type->external_size);
    (writing ? external_pack : external_unpack)(&native, &external);
    int64_t rest = items % buffer->type->basic_count;
    return rest ? unpack_part(buffer, native.count, rest, packed) : OK;
}

struct datarep datarep_native = {.name = "native"};
static struct datarep internal = {.name = "internal", .next = &datarep_native};
static struct datarep external32 = {"external32", measure_external, convert_external, &internal};
static struct datarep *latest = &external32;

struct datarep *datarep_find(const char *name)
{
    struct datarep *datarep = latest;
    while (datarep && strcmp(datarep->name, name) != 0)
        datarep = datarep->next;
    return datarep;
}

void datarep_register(struct datarep *datarep)
{
    datarep->next = latest;
    latest = datarep;
}

enum status datarep_size(struct datarep *datarep, struct datatype *type, int64_t *bytes)
{
    *bytes = datarep == &external32 ? type->external_size : type->size;
    if (!datarep->measure || datarep == &external32 || type->size == 0)
        return OK;
    if (type->part_count == 0)
        return datarep->measure(datarep, type, bytes);
    *bytes = 0;
    for (const struct part *part = type->parts; part < type->parts + type->part_count; part++) {
        int64_t each;
        TRY(datarep_size(datarep, part->type, &each));
        if (__builtin_mul_overflow(each, part->count, &each) ||
            __builtin_add_overflow(*bytes, each, bytes))
            return fail(ERR_TYPE, "in \"%s\", the datatype does not fit 63 bits of bytes",
                        datarep->name);
    }
    return OK;
}

/* Takes up to `count` elements from `*bytes`, and all that is left if that cuts one. */
static enum status take_items(struct datarep *datarep, struct datatype *type, int64_t count,
                              int64_t *bytes, int64_t *items)
{
    int64_t each;
    TRY(datarep_size(datarep, type, &each));
    int64_t whole = each ? MIN(count, *bytes / each) : count;
    *items += whole * type->basic_count;
    *bytes -= whole * each;
    if (whole == count)
        return OK;
    for (int64_t i = 0; *bytes && i < type->part_count; i++)
        TRY(take_items(datarep, type->parts[i].type, type->parts[i].count, bytes, items));
    *bytes = 0;
    return OK;
}

enum status datarep_items_in(struct datarep *datarep, struct datatype *type, int64_t bytes,
                             int64_t *items)
{
    *items = 0;
    return take_items(datarep, type, INT64_MAX, &bytes, items);
}
