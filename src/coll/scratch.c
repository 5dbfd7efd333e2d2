#include "coll/scratch.h"

#include <stdlib.h>

#include "base/status.h"

#ifdef __SANITIZE_ADDRESS__ /* reuse and rounding would hide faults */
enum { MOST_KEPT = 0 };
#else
enum { MOST_KEPT = 256 * MiB };
#endif

/* A free list for each power of two. Rounding up costs addresses, but no pages. */
static void *spare[64];
static size_t kept;

static int size_class(size_t bytes)
{
    return 64 - __builtin_clzll(MAX(bytes, CACHE_LINE) - 1);
}

void *scratch_take(size_t bytes)
{
    void *memory;
    if (likely(bytes <= MOST_KEPT)) {
        int class = size_class(bytes);
        bytes = (size_t)1 << class;
        memory = spare[class];
        if (likely(memory)) {
            spare[class] = *(void **)memory;
            kept -= bytes;
            return memory;
        }
    }
    if (bytes < SCRATCH_ABSURD && posix_memalign(&memory, CACHE_LINE, bytes) == 0)
        return memory;
    status_record("out of memory: cannot allocate %zu bytes for a collective's working copies; the "
                  "need grows with the span of the datatype, gaps included",
                  bytes);
    return NULL;
}

void scratch_give(void *memory, size_t bytes)
{
    int class = size_class(bytes);
    size_t held = (size_t)1 << class;
    if (unlikely(kept + held > MOST_KEPT)) {
        free(memory);
        return;
    }
    *(void **)memory = spare[class];
    spare[class] = memory;
    kept += held;
}

void scratch_empty(void)
{
    for (size_t class = 0; class < COUNT_OF(spare); class ++) {
        while (spare[class]) {
            void *memory = spare[class];
            spare[class] = *(void **)memory;
            free(memory);
        }
    }
    kept = 0;
}
