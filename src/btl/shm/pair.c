#include "btl/shm/pair.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/list.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "boot/losses.h"
#include "btl/choice.h"
#include "btl/shm/handover.h"
#include "btl/shm/ring.h"

enum {
    RING_BYTES = MiB,
    PIECE = 32 * KiB,
    BURST = 64,            /* packets from one ring before the others have a turn */
    POLLS_PER_GLANCE = 64, /* at the sockets, which is a system call */
    EVENTS_AT_ONCE = 16,
    RING_OFFSET = 4 * KiB,
    MAPPED_BYTES = RING_OFFSET + sizeof(struct ring) + RING_BYTES,
};

static const char KEY[] = "shm";

enum side { WRITER, READER };

/* Lies before the ring. */
struct preamble {
    uint64_t writer_key;
    /* Each side sets its own. Whoever clears one sends a byte on the socket. */
    _Alignas(APART) _Atomic bool sleeping[2];
};

/* Our end of one ring. */
struct end {
    struct link link; /* a reader uses only `peer` */
    struct list all;
    enum side side;
    int socket;                /* -1 once the other end has gone */
    struct preamble *preamble; /* NULL until a reader is given it, and after the end */
    struct ring_writer writer;
    struct ring_reader reader;
};

static btl_deliver *deliver;
static struct list ends[2] = {LIST_INIT(ends[WRITER]), LIST_INIT(ends[READER])};
static struct list retired_writers = LIST_INIT(retired_writers);
static int listener, events;
static unsigned polls_until_glance;

static struct end *end_of(struct list *link)
{
    return CONTAINER_OF(link, struct end, all);
}

static struct end *add_end(enum side side, int socket)
{
    struct end *end = memory_new(1, sizeof *end);
    end->side = side;
    end->socket = socket;
    list_append(&ends[side], &end->all);
    epoll_ctl(events, EPOLL_CTL_ADD, socket, &(struct epoll_event){EPOLLIN, {.ptr = end}});
    return end;
}

static bool map(struct end *end, int memfd)
{
    char *start = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    if (start == MAP_FAILED)
        return false;
    end->preamble = (struct preamble *)start;
    end->writer.ring = end->reader.ring = (struct ring *)(start + RING_OFFSET);
    end->writer.size = end->reader.size = RING_BYTES;
    return true;
}

