/* A staged errand's call, on copies of its buffers in host memory. */
#include "base/memory.h"
#include "coll/cuda/streams/parts.h"
#include "coll/executor.h"
#include "coll/staging.h"
#include "pml/pml.h"

struct trip {
    struct errand *errand; /* NULL once it has only its request to wait for */
    struct queue *queue;
    enum queue_verb verb;
    struct coll_call call;
    struct staging *stagings[2];
    struct buffer input, output; /* all blocks together */
    struct request *request;
    size_t buffered;
};

int trips_under_way;

static void trip_free(struct trip *trip)
{
    staging_free(trip->stagings[0]);
    staging_free(trip->stagings[1]);
    free(trip);
}

/* Points `side` at host memory for as many blocks as `whole` has, and describes that in `copy`. */
static enum status stage(struct trip *trip, struct coll_side *side, const struct buffer *whole,
                         struct buffer *copy)
{
    int blocks = side->first.count ? (int)(whole->count / side->first.count) : 1;
    bool reduces = trip->verb == QUEUE_COLLECTIVE && coll_reduces(trip->call.kind);
    TRY(staging_new(side, blocks, !reduces, &trip->stagings[copy == &trip->output]));
    *copy = side->first;
    copy->count *= blocks;
    return OK;
}

static enum status stage_sides(struct trip *trip, const struct errand *errand)
{
    struct coll_call *call = &trip->call;
    call->in_place = false;
    if (trip->verb == QUEUE_COLLECTIVE && call->kind == COLL_BCAST &&
        call->root == call->team->rank)
        return stage(trip, &call->recv, &errand->input, &trip->input);
    if (call->send.first.type)
        TRY(stage(trip, &call->send, &errand->input, &trip->input));
    return call->recv.first.type ? stage(trip, &call->recv, &errand->output, &trip->output) : OK;
}

void trip_new(struct errand *errand)
{
    struct trip *trip = memory_new(1, sizeof *trip);
    *trip = (struct trip){errand, errand->queue, errand->given.verb, .call = errand->given.call};
    enum status status = stage_sides(trip, errand);
    if (status == OK)
        errand->trip = trip;
    else
        trip_free(trip);
    queue_fail(errand->queue, status);
}

void trip_move(struct trip *trip, uint32_t step, char *trays)
{
    struct tray_load load = tray_load(trip->errand, step);
    if (load.bytes == 0 || trip->queue->error != OK)
        return;
    if (step < trip->errand->steps_out)
        buffer_write(&trip->input, load.offset, trays + load.tray_at, load.bytes);
    else
        buffer_read(&trip->output, load.offset, trays + load.tray_at, load.bytes);
}

/* The stream's copies were fixed before the message came. */
static enum status check_outcome(const struct trip *trip, const struct request *request)
{
    TRY(request_status(request));
    const struct outcome *outcome = &request->outcome;
    if (trip->verb != QUEUE_RECEIVE || outcome->cancelled ||
        outcome->bytes == buffer_bytes(&trip->output))
        return OK;
    return fail(ERR_COUNT,
                "the message from rank %d with tag %d has %zu bytes, but a stream-ordered receive "
                "needs just the %zu of its buffer",
                outcome->source, outcome->tag, outcome->bytes, buffer_bytes(&trip->output));
}

/* The request keeps the team, and so the queue, until it is freed. */
static void on_done(struct request *request)
{
    struct trip *trip = request->owner;
    trip->request = NULL;
    trips_under_way--;
    trip->queue->trips--;
    trip->queue->buffered_bytes -= trip->buffered;
    queue_fail(trip->queue, check_outcome(trip, request));
    request_free(request);
    if (!trip->errand)
        trip_free(trip);
    courier_wake();
}

static void scale(const struct trip *trip)
{
    if (!trip->call.op)
        return;
    struct op op = *trip->call.op;
    if (op.factor_on_device)
        op.factor = trip->errand->signals->factor;
    op_scale(&op, &trip->input);
}

void trip_start(struct trip *trip)
{
    const struct queue_call *given = &trip->errand->given;
    struct envelope envelope = {trip->call.team, LANE_USER, given->rank, given->tag};
    struct request *request = NULL;
    if (trip->verb == QUEUE_SEND) {
        request = pml_isend(&trip->input, &envelope, SEND_STANDARD);
        trip->buffered = request ? buffer_bytes(&trip->input) : 0;
        trip->queue->buffered_bytes += trip->buffered;
    } else if (trip->verb == QUEUE_RECEIVE) {
        request = pml_irecv(&trip->output, &envelope);
    } else {
        scale(trip);
        queue_fail(trip->queue, coll_start_queued(&trip->call, trip->errand->number, &request));
    }
    trip->request = request;
    trips_under_way += request != NULL;
    trip->queue->trips += request != NULL;
    if (request)
        request_then(request, on_done, trip);
}

bool trip_is_over(const struct trip *trip)
{
    return !trip->request;
}

void trip_leave(struct errand *errand)
{
    struct trip *trip = errand->trip;
    if (!trip)
        return;
    errand->trip = NULL;
    trip->errand = NULL;
    if (!trip->request)
        trip_free(trip);
    else if (trip->verb == QUEUE_RECEIVE)
        trip->request->kind->cancel(trip->request);
}
