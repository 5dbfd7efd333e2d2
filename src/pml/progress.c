#include "pml/progress.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/param.h"
#include "boot/losses.h"
#include "pml/failure.h"
#include "pml/peer.h"
#include "pml/waits.h"
#include "topo/cpus.h"

enum {
    /* A wait spins for up to this many polls, some 20 us. It spins less, down to not at all, while
     * yields show that others want the CPU. */
    MAX_SPIN_POLLS = 2048,
    NETWORK_POLL_COST = 32, /* in polls of shared memory: it is a system call */
    /* A yield that finds no one else to run takes under 1 us; there and back takes over 3. */
    HANDOVER = 2500,
    /* Then it yields for this long. Waking from sleep costs up to 50 us, a small share of it. */
    YIELD_TIME = 1200 * MICROSECOND,
    /* Under a CPU quota, idle yields spend what the working ranks need. */
    YIELD_TIME_UNDER_QUOTA = 20 * MICROSECOND,
    /* Then it sleeps. A sender can miss a rank that is just falling asleep (see segment_wake), so
     * sleeps are bounded, and start at BTL_SHORT_NAP. */
    LONGEST_NAP = 100 * MILLISECOND,
    LOOK_INTERVAL = LONGEST_NAP * 9 / 10, /* so that there is one after each such nap */
};

int progress_sleepers;

static struct list tasks = LIST_INIT(tasks);
static unsigned spin_polls = MAX_SPIN_POLLS;
static bool polling;
static void (*idle_hook)(void);

/* One sleeping thread watches the descriptors. Any others wait for it, on `followers`. */
static struct {
    struct pollfd fds[1 + LINKS_MAX_WAIT_FDS];
    int count;
    int64_t limit; /* the transports' bound on the sleep */
    int interrupts;
    bool taken, interrupted;
    pthread_cond_t followers;
} watch = {.followers = PTHREAD_COND_INITIALIZER};

void progress_schedule(struct task *task)
{
    if (list_empty(&task->link))
        list_append(&tasks, &task->link);
    progress_wake();
}

/* Returns false if some are scheduled afterwards, since a task that only polls is no progress. */
static bool run_tasks(void)
{
    size_t count = 0;
    LIST_FOR_EACH (link, &tasks)
        count++;
    for (; count > 0 && !list_empty(&tasks); count--) {
        struct task *task = CONTAINER_OF(list_pop(&tasks), struct task, link);
        task->run(task);
    }
    return list_empty(&tasks);
}

static inline bool move_packets(void)
{
    polling = true;
    bool busy = links_poll();
    if (unlikely(!list_empty(&peer_backlog)))
        busy |= peers_push();
    polling = false;
    return busy;
}

bool progress_poll_links(void)
{
    return !polling && move_packets();
}

static inline bool turn(void)
{
    bool losses = atomic_load_explicit(&losses_are_waiting, memory_order_relaxed);
    bool busy = move_packets();
    if (!busy && unlikely(losses)) {
        failures_take_losses(); /* after what those peers sent, as far as it has come */
        busy = true;
    }
    if (unlikely(!list_empty(&tasks)))
        busy |= run_tasks();
    return busy;
}

/* Sleeping */

void progress_interrupt(void)
{
    eventfd_write(watch.interrupts, 1);
}

void progress_wake_sleepers(void)
{
    if (watch.taken && !watch.interrupted) {
        watch.interrupted = true;
        progress_interrupt();
    }
    pthread_cond_broadcast(&watch.followers);
}

/* After this, whatever arrives ends the sleep. What came before, the waiter's next turn sees. */
static void arm(struct waiter *waiter)
{
    waiter->armed = true;
    waiter->nap = waiter->nap ? MIN(2 * waiter->nap, LONGEST_NAP) : BTL_SHORT_NAP;
    if (watch.taken)
        return;
    watch.limit = waiter->nap;
    watch.fds[0] = (struct pollfd){.fd = watch.interrupts, .events = POLLIN};
    watch.count = 1 + links_prepare_sleep(watch.fds + 1, &watch.limit);
}

