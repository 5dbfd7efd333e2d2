/* Packs and unpacks: walks a layout, moving bytes between its runs and a stream. Addresses are
 * integers here, since a type may hold absolute ones, and since a device's must not be
 * dereferenced. */
#include "datatype/buffer.h"

#include "datatype/device.h"

#define SPECIALISED static inline __attribute__((always_inline))
#define LEAF static __attribute__((noinline)) /* keeps the frames of the recursion small */

struct cursor {
    char *stream; /* with a visitor, it only counts, from NULL */
    bool packing;
    struct visitor *visitor;
};

static inline void advance(struct cursor *cursor, int64_t bytes)
{
    cursor->stream = (char *)((uintptr_t)cursor->stream + bytes);
}

static void visit(const struct cursor *cursor, struct runs runs, int64_t at)
{
    cursor->visitor->visit(cursor->visitor, &runs, (uintptr_t)cursor->stream + at);
}

SPECIALISED void move_on_host(char *stream, uintptr_t address, size_t bytes, bool packing)
{
    copy_bytes(packing ? stream : (char *)address, packing ? (char *)address : stream, bytes);
}

static void move_run(struct cursor *cursor, uintptr_t address, int64_t bytes)
{
    if (unlikely(cursor->visitor))
        visit(cursor, (struct runs){.address = address, .count = 1, .bytes = bytes}, 0);
    else
        move_on_host(cursor->stream, address, bytes, cursor->packing);
    advance(cursor, bytes);
}

SPECIALISED uintptr_t run_address(const struct runs *runs, int64_t index, bool listed)
{
    return runs->address +
           (listed ? (uintptr_t)runs->offsets[index] : (uintptr_t)index * runs->stride);
}

/* Packs words two to a store, which halves the stores that wait for another core's cache lines.
 * Returns how many it packed. */
SPECIALISED int64_t pack_word_pairs(char *stream, struct runs runs, bool listed)
{
    typedef uint64_t two_words __attribute__((vector_size(16)));
    int64_t count = runs.count / 2 * 2;
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; i += 2) {
        uint64_t first, second;
        memcpy(&first, (char *)run_address(&runs, i, listed), sizeof first);
        memcpy(&second, (char *)run_address(&runs, i + 1, listed), sizeof second);
        memcpy(stream + i * sizeof first, &(two_words){first, second}, sizeof(two_words));
    }
    return count;
}

SPECIALISED void move_sized(char *stream, struct runs runs, size_t bytes, bool listed, bool packing)
{
    bool words = packing && bytes == sizeof(uint64_t) && runs.step == sizeof(uint64_t);
    int64_t done = words ? pack_word_pairs(stream, runs, listed) : 0;
#pragma GCC unroll 4
    for (int64_t i = done; i < runs.count; i++) {
        char *place = (char *)run_address(&runs, i, listed), *packed = stream + i * runs.step;
        memcpy(packing ? packed : place, packing ? place : packed, bytes);
    }
}

/* Gives the compiler the common lengths as constants. */
SPECIALISED void move_by_length(char *stream, struct runs runs, bool listed, bool packing)
{
#define SIZED(bytes)                                      \
    case bytes:                                           \
        move_sized(stream, runs, bytes, listed, packing); \
        return
    switch (runs.bytes) {
        SIZED(1);
        SIZED(2);
        SIZED(4);
        SIZED(8);
        SIZED(12);
        SIZED(16);
        SIZED(24);
        SIZED(32);
    default:
        for (int64_t i = 0; i < runs.count; i++)
            move_on_host(stream + i * runs.step, run_address(&runs, i, listed), runs.bytes,
                         packing);
    }
#undef SIZED
}

void runs_move(char *stream, const struct runs *runs, bool packing)
{
    if (runs->offsets && packing)
        move_by_length(stream, *runs, true, true);
    else if (runs->offsets)
        move_by_length(stream, *runs, true, false);
    else if (packing)
        move_by_length(stream, *runs, false, true);
    else
        move_by_length(stream, *runs, false, false);
}

