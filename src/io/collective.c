#include "io/collective.h"

#include "base/memory.h"
#include "io/rounds.h"
#include "pml/compound.h"
#include "pml/pml.h"
#include "pml/waits.h"

/* Its messages fail when any member is lost, as a collective's must. A file has no stream queue. */
#define PIECES_LANE LANE_QUEUE

static struct collective *first_of(const struct file *file)
{
    return CONTAINER_OF(file->collectives.next, struct collective, link);
}

/* Once all ranks have met, the rest follows without any call of theirs. */
static void describe(const struct request *request, struct wait *wait)
{
    const struct file *file = CONTAINER_OF(request, struct collective, request)->access.file;
    const struct request *meeting = first_of(file)->meeting;
    if (meeting)
        wait_for_request(wait, meeting);
    else
        wait->unsure = true;
}

static void destroy(struct request *request)
{
    free(CONTAINER_OF(request, struct collective, request));
}

static void part_done(struct request *part)
{
    struct collective *collective = part->owner;
    collective->broken |= part->outcome.status != OK;
    if (part == collective->meeting)
        collective->meeting = NULL;
    request_absorb(&collective->request, part);
    if (--collective->pending == 0 && !collective->blocking)
        progress_schedule(&collective->task);
}

static void await(struct collective *collective, struct request *part)
{
    if (!part)
        return;
    collective->pending++;
    request_then(part, part_done, collective);
}

void collective_meet(struct collective *collective, const struct coll_call *call)
{
    enum status status =
        collective->blocking ? coll_run(call) : coll_start(call, &collective->meeting);
    if (status == OK) {
        await(collective, collective->meeting);
        return;
    }
    collective->broken = true;
    request_set_failure(&collective->request, status);
}

void collective_send(struct collective *collective, int rank, int tag, const void *data,
                     size_t bytes)
{
    struct buffer buffer = buffer_of_bytes(data, bytes);
    struct envelope to = {collective->request.team, PIECES_LANE, rank, tag};
    await(collective, pml_isend(&buffer, &to, SEND_STANDARD));
}

void collective_receive(struct collective *collective, int rank, int tag, void *data, size_t bytes)
{
    struct buffer buffer = buffer_of_bytes(data, bytes);
    struct envelope from = {collective->request.team, PIECES_LANE, rank, tag};
    await(collective, pml_irecv(&buffer, &from));
}

static void finish(struct collective *collective)
{
    struct request *request = &collective->request;
    struct access *access = &collective->access;
    if (collective->broken)
        access->moved = 0;
    request_set_failure(request,
                        access_end(access, request_status(request), &request->outcome.bytes));
    datatype_release(access->buffer.type);
    list_remove(&collective->link);
    if (!list_empty(&access->file->collectives))
        progress_schedule(&first_of(access->file)->task);
    request_complete(request);
}

/* Runs steps until one has to wait. */
static void advance(struct task *task)
{
    struct collective *collective = CONTAINER_OF(task, struct collective, task);
    while (collective->step && !collective->broken) {
        collective->pending = 1; /* keeps the task from other threads while a step drops the lock */
        collective->step(collective);
        if (--collective->pending > 0)
            return;
    }
    finish(collective);
}

static struct collective *enqueue(const struct access *access, bool blocking)
{
    static const struct request_kind kind = {.destroy = destroy, .describe = describe};
    struct collective *collective = memory_new(1, sizeof *collective);
    *collective = (struct collective){
        .access = *access, .step = rounds_begin, .blocking = blocking, .task.run = advance};
    list_init(&collective->task.link);
    datatype_retain(access->buffer.type);
    request_init(&collective->request, &kind, file_team(access->file));

    /* A rank that cannot convert its data still takes part: the others may need it. */
    request_set_failure(&collective->request, access_begin(&collective->access));
    list_append(&access->file->collectives, &collective->link);
    return collective;
}

enum status collective_run(const struct access *access, size_t *bytes)
{
    collectives_drain(access->file);
    struct collective *collective = enqueue(access, true);
    while (!collective->request.done) {
        for (struct waiter waiter = {0}; collective->pending;)
            progress_wait(&waiter);
        advance(&collective->task);
    }
    *bytes = collective->request.outcome.bytes;
    return request_finish(&collective->request);
}

struct request *collective_start(const struct access *access)
{
    struct collective *collective = enqueue(access, false);
    if (collective == first_of(access->file))
        advance(&collective->task);
    return &collective->request;
}

static void describe_first(const void *file, struct wait *wait)
{
    if (!list_empty(&((const struct file *)file)->collectives))
        describe(&first_of(file)->request, wait);
}

void collectives_drain(struct file *file)
{
    for (struct waiter waiter = {.describe = describe_first, .subject = file};
         !list_empty(&file->collectives);)
        progress_wait(&waiter);
}
