/* Ranks that disagree on a collective could leave their kernels waiting for ever. So each shows the
 * next what it has submitted, without waiting for an answer. */
#include "base/memory.h"
#include "coll/cuda/streams/parts.h"
#include "pml/pml.h"

int claims_under_way;

struct claim {
    struct intent intent;
    bool in_kernel;
};

struct comparison {
    struct queue *queue;
    struct claim ours, theirs;
    int messages;
};

static enum status compare(const struct comparison *both, int rank, int previous)
{
    TRY(intents_compare(&both->theirs.intent, previous, &both->ours.intent, rank));
    if (both->ours.in_kernel == both->theirs.in_kernel)
        return OK;
    return fail(ERR_TYPE,
                "rank %d can run %s in a kernel, but rank %d cannot; the ranks must have the same "
                "operator, and datatypes with gaps on all or on none",
                both->ours.in_kernel ? rank : previous, coll_name(both->ours.intent.account.kind),
                both->ours.in_kernel ? previous : rank);
}

static void on_claim(struct request *request)
{
    struct comparison *both = request->owner;
    enum status status = request_status(request);
    if (status == OK && request->outcome.source != ANY_SOURCE)
        status = compare(both, request->team->rank, request->outcome.source);
    queue_fail(both->queue, status);
    request_free(request);
    if (--both->messages > 0)
        return;
    free(both);
    claims_under_way--;
}

void claims_exchange(struct queue *queue, const struct intent *intent, bool in_kernel)
{
    struct team *team = queue->team;
    struct comparison *both = memory_new(1, sizeof *both);
    *both = (struct comparison){queue, .ours = {*intent, in_kernel}};
    struct buffer ours = buffer_of_bytes(&both->ours, sizeof both->ours);
    struct buffer theirs = buffer_of_bytes(&both->theirs, sizeof both->theirs);
    struct envelope next = {team, LANE_QUEUE, (team->rank + 1) % team->size, 0};
    struct envelope previous = {team, LANE_QUEUE, (team->rank + team->size - 1) % team->size, 0};
    struct request *send = pml_isend(&ours, &next, SEND_STANDARD);
    both->messages = 1 + (send != NULL);
    claims_under_way++;
    if (send)
        request_then(send, on_claim, both);
    request_then(pml_irecv(&theirs, &previous), on_claim, both);
}