/* Runs that follow one another in the stream. */
static inline void move_alike(struct cursor *cursor, struct runs runs)
{
    runs.step = runs.bytes;
    if (unlikely(cursor->visitor))
        visit(cursor, runs, 0);
    else
        runs_move(cursor->stream, &runs, cursor->packing);
    advance(cursor, runs.count * runs.bytes);
}

SPECIALISED void move_unlike_on_host(char *stream, const struct layout_list *list,
                                     uintptr_t address, int64_t first, int64_t end, bool packing)
{
    const int64_t *starts = list->starts, *offsets = list->offsets;
    for (int64_t i = first; i < end; i++) {
        int64_t bytes = starts[i + 1] - starts[i];
        move_on_host(stream, address + offsets[i], bytes, packing);
        stream += bytes;
    }
}

/* Entries `first` to `end` of a list of runs. */
LEAF void move_listed_runs(struct cursor *cursor, const struct layout_list *list, uintptr_t address,
                           int64_t first, int64_t end)
{
    if (list->run_bytes) {
        move_alike(cursor, (struct runs){.address = address,
                                         .count = end - first,
                                         .bytes = list->run_bytes,
                                         .offsets = list->offsets + first});
    } else if (cursor->visitor) {
        for (int64_t i = first; i < end; i++)
            move_run(cursor, address + list->offsets[i], list->starts[i + 1] - list->starts[i]);
    } else {
        if (cursor->packing)
            move_unlike_on_host(cursor->stream, list, address, first, end, true);
        else
            move_unlike_on_host(cursor->stream, list, address, first, end, false);
        cursor->stream += list->starts[end] - list->starts[first];
    }
}

LEAF void move_strided_runs(struct cursor *cursor, const struct layout *layout, uintptr_t address,
                            int64_t count)
{
    if (count == 1)
        move_run(cursor, address, layout->bytes);
    else
        move_alike(cursor, (struct runs){.address = address,
                                         .count = count,
                                         .bytes = layout->bytes,
                                         .stride = layout->stride});
}

/* An array of structures goes member by member, so that each loop has one length, and a tile at a
 * time, so that the lines are still in the cache for the last member. */
enum { TILE_STRUCTURES = 64, MIN_STRUCTURES = 8, MAX_MEMBERS = 16 };

LEAF void move_structures(struct cursor *cursor, const struct layout *layout, uintptr_t address,
                          int64_t count)
{
    const struct layout_list *list = layout->list;
    int64_t tile = cursor->visitor ? count : TILE_STRUCTURES;
    for (int64_t done = 0; done < count; done += tile) {
        struct runs runs = {
            .count = MIN(tile, count - done), .step = layout->bytes, .stride = layout->stride};
        for (int64_t member = 0; member < list->count; member++) {
            runs.address = address + (uintptr_t)done * layout->stride + list->offsets[member];
            runs.bytes = list->starts[member + 1] - list->starts[member];
            if (unlikely(cursor->visitor))
                visit(cursor, runs, list->starts[member]);
            else
                runs_move(cursor->stream + list->starts[member], &runs, cursor->packing);
        }
        advance(cursor, runs.count * layout->bytes);
    }
}

static void move_entries(struct cursor *cursor, const struct layout_list *list, uintptr_t address,
                         int64_t first, int64_t end);

/* `count` whole blocks, from the one at `address` on. */
static void move_blocks(struct cursor *cursor, const struct layout *layout, uintptr_t address,
                        int64_t count)
{
    const struct layout_list *list = layout->list;
    if (!list)
        move_strided_runs(cursor, layout, address, count);
    else if (count >= MIN_STRUCTURES && !list->entries && list->count <= MAX_MEMBERS)
        move_structures(cursor, layout, address, count);
    else
        for (; count > 0; count--, address += layout->stride)
            move_entries(cursor, list, address, 0, list->count);
}

