#include "rma/origin.h"

#include <inttypes.h>

#include "base/memory.h"
#include "pml/compound.h"
#include "pml/failure.h"
#include "rma/shape.h"

/* Notices need no credit, so this bounds what one origin can pile up, here or at a target. */
enum { MAX_UNSETTLED = 4096 };

/* A command, until its buffers are free again. */
struct errand {
    struct request request;
    struct win *win;
    int rank;
    int holds;   /* its messages that are not done, and the call that starts them */
    bool wanted; /* by the user, as a request */
    uint64_t taken, offset;
    int64_t *shape;
    struct refusal refusal;
};

static void destroy(struct request *request)
{
    struct errand *errand = CONTAINER_OF(request, struct errand, request);
    free(errand->shape);
    free(errand);
}

/* The command has left, so it is always too late. */
static enum status cancel(struct request *request UNUSED)
{
    return OK;
}

/* It describes no wait: the target needs no new call to end one, and so it is no deadlock. */
static const struct request_kind errand_kind = {.destroy = destroy, .cancel = cancel};

static enum status explain_refusal(const struct errand *errand)
{
    if (errand->refusal.status == ERR_RMA_RANGE)
        return access_refuse_unattached(errand->rank, errand->refusal.offset);
    return fail(errand->refusal.status,
                "rank %d had no memory for the data or the datatype of an access", errand->rank);
}

static void let_go(struct errand *errand)
{
    if (--errand->holds > 0)
        return;
    struct win *win = errand->win;
    struct request *request = &errand->request;
    if (errand->refusal.status != OK && request->outcome.status == OK)
        request_set_failure(request, explain_refusal(errand));
    win->open--;
    win->targets[errand->rank].open--;
    if (!errand->wanted) {
        window_keep_failure(win, request_status(request));
        request_free(request);
    }
    request_complete(request);
}

static void sent(struct request *send)
{
    struct errand *errand = send->owner;
    request_absorb(&errand->request, send);
    let_go(errand);
}

static void answered(struct request *receive)
{
    struct errand *errand = receive->owner;
    bool dynamic = errand->win->flavor == FLAVOR_DYNAMIC;
    if (receive->outcome.status == OK)
        errand->win->targets[errand->rank].lock_pending = false;
    if (receive->outcome.bytes < errand->taken)
        errand->refusal = (struct refusal){dynamic ? ERR_RMA_RANGE : ERR_NO_MEM, errand->offset};
    sent(receive);
}

static void watch(struct errand *errand, struct request *part, void (*then)(struct request *part))
{
    if (!part)
        return;
    errand->holds++;
    request_then(part, then, errand);
}

static struct errand *errand_new(struct win *win, int rank, bool wanted)
{
    struct errand *errand = memory_resize(NULL, 1, sizeof *errand);
    *errand = (struct errand){.win = win, .rank = rank, .holds = 1, .wanted = wanted};
    request_init(&errand->request, &errand_kind, window_team(win));
    win->open++;
    win->targets[rank].open++;
    return errand;
}

static void notify(struct win *win, int rank, struct command *command, size_t carried)
{
    command->window = win->targets[rank].handle;
    command->origin = window_team(win)->rank;
    win->targets[rank].unconfirmed |= command->taken == 0;
    pml_notify(roster_peer(window_team(win)->members, rank), NOTICE_WINDOW, command,
               sizeof *command + carried);
}

static void send_along(struct errand *errand, const struct buffer *buffer)
{
    struct envelope to = window_envelope(errand->win, errand->rank, TAG_TO_TARGET);
    watch(errand, pml_isend(buffer, &to, SEND_STANDARD), sent);
}

static void await_answer(struct errand *errand, const struct buffer *buffer, uint64_t bytes)
{
    struct envelope from = window_envelope(errand->win, errand->rank, TAG_TO_ORIGIN);
    errand->taken = bytes;
    watch(errand, pml_irecv(buffer, &from), answered);
}

