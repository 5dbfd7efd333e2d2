/* The one lock around the runtime. Entry points take it; it is dropped while a thread sleeps or
 * yields, and around every user callback. It costs nothing until lock_enable. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

extern INTERNAL bool lock_enabled;

extern INTERNAL struct lock_bias {
    _Atomic(void *) owner;  /* NULL once the mutex is in use */
    _Atomic(void *) holder; /* the owner while it has the lock; only it writes this */
} lock_bias;
extern INTERNAL atomic_int lock_contenders;

/* Call while only one thread can be in the runtime. That thread holds the lock afterwards, and
 * its pending runtime_unlock releases it. `biased`: other threads may well never come. */
void lock_enable(bool biased);

void lock_acquire_mutex(void);
void lock_release_mutex(void);

static inline void *lock_self(void)
{
    return __builtin_thread_pointer();
}

static inline void lock_acquire(void)
{
    if (atomic_load_explicit(&lock_bias.owner, memory_order_relaxed) == lock_self()) {
        atomic_store_explicit(&lock_bias.holder, lock_self(), memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst);
        if (likely(atomic_load_explicit(&lock_bias.owner, memory_order_acquire)))
            return;
        atomic_store_explicit(&lock_bias.holder, NULL, memory_order_release);
    }
    lock_acquire_mutex();
}

static inline void lock_release(void)
{
    if (atomic_load_explicit(&lock_bias.holder, memory_order_relaxed) == lock_self())
        atomic_store_explicit(&lock_bias.holder, NULL, memory_order_release);
    else
        lock_release_mutex();
}

/* False if it stays taken for so many nanoseconds. */
bool lock_acquire_within(int64_t nanoseconds);

static inline bool lock_is_wanted(void)
{
    return atomic_load_explicit(&lock_contenders, memory_order_relaxed);
}

/* Lets any thread that wants the lock have it first. */
void lock_give_way(void);

/* Sleeps without the lock until `condition` is signalled or `nanoseconds` pass. Another thread must
 * have had the lock before. */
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
