/* A caller sends the secret and is answered with WELCOME. Then each note is a length and its bytes.
 */
#include "meet/door.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/memory.h"
#include "base/param.h"
#include "base/thread.h"
#include "pml/progress.h"

#define SECONDS(count) ((int64_t)(count)*SECOND)
#define WELCOME UINT64_C(0x726f6f6474696c70)

enum {
    TICK_MILLISECONDS = 200,
    EVENTS_AT_ONCE = 64,
    CONNECT_SECONDS = 3, /* for one address */
    SECRET_SECONDS = 60,
    /* A host that has gone is noticed after 2 + 5 seconds. */
    KEEPALIVE_IDLE_SECONDS = 2,
    KEEPALIVE_PROBES = 5,
    MAX_NOTE_BYTES = 1 << 30,
};

/* A note for many lines is kept once. */
struct letter {
    int references;
    size_t bytes;
    char data[];
};

struct posting {
    struct list link;
    struct letter *letter;
    size_t sent;
};

struct line {
    struct list link;
    int fd;
    /* What comes next. */
    enum { CONNECTION, SECRET, GREETING, LENGTH, NOTE, NOTHING } expects;
    int64_t deadline; /* of the first two */
    const struct line_user *user;
    void *owner;
    struct list postings;

    uint64_t word; /* a greeting or a length */
    struct secret secret;
    char *note;
    size_t filled;

    struct door_address address;
    int tries;
    bool timed_out; /* some address did, in this pass over them */
    int64_t dialled_at;
    char trouble[384];
};

struct door_address door_address;

static struct list lines = LIST_INIT(lines), guests = LIST_INIT(guests);
static pthread_mutex_t fork_guard = PTHREAD_MUTEX_INITIALIZER; /* of `lines` and their fds */
static int listener = -1, events;
static void (*on_tick)(void);

static void hold_forks(void)
{
    pthread_mutex_lock(&fork_guard);
}

static void allow_forks(void)
{
    pthread_mutex_unlock(&fork_guard);
}

static void close_in_child(void)
{
    close(listener);
    LIST_FOR_EACH (link, &lines)
        if (CONTAINER_OF(link, struct line, link)->fd >= 0)
            close(CONTAINER_OF(link, struct line, link)->fd);
    list_init(&lines);
    listener = -1;
    allow_forks();
}

static void set_option(int fd, int level, int option, int value)
{
    setsockopt(fd, level, option, &value, sizeof value);
}

/* Closes the line's socket, and gives it this one unless that is -1. */
static void set_socket(struct line *line, int fd)
{
    hold_forks();
    if (line->fd >= 0) {
        epoll_ctl(events, EPOLL_CTL_DEL, line->fd, NULL);
        close(line->fd);
    }
    line->fd = fd;
    allow_forks();
    line->filled = 0;
    if (fd < 0)
        return;
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, params.net_timeout != 0);
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLET, {.ptr = line}};
    epoll_ctl(events, EPOLL_CTL_ADD, fd, &event);
}

static struct line *new_line(void)
{
    struct line *line = memory_new(1, sizeof *line);
    line->fd = -1;
    list_init(&line->postings);
    hold_forks();
    list_append(&lines, &line->link);
    allow_forks();
    return line;
}

static void end(struct line *line, const char *why)
{
    const struct line_user *user = line->user;
    set_socket(line, -1);
    line->expects = NOTHING;
    line->user = NULL;
    if (user)
        user->ended(line->owner, why);
}

/* Sending */

static void drop(struct posting *posting)
{
    list_remove(&posting->link);
    if (--posting->letter->references == 0)
        free(posting->letter);
    free(posting);
}

/* A fault shows when we read. */
static void flush(struct line *line)
{
    if (!line_is_open(line))
        return;
    LIST_FOR_EACH (link, &line->postings) {
        struct posting *posting = CONTAINER_OF(link, struct posting, link);
        while (posting->sent < posting->letter->bytes) {
            ssize_t sent = send(line->fd, posting->letter->data + posting->sent,
                                posting->letter->bytes - posting->sent, MSG_NOSIGNAL);
            if (sent < 0)
                return;
            posting->sent += sent;
        }
        drop(posting);
    }
}

