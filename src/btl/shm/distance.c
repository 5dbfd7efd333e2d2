#include "btl/shm/distance.h"

#include "base/clock.h"
#include "base/log.h"

enum {
    FAR_NANOSECONDS = 70, /* a load takes 20 to 40 within a core complex, and over 100 across */
    MAX_VOTES = 3,
    BOUNCE_BYTES = 8 * KiB,
};

void distance_measure(struct cache_distance *distance, _Atomic uint64_t *beacon)
{
#if defined(__x86_64__)
    if (!__builtin_cpu_is("amd"))
        return;
    int64_t start = clock_now(), before = clock_now();
    __builtin_ia32_lfence();
    uint64_t value = atomic_load_explicit(beacon, memory_order_relaxed);
    int64_t load = (clock_now() - before) - (before - start);
    if (value == distance->seen) /* it came from our own cache */
        return;
    distance->seen = value;
    distance->votes +=
        load > FAR_NANOSECONDS ? distance->votes < MAX_VOTES : -(distance->votes > -MAX_VOTES);
    distance->far = distance->votes > 0;
    if (log_enabled(LOG_TRACE))
        log_trace("a load from another rank's cache took %d ns", (int)load);
#else
    (void)distance;
    (void)beacon;
#endif
}

bool distance_favours_greed(void)
{
#if defined(__x86_64__)
    return __builtin_cpu_is("intel");
#else
    return false;
#endif
}

void buffer_read_far(const struct buffer *buffer, size_t offset, void *to, size_t bytes)
{
    if (buffer_is_plain(buffer)) {
        copy_around_cache(to, buffer_start(buffer) + offset, bytes);
    } else if (buffer->memory != MEMORY_HOST) {
        buffer_pack(buffer, offset, to, bytes);
    } else {
        _Alignas(CACHE_LINE) char bounce[BOUNCE_BYTES];
        for (size_t done = 0, part; done < bytes; done += part) {
            char *at = (char *)to + done;
            part = MIN(bytes - done, sizeof bounce - (uintptr_t)at % CACHE_LINE);
            buffer_pack(buffer, offset + done, bounce, part);
            copy_around_cache(at, bounce, part);
        }
    }
    copy_fence();
}
