#include "sentry/porter.h"

#include <errno.h>
#include <ifaddrs.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "boot/boot.h"
#include "boot/client.h"
#include "btl/ofi/interface.h"
#include "record/desk.h"

#define CARD_KEY "porter"

enum {
    PORTERS = 2,
    ADDRESSES = 4,
    TOKEN_BYTES = 16,
    ATTEMPTS = 4, /* on one host: each starts if those before have not yet answered */
    HOSTS_AT_ONCE = 64,
};

/* What every rank publishes. Each side of a connection proves itself by a token. */
struct card {
    int32_t porters[PORTERS]; /* of its host; the same twice, if that has one rank */
    int32_t next_stranger;    /* the next rank that is on another host */
    uint32_t address_count;
    union ip_address addresses[ADDRESSES];
    char question[TOKEN_BYTES], answer[TOKEN_BYTES];
};

struct question {
    char token[TOKEN_BYTES];
    char stamps;
};

struct host {
    struct card cards[PORTERS];
    int way; /* which porter and address to try next: the last that worked, if one has */
    bool answered;
};

static struct {
    bool needed, running;
    struct card card;
    struct pollfd fds[1 + ADDRESSES]; /* an eventfd that stops the thread, and the listeners */
    pthread_t thread;
    struct host *hosts; /* the others, found when they are first asked */
    int host_count;
} porter;

static bool same_token(const char *a, const char *b)
{
    int difference = 0;
    for (int i = 0; i < TOKEN_BYTES; i++)
        difference |= a[i] ^ b[i];
    return !difference;
}

/* Answering */

static void answer(int listener)
{
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0) {
        poll(porter.fds, 1, 100); /* lest we spin while descriptors are short */
        return;
    }
    struct question question;
    struct timeval patience = {.tv_usec = ROLL_CALL_TIME / ATTEMPTS / MICROSECOND};
    if (setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0 ||
        recv(connection, &question, sizeof question, MSG_WAITALL) != sizeof question ||
        !same_token(question.token, porter.card.question) ||
        send(connection, porter.card.answer, TOKEN_BYTES, MSG_NOSIGNAL) != TOKEN_BYTES) {
        close(connection);
        return;
    }
    struct census census;
    census_init(&census, record.is.job, record.is.size);
    census_scan(&census, question.stamps);
    size_t bytes;
    void *packed = census_pack(&census, &bytes);
    desk_answer(connection, packed, bytes);
    free(packed);
    census_free(&census);
}

static void *serve(void *unused)
{
    nfds_t count = 1 + porter.card.address_count;
    while (poll(porter.fds, count, -1) < 0 || !porter.fds[0].revents)
        for (nfds_t i = 1; i < count; i++)
            if (porter.fds[i].revents)
                answer(porter.fds[i].fd);
    return unused;
}

static void listen_on(const union ip_address *address)
{
    union ip_address *bound = &porter.card.addresses[porter.card.address_count];
    socklen_t length = sizeof *bound;
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && bind(fd, &address->any, ip_bytes(address)) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, &bound->any, &length) == 0)
        porter.fds[++porter.card.address_count] = (struct pollfd){.fd = fd, .events = POLLIN};
    else if (fd >= 0)
        close(fd);
}

static bool may_serve(const struct ifaddrs *entry, bool makeshift)
{
    const union ip_address *address = (const void *)entry->ifa_addr;
    struct interface interface;
    bool routable =
        address &&
        (address->any.sa_family == AF_INET ||
         (address->any.sa_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr)));
    return routable && interface_find(address, &interface) && interface.running &&
           (interface.makeshift || interface.loopback) == makeshift &&
           interface_is_allowed(true, interface.name, interface.name, address);
}

static void open_listeners(void)
{
    struct ifaddrs *all = NULL;
    getifaddrs(&all);
    for (int makeshift = false; makeshift <= true && !porter.card.address_count; makeshift++)
        for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next)
            if (porter.card.address_count < ADDRESSES && may_serve(entry, makeshift))
                listen_on((const void *)entry->ifa_addr);
    freeifaddrs(all);
}

