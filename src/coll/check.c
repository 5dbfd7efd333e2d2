#include "coll/check.h"

#include "base/memory.h"
#include "pml/compound.h"
#include "pml/waits.h"

struct check {
    struct request request;
    struct task task; /* starting a run may call a user's operator, which on_done must not */
    struct request *exchange, *gated;
    struct statement statements[]; /* ours for each partner, and then theirs for us */
};

static void destroy(struct request *request)
{
    free(CONTAINER_OF(request, struct check, request));
}

static void describe(const struct request *request, struct wait *wait)
{
    const struct check *check = CONTAINER_OF(request, struct check, request);
    wait_for_request(wait, check->exchange ? check->exchange : check->gated);
}

static const struct request_kind check_kind = {.destroy = destroy, .describe = describe};

static void on_exchanged(struct request *exchange)
{
    progress_schedule(&((struct check *)exchange->owner)->task);
}

static void on_gated_done(struct request *gated)
{
    struct check *check = gated->owner;
    request_absorb(&check->request, gated);
    request_complete(&check->request);
}

static enum status compare_all(const struct check *check)
{
    TRY(request_status(check->exchange));
    int partners = check->request.team->partners->size;
    const struct statement *ours = check->statements, *theirs = ours + partners;
    for (int rank = 0; rank < partners; rank++) {
        if (ours[rank].account.form != theirs[rank].account.form) { /* tickets are out of step */
            statements_compare(&ours[rank], &theirs[rank], true);
            die("%s", status_message());
        }
    }
    for (int rank = 0; rank < partners; rank++)
        TRY(statements_compare(&ours[rank], &theirs[rank], true));
    return OK;
}

static void judge(struct task *task)
{
    struct check *check = CONTAINER_OF(task, struct check, task);
    enum status status = compare_all(check);
    if (status == OK && check->gated)
        status = request_start(check->gated);
    request_set_failure(&check->request, status);
    request_free(check->exchange);
    check->exchange = NULL;
    if (status != OK)
        account_give_up(&check->statements[0].account, status);
    if (check->gated)
        request_then(check->gated, on_gated_done, check);
    else
        request_complete(&check->request);
}

enum status check_start(const struct coll_call *call, const struct account *account,
                        check_exchange *exchange, struct request *gated, struct request **request)
{
    size_t partners = call->team->partners->size, each = sizeof(struct statement);
    struct check *check = memory_new(1, sizeof *check + 2 * partners * each);
    for (size_t rank = 0; rank < partners; rank++)
        check->statements[rank] = account_state(account, call, (int)rank);
    enum status status = exchange(
        &(struct coll_call){.kind = COLL_ALLTOALL,
                            .team = call->team,
                            .send.first = buffer_of_bytes(check->statements, each),
                            .recv.first = buffer_of_bytes(check->statements + partners, each)},
        &check->exchange);
    if (status != OK) {
        if (gated)
            request_free(gated);
        free(check);
        return status;
    }
    request_init(&check->request, &check_kind, call->team);
    check->task = (struct task){LIST_INIT(check->task.link), judge};
    check->gated = gated;
    *request = &check->request;
    request_then(check->exchange, on_exchanged, check);
    return OK;
}
