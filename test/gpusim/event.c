/* Events: each names the operation that last recorded it. */
#include "base/clock.h"
#include "gpusim/stream.h"
#include "gpusim/versions.h"

struct CUevent_st {
    struct object object;
    bool timed;
    uint64_t serial;  /* 0 until it is recorded */
    uint64_t capture; /* in which it was, or 0 */
    int64_t time;
};

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    ENTER_CONTEXT();
    REQUIRE_POINTER(event);
    REQUIRE(!(flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)), NOT_SUPPORTED,
            "the simulator lacks flags %#x", flags);
    *event = object_new(sizeof **event, OBJECT_EVENT, context);
    (*event)->timed = !(flags & CU_EVENT_DISABLE_TIMING);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    ENTER();
    PASS(object_check(event, OBJECT_EVENT));
    object_free(&event->object);
    return CUDA_SUCCESS;
}

/* The event may have been destroyed, or recorded again. */
static CUresult note_time(struct operation *operation)
{
    pthread_mutex_lock(&sim_lock);
    LIST_FOR_EACH (link, &objects) {
        CUevent event = (CUevent)CONTAINER_OF(link, struct object, link);
        if (((struct object *)event)->kind == OBJECT_EVENT && !event->capture &&
            event->serial == operation->serial)
            event->time = clock_now();
    }
    pthread_mutex_unlock(&sim_lock);
    return CUDA_SUCCESS;
}

/* Also the mark of a struct external_event. */
static CUresult run_external(struct operation *operation)
{
    return ((struct external_event *)operation)->records ? note_time(operation) : CUDA_SUCCESS;
}

static CUresult add_external(CUevent event, CUstream stream, CUcontext context, bool records)
{
    REQUIRE(stream_is_capturing(stream), ILLEGAL_STATE, "only a capture has external events");
    struct external_event *node = operation_new(sizeof *node, run_external);
    node->event = event;
    node->records = records;
    stream_add(stream, context, &node->operation);
    return CUDA_SUCCESS;
}

uint64_t event_issue_from_graph(struct operation *operation)
{
    const struct external_event *node = (struct external_event *)operation;
    uint64_t serial = operation_issue(operation);
    if (operation->run != run_external)
        return serial;
    if (!object_exists(node->event, OBJECT_EVENT)) {
        complain("a graph was launched after one of its events was destroyed");
        abort();
    }
    if (node->records) {
        node->event->serial = serial;
        node->event->capture = 0;
    } else if (!node->event->capture) {
        operation->after = node->event->serial;
    }
    return serial;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return cuEventRecordWithFlags(event, stream, CU_EVENT_RECORD_DEFAULT);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
    ENTER_CONTEXT();
    PASS(object_check(event, OBJECT_EVENT));
    PASS(stream_check(stream, context));
    REQUIRE(event->object.context == context, INVALID_HANDLE,
            "the event and the stream belong to different contexts");
    REQUIRE(flags <= CU_EVENT_RECORD_EXTERNAL, INVALID_VALUE, "unknown flags %#x", flags);
    if (flags)
        return add_external(event, stream, context, true);
    struct operation *record = operation_after(0);
    event->capture = capture_id(stream);
    record->run = event->timed && !event->capture ? note_time : NULL;
    event->serial = stream_add(stream, context, record);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    ENTER_CONTEXT();
    PASS(object_check(event, OBJECT_EVENT));
    PASS(stream_check(stream, context));
    REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL, INVALID_VALUE, "unknown flags %#x", flags);
    if (flags)
        return add_external(event, stream, context, false);
    if (event->serial)
        PASS(capture_join(stream, event->capture));
    stream_add(stream, context, operation_after(event->serial));
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    ENTER();
    PASS(object_check(event, OBJECT_EVENT));
    PASS(capture_check_event(event->capture));
    return operation_is_pending(event->serial) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event)
{
    ENTER();
    PASS(object_check(event, OBJECT_EVENT));
    PASS(capture_check_event(event->capture));
    return operation_await(event->serial, event->object.context);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    ENTER();
    REQUIRE_POINTER(milliseconds);
    PASS(object_check(start, OBJECT_EVENT));
    PASS(object_check(end, OBJECT_EVENT));
    REQUIRE(!start->capture && !end->capture, CAPTURED_EVENT, "an event is part of a capture");
    REQUIRE(start->timed && end->timed && start->serial && end->serial, INVALID_HANDLE,
            "both events must be recorded, with timing");
    if (operation_is_pending(start->serial) || operation_is_pending(end->serial))
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (float)(end->time - start->time) / MILLISECOND;
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    return cuEventElapsedTime(milliseconds, start, end);
}
