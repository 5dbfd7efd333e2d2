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

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    ENTER_CONTEXT();
    PASS(object_check(event, OBJECT_EVENT));
    PASS(stream_check(stream, context));
    REQUIRE(event->object.context == context, INVALID_HANDLE,
            "the event and the stream belong to different contexts");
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
    REQUIRE(flags == 0, NOT_SUPPORTED, "the simulator lacks flags %#x", flags);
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
