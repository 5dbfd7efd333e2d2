/* Stream-ordered calls on device memory. Only in a build with CUDA.
 *
 * A team's kernels run in the order of their submission, whatever their streams. All else is
 * ordered by its stream alone. Call with the runtime lock, which the first call switches on. */
#pragma once

#include "coll/coll.h"

struct queue;

enum queue_verb { QUEUE_COLLECTIVE, QUEUE_SEND, QUEUE_RECEIVE };

/* A collective is a regular one within one group. A send has `call.send.first`, and a receive
 * `call.recv.first`; they are messages of LANE_USER like any other. */
struct queue_call {
    enum queue_verb verb;
    struct coll_call call;
    int rank, tag; /* of a send or a receive */
    void *stream;  /* a CUstream, which may be capturing */
    bool fatal;    /* a failure that comes to light later ends the job */
};

/* Puts the call into its stream, and copies or retains all that it needs. Only a team's first
 * collective waits for the other ranks. */
enum status queue_submit(const struct queue_call *given);

/* OK, or what has made the team's calls fail. A failure revokes the team, and lets its streams go
 * on with undefined results. */
enum status queue_check(struct team *team);

/* Waits for all calls, before their teams go. */
void queues_drain(void);

/* For the executor. */

bool queues_have_work(void);

/* Does not call the driver. */
void queue_retire(struct queue *queue);

void queues_free(void);