void lines_send(struct line *const *to, int count, const void *note, size_t bytes)
{
    uint64_t length = bytes;
    struct letter *letter = memory_resize(NULL, 1, sizeof *letter + sizeof length + bytes);
    *letter = (struct letter){.references = 1, .bytes = sizeof length + bytes};
    memcpy(mempcpy(letter->data, &length, sizeof length), note, bytes);
    for (int i = 0; i < count; i++) {
        if (!to[i])
            continue;
        struct posting *posting =
            memory_clone(&(struct posting){.letter = letter}, sizeof *posting);
        letter->references++;
        list_append(&to[i]->postings, &posting->link);
        flush(to[i]);
    }
    if (--letter->references == 0)
        free(letter);
}

/* Dialling */

static bool allow_more_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) || limit.rlim_cur == limit.rlim_max)
        return false;
    limit.rlim_cur = MIN(2 * limit.rlim_cur, limit.rlim_max);
    return !setrlimit(RLIMIT_NOFILE, &limit);
}

static void note_trouble(struct line *line, const char *why)
{
    union ip_address ip;
    char place[INET6_ADDRSTRLEN + 16];
    address_get(&line->address, (line->tries - 1) % line->address.count, &ip);
    ip_format(&ip, place, sizeof place);
    size_t used = strlen(line->trouble);
    snprintf(line->trouble + used, sizeof line->trouble - used, "%s%s: %s", used ? "; " : "", place,
             why);
}

static bool may_try_again(const struct line *line)
{
    return line->tries == 0 || line->tries % line->address.count != 0 ||
           (line->timed_out && (!params.net_timeout ||
                                (clock_now() - line->dialled_at) / SECOND < params.net_timeout));
}

/* Leaves the line without a socket if nothing is left to try; the next tick ends it. */
static void dial_next(struct line *line)
{
    line->expects = CONNECTION;
    line->deadline = clock_now() + SECONDS(CONNECT_SECONDS);
    while (may_try_again(line)) {
        int index = line->tries++ % line->address.count;
        union ip_address ip;
        if (index == 0) {
            line->timed_out = false;
            *line->trouble = 0;
        }
        if (!address_get(&line->address, index, &ip)) {
            note_trouble(line, "this host has that address too");
            continue;
        }
        int fd = socket(ip.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd < 0 && errno == EMFILE && allow_more_descriptors())
            fd = socket(ip.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd >= 0 && (!connect(fd, &ip.any, sizeof ip) || errno == EINPROGRESS)) {
            set_socket(line, fd);
            return;
        }
        note_trouble(line, strerror(errno));
        if (fd >= 0)
            close(fd);
    }
    set_socket(line, -1);
}

static void give_up_address(struct line *line, const char *why)
{
    note_trouble(line, why);
    dial_next(line);
}

struct line *line_dial(const struct door_address *address, struct secret secret,
                       const struct line_user *user, void *owner)
{
    struct line *line = new_line();
    line_adopt(line, user, owner);
    line->address = *address;
    line->address.count = MAX(MIN(address->count, DOOR_IPS), 1);
    line->secret = secret;
    line->dialled_at = clock_now();
    dial_next(line);
    return line;
}

/* The greeting has no deadline: the process may be stopped, and keepalive watches its host. */
static void present_secret(struct line *line)
{
    if (send(line->fd, &line->secret, sizeof line->secret, MSG_NOSIGNAL) == sizeof line->secret)
        line->expects = GREETING;
    else if (errno != EAGAIN)
        give_up_address(line, strerror(errno));
}

/* Receiving */

static void check_secret(struct line *line)
{
    const uint64_t *given = line->secret.words;
    LIST_FOR_EACH (link, &guests) {
        struct guest *guest = CONTAINER_OF(link, struct guest, link);
        if (((guest->secret.words[0] ^ given[0]) | (guest->secret.words[1] ^ given[1])) == 0) {
            send(line->fd, &(uint64_t){WELCOME}, sizeof(uint64_t), MSG_NOSIGNAL);
            line->expects = LENGTH;
            guest->enter(guest, line);
            return;
        }
    }
    end(line, NULL);
}

static void take_part(struct line *line)
{
    line->filled = 0;
    if (line->expects == SECRET) {
        check_secret(line);
    } else if (line->expects == GREETING && line->word != WELCOME) {
        give_up_address(line, "something else listens there");
    } else if (line->expects == GREETING) {
        line->expects = LENGTH;
        progress_wake();
    } else if (line->expects == LENGTH && (line->word == 0 || line->word > MAX_NOTE_BYTES)) {
        end(line, "it sent a damaged note");
    } else if (line->expects == LENGTH) {
        line->note = memory_resize(line->note, 1, line->word);
        line->expects = NOTE;
    } else {
        line->expects = LENGTH;
        if (line->user)
            line->user->read(line, line->owner, line->note, line->word);
    }
}

