/* Plans a call, and puts it into its stream. */
#include "base/clock.h"
#include "base/param.h"
#include "coll/cuda/streams/parts.h"
#include "coll/executor.h"
#include "datatype/device.h"
#include "pml/failure.h"
#include <string.h>

struct capture {
    CUgraph graph; /* NULL unless the stream is capturing */
    cuuint64_t id;
};

static enum status check_buffer(const struct buffer *buffer, const struct gpu_context *context)
{
    if (!buffer->type || buffer_bytes(buffer) == 0)
        return OK;
    struct gpu_pointer pointer = gpu_describe(buffer_start(buffer));
    if (!pointer.on_device)
        return fail(ERR_BUFFER, "a stream-ordered call takes device memory, and %p is the host's",
                    (void *)buffer_start(buffer));
    if (!pointer.managed && pointer.ordinal != context->ordinal)
        return fail(ERR_BUFFER, "the buffer is on GPU %d, but the stream belongs to GPU %d",
                    pointer.ordinal, context->ordinal);
    return OK;
}

static enum status find_capture(CUstream stream, struct capture *capture)
{
    CUstreamCaptureStatus status;
    *capture = (struct capture){0};
    TRY(DRIVER(cuStreamGetCaptureInfo, stream, &status, &capture->id, &capture->graph, NULL, NULL));
    if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
        return fail(ERR_ARG, "an earlier error has ruined the stream's capture");
    if (status == CU_STREAM_CAPTURE_STATUS_NONE)
        capture->graph = NULL;
    return OK;
}

/* Planning */

static struct buffer all_blocks(struct buffer first, int blocks)
{
    first.count *= blocks;
    return first.type ? first : buffer_of_bytes(NULL, 0);
}

static uint32_t trays_for(const struct buffer *buffer)
{
    return (buffer_bytes(buffer) + TRAY_BYTES - 1) / TRAY_BYTES;
}

/* The stream must wait for the courier at least once: in a send on the way out, else on the way in.
 */
static void plan_staging(struct errand *errand)
{
    const struct coll_call *call = &errand->given.call;
    enum coll_kind kind = errand->given.verb == QUEUE_COLLECTIVE ? call->kind : COLL_KINDS;
    bool spreads = kind == COLL_SCATTER || kind == COLL_REDUCE_SCATTER || kind == COLL_ALLTOALL;
    bool gathers = kind == COLL_GATHER || kind == COLL_ALLGATHER || kind == COLL_ALLTOALL;
    errand->kind = ERRAND_STAGED;
    errand->input = all_blocks(call->send.first, spreads ? call->team->size : 1);
    errand->output = all_blocks(call->recv.first, gathers ? call->team->size : 1);
    if (kind == COLL_BCAST && call->root == call->team->rank) {
        errand->input = errand->output;
        errand->output = buffer_of_bytes(NULL, 0);
    }
    bool sends = errand->given.verb == QUEUE_SEND;
    errand->steps_out = MAX(trays_for(&errand->input), sends);
    errand->steps = errand->steps_out + MAX(trays_for(&errand->output), !sends);
}

/* Only the ring reads its own block before it first writes the output. */
static bool can_run_overlapped(const struct algorithm *algorithm, enum protocol protocol,
                               const struct problem *problem)
{
    return !strcmp(algorithm->name, "ring") && queue_can_run(algorithm, protocol, problem);
}

static enum status choose(const struct queue *queue, const struct queue_call *given, size_t bytes,
                          struct device_plan *plan, struct program **program)
{
    if (!queue->survey)
        return decline("%s", queue->no_kernels);
    if (bytes == 0)
        return decline("it has no data");
    return survey_plan(queue->survey, &given->call, bytes,
                       given->may_overlap ? can_run_overlapped : queue_can_run, plan, program);
}

/* What has no kernel goes to the host, through it, and back. */
double queue_predict(const struct queue_call *given)
{
    size_t bytes = buffer_bytes(intent_block(&given->call));
    struct device_plan plan;
    struct program *program;
    if (given->verb == QUEUE_COLLECTIVE &&
        choose(*coll_queue_of(given->call.team), given, bytes, &plan, &program) == OK)
        return plan.time;
    return (double)params.kernel_latency +
           3.0 * (double)bytes * SECOND / (double)MAX(params.host_bandwidth, 1);
}

