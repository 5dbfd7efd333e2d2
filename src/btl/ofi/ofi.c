/* The transport over libfabric, as btl.h sees it. net.h explains how it works. */
#include <string.h>
#include <sys/resource.h>

#include "base/memory.h"
#include "boot/boot.h"
#include "btl/choice.h"
#include "btl/ofi/cache.h"
#include "btl/ofi/net.h"
#include "btl/ofi/ofi.h"
#include "btl/ofi/providers.h"

enum {
    /* A poll of a rail is a system call, so one without peers gets few. */
    IDLE_RAIL_INTERVAL = 50 * MICROSECOND,
    /* The longest sleep beside a provider that cannot end it. */
    BLIND_NAP = MILLISECOND,
};

struct net net;

static int64_t idle_rails_due;

static void enter(void)
{
    if (net.depth++ == 0)
        pthread_mutex_lock(&net.mutex);
}

static void leave(void)
{
    if (--net.depth > 0)
        return;
    courier_hand_over();
    pthread_mutex_unlock(&net.mutex);
}

static struct net_peer *peer_of(struct link *link)
{
    return CONTAINER_OF(link, struct net_peer, link);
}

static void ofi_close(void)
{
    courier_stop();
    watch_close();
    for (int i = 0; i < net.rail_count; i++)
        rail_stop(&net.rails[i]);
    fetches_free();
    cache_close();
    frames_free();
    copies_free(&net.arrivals);
    net_peers_free();
    for (int i = 0; i < net.rail_count; i++)
        rail_close(&net.rails[i]);
    net.rail_count = 0;
}

/* On TCP each path takes up to three sockets, and the usual soft limit is 1024. */
static void allow_descriptors(void)
{
    struct rlimit limit;
    rlim_t needed = (rlim_t)(job.size + stranger_count) * net.rail_count * 3;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || needed < limit.rlim_cur / 2)
        return;
    limit.rlim_cur = MIN(limit.rlim_cur + 2 * needed, limit.rlim_max);
    setrlimit(RLIMIT_NOFILE, &limit);
}

static enum status open_rails(btl_deliver *deliver)
{
    if (net.rail_count)
        return OK;
    net = (struct net){.mutex = PTHREAD_MUTEX_INITIALIZER,
                       .deliver = deliver,
                       .known = LIST_INIT(net.known),
                       .busy = LIST_INIT(net.busy),
                       .arrivals = LIST_INIT(net.arrivals),
                       .fetched = LIST_INIT(net.fetched),
                       .posted = LIST_INIT(net.posted),
                       .retry_at = NEVER};
    TRY(providers_open(&net.card, net.rails));
    net.rail_count = (int)net.card.rail_count;
    allow_descriptors();
    net.peers = boot_peer_table(NULL, sizeof *net.peers);
    enum status status = OK;
    for (int i = 0; i < net.rail_count && status == OK; i++)
        status = incoming_start(&net.rails[i]);
    if (status != OK)
        ofi_close();
    return status;
}

static enum status ofi_open(btl_deliver *deliver, bool *in_use)
{
    TRY(providers_check());
    *in_use =
        job.size > 1 && btl_allowed("ofi") && (job.local_size < job.size || !btl_allowed("shm"));
    if (!*in_use)
        return OK;
    TRY(open_rails(deliver));
    return boot_put("ofi", &net.card, card_bytes(&net.card));
}

static enum status ofi_start(void)
{
    pthread_mutex_lock(&net.mutex);
    net.gate.rank = job.rank;
    net.gate.size = job.size;
    memcpy(&net.gate.secret, job.secret, sizeof net.gate.secret);
    pthread_mutex_unlock(&net.mutex);
    return courier_start();
}

enum status ofi_welcome_strangers(btl_deliver *deliver)
{
    bool was_open = net.rail_count > 0;
    TRY(providers_check());
    TRY(open_rails(deliver));
    allow_descriptors();
    if (net.gate.strangers_secret)
        return OK;
    pthread_mutex_lock(&net.mutex);
    if (was_open)
        net.peers = boot_peer_table(net.peers, sizeof *net.peers);
    net.gate.strangers_secret = own_passport.secret.words[0];
    pthread_mutex_unlock(&net.mutex);
    strangers_put("ofi", &net.card, card_bytes(&net.card));
    return courier_start();
}