static void watch_descriptors(void)
{
    struct timespec limit = {.tv_nsec = watch.limit};
    eventfd_t count;
    watch.taken = true;
    watch.interrupted = false;
    runtime_unlock();
    if (ppoll(watch.fds, watch.count, &limit, NULL) > 0 && watch.fds[0].revents)
        eventfd_read(watch.interrupts, &count);
    runtime_lock();
    watch.taken = false;
    pthread_cond_broadcast(&watch.followers);
}

static void fall_asleep(struct waiter *waiter)
{
    waiter->armed = false;
    progress_sleepers++;
    if (watch.taken)
        lock_sleep(&watch.followers, waiter->nap);
    else
        watch_descriptors();
    progress_sleepers--;
}

/* Waiting */

void progress_on_idle(void (*hook)(void))
{
    idle_hook = hook;
}

static int64_t note_idle(void)
{
    static int64_t due;
    int64_t now = clock_now();
    if (unlikely(now >= due) && idle_hook) {
        due = now + LONGEST_NAP;
        idle_hook();
    }
    return now;
}

static inline bool has_spun(unsigned *idle_polls)
{
    *idle_polls += links_have_network ? NETWORK_POLL_COST : 1;
    return *idle_polls > spin_polls;
}

static void yield(int64_t now)
{
    runtime_unlock();
    sched_yield();
    bool others_ran = clock_now() - now > HANDOVER;
    runtime_lock();
    spin_polls = others_ran ? spin_polls / 8 : MIN(2 * spin_polls + 1, MAX_SPIN_POLLS);
}

static int64_t yield_time(void)
{
    static int64_t time; /* found on first use: it takes a look at the cgroup's files */
    if (!time)
        time = cpus_quota() < job.local_size ? YIELD_TIME_UNDER_QUOTA : YIELD_TIME;
    return time;
}

static void look_if_due(struct waiter *waiter, int64_t now)
{
    if (now < waiter->look_at)
        return;
    if (waiter->began)
        waits_look(waiter, now, !list_empty(&tasks) || !list_empty(&peer_backlog));
    else
        waiter->began = now;
    waiter->look_at = now + LOOK_INTERVAL;
}

static __attribute__((noinline)) void rest(struct waiter *waiter)
{
    if (lock_enabled)
        waits_step_aside();
    int64_t now = waiter->armed ? clock_now() : note_idle(); /* once armed, nothing may change */
    look_if_due(waiter, now);
    if (!waiter->idle_since)
        waiter->idle_since = now;
    int64_t idle = now - waiter->idle_since;
    bool early = idle < YIELD_TIME_UNDER_QUOTA || idle < yield_time();
    if (!list_empty(&tasks) || (early && !waiter->patient)) {
        waiter->armed = false;
        yield(now);
    } else if (!waiter->armed) {
        arm(waiter);
    } else {
        fall_asleep(waiter);
    }
    waits_step_in();
}

static COLD void give_way(void)
{
    waits_step_aside();
    lock_give_way();
    waits_step_in();
}

static inline void share_lock(void)
{
    if (unlikely(lock_enabled) && unlikely(lock_is_wanted()))
        give_way();
}

void progress_wait(struct waiter *waiter)
{
    if (turn()) {
        waiter->armed = false;
        waiter->idle_polls = 0;
        waiter->idle_since = waiter->nap = 0;
        progress_wake();
    } else if (waiter->idle_since || waiter->patient || has_spun(&waiter->idle_polls)) {
        rest(waiter);
        return;
    }
    share_lock();
}

void progress_test(void)
{
    static unsigned idle_polls;
    if (turn()) {
        idle_polls = 0;
        progress_wake();
    } else if (has_spun(&idle_polls)) {
        idle_polls = 0;
        yield(note_idle());
        waits_step_in();
    }
    share_lock();
}

enum status progress_init(void)
{
    watch.interrupts = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (watch.interrupts < 0)
        return fail(ERR_OTHER, "cannot create an eventfd: %m");
    losses_on_news(progress_interrupt);
    return OK;
}

void progress_finalize(void)
{
    losses_on_news(NULL);
    close(watch.interrupts);
}