static enum status plan_kernel(struct errand *errand, const struct account *account,
                               struct intent *intent, struct flight *flight)
{
    struct queue *queue = errand->queue;
    const struct coll_call *call = &errand->given.call;
    struct device_plan plan;
    struct program *program;
    TRY(intent_of(call, account, intent));
    TRY(choose(queue, &errand->given, intent->bytes, &plan, &program));
    flight_plan(flight, &queue->station, call, intent, program, &plan);
    errand->crew = flight->crew;
    errand->kind = flight->crew.count ? ERRAND_PROXIED : ERRAND_KERNEL;
    errand->steps = 1;
    return OK;
}

static void plan_collective(struct errand *errand, const struct account *account,
                            struct flight *flight)
{
    struct intent intent;
    errand->number = errand->queue->collectives++;
    if (plan_kernel(errand, account, &intent, flight) != OK) {
        intent_explain_staging();
        plan_staging(errand);
    }
    claims_exchange(errand->queue, &intent, errand->kind != ERRAND_STAGED);
}

/* Issuing. It runs without the lock, as the driver may wait for room in the stream. */

static CUdeviceptr on_device(const struct errand *errand, const void *signal)
{
    const struct pinned *signals = &errand->queue->depot->signals;
    return signals->device + ((const char *)signal - signals->host);
}

static enum status begin_step(const struct errand *errand, CUstream stream, uint32_t step)
{
    CUdeviceptr granted = on_device(errand, &errand->signals->granted);
    TRY(DRIVER(cuStreamWaitValue32, stream, granted, step + 1, CU_STREAM_WAIT_VALUE_GEQ));
    bool clears = errand->in_graph && step + 1 == errand->steps;
    return clears ? DRIVER(cuStreamWriteValue32, stream, granted, 0, 0) : OK;
}

static enum status end_step(const struct errand *errand, CUstream stream, uint32_t step)
{
    return DRIVER(cuStreamWriteValue32, stream, on_device(errand, &errand->signals->done), step + 1,
                  0);
}

static enum status summon(struct errand *errand, CUstream stream, bool *summons)
{
    TRY(DRIVER(cuLaunchHostFunc, stream, courier_summon, errand));
    *summons = true;
    return OK;
}

static enum status issue_staged(struct errand *errand, CUstream stream, bool *summons)
{
    const struct depot *depot = errand->queue->depot;
    const struct op *op = errand->given.call.op;
    TRY(summon(errand, stream, summons));
    for (uint32_t step = 0; step < errand->steps; step++) {
        bool out = step < errand->steps_out;
        struct tray_load load = tray_load(errand, step);
        TRY(begin_step(errand, stream, step));
        if (step == 0 && op && op->factor_on_device)
            TRY(DRIVER(cuMemcpyAsync, on_device(errand, &errand->signals->factor),
                       (CUdeviceptr)op->factor_on_device, op->factor_bytes, stream));
        TRY(device_enqueue(depot->context, stream,
                           (struct portion){out ? &errand->input : &errand->output, load.offset,
                                            load.bytes, depot->trays.device + load.tray_at, out}));
        TRY(end_step(errand, stream, step));
    }
    return OK;
}

/* A graph's first kernel follows whichever was last launched when the graph is. */
static enum status follow_last_kernel(const struct queue *queue, CUstream stream,
                                      struct capture capture)
{
    if (capture.graph && capture.id == queue->capture)
        return DRIVER(cuStreamWaitEvent, stream, queue->captured_order, 0);
    return DRIVER(cuStreamWaitEvent, stream, queue->order,
                  capture.graph ? CU_EVENT_WAIT_EXTERNAL : 0);
}

static enum status become_last_kernel(struct queue *queue, CUstream stream, struct capture capture)
{
    TRY(DRIVER(cuEventRecordWithFlags, queue->order, stream,
               capture.graph ? CU_EVENT_RECORD_EXTERNAL : 0));
    if (!capture.graph)
        return OK;
    queue->capture = capture.id;
    return DRIVER(cuEventRecord, queue->captured_order, stream);
}

