/* A view: the part of a file that a rank sees, as one stream of bytes. A *position* counts bytes of
 * that stream, and an *offset* bytes of the file. The filetype is never flattened. */
#pragma once

#include "datatype/buffer.h"

struct view {
    int64_t displacement;
    struct datatype *tile; /* the filetype as it lies in the file; retained */
    int64_t unit;          /* the bytes of an etype in the file */
    int64_t capacity;      /* the stream's length, up to where offsets would overflow */
    int64_t ascending;     /* before this position, each byte lies beyond the last */
    int64_t mean_run;      /* bytes between holes */
};

enum status view_init(struct view *view, int64_t displacement, const struct datatype *etype,
                      struct datatype *tile, bool writable);

static inline void view_release(const struct view *view)
{
    datatype_release(view->tile);
}

/* The offset of a position below `capacity`. `*run`, if wanted, gets how many bytes follow it
 * without a hole, or fewer. */
int64_t view_offset(const struct view *view, int64_t position, int64_t *run);

/* The first position from `from` to `to` that lies at `offset` or beyond, or else `to`. */
int64_t view_find(const struct view *view, int64_t from, int64_t to, int64_t offset);

/* The view as a buffer, if the file's first byte were at `origin` in memory. */
static inline struct buffer view_as_buffer(const struct view *view, uintptr_t origin)
{
    return (struct buffer){(char *)(origin + view->displacement), view->capacity / view->tile->size,
                           view->tile, MEMORY_HOST};
}
