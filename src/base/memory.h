/* Allocation. The library's own small needs end the job when they cannot be met; a size that the
 * user chose goes through memory_try, and is an error that the user can handle. */
#pragma once

#include <stdlib.h>

#include "base/status.h"

#define NEVER_NULL __attribute__((returns_nonnull))

/* Zeroed. */
void *memory_new(size_t count, size_t size) NEVER_NULL;
void *memory_resize(void *old, size_t count, size_t size) NEVER_NULL;
void *memory_clone(const void *from, size_t bytes) NEVER_NULL;
char *text_clone(const char *text) NEVER_NULL;
char *text_format(const char *format, ...) NEVER_NULL PRINTF(1, 2);

/* Lengthens `*text`, which may be NULL. */
void text_append(char **text, const char *format, ...) PRINTF(2, 3);

/* Not zeroed. On failure: NULL, with a message recorded that names `purpose`, for ERR_NO_MEM. */
void *memory_try(size_t count, size_t size, const char *purpose);

/* A free list of objects of one size, for hot paths. Define one as {.size = sizeof(struct x)}. */
struct pool {
    size_t size;
    void *spare;
};

/* Not zeroed. */
static inline void *pool_take(struct pool *pool)
{
    void **object = pool->spare;
    if (unlikely(!object))
        return memory_new(1, pool->size);
    pool->spare = *object;
    return object;
}

static inline void pool_give(struct pool *pool, void *object)
{
#ifdef __SANITIZE_ADDRESS__ /* reuse would hide a use after free */
    (void)pool;
    free(object);
#else
    *(void **)object = pool->spare;
    pool->spare = object;
#endif
}

/* Frees the spare objects. */
void pool_empty(struct pool *pool);
