#include "rma/service.h"

#include "base/memory.h"
#include "rma/command.h"
#include "rma/shape.h"

/* An origin. */
struct client {
    struct win *win;
    int rank;
    struct list chores;
    struct list link; /* in the window's lock_queue */
    enum lock_kind lock;
    int transfers; /* that later chores need not wait for, except a flush */
    bool fetching; /* a part of the first chore is on its way */
    bool advancing;
    struct refusal refusal;
};

/* A command that has arrived. */
struct chore {
    struct list link;
    enum { NEEDS_SHAPE, NEEDS_OPERAND, NEEDS_NOTHING } stage;
    enum status status;
    void *shape, *operand; /* what came in messages of their own */
    struct command command;
    int64_t carried[];
};

struct transfer_note {
    struct client *client;
    void *memory; /* to free afterwards */
};

static void advance(struct client *client);

static struct chore *first_chore(const struct client *client)
{
    return CONTAINER_OF(client->chores.next, struct chore, link);
}

/* Messages. If one fails, its origin is lost or learns of that itself. */

static void transferred(struct request *request)
{
    struct transfer_note note = *(struct transfer_note *)request->owner;
    free(request->owner);
    free(note.memory);
    request_free(request);
    note.client->transfers--;
    note.client->win->serving--;
    advance(note.client);
}

static void leave_running(struct client *client, struct request *request, void *memory)
{
    if (!request) {
        free(memory);
        return;
    }
    struct transfer_note note = {client, memory};
    client->transfers++;
    client->win->serving++;
    request_then(request, transferred, memory_clone(&note, sizeof note));
}

static void answer(struct client *client, struct buffer buffer, void *memory)
{
    struct envelope to = window_envelope(client->win, client->rank, TAG_TO_ORIGIN);
    leave_running(client, pml_isend(&buffer, &to, SEND_STANDARD), memory);
}

static struct request *receive(const struct client *client, struct buffer buffer)
{
    struct envelope from = window_envelope(client->win, client->rank, TAG_TO_TARGET);
    return pml_irecv(&buffer, &from);
}

static void fetched(struct request *request)
{
    struct client *client = request->owner;
    struct chore *chore = first_chore(client);
    if (chore->status == OK)
        chore->status = request->outcome.status;
    request_free(request);
    client->fetching = false;
    advance(client);
}

/* Without memory for it, the message is received into nothing, so that the next finds its own. */
static void fetch(struct client *client, struct chore *chore, void **memory, size_t bytes)
{
    *memory = memory_try(1, bytes, "a one-sided access");
    if (!*memory)
        chore->status = ERR_NO_MEM;
    client->fetching = true;
    request_then(receive(client, buffer_of_bytes(*memory, *memory ? bytes : 0)), fetched, client);
}

/* Accesses */

/* The origin has checked the range, unless the window is dynamic. */
static enum status locate(const struct win *win, const struct chore *chore, struct buffer *target)
{
    const struct command *command = &chore->command;
    size_t bytes = command->taken ? command->taken : command->given;
    *target = buffer_of_bytes((char *)((uintptr_t)win->base + command->offset), bytes);
    target->memory = win->memory;
    TRY(chore->status);
    if (command->shape_bytes)
        TRY(shape_read(chore->shape ? chore->shape : chore->carried, target));
    bool strays = win->flavor == FLAVOR_DYNAMIC && !regions_hold(&win->attached, target, bytes);
    return strays ? ERR_RMA_RANGE : OK;
}

static const void *operand_of(const struct chore *chore)
{
    return chore->operand ? chore->operand
                          : (const char *)chore->carried + chore->command.shape_bytes;
}

static enum status accumulate(struct client *client, const struct chore *chore,
                              const struct buffer *target)
{
    const struct command *command = &chore->command;
    void *old = command->taken ? memory_try(1, command->taken, "a one-sided access") : NULL;
    if (command->taken && !old)
        return ERR_NO_MEM;
    struct buffer operand =
        buffer_of_bytes(command->given ? operand_of(chore) : NULL, command->given);
    struct buffer result = buffer_of_bytes(old, command->taken);
    combine(&(struct combination){command->arithmetic, target, &operand, &result, command->given,
                                  command->taken},
            NULL, NULL);
    if (old)
        answer(client, result, old);
    return OK;
}

static void refuse(struct client *client, const struct command *command, enum status status)
{
    struct buffer nothing = buffer_of_bytes(NULL, 0);
    if (command->kind == COMMAND_PUT && !command_carries_operand(command))
        leave_running(client, receive(client, nothing), NULL);
    if (command->taken)
        answer(client, nothing, NULL);
    else if (client->refusal.status == OK)
        client->refusal = (struct refusal){status, command->offset};
}

static void perform(struct client *client, const struct chore *chore)
{
    const struct command *command = &chore->command;
    struct buffer target;
    enum status status = locate(client->win, chore, &target);
    if (status == OK) {
        if (command->kind == COMMAND_ACCUMULATE)
            status = accumulate(client, chore, &target);
        else if (command->kind == COMMAND_GET)
            answer(client, target, NULL);
        else if (command_carries_operand(command))
            buffer_write(&target, 0, operand_of(chore), command->given);
        else
            leave_running(client, receive(client, target), NULL);
    }
    if (status != OK)
        refuse(client, command, status);
    datatype_release(target.type);
}

