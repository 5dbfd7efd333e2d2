/* libfabric's providers move only while someone calls them. This thread does so while the
 * application does not: it sends what a burst left behind, finishes sends, serves reads, answers
 * pings and keeps the watch. While the application polls, it stays out of the way. */
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/thread.h"
#include "btl/ofi/cache.h"
#include "btl/ofi/net.h"

enum {
    /* A visit takes about 10 us from the application's core, and putting one off takes a system
     * call, which bounds how short these can be. */
    HOLD = 200 * MICROSECOND, /* the longest that a packet waits for company */
    LINGER = MILLISECOND,     /* until unfinished work is taken up */
    PATROL = 50 * MILLISECOND,
    POLLS_PER_VISIT = 16,
};

static struct {
    pthread_t thread;
    bool running, stopping, rung;
    int timer, bell;
    int64_t due, delay; /* when the timer ends, and with what it was set; or both NEVER */
    int64_t wanted;     /* the shortest delay that was asked for since, or NEVER */
} courier;

static struct timespec to_timespec(int64_t nanoseconds)
{
    return (struct timespec){.tv_sec = nanoseconds / SECOND, .tv_nsec = nanoseconds % SECOND};
}

static void set_timer(int64_t delay)
{
    struct itimerspec setting = {.it_value = to_timespec(delay == NEVER ? 0 : delay)};
    courier.due = delay == NEVER ? NEVER : clock_now() + delay;
    courier.delay = delay;
    courier.wanted = NEVER;
    timerfd_settime(courier.timer, 0, &setting, NULL);
}

static void wake_within(int64_t delay)
{
    if (delay < courier.delay)
        set_timer(delay);
    else
        courier.wanted = MIN(courier.wanted, delay);
}

static bool unfinished(void)
{
    return net.in_flight || net.exposed || !list_empty(&net.busy);
}

/* Another thread may be asleep, waiting for what this one has just taken from libfabric. */
static void ring_bell(void)
{
    if (!courier.rung)
        eventfd_write(courier.bell, 1);
    courier.rung = true;
}

void courier_hand_over(void)
{
    if (unlikely(lock_enabled) && net_has_news())
        ring_bell();
    if (unfinished())
        wake_within(net.holding ? HOLD : LINGER);
}

void courier_put_off(void)
{
    if (courier.due != NEVER && courier.due - clock_now() < courier.delay / 3)
        set_timer(courier.wanted);
}

int courier_bell(void)
{
    return courier.bell;
}

void courier_collect(void)
{
    eventfd_t count;
    if (unlikely(courier.rung))
        eventfd_read(courier.bell, &count);
    courier.rung = false;
}

int net_prepare_sleep(struct pollfd *fds, int64_t *nanoseconds)
{
    int count = 0;
    for (struct rail *rail = net.rails; rail < net.rails + net.rail_count; rail++) {
        if (!rail_may_sleep(rail))
            *nanoseconds = 0;
        if (rail->fd >= 0 || !rail->endpoint) /* poll() skips a stopped rail's -1 */
            fds[count++] = (struct pollfd){.fd = rail->fd, .events = POLLIN};
    }
    if (net.retry_at != NEVER)
        *nanoseconds = MIN(*nanoseconds, MAX(net.retry_at - clock_now(), 0));
    return count;
}

static void move_frames(void)
{
    for (int i = 0; i < POLLS_PER_VISIT; i++) {
        bool active = false;
        for (int rail = 0; rail < net.rail_count; rail++)
            active |= incoming_poll(&net.rails[rail], false);
        if (!net_peers_advance() && !active)
            return;
        ring_bell();
    }
}

static void *run(void *unused)
{
    unsigned calls_seen = 0;
    bool timer_rang = false;
    pthread_mutex_lock(&net.mutex);
    while (!courier.stopping) {
        uint64_t expirations;
        bool expired = read(courier.timer, &expirations, sizeof expirations) > 0;
        if (expired)
            courier.due = courier.delay = NEVER;
        if (watch_peers())
            ring_bell();
        cache_tidy();
        /* A poll that outlasts the timer, as one that sends megabytes does, puts it off too late to
         * keep us asleep. To join in would only take the CPU from that thread. */
        if (expired || !timer_rang)
            move_frames();

        struct pollfd fds[1 + BTL_MAX_RAILS] = {{.fd = courier.timer, .events = POLLIN}};
        int64_t nap = PATROL;
        bool alone = net.calls == calls_seen;
        calls_seen = net.calls;
        int watched = alone ? net_prepare_sleep(fds + 1, &nap) : 0;
        if (unfinished() && watched < net.rail_count)
            wake_within(LINGER);
        pthread_mutex_unlock(&net.mutex);
        struct timespec timeout = to_timespec(nap);
        timer_rang = ppoll(fds, 1 + watched, &timeout, NULL) > 0 && fds[0].revents;
        pthread_mutex_lock(&net.mutex);
    }
    pthread_mutex_unlock(&net.mutex);
    return unused;
}

enum status courier_start(void)
{
    if (courier.running)
        return OK;
    courier.due = courier.delay = courier.wanted = NEVER;
    courier.stopping = courier.rung = false;
    courier.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    courier.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (courier.timer < 0 || courier.bell < 0)
        return fail(ERR_OTHER, "cannot open descriptors for the network: %m. Raise `ulimit -n`");
    TRY(thread_start(&courier.thread, "plait-courier", run));
    courier.running = true;
    return OK;
}

void courier_stop(void)
{
    if (!courier.running)
        return;
    pthread_mutex_lock(&net.mutex);
    courier.stopping = true;
    wake_within(1);
    pthread_mutex_unlock(&net.mutex);
    pthread_join(courier.thread, NULL);
    courier.running = false;
    close(courier.timer);
    close(courier.bell);
}