static void receive(struct line *line)
{
    while (line->expects != CONNECTION && line->expects != NOTHING) {
        char *part = line->expects == NOTE     ? line->note
                     : line->expects == SECRET ? (char *)&line->secret
                                               : (char *)&line->word;
        size_t bytes = line->expects == NOTE     ? line->word
                       : line->expects == SECRET ? sizeof line->secret
                                                 : sizeof line->word;
        ssize_t got = recv(line->fd, part + line->filled, bytes - line->filled, 0);
        if (got < 0 && errno == EAGAIN)
            return;
        if (got <= 0 && line->expects == GREETING)
            give_up_address(line, got ? strerror(errno) : "it does not know the secret");
        else if (got <= 0)
            end(line, got && errno != ECONNRESET ? strerror(errno) : "the process has ended");
        else if ((line->filled += got) == bytes)
            take_part(line);
    }
}

/* Those for whom there is no descriptor wait for the next tick. */
static void take_callers(void)
{
    for (;;) {
        int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0 && errno == EMFILE && allow_more_descriptors())
            continue;
        if (fd < 0)
            return;
        struct line *line = new_line();
        line->expects = SECRET;
        line->deadline = clock_now() + SECONDS(SECRET_SECONDS);
        set_socket(line, fd);
    }
}

/* The thread */

void line_adopt(struct line *line, const struct line_user *user, void *owner)
{
    line->user = user;
    line->owner = owner;
}

bool line_is_open(const struct line *line)
{
    return line->expects == LENGTH || line->expects == NOTE;
}

void line_close(struct line *line)
{
    line->user = NULL;
}

/* Only here are lines freed, since the thread holds events for them while it waits for the lock. */
static void tidy(struct line *line, int64_t now)
{
    bool connected = line_is_open(line);
    if (line->expects == CONNECTION && line->fd >= 0 && now > line->deadline) {
        line->timed_out = true;
        give_up_address(line, "no answer");
    }
    if (line->expects == CONNECTION && line->fd < 0)
        end(line, line->trouble);
    if (line->user || (connected && !list_empty(&line->postings)) ||
        (line->expects == SECRET && now < line->deadline))
        return;
    set_socket(line, -1);
    LIST_FOR_EACH (link, &line->postings)
        drop(CONTAINER_OF(link, struct posting, link));
    hold_forks();
    list_remove(&line->link);
    allow_forks();
    free(line->note);
    free(line);
}

static void serve(struct line *line)
{
    if (line->expects == CONNECTION && line->fd >= 0)
        present_secret(line);
    receive(line);
    flush(line);
}

static void *keep_door(void *unused)
{
    for (int64_t tick_due = 0;;) {
        struct epoll_event ready[EVENTS_AT_ONCE];
        int count = epoll_wait(events, ready, EVENTS_AT_ONCE, TICK_MILLISECONDS);
        runtime_lock();
        for (int i = 0; i < count; i++)
            if (ready[i].data.ptr)
                serve(ready[i].data.ptr);
        take_callers();
        int64_t now = clock_now();
        if (now >= tick_due) {
            tick_due = now + TICK_MILLISECONDS * MILLISECOND;
            LIST_FOR_EACH (link, &lines)
                tidy(CONTAINER_OF(link, struct line, link), now);
            on_tick();
        }
        runtime_unlock();
    }
    return unused;
}

void door_expect(struct guest *guest)
{
    list_append(&guests, &guest->link);
}

enum status door_open(void (*tick)(void))
{
    TRY(address_listen(&listener, &door_address));
    on_tick = tick;
    events = epoll_create1(EPOLL_CLOEXEC);
    if (events < 0 || epoll_ctl(events, EPOLL_CTL_ADD, listener,
                                &(struct epoll_event){.events = EPOLLIN | EPOLLET}))
        return fail(ERR_OTHER, "cannot watch a socket: %m. Raise `ulimit -n`.");
    pthread_atfork(hold_forks, allow_forks, close_in_child);
    pthread_t thread;
    return thread_start(&thread, "plait-door", keep_door);
}