/* `shape`, if not NULL, is too long for the notice, and is taken over. */
static void send_rest(struct errand *errand, const struct access *access,
                      const struct command *command, int64_t *shape)
{
    errand->shape = shape;
    errand->offset = command->offset;
    if (shape) {
        struct buffer words = buffer_of_bytes(shape, command->shape_bytes);
        send_along(errand, &words);
    }
    if (command->given && !command_carries_operand(command))
        send_along(errand, &access->operand);
    if (command->taken)
        await_answer(errand, &access->result, command->taken);
    let_go(errand);
}

static enum status make_room(struct win *win, int rank)
{
    struct envelope to = window_envelope(win, rank, TAG_TO_TARGET);
    TRY(envelope_check(&to));
    if (++win->targets[rank].unsettled < MAX_UNSETTLED)
        return OK;
    origin_flush(win, rank);
    return origin_wait(win, rank);
}

enum status origin_access(struct win *win, const struct access *access, struct request **request)
{
    TRY(make_room(win, access->rank));
    const struct buffer *target = &access->target;
    bool plain = target->type->contiguous;
    struct {
        struct command command;
        int64_t rest[COMMAND_ROOM / sizeof(int64_t)];
    } notice;
    struct command *command = &notice.command;
    *command =
        (struct command){.kind = access->kind,
                         .offset = (uintptr_t)(plain ? buffer_start(target) : target->address),
                         .shape_bytes = plain ? 0 : shape_write(target, NULL),
                         .given = access->given,
                         .taken = access->taken,
                         .arithmetic = access->arithmetic};

    int64_t *shape = NULL;
    if (!command_carries_shape(command) &&
        !(shape = memory_try(1, command->shape_bytes, "the target's datatype")))
        return ERR_NO_MEM;
    if (!plain)
        shape_write(target, shape ? shape : notice.rest);
    size_t carried = shape ? 0 : command->shape_bytes;
    if (command->given && command_carries_operand(command)) {
        buffer_read(&access->operand, 0, (char *)notice.rest + carried, command->given);
        carried += command->given;
    }
    notify(win, access->rank, command, carried);
    if (command_carries_operand(command) && !command->taken)
        return OK;

    struct errand *errand = errand_new(win, access->rank, request != NULL);
    if (request)
        *request = &errand->request;
    send_rest(errand, access, command, shape);
    return OK;
}

void origin_lock(struct win *win, int rank, enum lock_kind kind)
{
    struct command command = {.kind = kind == LOCK_SHARED ? COMMAND_LOCK_SHARED
                                                          : COMMAND_LOCK_EXCLUSIVE};
    win->targets[rank].lock = kind;
    win->targets[rank].lock_pending = true;
    notify(win, rank, &command, 0);
}

static void confirm(struct win *win, int rank, enum command_kind kind)
{
    struct errand *errand = errand_new(win, rank, false);
    struct buffer answer = buffer_of_bytes(&errand->refusal, sizeof errand->refusal);
    win->targets[rank].unconfirmed = false;
    notify(win, rank, &(struct command){.kind = kind, .taken = sizeof errand->refusal}, 0);
    await_answer(errand, &answer, sizeof errand->refusal);
    let_go(errand);
}

void origin_unlock(struct win *win, int rank)
{
    win->targets[rank].unsettled = 0;
    confirm(win, rank, COMMAND_UNLOCK);
}

void origin_flush(struct win *win, int rank)
{
    win->targets[rank].unsettled = 0;
    if (win->targets[rank].unconfirmed)
        confirm(win, rank, COMMAND_FLUSH);
}

/* The loss of the target ends its messages. That of any member may leave a lock held for ever. */
enum status origin_wait(struct win *win, int rank)
{
    const struct target *target = &win->targets[rank];
    for (struct waiter waiter = {0}; target->open > 0; progress_wait(&waiter))
        if (target->lock_pending)
            TRY(team_check(window_team(win)));
    return OK;
}
