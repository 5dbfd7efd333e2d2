/* A type map compiled to loops over runs of bytes. A layout knows nothing of what the bytes mean.
 *
 * Adjacent runs are merged, and so are loops that continue one another. Lists are shared, never
 * unrolled, so a layout is as small as the description that it came from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

/* `count` blocks, `stride` apart, of which the first starts at `offset`. */
struct layout {
    int64_t offset, count, stride;
    int64_t bytes;            /* of one block, packed */
    struct layout_list *list; /* the inside of a block; NULL if a block is one run */
};

/* Entries that follow one another in the packed stream. Their offsets count from the first one. */
struct layout_list {
    int64_t references;
    int64_t count;
    int64_t *starts;        /* of each entry in the stream, and then of the end */
    struct layout *entries; /* NULL if every entry is one run; then `offsets` places them */
    int64_t *offsets;
    int64_t run_bytes; /* if all entries are runs of one length, or else 0 */
};

static inline struct layout layout_of_run(int64_t offset, int64_t bytes)
{
    return (struct layout){.offset = offset, .count = 1, .bytes = bytes};
}

static inline bool layout_is_run(const struct layout *layout)
{
    return layout->count == 1 && !layout->list;
}

/* The entry that holds this byte of the list's stream. */
static inline int64_t layout_find_entry(const struct layout_list *list, int64_t byte)
{
    int64_t low = 0, high = list->count;
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        *(list->starts[middle] <= byte ? &low : &high) = middle;
    }
    return low;
}

/* Returns a copy that its holder must release. */
struct layout layout_share(const struct layout *layout);
void layout_release(const struct layout *layout);

/* Makes `layout` stand for `count` of itself, `stride` apart, if that needs no further loop. */
bool layout_fold(struct layout *layout, int64_t count, int64_t stride);

/* `count` of `layout`, `stride` apart. Takes over the caller's hold on `layout`. */
struct layout layout_repeat(struct layout layout, int64_t count, int64_t stride);

/* One after another. Takes over the holds on `pieces`, none of which is empty, even if it fails. */
enum status layout_join(const struct layout *pieces, int64_t count, struct layout *joined);