void ofi_stop_thread(void)
{
    courier_stop();
}

static enum status ofi_connect(int peer, struct link **link)
{
    enter();
    enum status status = net_peer_connect(peer, link);
    leave();
    return status;
}

/* The mutex is held from here to the commit, lest the courier send half a packet. */
static void *ofi_reserve(struct link *link, size_t bytes)
{
    enter();
    void *room = outgoing_reserve(peer_of(link), bytes);
    if (unlikely(!room))
        leave();
    return room;
}

static void ofi_commit(struct link *link, size_t bytes, bool more)
{
    net.calls++;
    outgoing_commit(peer_of(link), bytes, more);
    leave();
}

static bool ofi_expose(struct link *link, const void *address, size_t bytes,
                       const struct passage *passage, struct region *region, void **pin)
{
    enter();
    bool exposed = fetch_expose(peer_of(link), address, bytes, passage, region, pin);
    leave();
    return exposed;
}

static void ofi_conceal(void *pin)
{
    enter();
    fetch_conceal(pin);
    leave();
}

static bool ofi_get(struct link *link, struct transfer *transfer)
{
    enter();
    bool started = fetch_start(peer_of(link), transfer);
    leave();
    return started;
}

static int ofi_rails(struct link *link, struct link_rail rails[BTL_MAX_RAILS])
{
    enter();
    int count = fetch_rails(peer_of(link), rails);
    leave();
    return count;
}

static void ofi_forget(struct link *link)
{
    enter();
    failover_forget(peer_of(link));
    leave();
}

static bool poll_rails(void)
{
    bool active = false;
    int64_t now = 0;
    for (struct rail *rail = net.rails; rail < net.rails + net.rail_count; rail++) {
        if (!rail->in_use && !now)
            now = clock_now();
        if (rail->in_use || now >= idle_rails_due)
            active |= incoming_poll(rail, true);
    }
    if (now >= idle_rails_due)
        idle_rails_due = now + IDLE_RAIL_INTERVAL;
    return active;
}

static bool ofi_poll(void)
{
    enter();
    net.calls++;
    courier_collect();
    outgoing_end_burst();
    bool active = net.holding && net_peers_advance();
    active |= incoming_deliver_arrivals();
    if (!active) /* or else the caller may already have what it waits for */
        active = poll_rails();
    active |= incoming_deliver_arrivals();
    active |= fetch_report();
    active |= net_peers_advance();
    if (!active)
        courier_put_off();
    leave();
    return active;
}

static bool ofi_drained(void)
{
    enter();
    bool drained = net.in_flight == 0;
    LIST_FOR_EACH (link, &net.busy)
        drained &= CONTAINER_OF(link, struct net_peer, busy)->outgoing_count == 0;
    LIST_FOR_EACH (link, &net.known)
        drained &= !kept_await_confirmation(CONTAINER_OF(link, struct net_peer, known));
    leave();
    return drained;
}

static int ofi_prepare_sleep(struct pollfd *fds, int64_t *nanoseconds)
{
    enter();
    int count = net_prepare_sleep(fds, nanoseconds);
    if (count < net.rail_count)
        *nanoseconds = MIN(*nanoseconds, BLIND_NAP);
    if (net.holding || net_has_news())
        *nanoseconds = 0;
    fds[count++] = (struct pollfd){.fd = courier_bell(), .events = POLLIN};
    idle_rails_due = 0;
    leave();
    return count;
}

const struct btl btl_ofi = {
    .name = "ofi",
    .open = ofi_open,
    .start = ofi_start,
    .close = ofi_close,
    .connect = ofi_connect,
    .reserve = ofi_reserve,
    .commit = ofi_commit,
    .expose = ofi_expose,
    .conceal = ofi_conceal,
    .get = ofi_get,
    .rails = ofi_rails,
    .forget = ofi_forget,
    .poll = ofi_poll,
    .drained = ofi_drained,
    .prepare_sleep = ofi_prepare_sleep,
};