static void move_entries(struct cursor *cursor, const struct layout_list *list, uintptr_t address,
                         int64_t first, int64_t end)
{
    if (!list->entries) {
        move_listed_runs(cursor, list, address, first, end);
        return;
    }
    for (const struct layout *entry = list->entries + first; entry < list->entries + end; entry++)
        move_blocks(cursor, entry, address + entry->offset, entry->count);
}

static void move_range(struct cursor *cursor, const struct layout *layout, uintptr_t origin,
                       int64_t from, int64_t to);

/* As much of the list's bytes `from` to `to` as lies in one entry. */
static void move_in_entry(struct cursor *cursor, const struct layout_list *list, uintptr_t address,
                          int64_t index, int64_t from, int64_t to)
{
    from = MAX(from, list->starts[index]) - list->starts[index];
    to = MIN(to, list->starts[index + 1]) - list->starts[index];
    if (list->entries)
        move_range(cursor, &list->entries[index], address, from, to);
    else
        move_run(cursor, address + list->offsets[index] + from, to - from);
}

/* Bytes `from` to `to` of the block at `address`. */
static void move_in_block(struct cursor *cursor, const struct layout_list *list, uintptr_t address,
                          int64_t from, int64_t to)
{
    if (!list) {
        move_run(cursor, address + from, to - from);
        return;
    }
    int64_t first = layout_find_entry(list, from), last = layout_find_entry(list, to - 1);
    if (first < last) {
        move_in_entry(cursor, list, address, first, from, to);
        move_entries(cursor, list, address, first + 1, last);
    }
    move_in_entry(cursor, list, address, last, from, to);
}

/* Bytes `from` to `to` of a layout's stream: the end of a block, whole ones, and a beginning. */
static void move_range(struct cursor *cursor, const struct layout *layout, uintptr_t origin,
                       int64_t from, int64_t to)
{
    int64_t skipped = from / layout->bytes;
    uintptr_t address = origin + layout->offset + (uintptr_t)skipped * layout->stride;
    from -= skipped * layout->bytes;
    to -= skipped * layout->bytes;
    if (from > 0) {
        move_in_block(cursor, layout->list, address, from, MIN(to, layout->bytes));
        if (to <= layout->bytes)
            return;
        address += layout->stride;
        to -= layout->bytes;
    }
    int64_t whole = to / layout->bytes, rest = to % layout->bytes;
    if (whole > 0)
        move_blocks(cursor, layout, address, whole);
    if (rest > 0)
        move_in_block(cursor, layout->list, address + (uintptr_t)whole * layout->stride, 0, rest);
}

static void move(const struct buffer *buffer, size_t offset, size_t bytes, struct cursor cursor)
{
    if (bytes == 0)
        return;
    struct datatype *type = buffer->type;
    struct layout layout = type->layout;
    struct layout_list element;
    int64_t starts[] = {0, type->size};
    if (!layout_fold(&layout, buffer->count, type->extent)) {
        element = (struct layout_list){.count = 1, .starts = starts, .entries = &type->layout};
        layout = (struct layout){0, buffer->count, type->extent, type->size, &element};
    }
    move_range(&cursor, &layout, (uintptr_t)buffer->address, (int64_t)offset,
               (int64_t)(offset + bytes));
}

void buffer_visit(const struct buffer *buffer, size_t offset, size_t bytes, struct visitor *visitor)
{
    move(buffer, offset, bytes, (struct cursor){.visitor = visitor});
}

void buffer_pack(const struct buffer *buffer, size_t offset, void *to, size_t bytes)
{
    if (buffer_is_on_device(buffer))
        device_move(buffer, offset, to, bytes, true);
    else
        move(buffer, offset, bytes, (struct cursor){to, .packing = true});
}

void buffer_unpack(const struct buffer *buffer, size_t offset, const void *from, size_t bytes)
{
    if (buffer_is_on_device(buffer))
        device_move(buffer, offset, (char *)from, bytes, false);
    else
        move(buffer, offset, bytes, (struct cursor){(char *)from, .packing = false});
}
