/* A datatype as the MPI standard defines it: a plain list of entries, and two markers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "support/random.h"

struct typemap {
    struct typemap_entry {
        int64_t offset;
        int size; /* and alignment */
    } * entries;
    int64_t count, room;
    bool marked;
    int64_t lower_marker, upper_marker;
    bool padded; /* Plait keeps the padding of each element inside, which ends here: */
    int64_t padding_end;
};

struct typemap_measures {
    int64_t size, lower_bound, extent, true_lower_bound, true_extent;
};

static inline void typemap_put(struct typemap *map, int64_t offset, int size)
{
    if (map->count == map->room) {
        map->room = 2 * map->room + 4;
        struct typemap_entry *entries = realloc(map->entries, map->room * sizeof *entries);
        if (!entries)
            abort();
        map->entries = entries;
    }
    map->entries[map->count++] = (struct typemap_entry){offset, size};
}

static inline void typemap_resize(struct typemap *map, int64_t lower_bound, int64_t extent)
{
    map->marked = true;
    map->lower_marker = lower_bound;
    map->upper_marker = lower_bound + extent;
}

static inline struct typemap_measures typemap_measure(const struct typemap *map)
{
    int64_t size = 0, low = 0, high = 0, alignment = 1;
    for (int64_t i = 0; i < map->count; i++) {
        struct typemap_entry entry = map->entries[i];
        size += entry.size;
        if (i == 0 || entry.offset < low)
            low = entry.offset;
        if (i == 0 || entry.offset + entry.size > high)
            high = entry.offset + entry.size;
        if (entry.size > alignment)
            alignment = entry.size;
    }
    struct typemap_measures measures = {size, low, high - low, low, high - low};
    if (map->padded && map->padding_end > high)
        measures.extent = map->padding_end - low;
    while (measures.extent % alignment != 0)
        measures.extent++;
    if (map->marked) {
        measures.lower_bound = map->lower_marker;
        measures.extent = map->upper_marker - map->lower_marker;
    }
    return measures;
}

/* Appends `length` copies of `old`, an extent apart. */
static inline void typemap_add(struct typemap *map, const struct typemap *old, int64_t length,
                               int64_t displacement)
{
    struct typemap_measures measures = typemap_measure(old);
    int64_t extent = measures.extent;
    for (; length > 0; length--, displacement += extent) {
        for (int64_t i = 0; i < old->count; i++)
            typemap_put(map, old->entries[i].offset + displacement, old->entries[i].size);
        int64_t end = displacement + measures.lower_bound + extent;
        if (old->count && (!map->padded || end > map->padding_end)) {
            map->padded = true;
            map->padding_end = end;
        }
        if (!old->marked)
            continue;
        if (!map->marked || old->lower_marker + displacement < map->lower_marker)
            map->lower_marker = old->lower_marker + displacement;
        if (!map->marked || old->upper_marker + displacement > map->upper_marker)
            map->upper_marker = old->upper_marker + displacement;
        map->marked = true;
    }
}

/* Memory for some elements of a type, with a margin, and where each byte of their stream lies. */
struct arena {
    unsigned char *memory;
    int64_t memory_bytes;
    void *origin; /* the buffer's address */
    int64_t *places, stream_bytes;
    bool overlaps; /* if so, it is not valid to write to */
};

static inline struct arena arena_new(const struct typemap *element, int64_t count, uint64_t *seed)
{
    enum { MARGIN = 40 };
    struct typemap all = {0};
    typemap_add(&all, element, count, 0);
    struct typemap_measures measures = typemap_measure(&all);
    struct arena arena = {.memory_bytes = measures.true_extent + 2 * MARGIN};
    arena.memory = calloc(arena.memory_bytes, 1);
    arena.places = calloc(measures.size + 1, sizeof *arena.places);
    if (!arena.memory || !arena.places)
        abort();
    int64_t origin_at = MARGIN - measures.true_lower_bound;
    arena.origin = (void *)((uintptr_t)arena.memory + origin_at);
    for (int64_t i = 0; i < all.count; i++) {
        for (int byte = 0; byte < all.entries[i].size; byte++) {
            int64_t place = origin_at + all.entries[i].offset + byte;
            arena.places[arena.stream_bytes++] = place;
            arena.overlaps |= arena.memory[place];
            arena.memory[place] = 1;
        }
    }
    for (int64_t i = 0; i < arena.memory_bytes; i++)
        arena.memory[i] = random_next(seed);
    free(all.entries);
    return arena;
}

/* The stream, in new memory. */
static inline unsigned char *arena_stream(const struct arena *arena)
{
    unsigned char *stream = calloc(arena->stream_bytes + 1, 1);
    if (!stream)
        abort();
    for (int64_t i = 0; i < arena->stream_bytes; i++)
        stream[i] = arena->memory[arena->places[i]];
    return stream;
}

/* What the memory should hold after `bytes` are written to the stream at `offset`; in new memory.
 */
static inline unsigned char *arena_after(const struct arena *arena, int64_t offset,
                                         const unsigned char *data, int64_t bytes)
{
    unsigned char *memory = malloc(arena->memory_bytes);
    if (!memory)
        abort();
    memcpy(memory, arena->memory, arena->memory_bytes);
    for (int64_t i = 0; i < bytes; i++)
        memory[arena->places[offset + i]] = data[i];
    return memory;
}

static inline void arena_free(struct arena *arena)
{
    free(arena->memory);
    free(arena->places);
}