static bool try_access(struct client *client, struct chore *chore)
{
    const struct command *command = &chore->command;
    if (chore->stage == NEEDS_SHAPE) {
        chore->stage = NEEDS_OPERAND;
        if (!command_carries_shape(command))
            fetch(client, chore, &chore->shape, command->shape_bytes);
    }
    if (chore->stage == NEEDS_OPERAND && !client->fetching) {
        chore->stage = NEEDS_NOTHING;
        if (command->kind == COMMAND_ACCUMULATE && command->given &&
            !command_carries_operand(command))
            fetch(client, chore, &chore->operand, command->given);
    }
    if (client->fetching)
        return false;
    perform(client, chore);
    return true;
}

/* Locks */

static bool try_lock(struct client *client, enum lock_kind kind)
{
    struct win *win = client->win;
    list_remove(&client->link);
    if (kind == LOCK_SHARED ? win->lock_holders < 0 : win->lock_holders != 0) {
        list_append(&win->lock_queue, &client->link);
        return false;
    }
    win->lock_holders += kind == LOCK_SHARED ? 1 : -1;
    client->lock = kind;
    return true;
}

/* Those who wait try again, in the order in which they came. */
static void unlock(struct client *client)
{
    struct win *win = client->win;
    win->lock_holders -= client->lock == LOCK_SHARED ? 1 : -1;
    client->lock = LOCK_NONE;
    while (!list_empty(&win->lock_queue) && win->lock_holders == 0)
        advance(CONTAINER_OF(list_pop(&win->lock_queue), struct client, link));

    struct list readers = LIST_INIT(readers);
    LIST_FOR_EACH (link, &win->lock_queue) {
        struct client *other = CONTAINER_OF(link, struct client, link);
        if (win->lock_holders > 0 && first_chore(other)->command.kind == COMMAND_LOCK_SHARED) {
            list_remove(link);
            list_append(&readers, link);
        }
    }
    while (!list_empty(&readers))
        advance(CONTAINER_OF(list_pop(&readers), struct client, link));
}

static bool try_flush(struct client *client, bool unlocks)
{
    if (client->transfers > 0)
        return false;
    void *refusal = memory_clone(&client->refusal, sizeof client->refusal);
    client->refusal.status = OK;
    answer(client, buffer_of_bytes(refusal, sizeof client->refusal), refusal);
    if (unlocks && client->lock != LOCK_NONE)
        unlock(client);
    return true;
}

/* The queue */

static bool try_chore(struct client *client, struct chore *chore)
{
    switch (chore->command.kind) {
    case COMMAND_LOCK_SHARED:
        return try_lock(client, LOCK_SHARED);
    case COMMAND_LOCK_EXCLUSIVE:
        return try_lock(client, LOCK_EXCLUSIVE);
    case COMMAND_FLUSH:
    case COMMAND_UNLOCK:
        return try_flush(client, chore->command.kind == COMMAND_UNLOCK);
    default:
        return try_access(client, chore);
    }
}

static void drop_first_chore(struct client *client)
{
    struct chore *chore = CONTAINER_OF(list_pop(&client->chores), struct chore, link);
    free(chore->shape);
    free(chore->operand);
    free(chore);
    client->win->serving--;
}

/* A message may end as it starts, and call this again. */
static void advance(struct client *client)
{
    if (client->advancing)
        return;
    client->advancing = true;
    while (!client->fetching && !list_empty(&client->chores)) {
        if (unlikely(client->win->abandoned))
            list_remove(&client->link);
        else if (!try_chore(client, first_chore(client)))
            break;
        drop_first_chore(client);
    }
    client->advancing = false;
    progress_wake();
}

static struct client *client_of(struct win *win, int rank)
{
    struct client **client = &win->targets[rank].client;
    if (!*client) {
        *client = memory_new(1, sizeof **client);
        **client = (struct client){win, rank, LIST_INIT((*client)->chores),
                                   .link = LIST_INIT((*client)->link)};
    }
    return *client;
}

/* Only after a loss can a command outlive its window. */
static void on_command(int peer UNUSED, const void *data, size_t bytes)
{
    const struct command *command = data;
    struct win *win = bytes >= sizeof *command ? handle_find(HANDLE_WIN, command->window) : NULL;
    if (!win || (unsigned)command->origin >= (unsigned)win->size)
        return;
    struct client *client = client_of(win, command->origin);
    struct chore *chore = memory_resize(NULL, 1, sizeof *chore + bytes - sizeof *command);
    *chore = (struct chore){.command = *command};
    memcpy(chore->carried, command + 1, bytes - sizeof *command);
    list_append(&client->chores, &chore->link);
    win->serving++;
    if (list_empty(&client->link))
        advance(client);
}

void service_start(void)
{
    pml_on_notice(NOTICE_WINDOW, on_command);
}

void service_abandon(struct win *win)
{
    win->abandoned = true;
    for (int rank = 0; rank < win->size; rank++)
        if (win->targets[rank].client)
            advance(win->targets[rank].client);
}

void service_close(struct win *win)
{
    for (int rank = 0; rank < win->size; rank++)
        free(win->targets[rank].client);
}
