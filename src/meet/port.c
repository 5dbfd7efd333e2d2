/* A caller leaves an invitation at the port, and attends that meeting. */
#include "meet/port.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/memory.h"
#include "pml/progress.h"

#define PREFIX "plait:"

/* A name is this in hexadecimal. */
struct whereabouts {
    struct secret secret;
    struct door_address address;
};
_Static_assert(sizeof PREFIX + 2 * sizeof(struct whereabouts) <= PORT_NAME_BYTES, "");

struct port {
    struct list link;
    struct guest guest;
    struct list callers;
    char name[PORT_NAME_BYTES];
};

/* Lasts until it hangs up, which it does once it has been met. */
struct caller {
    struct list link; /* until it is accepted */
    struct line *line;
    struct invitation invitation; /* zeroes until it has come */
};

static struct list ports = LIST_INIT(ports);

static enum status attend_as_two(struct attendance attendance, struct team *pair)
{
    attendance.size = 2;
    attendance.absentee = attendance.rank ? "the other side to accept" : "the other side";
    TRY(meet_attend(&attendance));
    team_init(pair, attendance.context, attendance.rank, attendance.members, NULL, NULL);
    roster_release(attendance.members);
    return OK;
}

/* Accepting */

static void take_invitation(struct line *line UNUSED, void *owner, void *note, size_t bytes)
{
    struct caller *caller = owner;
    memcpy(&caller->invitation, note, MIN(bytes, sizeof caller->invitation));
    progress_wake();
}

static void forget_caller(void *owner, const char *why UNUSED)
{
    list_remove(&((struct caller *)owner)->link);
    free(owner);
}

static void queue_up(struct guest *guest, struct line *line)
{
    static const struct line_user user = {take_invitation, forget_caller};
    struct caller *caller = memory_new(1, sizeof *caller);
    caller->line = line;
    list_append(&CONTAINER_OF(guest, struct port, guest)->callers, &caller->link);
    line_adopt(line, &user, caller);
}

void port_open(char name[PORT_NAME_BYTES])
{
    struct whereabouts where = {.address = door_address};
    secret_draw(&where.secret, sizeof where.secret);
    struct port *port = memory_new(1, sizeof *port);
    char *end = stpcpy(port->name, PREFIX);
    for (size_t i = 0; i < sizeof where; i++)
        end += sprintf(end, "%02x", ((const unsigned char *)&where)[i]);
    memcpy(name, port->name, end + 1 - port->name);
    port->guest = (struct guest){.secret = where.secret, .enter = queue_up};
    list_init(&port->callers);
    list_append(&ports, &port->link);
    door_expect(&port->guest);
}

static enum status find_port(const char *name, struct port **port)
{
    LIST_FOR_EACH (link, &ports) {
        *port = CONTAINER_OF(link, struct port, link);
        if (!strcmp((*port)->name, name))
            return OK;
    }
    return fail(ERR_PORT, "this process has no open port named '%.24s...'", name);
}

enum status port_close(const char *name)
{
    struct port *port;
    TRY(find_port(name, &port));
    LIST_FOR_EACH (link, &port->callers) {
        line_close(CONTAINER_OF(link, struct caller, link)->line);
        free(CONTAINER_OF(link, struct caller, link));
    }
    list_remove(&port->guest.link);
    list_remove(&port->link);
    free(port);
    progress_wake();
    return OK;
}

static bool take_caller(struct port *port, struct invitation *invitation)
{
    LIST_FOR_EACH (link, &port->callers) {
        *invitation = CONTAINER_OF(link, struct caller, link)->invitation;
        if (invitation->magic) {
            list_remove(link);
            return true;
        }
    }
    return false;
}