static enum status start_thread(void)
{
    struct card *card = &porter.card;
    if (getrandom(card->question, TOKEN_BYTES, 0) != TOKEN_BYTES ||
        getrandom(card->answer, TOKEN_BYTES, 0) != TOKEN_BYTES)
        return fail(ERR_OTHER, "cannot draw a token: getrandom: %m");
    porter.fds[0] = (struct pollfd){.fd = eventfd(0, EFD_CLOEXEC), .events = POLLIN};
    if (porter.fds[0].fd < 0)
        return fail(ERR_OTHER, "cannot create an eventfd: %m");
    open_listeners();
    TRY(thread_start(&porter.thread, THREAD_PREFIX "porter", serve));
    porter.running = true;
    return OK;
}

enum status porter_start(void)
{
    porter.needed = job.local_size < job.size && !client_of_mpirun();
    if (!porter.needed)
        return OK;
    struct card *card = &porter.card;
    for (int i = 0; i < PORTERS; i++)
        card->porters[i] = job.local_peers[i % job.local_size];
    for (card->next_stranger = job.rank;
         card->next_stranger < job.size && boot_local_rank(card->next_stranger) >= 0;)
        card->next_stranger++;
    if (job.local_rank < PORTERS)
        TRY(start_thread());
    return boot_put(CARD_KEY, card, sizeof *card);
}

void porter_stop(void)
{
    if (porter.running) {
        eventfd_write(porter.fds[0].fd, 1);
        pthread_join(porter.thread, NULL);
        for (uint32_t i = 0; i <= porter.card.address_count; i++)
            close(porter.fds[i].fd);
    }
    free(porter.hosts);
    memset(&porter, 0, sizeof porter);
}

/* Asking */

static bool get_card(int rank, struct card *card)
{
    void *data;
    size_t bytes;
    if (rank < 0 || rank >= job.size || boot_get(rank, CARD_KEY, &data, &bytes) != OK)
        return false;
    memcpy(card, data, MIN(bytes, sizeof *card));
    free(data);
    return bytes == sizeof *card && card->address_count <= ADDRESSES;
}

static void find_hosts(void)
{
    porter.hosts = memory_new(1, sizeof *porter.hosts);
    struct card card;
    for (int rank = 0; rank < job.size && get_card(rank, &card);
         rank = MAX(card.next_stranger, rank + 1)) {
        if (card.porters[0] != rank || boot_local_rank(rank) >= 0)
            continue;
        porter.hosts = memory_resize(porter.hosts, porter.host_count + 1, sizeof *porter.hosts);
        struct host *host = &porter.hosts[porter.host_count++];
        for (int i = 0; i < PORTERS; i++)
            if (!get_card(card.porters[i], &host->cards[i]))
                host->cards[i] = card;
    }
}

_Static_assert(sizeof(struct card) <= sizeof(struct porter_card), "");

enum status porter_offer(const int *hosts, struct porter_card *card)
{
    int before = 0, others = 0;
    for (int rank = 0; rank < record.is.size; rank++) {
        before += rank < record.is.rank && hosts[rank] == hosts[record.is.rank];
        others += hosts[rank] != hosts[record.is.rank];
    }
    TRY(others && before < PORTERS ? start_thread() : OK);
    *card = (struct porter_card){0};
    memcpy(card, &porter.card, sizeof porter.card);
    return OK;
}

