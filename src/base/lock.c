/* Many programs ask for MPI_THREAD_MULTIPLE and call from one thread. So the lock starts out biased
 * to the thread that enabled it, which takes it with a plain store and a load. The first other
 * thread to come ends that for good, and has the kernel make the fence that the owner left out. */
#include "base/lock.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/status.h"

bool lock_enabled;
struct lock_bias lock_bias;
atomic_int lock_contenders;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static long membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0);
}

void lock_enable(bool biased)
{
    if (lock_enabled)
        return;
    lock_enabled = true;
    lock_acquire();
    long commands = biased ? membarrier(MEMBARRIER_CMD_QUERY) : 0;
    if (commands <= 0 || !(commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED))
        return;
    atomic_store(&lock_bias.holder, lock_self());
    atomic_store(&lock_bias.owner, lock_self());
    pthread_mutex_unlock(&mutex);
}

/* Registering takes milliseconds, so it waits until now. */
static COLD void end_bias(void)
{
    atomic_store(&lock_bias.owner, NULL);
    if (membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) != 0 ||
        membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0)
        die("a second thread cannot enter, as membarrier failed: %m");
    atomic_fetch_add(&lock_contenders, 1);
    while (atomic_load_explicit(&lock_bias.holder, memory_order_acquire))
        sched_yield();
    atomic_fetch_sub(&lock_contenders, 1);
}

void lock_acquire_mutex(void)
{
    if (unlikely(pthread_mutex_trylock(&mutex) != 0)) {
        atomic_fetch_add_explicit(&lock_contenders, 1, memory_order_relaxed);
        pthread_mutex_lock(&mutex);
        atomic_fetch_sub_explicit(&lock_contenders, 1, memory_order_relaxed);
    }
    if (unlikely(atomic_load_explicit(&lock_bias.owner, memory_order_relaxed)))
        end_bias();
}

bool lock_acquire_within(int64_t nanoseconds)
{
    int64_t end = clock_now() + nanoseconds;
    atomic_fetch_add(&lock_contenders, 1);
    bool taken;
    while (!(taken = pthread_mutex_trylock(&mutex) == 0) && clock_now() < end)
        usleep(100);
    atomic_fetch_sub(&lock_contenders, 1);
    if (!taken || atomic_load(&lock_bias.holder) == lock_self()) {
        if (taken)
            pthread_mutex_unlock(&mutex);
        return false;
    }
    if (atomic_load(&lock_bias.owner) == lock_self())
        atomic_store(&lock_bias.owner, NULL);
    else if (atomic_load(&lock_bias.owner))
        end_bias();
    return true;
}

void lock_release_mutex(void)
{
    pthread_mutex_unlock(&mutex);
}

void lock_give_way(void)
{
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
