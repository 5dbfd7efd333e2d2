#include "pml/compound.h"

#include "base/memory.h"
#include "pml/failure.h"
#include "pml/waits.h"

struct compound {
    struct request request;
    struct request *send, *receive; /* NULL once done */
    int holds;                      /* the parts that are not done, and calls at work on them */
    void *copy;
};

/* `*copy` receives the memory, if any, that must outlive the send. */
static enum status start_send(const struct exchange *exchange, struct request **send, void **copy)
{
    *send = NULL;
    *copy = NULL;
    if (exchange->to.rank == RANK_NULL)
        return OK;
    struct buffer sent = exchange->sent;
    size_t bytes = buffer_bytes(&sent);
    if (exchange->replace && bytes && exchange->from.rank != RANK_NULL) {
        *copy = memory_try(1, bytes, "the copy of a message that is being replaced");
        if (!*copy)
            return ERR_NO_MEM;
        buffer_read(&sent, 0, *copy, bytes);
        sent = buffer_of_bytes(*copy, bytes);
    }
    *send = pml_isend(&sent, &exchange->to, SEND_STANDARD);
    return OK;
}

enum status exchange_run(const struct exchange *exchange, struct outcome *outcome)
{
    struct request *send;
    void *copy;
    *outcome = OUTCOME_NULL;
    TRY(start_send(exchange, &send, &copy));
    enum status received = OK;
    if (exchange->from.rank != RANK_NULL)
        received = pml_recv(&exchange->received, &exchange->from, outcome);
    enum status sent = send ? request_finish(send) : OK;
    free(copy);
    return sent != OK ? sent : received;
}

static void let_go(struct compound *compound)
{
    if (--compound->holds == 0)
        request_complete(&compound->request);
}

static void part_done(struct request *part)
{
    struct compound *compound = part->owner;
    if (part == compound->receive) {
        compound->receive = NULL;
        request_inherit(&compound->request, part);
    } else {
        compound->send = NULL;
        request_absorb(&compound->request, part);
    }
    let_go(compound);
}

static void watch(struct compound *compound, struct request *part)
{
    if (!part)
        return;
    compound->holds++;
    request_then(part, part_done, compound);
}

static enum status compound_cancel(struct request *request)
{
    struct compound *compound = CONTAINER_OF(request, struct compound, request);
    enum status status = OK;
    compound->holds++;
    if (compound->receive)
        status = compound->receive->kind->cancel(compound->receive);
    if (compound->send && status == OK)
        status = compound->send->kind->cancel(compound->send);
    let_go(compound);
    return status;
}

static enum status compound_hindered(const struct request *request)
{
    const struct request *receive = CONTAINER_OF(request, struct compound, request)->receive;
    return receive ? request_hindered(receive) : OK;
}

static void compound_describe(const struct request *request, struct wait *wait)
{
    const struct compound *compound = CONTAINER_OF(request, struct compound, request);
    if (compound->receive)
        wait_for_request(wait, compound->receive);
    if (compound->send)
        wait_for_request(wait, compound->send);
}

static void compound_destroy(struct request *request)
{
    struct compound *compound = CONTAINER_OF(request, struct compound, request);
    free(compound->copy);
    free(compound);
}

enum status exchange_start(const struct exchange *exchange, struct request **request)
{
    static const struct request_kind kind = {.destroy = compound_destroy,
                                             .cancel = compound_cancel,
                                             .hindered = compound_hindered,
                                             .describe = compound_describe};
    struct request *send;
    void *copy;
    TRY(start_send(exchange, &send, &copy));
    struct compound *compound = memory_new(1, sizeof *compound);
    *compound = (struct compound){.send = send, .holds = 1, .copy = copy};
    request_init(&compound->request, &kind, exchange->to.team);
    compound->request.outcome = OUTCOME_NULL;
    watch(compound, send);
    if (exchange->from.rank != RANK_NULL)
        compound->receive = pml_irecv(&exchange->received, &exchange->from);
    watch(compound, compound->receive);
    let_go(compound);
    *request = &compound->request;
    return OK;
}
