#include "nccl/group.h"

#include "base/lock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "gpu/driver.h"
#include "nccl/bodies.h"
#include "pml/progress.h"

#define CHORE(member) CONTAINER_OF(member, struct chore, link)

static _Thread_local struct group_of_calls {
    int depth;
    enum status spoilt;
    struct list chores; /* valid while it is open */
    struct deferred *calls;
    size_t count, room;
} group;

static struct list unstarted = LIST_INIT(unstarted);

/* Chores */

static void free_chore(struct chore *chore)
{
    if (chore->made && chore->made != chore->comm)
        nccl_comm_release(chore->made);
    nccl_comm_release(chore->comm);
    free(chore->excluded);
    free(chore->why);
    free(chore);
}

static void end_chore(struct chore *chore, enum status status)
{
    struct nccl_comm *victim = chore->made ?: chore->comm;
    chore->status = status;
    chore->why = text_clone(status_message());
    if (status != OK && victim->error == OK) {
        victim->error = status;
        victim->why = text_clone(chore->why);
    }
    chore->comm->chores_ended++;
    if (victim != chore->comm)
        victim->chores_ended++;
    if (chore->drops_handle)
        nccl_comm_drop_handle(chore->comm);
    chore->done = true;
    progress_wake();
    if (!chore->blocking)
        free_chore(chore);
}

static void do_chore(struct chore *chore)
{
    for (struct waiter waiter = {.patient = true}; chore->comm->chores_ended != chore->turn;)
        progress_wait(&waiter);
    end_chore(chore, chore->comm->aborted ? fail(ERR_USAGE, "the communicator has been aborted")
                                          : chore->work(chore));
}

static void *take_chore(void *unused)
{
    runtime_lock();
    do_chore(CONTAINER_OF(list_pop(&unstarted), struct chore, unstarted));
    runtime_unlock();
    return unused;
}

/* The thread's name makes it count as the application's, which it stands in for. */
static void start_chore(struct chore *chore)
{
    pthread_t thread;
    enum status status = thread_start(&thread, "nccl-chore", take_chore);
    if (status != OK)
        return end_chore(chore, status);
    pthread_detach(thread);
    list_append(&unstarted, &chore->unstarted);
}

static enum status collect_chore(struct chore *chore)
{
    for (struct waiter waiter = {.patient = true}; !chore->done;)
        progress_wait(&waiter);
    enum status status = chore->status;
    char *why = text_clone(chore->why);
    if (status != OK && chore->made && !chore->made->aborted) {
        nccl_comm_drop_handle(chore->made);
        *chore->result = NULL;
    }
    free_chore(chore);
    if (status != OK)
        status_record("%s", why);
    free(why);
    return status;
}

static enum status run_chores(struct list *chores)
{
    struct list awaited = LIST_INIT(awaited);
    enum status status = OK;
    while (!list_empty(chores)) {
        struct chore *chore = CHORE(list_pop(chores));
        bool last = list_empty(chores);
        if (chore->blocking)
            list_append(&awaited, &chore->link);
        else
            status = IN_PROGRESS;
        if (last && chore->blocking)
            do_chore(chore);
        else
            start_chore(chore);
    }
    while (!list_empty(&awaited)) {
        enum status ended = collect_chore(CHORE(list_pop(&awaited)));
        status = ended != OK ? ended : status;
    }
    return status;
}

enum status group_add_chore(struct chore given)
{
    TRY(nccl_group_start());
    struct chore *chore = memory_clone(&given, sizeof given);
    chore->blocking = chore->comm->blocking && (!chore->made || chore->made->blocking);
    chore->turn = chore->comm->chores_begun++;
    chore->comm->references++;
    if (chore->made && chore->made != chore->comm) {
        chore->made->chores_begun++;
        chore->made->references++;
    }
    list_append(&group.chores, &chore->link);
    return nccl_group_end();
}

bool group_holds_chore_of(const struct nccl_comm *comm)
{
    if (!group.depth)
        return false;
    LIST_FOR_EACH (link, &group.chores)
        if (CHORE(link)->comm == comm || CHORE(link)->made == comm)
            return true;
    return false;
}

