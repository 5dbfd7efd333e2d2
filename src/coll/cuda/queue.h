/* Stream-ordered calls on device memory. Only in a build with CUDA.
 *
 * A team's kernels run in the order of their submission, whatever their streams. All else is
 * ordered by its stream alone. Call with the runtime lock, which the first call switches on. */
#pragma once

#include "coll/coll.h"
#include "record/record.h"

struct queue;

enum queue_verb { QUEUE_COLLECTIVE, QUEUE_SEND, QUEUE_RECEIVE };

/* A collective is a regular one within one group. A send has `call.send.first`, and a receive
 * `call.recv.first`; they are messages of LANE_USER like any other. */
struct queue_call {
    enum queue_verb verb;
    struct coll_call call;
    int rank, tag;    /* of a send or a receive */
    void *stream;     /* a CUstream, which may be capturing */
    bool fatal;       /* a failure that comes to light later ends the job */
    bool urgent;      /* a send that may not wait for earlier ones to be received */
    bool may_overlap; /* on any rank, a reduce-scatter's output may be its own block of the input */
};

/* Puts the call into its stream, and copies or retains all that it needs. Only a team's first
 * collective waits for the other ranks. */
enum status queue_submit(const struct queue_call *given);

/* OK, or what has made the team's calls fail. A failure revokes the team, and lets its streams go
 * on with undefined results. */
enum status queue_check(struct team *team);

/* The cost model's time for the call, in nanoseconds. Its team is prepared. */
double queue_predict(const struct queue_call *given);

/* Collective: does now all that would make the team's first call wait. Call inside its context. */
enum status queue_prepare(struct team *team);

/* Whether a call has been submitted or launched, and has not ended. */
bool queue_is_busy(struct team *team);

/* This rank makes no more calls. Those that have not ended fail on all ranks, and so do later ones
 * of the others. `deed` completes "rank 3 has". */
void queue_leave(struct team *team, const char *deed);

/* The rank before this one, if it has not submitted a collective that we did so long ago; or -1. It
 * is given once for each call, with that call. */
int queue_find_late(struct team *team, int64_t nanoseconds, struct call *call);

/* Frees what teams that are gone had on the GPU, unless that could wait for other ranks. */
void queues_tidy(void);

/* Waits for all calls, before their teams go. */
void queues_drain(void);

/* For the executor. */

bool queues_have_work(void);

/* Does not call the driver. */
void queue_retire(struct queue *queue);

void queues_free(void);
