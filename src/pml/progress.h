/* Moving pending work along, and the one way to wait: spin, then yield, then sleep.
 *
 *     for (struct waiter waiter = {0}; !condition;)
 *         progress_wait(&waiter);
 *
 * Other threads may run the library during progress_wait and progress_test. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"
#include "base/list.h"

struct wait;

struct waiter {
    /* Set by the caller, if at all. A wait that does not say whom it waits for (see waits.h) is
     * never taken for part of a deadlock. */
    void (*describe)(const void *subject, struct wait *wait);
    const void *subject;
    bool patient; /* sleep without spinning first */
    bool unseen;  /* it is the library's own thread that waits */

    bool armed; /* the next turn sleeps: last chance to ask a peer for a wake-up call */
    unsigned idle_polls;
    int64_t idle_since;
    int64_t nap; /* how long the next sleep may last */
    int64_t began, look_at;
};

/* One turn of a waiting loop. */
void progress_wait(struct waiter *waiter);

/* One turn for a call that must not block. Gives the CPU away if ranks are short of CPUs. */
void progress_test(void);

/* Work that runs at the next turn, outside any transport's poll. So it may drop the runtime lock,
 * to call a user's function; meanwhile another thread may run the task, if it is scheduled again.
 */
struct task {
    struct list link; /* list_init it */
    void (*run)(struct task *task);
};

/* Does nothing if the task is already scheduled. A task that polls schedules itself again, which
 * keeps the process from sleeping. */
void progress_schedule(struct task *task);

/* Calls `hook` about every 100 ms while this process waits or tests in vain. It may send. */
void progress_on_idle(void (*hook)(void));

/* For the rest of this layer. */

enum status progress_init(void);
void progress_finalize(void);

/* Takes in packets, unless we are inside a poll already. Keeps the lock, and runs no task. */
bool progress_poll_links(void);

/* Ends a sleep. Any thread may call it, without the lock. */
void progress_interrupt(void);

extern INTERNAL int progress_sleepers;
void progress_wake_sleepers(void);

/* Call after changing something that another thread may be waiting for. */
static inline void progress_wake(void)
{
    if (unlikely(progress_sleepers))
        progress_wake_sleepers();
}
