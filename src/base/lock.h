/* The one lock around the runtime. Entry points take it; it is dropped while a thread sleeps or
 * yields, and around every user callback. It costs nothing until lock_enable. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

extern INTERNAL bool lock_enabled;

/* Call while only one thread can be in the runtime. That thread holds the lock afterwards, and
 * its pending runtime_unlock releases it. */
void lock_enable(void);

void lock_acquire(void);
void lock_release(void);

/* Lets any thread that wants the lock have it first. */
void lock_share(void);

/* Sleeps without the lock until `condition` is signalled or `nanoseconds` pass. */
void lock_sleep(pthread_cond_t *condition, int64_t nanoseconds);

static inline void runtime_lock(void)
{
    if (unlikely(lock_enabled))
        lock_acquire();
}

static inline void runtime_unlock(void)
{
    if (unlikely(lock_enabled))
        lock_release();
}