void porters_adopt(const int *hosts, const struct porter_card *cards)
{
    porter.hosts = memory_new(record.is.size, sizeof *porter.hosts);
    int *labels = memory_new(record.is.size, sizeof *labels);
    for (int rank = 0; rank < record.is.size; rank++) {
        struct card card;
        memcpy(&card, &cards[rank], sizeof card);
        if (hosts[rank] == hosts[record.is.rank] || card.address_count - 1 >= ADDRESSES)
            continue;
        int host = 0;
        while (host < porter.host_count && labels[host] != hosts[rank])
            host++;
        if (host == porter.host_count)
            porter.hosts[porter.host_count++].cards[0] = card;
        porter.hosts[host].cards[1] = card;
        labels[host] = hosts[rank];
    }
    free(labels);
}

struct attempt {
    struct host *host;
    int way;
    struct answer answer;
};

static const struct card *card_of(const struct attempt *attempt)
{
    return &attempt->host->cards[attempt->way % PORTERS];
}

static int begin(const struct attempt *attempt)
{
    const struct card *card = card_of(attempt);
    if (!card->address_count)
        return -1;
    const union ip_address *to = &card->addresses[attempt->way / PORTERS % card->address_count];
    int fd = socket(to->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && connect(fd, &to->any, ip_bytes(to)) != 0 && errno != EINPROGRESS) {
        close(fd);
        return -1;
    }
    return fd;
}

/* Returns false when it is over, for better or worse. */
static bool advance(struct attempt *attempt, struct pollfd *fd, struct census *census, bool stamps)
{
    const struct card *card = card_of(attempt);
    struct answer *answer = &attempt->answer;
    if (fd->events == POLLOUT) {
        struct question question = {.stamps = stamps};
        memcpy(question.token, card->question, TOKEN_BYTES);
        fd->events = POLLIN;
        return send(fd->fd, &question, sizeof question, MSG_NOSIGNAL) == sizeof question;
    }
    bool more = answer_read(answer, fd->fd);
    if (answer->length < TOKEN_BYTES)
        return more;
    if (!same_token(answer->bytes, card->answer))
        return false;
    if (!more) {
        views_unpack(answer->bytes + TOKEN_BYTES, answer->length - TOKEN_BYTES, census_add, census);
        attempt->host->answered = true;
        attempt->host->way = attempt->way;
    }
    return more;
}

static void ask_some(struct host *hosts, int count, struct census *census, bool stamps)
{
    struct attempt attempts[HOSTS_AT_ONCE * ATTEMPTS];
    struct pollfd fds[HOSTS_AT_ONCE * ATTEMPTS];
    int begun = 0, missing = count;
    for (int round = 0; round < ATTEMPTS && missing; round++) {
        for (struct host *host = hosts; host < hosts + count; host++) {
            if (round > 0 && host->answered)
                continue;
            host->answered = false;
            attempts[begun] = (struct attempt){.host = host, .way = host->way};
            host->way = (host->way + 1) % (PORTERS * ADDRESSES);
            fds[begun] = (struct pollfd){.fd = begin(&attempts[begun]), .events = POLLOUT};
            begun++;
        }
        int64_t end = clock_now() + ROLL_CALL_TIME / ATTEMPTS, left;
        while (missing && (left = end - clock_now()) > 0 &&
               poll(fds, begun, (int)(left / MILLISECOND) + 1) > 0) {
            for (int i = 0; i < begun; i++) {
                bool had_answered = attempts[i].host->answered;
                if (!fds[i].revents || advance(&attempts[i], &fds[i], census, stamps))
                    continue;
                missing -= attempts[i].host->answered && !had_answered;
                close(fds[i].fd);
                fds[i].fd = -1;
            }
        }
    }
    for (int i = 0; i < begun; i++) {
        if (fds[i].fd >= 0)
            close(fds[i].fd);
        free(attempts[i].answer.bytes);
    }
}

void porters_ask(struct census *census, bool stamps)
{
    if (porter.needed && !porter.hosts)
        find_hosts();
    for (int first = 0; first < porter.host_count; first += HOSTS_AT_ONCE)
        ask_some(porter.hosts + first, MIN(HOSTS_AT_ONCE, porter.host_count - first), census,
                 stamps);
}