enum status port_accept(const char *name, enum status (*check)(void *subject), void *subject,
                        struct team *pair)
{
    struct invitation invitation;
    for (struct waiter waiter = {.patient = true};; progress_wait(&waiter)) {
        struct port *port; /* another thread may close it */
        TRY(find_port(name, &port));
        if (take_caller(port, &invitation))
            return attend_as_two((struct attendance){&invitation, .rank = 0}, pair);
        TRY(check ? check(subject) : OK);
    }
}

/* Connecting */

static enum status read_name(const char *name, struct whereabouts *where)
{
    const char *digits = name + strlen(PREFIX);
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0 ||
        strspn(digits, "0123456789abcdef") != 2 * sizeof *where)
        return fail(ERR_PORT, "'%.40s' is not the whole name of a port from MPI_Open_port", name);
    for (size_t i = 0; i < sizeof *where; i++, digits += 2)
        ((unsigned char *)where)[i] = strtol((char[]){digits[0], digits[1], 0}, NULL, 16);
    return OK;
}

static void ignore(struct line *line UNUSED, void *owner UNUSED, void *note UNUSED,
                   size_t bytes UNUSED)
{
}

struct plea {
    int64_t since;
    double seconds;
    char *refusal;
};

static void note_refusal(void *plea, const char *why)
{
    ((struct plea *)plea)->refusal = text_clone(why);
    progress_wake();
}

static enum status check_plea(void *subject)
{
    const struct plea *plea = subject;
    if (plea->refusal)
        return fail(ERR_PORT, "the port is closed, or out of reach (%s)", plea->refusal);
    if ((double)(clock_now() - plea->since) >= plea->seconds * SECOND)
        return fail(ERR_PORT,
                    "nobody has accepted at the port in %g s. The info key \"timeout\" or "
                    "PLAIT_MEETING_TIMEOUT changes that limit",
                    plea->seconds);
    return OK;
}

enum status port_connect(const char *name, double seconds, struct team *pair)
{
    static const struct line_user user = {ignore, note_refusal};
    struct whereabouts where;
    struct invitation invitation;
    struct plea plea = {.since = clock_now(), .seconds = seconds};
    TRY(read_name(name, &where));
    meet_invite(&invitation);
    struct line *line = line_dial(&where.address, where.secret, &user, &plea);
    lines_send(&line, 1, &invitation, sizeof invitation);
    enum status status = attend_as_two(
        (struct attendance){&invitation, .rank = 1, .check = check_plea, .subject = &plea}, pair);
    if (!plea.refusal)
        line_close(line);
    free(plea.refusal);
    return status;
}

/* Joining */

static enum status move_all(int fd, void *data, size_t bytes, bool sending)
{
    for (size_t done = 0; done < bytes;) {
        char *at = (char *)data + done;
        ssize_t moved = sending ? send(fd, at, bytes - done, MSG_NOSIGNAL | MSG_DONTWAIT)
                                : recv(fd, at, bytes - done, MSG_DONTWAIT);
        if (moved == 0)
            return fail(ERR_OTHER, "the other end has closed the socket");
        if (moved < 0 && errno != EAGAIN && errno != EINTR)
            return fail(ERR_ARG, "descriptor %d is not a connected socket: %m", fd);
        done += MAX(moved, 0);
        if (moved < 0) {
            runtime_unlock();
            poll(&(struct pollfd){.fd = fd, .events = sending ? POLLOUT : POLLIN}, 1, 1);
            runtime_lock();
            progress_test();
        }
    }
    return OK;
}

enum status meet_over_socket(int fd, struct team *pair)
{
    uint64_t own_lot, other_lot;
    struct invitation invitation;
    secret_draw(&own_lot, sizeof own_lot);
    TRY(move_all(fd, &own_lot, sizeof own_lot, true));
    TRY(move_all(fd, &other_lot, sizeof other_lot, false));
    bool invites = own_lot < other_lot;
    if (invites)
        meet_invite(&invitation);
    TRY(move_all(fd, &invitation, sizeof invitation, invites));
    return attend_as_two((struct attendance){&invitation, .rank = !invites}, pair);
}
