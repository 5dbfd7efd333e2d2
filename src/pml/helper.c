#include "pml/helper.h"

#include <stdatomic.h>

#include "base/lock.h"
#include "base/thread.h"

int helper_clients;

static pthread_t thread;
static bool running;
static _Atomic(struct task *) summons;

void helper_summon(struct task *task)
{
    atomic_store(&summons, task);
    progress_interrupt();
}

static void *help(void *unused)
{
    runtime_lock();
    for (struct waiter waiter = {.unseen = true}; running; progress_wait(&waiter)) {
        if (atomic_load(&summons)) {
            progress_schedule(atomic_exchange(&summons, NULL));
            waiter =
                (struct waiter){.unseen = true, .began = waiter.began, .look_at = waiter.look_at};
        }
        waiter.patient = helper_clients == 0;
    }
    runtime_unlock();
    return unused;
}

enum status helper_start(void)
{
    if (running)
        return OK;
    lock_enable(false);
    enum status status = thread_start(&thread, "plait-progress", help);
    running = status == OK;
    return status;
}

void helper_stop(void)
{
    if (!running)
        return;
    running = false;
    progress_wake();
    runtime_unlock();
    pthread_join(thread, NULL);
    runtime_lock();
}
