#include "pml/helper.h"

#include <semaphore.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/param.h"
#include "base/thread.h"
#include "pml/peer.h"

/* While the application's own waits run the tasks, the thread only looks in this often. */
enum { STAND_BY_MICROSECONDS = 100 };

static pthread_t thread;
static bool running;

static sem_t bell;
static pthread_mutex_t summons_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct errand *summons; /* changed under that mutex */

void helper_summon(struct errand *errand)
{
    pthread_mutex_lock(&summons_mutex);
    if (!errand->summoned) {
        errand->summoned = true;
        errand->next = summons;
        __atomic_store_n(&summons, errand, __ATOMIC_RELAXED);
    }
    pthread_mutex_unlock(&summons_mutex);
    if (params.async_progress)
        progress_interrupt();
    else
        sem_post(&bell);
}

static void answer_summons(void)
{
    if (!__atomic_load_n(&summons, __ATOMIC_RELAXED))
        return;
    pthread_mutex_lock(&summons_mutex);
    for (struct errand *errand = summons; errand; errand = errand->next) {
        errand->summoned = false;
        progress_schedule(&errand->task);
    }
    __atomic_store_n(&summons, NULL, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&summons_mutex);
}

static void park(void)
{
    runtime_unlock();
    sem_wait(&bell);
    while (sem_trywait(&bell) == 0)
        continue;
    runtime_lock();
}

static void stand_by(void)
{
    runtime_unlock();
    usleep(STAND_BY_MICROSECONDS);
    runtime_lock();
}

static void *help(void *unused UNUSED)
{
    unsigned seen = 0;
    runtime_lock();
    for (struct waiter waiter = {.patient = params.async_progress}; running;) {
        answer_summons();
        bool has_tasks = progress_has_tasks();
        if (has_tasks && seen != progress_task_rounds) {
            seen = progress_task_rounds;
            stand_by();
        } else if (has_tasks || params.async_progress || !list_empty(&peer_backlog)) {
            progress_wait(&waiter);
            seen += has_tasks; /* that round was ours */
        } else {
            park();
            seen = progress_task_rounds;
            waiter = (struct waiter){0};
        }
    }
    runtime_unlock();
    return NULL;
}

enum status helper_start(void)
{
    if (running)
        return OK;
    lock_enable();
    sem_init(&bell, 0, 0);
    enum status status = thread_start(&thread, "plait-progress", help);
    running = status == OK;
    return status;
}

void helper_stop(void)
{
    if (!running)
        return;
    running = false;
    sem_post(&bell);
    progress_wake();
    runtime_unlock();
    pthread_join(thread, NULL);
    runtime_lock();
}