/* As with the segment, no fence comes before the load, and sleeps are bounded. */
static void wake_other(struct end *end)
{
    _Atomic bool *sleeping = &end->preamble->sleeping[!end->side];
    if (atomic_load_explicit(sleeping, memory_order_relaxed) && atomic_exchange(sleeping, false))
        send(end->socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static bool read_burst(struct end *end)
{
    int packets = 0;
    for (struct cell *cell; packets < BURST && (cell = ring_peek(&end->reader)); packets++) {
        size_t bytes = cell->bytes;
        deliver(end->link.peer, cell->packet, bytes);
        if (ring_consume(&end->reader, bytes))
            wake_other(end);
    }
    return packets > 0;
}

static void shut(struct end *end)
{
    epoll_ctl(events, EPOLL_CTL_DEL, end->socket, NULL);
    close(end->socket);
    end->socket = -1;
    if (end->preamble)
        munmap(end->preamble, MAPPED_BYTES);
    end->preamble = NULL;
    list_remove(&end->all);
}

/* A writer's link stays, for the layer above, and is full for ever. */
static void retire(struct end *end)
{
    while (end->side == READER && end->preamble && read_burst(end))
        continue;
    shut(end);
    if (end->side == READER)
        free(end);
    else
        list_append(&retired_writers, &end->all);
}

static void take_ring(struct end *end)
{
    int memfd;
    if (handover_receive(end->socket, &memfd)) {
        retire(end);
        return;
    }
    if (!map(end, memfd))
        die("cannot map the shared memory of another process: %m");
    close(memfd);
    end->link.peer = stranger_with_key(end->preamble->writer_key);
    if (end->link.peer >= 0)
        return;
    munmap(end->preamble, MAPPED_BYTES);
    end->preamble = NULL;
    retire(end);
}

static void take_caller(void)
{
    int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket >= 0 && socket_peer_is_our_user(socket))
        add_end(READER, socket);
    else if (socket >= 0)
        close(socket);
    else if (errno == EMFILE)
        die("cannot take shared memory from another process: %m. Raise `ulimit -n`.");
}

static void take_call(struct end *end)
{
    char byte;
    ssize_t got = recv(end->socket, &byte, 1, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        retire(end);
}

static bool glance(void)
{
    struct epoll_event ready[EVENTS_AT_ONCE];
    int count = epoll_wait(events, ready, EVENTS_AT_ONCE, 0);
    for (int i = 0; i < count; i++) {
        struct end *end = ready[i].data.ptr;
        if (!end)
            take_caller();
        else if (!end->preamble)
            take_ring(end);
        else
            take_call(end);
    }
    polls_until_glance = count > 0 ? 0 : POLLS_PER_GLANCE;
    return count > 0;
}

static bool pair_poll(void)
{
    bool busy = (polls_until_glance-- == 0 || losses_are_waiting) && glance();
    LIST_FOR_EACH (link, &ends[READER])
        busy |= end_of(link)->preamble && read_burst(end_of(link));
    return busy;
}

static int pair_prepare_sleep(struct pollfd *fds, int64_t *nanoseconds UNUSED)
{
    for (enum side side = WRITER; side <= READER; side++)
        LIST_FOR_EACH (link, &ends[side])
            if (end_of(link)->preamble)
                atomic_store(&end_of(link)->preamble->sleeping[side], true);
    glance(); /* or an old call would end the sleep */
    polls_until_glance = 0;
    fds[0] = (struct pollfd){.fd = events, .events = POLLIN};
    return 1;
}

static enum status pair_open(btl_deliver *handler, bool *in_use)
{
    deliver = handler;
    if (!btl_allowed("shm"))
        return OK;
    struct socket_name name;
    TRY(socket_open(SOCK_SEQPACKET | SOCK_NONBLOCK, &listener, &name));
    events = epoll_create1(EPOLL_CLOEXEC);
    if (events < 0 || listen(listener, SOMAXCONN) ||
        epoll_ctl(events, EPOLL_CTL_ADD, listener, &(struct epoll_event){.events = EPOLLIN}))
        return fail(ERR_OTHER, "cannot listen on a Unix socket: %m");
    strangers_put(KEY, &name, sizeof name);
    *in_use = true;
    return OK;
}

static const struct socket_name *name_of(int peer)
{
    size_t bytes;
    const struct socket_name *name = dossier_find(stranger_dossier(peer), KEY, &bytes);
    return name && bytes == sizeof *name ? name : NULL;
}

enum status pair_check(int peer)
{
    if (!stranger_is_near(peer))
        return fail(ERR_OTHER, "it is on another host, or in another network namespace");
    if (stranger_passport(peer)->user != own_passport.user)
        return fail(ERR_OTHER, "it runs as another user");
    if (!name_of(peer) || !btl_allowed("shm"))
        return fail(ERR_OTHER, "one of the two has shared memory switched off");
    return OK;
}

static enum status give_ring(struct end *end, int peer)
{
    const char *problem = handover_connect(end->socket, name_of(peer));
    if (problem)
        return fail(ERR_OTHER, "its socket does not answer: %s", problem);
    int memfd = memfd_create("plait", MFD_CLOEXEC);
    bool given = memfd >= 0 && !ftruncate(memfd, MAPPED_BYTES) && map(end, memfd);
    if (given)
        end->preamble->writer_key = own_passport.key;
    given = given && handover_send(end->socket, memfd);
    enum status status = given ? OK : fail(ERR_OTHER, "cannot hand it shared memory: %m");
    if (memfd >= 0)
        close(memfd);
    return status;
}

static enum status pair_connect(int peer, struct link **link)
{
    TRY(pair_check(peer));
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return fail(ERR_OTHER, "cannot open a Unix socket: %m");
    struct end *end = add_end(WRITER, connection);
    if (give_ring(end, peer) != OK) {
        shut(end);
        free(end);
        return ERR_OTHER;
    }
    end->link = (struct link){.btl = &btl_pair,
                              .name = "shm",
                              .peer = peer,
                              .max_packet = PIECE + CACHE_LINE,
                              .eager_limit = 2 * PIECE,
                              .get_limit = SIZE_MAX};
    *link = &end->link;
    return OK;
}

static void *pair_reserve(struct link *link, size_t bytes)
{
    struct end *end = CONTAINER_OF(link, struct end, link);
    return end->preamble ? ring_reserve(&end->writer, bytes) : NULL;
}

static void pair_commit(struct link *link, size_t bytes, bool more UNUSED)
{
    struct end *end = CONTAINER_OF(link, struct end, link);
    ring_commit(&end->writer, bytes);
    wake_other(end);
}

/* Strangers stay until the process ends, so this is never closed. */
const struct btl btl_pair = {
    .name = "shm",
    .open = pair_open,
    .connect = pair_connect,
    .reserve = pair_reserve,
    .commit = pair_commit,
    .poll = pair_poll,
    .prepare_sleep = pair_prepare_sleep,
};
