/* A request: work that finishes later. Each kind embeds this structure in its own. */
#pragma once

#include "base/status.h"
#include "pml/progress.h"
#include "pml/team.h"

/* Ranks and tags with a meaning of their own; the values are the MPI ABI's. */
enum { ANY_SOURCE = -1, ANY_TAG = -2, RANK_NULL = -3, RANK_ROOT = -4 };

/* How a request ended. */
struct outcome {
    int source, tag;
    enum status status;
    bool cancelled;
    size_t bytes;
};

#define OUTCOME_EMPTY ((struct outcome){.source = ANY_SOURCE, .tag = ANY_TAG})

struct request;

struct request_kind {
    /* Frees a request that is done. */
    void (*destroy)(struct request *request);
    /* Asks a request that is not done to end early. NULL: this kind cannot. */
    enum status (*cancel)(struct request *request);
    /* Begins a round, for request_start. NULL unless the request is persistent. */
    enum status (*start)(struct request *request);
    /* For request_hindered. NULL unless this kind may receive from ANY_SOURCE. */
    enum status (*hindered)(const struct request *request);
    /* Says whom a request that is not done waits for: see waits.h. May be NULL. */
    void (*describe)(const struct request *request, struct wait *wait);
};

struct request {
    const struct request_kind *kind;
    struct team *team; /* retained; may be NULL */
    bool done;         /* true also while a persistent request is not active */
    bool active;       /* the user has yet to collect this round; cleared by whoever collects */
    struct outcome outcome;
    char *failure; /* why outcome.status is not OK */

    /* Called when the request is done, perhaps inside a transport's poll: it may free the request
     * and start sends and receives, but must not wait or run a user's code. */
    void (*on_done)(struct request *request);
    void *owner; /* for on_done */
};

/* A persistent request starts out done and not active; any other, active. */
static inline void request_init(struct request *request, const struct request_kind *kind,
                                struct team *team)
{
    *request = (struct request){.kind = kind,
                                .team = team,
                                .done = kind->start != NULL,
                                .active = kind->start == NULL,
                                .outcome = OUTCOME_EMPTY};
    if (team)
        team_retain(team);
}

static inline void request_complete(struct request *request)
{
    request->done = true;
    progress_wake();
    if (request->on_done)
        request->on_done(request);
}

/* Sets the request's status, with the message just recorded by fail(). Does not complete it. */
void request_set_failure(struct request *request, enum status status);

/* The status of a request that is done. A failure's message is recorded for this thread. */
static inline enum status request_status(const struct request *request)
{
    if (likely(request->outcome.status == OK))
        return OK;
    return fail(request->outcome.status, "%s", request->failure ? request->failure : "");
}

/* Begins a round of a persistent request that is not active. */
enum status request_start(struct request *request);

/* Calls `on_done` when the request is done: now, if it already is. */
void request_then(struct request *request, void (*on_done)(struct request *request), void *owner);

/* Frees the request now if it is done, and otherwise when it is. */
void request_free(struct request *request);

void request_describe(const void *request, struct wait *wait);

static inline void request_wait(const struct request *request)
{
    for (struct waiter waiter = {.describe = request_describe, .subject = request}; !request->done;)
        progress_wait(&waiter);
}

/* Waits for the request, frees it and returns its status. NULL stands for one that succeeded. */
enum status request_finish(struct request *request);