static enum status issue_kernel(struct errand *errand, struct flight *flight,
                                struct capture capture, bool *summons)
{
    struct queue *queue = errand->queue;
    CUstream stream = errand->given.stream;
    bool proxied = errand->kind == ERRAND_PROXIED;
    TRY(follow_last_kernel(queue, stream, capture));
    if (proxied) {
        TRY(summon(errand, stream, summons));
        TRY(begin_step(errand, stream, 0));
    }
    TRY(flight_launch(flight, queue->depot->context, stream));
    if (proxied || !capture.graph)
        TRY(end_step(errand, stream, 0));
    return become_last_kernel(queue, stream, capture);
}

/* Once the object exists, its release is what frees the errand. */
static enum status give_to_graph(struct errand *errand, CUgraph graph, bool *owned)
{
    CUuserObject object;
    TRY(DRIVER(cuUserObjectCreate, &object, errand, courier_drop, 1,
               CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    *owned = true;
    enum status status =
        DRIVER(cuGraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    if (status != OK)
        driver.cuUserObjectRelease(object, 1);
    return status;
}

/* Sets `*owned` once the courier will hear of the errand, whatever fails afterwards. */
static enum status issue(struct errand *errand, struct flight *flight, struct capture capture,
                         bool *owned)
{
    if (capture.graph)
        TRY(give_to_graph(errand, capture.graph, owned));
    return errand->kind == ERRAND_STAGED ? issue_staged(errand, errand->given.stream, owned)
                                         : issue_kernel(errand, flight, capture, owned);
}

/* Steps that are left in the stream may write to the trays at any time, and so spoil any call. */
static void wreck(struct errand *errand, bool owned, enum status status)
{
    errand->wrecked = true;
    errand->queue->caller_hears = true;
    if (errand->kind == ERRAND_STAGED && owned && !errand->in_graph)
        queues_fail_in(errand->queue->depot, status);
    queue_fail(errand->queue, status);
    if (owned)
        errand_issued(errand);
    else
        errand_free(errand);
}

/* On one rank, no operator is applied but a factor. */
static bool is_plain_copy(const struct queue_call *given)
{
    const struct coll_call *call = &given->call;
    const struct buffer *from = &call->send.first, *to = &call->recv.first;
    return given->verb == QUEUE_COLLECTIVE && call->team->size == 1 &&
           !(call->op && call->op->factor_bytes) &&
           (!from->type || !to->type ||
            (from->type->contiguous && to->type->contiguous &&
             buffer_bytes(from) == buffer_bytes(to)));
}

static enum status copy_plainly(const struct queue_call *given, const struct gpu_context *context)
{
    const struct buffer *from = &given->call.send.first, *to = &given->call.recv.first;
    if (!from->type || !to->type || buffer_start(from) == buffer_start(to))
        return OK;
    return UNLOCKED(device_enqueue(
        context, given->stream,
        (struct portion){from, 0, buffer_bytes(from), (uintptr_t)buffer_start(to), true}));
}

enum status queue_submit(const struct queue_call *given)
{
    struct queue *queue;
    TRY(queue_open(given->call.team, given->stream, &queue));
    struct gpu_context *context = queue->depot->context;
    TRY(check_buffer(&given->call.send.first, context));
    TRY(check_buffer(&given->call.recv.first, context));
    GPU_ENTER(context);
    struct capture capture;
    TRY(find_capture(given->stream, &capture));
    queue->fatal = given->fatal;
    if (is_plain_copy(given))
        return copy_plainly(given, context);
    struct account account = {0};
    if (given->verb == QUEUE_COLLECTIVE)
        account = coll_count_queued(&given->call);
    if (given->verb == QUEUE_COLLECTIVE && !queue->connected)
        TRY(queue_connect(queue));

    struct errand *errand;
    struct flight flight;
    TRY(errand_new(queue, given, capture.graph, &errand));
    if (given->verb == QUEUE_COLLECTIVE)
        plan_collective(errand, &account, &flight);
    else
        plan_staging(errand);
    bool owned = false;
    enum status status = UNLOCKED(issue(errand, &flight, capture, &owned));
    if (status == OK)
        errand_issued(errand);
    else
        wreck(errand, owned, status);
    return status;
}
