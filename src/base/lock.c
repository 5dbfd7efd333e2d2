#include "base/lock.h"

#include <sched.h>
#include <stdatomic.h>

#include "base/clock.h"

bool lock_enabled;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int contenders;

void lock_enable(void)
{
    if (lock_enabled)
        return;
    lock_enabled = true;
    lock_acquire();
}

void lock_acquire(void)
{
    if (likely(pthread_mutex_trylock(&mutex) == 0))
        return;
    atomic_fetch_add_explicit(&contenders, 1, memory_order_relaxed);
    pthread_mutex_lock(&mutex);
    atomic_fetch_sub_explicit(&contenders, 1, memory_order_relaxed);
}

void lock_release(void)
{
    pthread_mutex_unlock(&mutex);
}

void lock_share(void)
{
    if (atomic_load_explicit(&contenders, memory_order_relaxed) == 0)
        return;
    lock_release();
    sched_yield(); /* a mutex is not fair: without this we would take it straight back */
    lock_acquire();
}

void lock_sleep(pthread_cond_t *condition, int64_t nanoseconds)
{
    int64_t end = clock_now() + nanoseconds;
    struct timespec deadline = {.tv_sec = end / SECOND, .tv_nsec = end % SECOND};
    pthread_cond_clockwait(condition, &mutex, CLOCK_MONOTONIC, &deadline);
}
