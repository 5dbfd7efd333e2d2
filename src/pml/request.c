#include "pml/request.h"

#include "base/memory.h"
#include "pml/waits.h"

void request_set_failure(struct request *request, enum status status)
{
    free(request->failure);
    request->failure = status == OK ? NULL : text_clone(status_message());
    request->outcome.status = status;
}

enum status request_start(struct request *request)
{
    request_set_failure(request, OK);
    request->outcome = OUTCOME_EMPTY;
    request->done = false;
    request->active = true;
    enum status status = request->kind->start(request);
    if (status != OK) {
        request->done = true;
        request->active = false;
    }
    return status;
}

void request_then(struct request *request, void (*on_done)(struct request *request), void *owner)
{
    request->on_done = on_done;
    request->owner = owner;
    if (request->done)
        on_done(request);
}

void request_free(struct request *request)
{
    if (!request->done) {
        request->on_done = request_free;
        return;
    }
    struct team *team = request->team;
    if (unlikely(request->failure))
        free(request->failure);
    request->kind->destroy(request);
    if (team)
        team_release(team);
}

void request_describe(const void *request, struct wait *wait)
{
    wait_for_request(wait, request);
}

enum status request_finish(struct request *request)
{
    if (!request)
        return OK;
    request_wait(request);
    enum status status = request_status(request);
    request_free(request);
    return status;
}
