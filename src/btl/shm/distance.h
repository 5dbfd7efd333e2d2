/* How far away another rank's core is, and how to write for a far one.
 *
 * On AMD processors, cores that share no cache pass data 2 to 3 times as fast through memory as
 * from cache to cache; cores that do share one are twice as fast without it. A virtual machine
 * hides which is the case, and changes it as it runs, so we time a load now and then. Only the
 * manner of copying depends on the answer, never a result. */
#pragma once

#include <stdatomic.h>

#include "datatype/buffer.h"

/* A shorter write is no faster through memory. */
enum { FAR_MIN_BYTES = 4 * KiB };

struct cache_distance {
    uint64_t seen;
    int votes;
    bool far;
};

/* `beacon` is a word that the other rank changes often, on a page that we have just used. */
void distance_measure(struct cache_distance *distance, _Atomic uint64_t *beacon);

/* Whether a writer should take over the lines of long packets before it needs them. On an Intel
 * Xeon that made messages of 1 to 64 KiB 5 to 17% faster. */
bool distance_favours_greed(void);

/* buffer_read, with stores that go around the cache. */
void buffer_read_far(const struct buffer *buffer, size_t offset, void *to, size_t bytes);

static inline void buffer_read_for(bool far, const struct buffer *buffer, size_t offset, void *to,
                                   size_t bytes)
{
    if (bytes >= FAR_MIN_BYTES && far)
        buffer_read_far(buffer, offset, to, bytes);
    else
        buffer_read(buffer, offset, to, bytes);
}
