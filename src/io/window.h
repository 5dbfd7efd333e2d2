/* An aggregator's window: a stretch of the file in memory, where the ranks' pieces meet. */
#pragma once

#include "io/storage.h"
#include "io/view.h"

/* Memory that only grows, and keeps its contents when it does. */
struct store {
    char *bytes;
    size_t room;
};

char *store_reserve(struct store *store, size_t bytes);

/* A `struct runs` as it travels. `offset` counts from the start of the window, and `at` from that
 * of the piece. */
struct span {
    uint32_t offset, bytes, count, stride, at, step;
};

/* What one rank has in one window: a stretch of its stream, and where that lies. */
struct share {
    int64_t span_count, bytes;
};

/* Puts the spans of `share->bytes` at `position` behind the first `used` in `spans`, and sets
 * `share->span_count`. */
void spans_describe(struct store *spans, int64_t used, const struct view *view, int64_t position,
                    int64_t window_start, struct share *share);

struct window {
    int64_t start; /* in the file */
    int64_t high;  /* the end of the last byte that any rank has, from `start` */
    int shift;     /* every run's ends are multiples of 2 to this power */
    struct store image, marks;
};

/* Makes room for the spans of all ranks. */
void window_prepare(struct window *window, int64_t start, const struct span *spans, int64_t count);

/* Copies one rank's piece into the window, or out of it. */
void window_copy(const struct window *window, const struct span *spans, int64_t count, char *piece,
                 bool outward);

/* These return an errno or 0. If they stop early, they lower `*limit` to the offset at which. */
int window_read(const struct window *window, const struct storage *storage, int64_t *limit);
int window_write(struct window *window, const struct storage *storage, const struct span *spans,
                 int64_t count, int64_t *limit);

/* How many bytes of the spans lie before the file offset `limit`. */
int64_t window_bytes_before(const struct window *window, const struct span *spans, int64_t count,
                            int64_t limit);
