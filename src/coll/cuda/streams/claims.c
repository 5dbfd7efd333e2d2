/* Ranks that disagree on a collective could leave their kernels waiting for ever. So each shows the
 * next what it has submitted, without waiting for an answer. */
#include "base/clock.h"
#include "base/memory.h"
#include "coll/cuda/streams/parts.h"
#include "coll/executor.h"
#include "pml/pml.h"
#include <stdio.h>

int claims_under_way;

enum { NAMED = -1 };

struct claim {
    struct intent intent;
    bool in_kernel;
    char deed[32]; /* if not empty, there is no call: the rank has done this instead */
};

struct comparison {
    struct list link; /* in the queue's, until the other claim has come */
    int64_t began;    /* or NAMED */
    struct call call;
    struct queue *queue;
    struct claim ours, theirs;
    int messages;
};

static enum status compare(const struct comparison *both, int rank, int previous)
{
    if (*both->theirs.deed)
        return fail(ERR_PROC_FAILED, "rank %d has %.*s without calling %s", previous,
                    (int)sizeof both->theirs.deed, both->theirs.deed,
                    record_call_text(&record, &both->call).text);
    TRY(intents_compare(&both->theirs.intent, previous, &both->ours.intent, rank));
    if (both->ours.in_kernel == both->theirs.in_kernel)
        return OK;
    return fail(ERR_TYPE,
                "rank %d can run %s in a kernel, but rank %d cannot; the ranks must have the same "
                "operator, and datatypes with gaps on all or on none",
                both->ours.in_kernel ? rank : previous, coll_name(both->ours.intent.account.kind),
                both->ours.in_kernel ? previous : rank);
}

static void end_message(struct request *request)
{
    struct comparison *both = request->owner;
    request_free(request);
    if (--both->messages > 0)
        return;
    free(both);
    claims_under_way--;
}

/* A claim that cannot be sent needs no attention: the next rank is lost, or has finished. */
static void on_claim(struct request *request)
{
    struct comparison *both = request->owner;
    enum status status = request_status(request);
    if (status == OK)
        status = compare(both, request->team->rank, request->outcome.source);
    list_remove(&both->link);
    queue_fail(both->queue, status);
    end_message(request);
}

static struct envelope neighbour(struct team *team, int direction)
{
    return (struct envelope){team, LANE_QUEUE, (team->rank + team->size + direction) % team->size,
                             0};
}

void claims_leave(struct queue *queue, const char *deed)
{
    struct comparison *both = memory_new(1, sizeof *both);
    snprintf(both->ours.deed, sizeof both->ours.deed, "%s", deed);
    struct buffer ours = buffer_of_bytes(&both->ours, sizeof both->ours);
    struct envelope next = neighbour(queue->team, 1);
    struct request *send = pml_isend(&ours, &next, SEND_STANDARD);
    both->messages = 1;
    claims_under_way += send != NULL;
    if (send)
        request_then(send, end_message, both);
    else
        free(both);
}

int queue_find_late(struct team *team, int64_t nanoseconds, struct call *call)
{
    struct queue *queue = *coll_queue_of(team);
    if (!queue || list_empty(&queue->comparisons))
        return -1;
    struct comparison *oldest = CONTAINER_OF(queue->comparisons.next, struct comparison, link);
    if (oldest->began == NAMED || clock_now() - oldest->began < nanoseconds)
        return -1;
    oldest->began = NAMED;
    *call = oldest->call;
    return neighbour(team, -1).rank;
}

void claims_exchange(struct queue *queue, const struct intent *intent, bool in_kernel)
{
    struct team *team = queue->team;
    struct comparison *both = memory_new(1, sizeof *both);
    *both = (struct comparison){.began = clock_now(),
                                .call = *record_last_call(&record),
                                .queue = queue,
                                .ours = {*intent, in_kernel, ""}};
    list_append(&queue->comparisons, &both->link);
    struct buffer ours = buffer_of_bytes(&both->ours, sizeof both->ours);
    struct buffer theirs = buffer_of_bytes(&both->theirs, sizeof both->theirs);
    struct envelope next = neighbour(team, 1), previous = neighbour(team, -1);
    struct request *send = pml_isend(&ours, &next, SEND_STANDARD);
    both->messages = 1 + (send != NULL);
    claims_under_way++;
    if (send)
        request_then(send, end_message, both);
    request_then(pml_irecv(&theirs, &previous), on_claim, both);
}
