/* Stream-ordered calls: a rank's queue of work on device memory, for one team and one GPU.
 *
 * A queue runs its calls in the order in which they were submitted, whatever their streams. Queues
 * share nothing, so the calls of different teams overlap. A process may hold several ranks of one
 * team, each with its own struct team and queue, and one thread may serve them all.
 *
 * Call with the runtime lock; opening a queue switches it on. It is dropped around the driver.
 * coll/cuda/queue implements this, and coll/queue_absent.c in a build without CUDA. */
#pragma once

#include "coll/coll.h"

struct queue;

enum queue_verb { QUEUE_COLLECTIVE, QUEUE_SEND, QUEUE_RECEIVE };

/* Buffers are contiguous, and in device or pinned memory. All is copied or retained.
 *
 * A collective is any regular one without neighbours, described as for coll_run; its `team` is
 * ignored. The root of a broadcast may also give `send`, which is then copied to `recv`.
 *
 * A send has `call.send.first`, and a receive `call.recv.first`. The sends from one rank to another
 * meet its receives in order, and must have their tags and sizes. Within a submission, they are
 * first sorted by tag. A rank may send to itself, in the same submission as it receives. */
struct queue_call {
    struct queue *queue;
    void *stream; /* a CUstream, which may be capturing */
    enum queue_verb verb;
    struct coll_call call;
    int rank, tag; /* of a send or a receive */

    /* In a reduction, this rank's input is first multiplied by one element of its type. */
    enum { SCALE_NONE, SCALE_VALUE, SCALE_ON_DEVICE } scale;
    unsigned char scale_value[8];
    const void *scale_address; /* read when the call runs */
};

/* Local. In the primary context of GPU `device`; or, if that is negative, in that of `stream`. It
 * allocates, so it may wait for the GPU's earlier work. The queue retains the team. */
enum status queue_open(struct team *team, int device, void *stream, struct queue **queue);

/* NULL unless the team has one that is open. */
struct queue *queue_find(const struct team *team);

/* Collective the first time, from one thread for each rank, and needed before the first collective
 * is submitted. It makes all the links that kernels will use. Until then, or if that is impossible,
 * calls are staged through the host. queue_abort and a failure of the team end it early. */
enum status queue_connect(struct queue *queue);

/* Puts the calls into their streams, where they progress together. Never waits for another rank,
 * and allocates nothing from the driver. After ERR_BUFFER, ERR_TYPE or ERR_ARG nothing was
 * submitted; any other error has failed the queues. */
enum status queue_submit(const struct queue_call *calls, int count);

/* Does not block or call the driver. OK, or what made the queue fail, with its message: a mismatch,
 * a peer that is lost or has left, the driver, or an abort. A queue that fails tells the other
 * ranks, lets its streams go on with undefined results, and refuses further calls. */
enum status queue_error(struct queue *queue);

/* Whether all that was submitted, or launched in a graph, has ended. */
bool queue_is_idle(struct queue *queue);

/* Waits until it is idle, and yields queue_error. */
enum status queue_wait(struct queue *queue);

/* Fails the queue, from any thread, without waiting. */
void queue_abort(struct queue *queue, enum status status, const char *why);

/* Local. Unless the queue has failed, waits for its work; what can never end, because the other
 * ranks are closing too, fails. Yields an error that nobody has asked for yet. Memory that streams,
 * graphs or other ranks still use is freed later. No other thread may be in a call on the queue. */
enum status queue_close(struct queue *queue);

/* Closes those that are open, and frees all. Before coll_finalize. */
enum status queues_finalize(void);

/* The model's nanoseconds for a collective that would run in a kernel; else negative. */
double queue_predict(const struct queue_call *call);

/* Work that has been submitted and has not ended. */
struct queue_report {
    const struct team *team;
    int pending;      /* submissions */
    bool running;     /* the first of them has begun; else it waits for its stream */
    const char *text; /* "allreduce 7, of 4096 bytes, waits for rank 2, which has not called it" */
};

/* Visits each queue that has some, and returns how many. Does not block or call the driver. */
int queues_report(void (*visit)(const struct queue_report *report, void *data), void *data);
