/* What the files behind coll/cuda/queue.h share.
 *
 * All that the GPU does for a call goes into the application's stream when the call is submitted.
 * The runtime's thread then only reads and writes pinned memory. In the driver it could be held up
 * by the application, which may itself be waiting for the stream. */
#pragma once

#include "coll/cuda/queue.h"
#include "coll/cuda/station.h"
#include "record/record.h"

enum { TRAYS = 4, TRAY_BYTES = 2 * MiB, MAX_ERRANDS = 1 << 16 };

/* How a stream and the courier take an errand through its steps. The stream begins step s when
 * `granted` exceeds s, and then sets `done` to s + 1. A graph replays the same values, so the
 * stream clears `granted` in its last step, and the courier clears `done` after it. */
struct signals {
    uint32_t granted, done;
    uint64_t factor; /* of a staged sum, as the stream found it on the device */
};

/* A context's pinned memory for errands. */
struct depot {
    struct list link;
    struct gpu_context *context;
    struct pinned trays, signals;
    struct errand *holder; /* of the trays; it waits for nothing but its stream */
    uint32_t signals_used, spare_count;
    uint32_t spare[MAX_ERRANDS]; /* indices of signals */
};

/* A team's stream-ordered calls. */
struct queue {
    struct list link;
    struct team *team; /* NULL once it is retired; errands keep it alive */
    struct depot *depot;
    uint64_t collectives;
    int errands, trips;
    size_t buffered_bytes; /* that its sends hold */
    struct list comparisons;

    bool connected, left;
    struct survey *survey; /* NULL unless kernels can run */
    char *no_kernels;      /* why not */
    struct station station;
    CUevent order;          /* follows the latest kernel, also that of a launched graph */
    CUevent captured_order; /* follows the latest kernel of `capture` */
    cuuint64_t capture;

    enum status error;
    char *why;
    bool fatal;
    bool caller_hears; /* the error is returned by the call that meets it */
    struct task revoking;
};

/* A call, from its submission until it will not run again. */
struct errand {
    struct list link;
    struct queue *queue;
    struct queue_call given;
    uint64_t number;  /* of a collective */
    struct call call; /* these two for reports */
    uint64_t serial;
    enum {
        ERRAND_KERNEL,  /* needs no courier; `done` only tells of its end */
        ERRAND_PROXIED, /* a kernel in one step, with a crew */
        ERRAND_STAGED,  /* its input leaves through the trays, and its output comes back */
    } kind;
    struct signals *signals;
    struct crew crew;
    struct buffer input, output; /* all blocks together */
    uint32_t steps_out, steps;
    bool in_graph;
    bool issuing; /* the submitting thread has dropped the lock */
    bool wrecked; /* the driver refused some of its steps */

    /* Under the courier's mutex. */
    struct list turn;
    unsigned runs; /* that a stream has begun, and the courier has not ended */
    bool dropped;  /* by the last graph that could run it */
    bool forgotten;

    /* The current run. */
    enum { RUN_NEW, RUN_COLLECTING, RUN_TRAVELLING, RUN_DELIVERING, RUN_PUMPING } phase;
    uint32_t step; /* the next whose tray the courier empties or fills */
    struct trip *trip;
};

/* The part of the input or the output that a step moves. */
struct tray_load {
    size_t tray_at, offset, bytes;
};

static inline struct tray_load tray_load(const struct errand *errand, uint32_t step)
{
    bool out = step < errand->steps_out;
    size_t offset = (size_t)(out ? step : step - errand->steps_out) * TRAY_BYTES;
    size_t left = buffer_bytes(out ? &errand->input : &errand->output) - offset;
    return (struct tray_load){(size_t)(step % TRAYS) * TRAY_BYTES, offset, MIN(left, TRAY_BYTES)};
}

/* queue.c */

/* Finds the team's queue, or opens it. */
enum status queue_open(struct team *team, CUstream stream, struct queue **queue);

/* Collective. Afterwards the station has every link that queue_can_run's choices need. */
enum status queue_connect(struct queue *queue);
bool queue_can_run(const struct algorithm *algorithm, enum protocol protocol,
                   const struct problem *problem);

/* Does nothing unless `status` is the queue's first error. Keeps the recorded message. */
void queue_fail(struct queue *queue, enum status status);
void queues_fail_in(const struct depot *depot, enum status status);

/* claims.c */

/* A difference fails the queue. */
void claims_exchange(struct queue *queue, const struct intent *intent, bool in_kernel);
void claims_leave(struct queue *queue, const char *deed);
extern INTERNAL int claims_under_way;

/* errand.c */

enum status depot_of(struct gpu_context *context, struct depot **depot);

/* Waits for all the work of each depot's context. Returns whether all of it could end. */
bool depots_drain(void);
void depots_free(void);

enum status errand_new(struct queue *queue, const struct queue_call *given, bool in_graph,
                       struct errand **errand);
void errand_issued(struct errand *errand);
void errand_free(struct errand *errand);

extern INTERNAL uint64_t errand_runs_ended; /* of those that have the courier */

/* Frees the kernels' errands that have ended. */
void errands_sweep(void);

/* Whether a stream has one that has not ended, or a graph could launch one. */
bool errands_are_pending(void);
bool errands_are_running(const struct queue *queue);

/* Gives up all that are left. Graphs may outlive the runtime, and then free theirs. */
void errands_abandon(void);

/* courier.c */

/* Host functions for the driver: a stream has reached the errand; no graph has it any more. */
void courier_summon(void *errand);
void courier_drop(void *errand);

/* After a change that an errand may be waiting for. */
void courier_wake(void);
bool courier_is_idle(void);

/* From now on those two functions leave the runtime alone. */
void courier_close(void);
void courier_reopen(void);

/* Once it is closed: frees what is left of an errand, now or when the last graph drops it. */
void courier_forget(struct errand *errand);

/* trip.c: a staged errand's call on the host. A failure fails the queue. */

/* Sets errand->trip, unless there is no memory. */
void trip_new(struct errand *errand);
void trip_move(struct trip *trip, uint32_t step, char *trays);
void trip_start(struct trip *trip);
bool trip_is_over(const struct trip *trip);

/* A send goes on by itself. */
void trip_leave(struct errand *errand);

/* Those whose requests have not ended. */
extern INTERNAL int trips_under_way;