/* Communication */

static enum status enqueue(const struct deferred *call)
{
    const struct buffer *output = &call->given.call.recv.first;
    if (call->comm->aborted)
        return fail(ERR_USAGE, "the communicator has been aborted");
    GPU_ENTER(call->comm->context); /* a default stream is that of the current context */
    if (call->copied)
        TRY(UNLOCKED(DRIVER(cuMemcpyAsync, (CUdeviceptr)output->address, (CUdeviceptr)call->copied,
                            buffer_bytes(output), call->given.stream)));
    return queue_submit(&call->given);
}

static enum status submit(struct deferred *call)
{
    if (call->given.verb == QUEUE_COLLECTIVE)
        call->call.tag = (int32_t)++call->comm->collectives;
    struct call *entry = call_enter(call->call.name, sizeof call->call.name, &call->call);
    enum status status = enqueue(call);
    call_leave(entry);
    return status;
}

/* A send ends once its data is in host memory. So with the sends first and the receives last, no
 * call of a group waits for one that is behind it in its stream. */
static enum status submit_all(const struct group_of_calls *ended)
{
    static const enum queue_verb ORDER[] = {QUEUE_SEND, QUEUE_COLLECTIVE, QUEUE_RECEIVE};
    bool is_first = true;
    for (size_t turn = 0; turn < COUNT_OF(ORDER); turn++) {
        for (struct deferred *call = ended->calls; call < ended->calls + ended->count; call++) {
            if (call->given.verb != ORDER[turn])
                continue;
            call->given.urgent = !is_first;
            is_first = false;
            TRY(submit(call));
        }
    }
    return OK;
}

static void forget_calls(const struct group_of_calls *ended)
{
    for (struct deferred *call = ended->calls; call < ended->calls + ended->count; call++) {
        if (call->given.call.op)
            op_release(call->given.call.op);
        nccl_comm_release(call->comm);
    }
    free(ended->calls);
}

enum status group_add_call(const struct deferred *call)
{
    TRY(nccl_group_start());
    if (group.count == group.room) {
        group.room = 2 * group.room + 1;
        group.calls = memory_resize(group.calls, group.room, sizeof *call);
    }
    group.calls[group.count++] = *call;
    call->comm->references++;
    if (call->given.call.op)
        op_retain(call->given.call.op);
    return nccl_group_end();
}

/* Groups */

void group_spoil(enum status status)
{
    if (group.depth && group.spoilt == OK)
        group.spoilt = status;
}

enum status nccl_group_start(void)
{
    if (group.depth++ == 0)
        list_init(&group.chores);
    return OK;
}

/* With `time`, the calls are only priced. Chores run in any case: other ranks wait for them. */
static enum status end_group(double *time)
{
    if (group.depth == 0)
        return fail(ERR_USAGE, "no group is open in this thread");
    if (--group.depth > 0)
        return OK;
    enum status chores = run_chores(&group.chores), status = OK;
    struct group_of_calls ended = group;
    group = (struct group_of_calls){0};
    if (ended.spoilt != OK)
        status = fail(ended.spoilt, "an earlier call in the group has failed");
    else if (!time && (chores == OK || chores == IN_PROGRESS))
        status = submit_all(&ended);
    for (size_t i = 0; time && i < ended.count; i++)
        *time += queue_predict(&ended.calls[i].given);
    forget_calls(&ended);
    return status != OK ? status : chores;
}

enum status nccl_group_end(void)
{
    return end_group(NULL);
}

enum status nccl_group_simulate_end(ncclSimInfo_t *info)
{
    if (info->magic != PLAIT_NCCL_SIM_INFO_MAGIC)
        return fail(ERR_ARG, "the structure was not set to NCCL_SIM_INFO_INITIALIZER");
    double nanoseconds = 0;
    enum status status = end_group(&nanoseconds);
    info->estimatedTime = (float)(nanoseconds / 1000);
    return status;
}
