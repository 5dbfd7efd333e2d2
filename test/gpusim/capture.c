/* Stream capture, and what the driver forbids while one lasts. */
#include "gpusim/stream.h"
#include "gpusim/versions.h"

struct capture {
    struct list link;
    uint64_t id;
    CUgraph graph;
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool blocking; /* one of its streams is */
    bool invalidated;
};

#define CAPTURE(link) CONTAINER_OF(link, struct capture, link)

/* A forbidden call also ruins the capture. */
#define FORBID(capture, code, ...) ((capture)->invalidated = true, REJECT(code, __VA_ARGS__))

static struct list captures = LIST_INIT(captures);
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static struct capture *capture_of(CUstream stream)
{
    return stream_is_default(stream) ? NULL : stream->capture;
}

static struct capture *find(uint64_t id)
{
    LIST_FOR_EACH (link, &captures)
        if (CAPTURE(link)->id == id)
            return CAPTURE(link);
    return NULL;
}

uint64_t capture_id(CUstream stream)
{
    return capture_of(stream) ? stream->capture->id : 0;
}

bool stream_is_capturing(CUstream stream)
{
    return capture_of(stream) != NULL;
}

uint64_t capture_add(struct capture *capture, struct operation *operation)
{
    list_append(&capture->graph->operations, &operation->link);
    return operation->serial = ++capture->graph->count;
}

static struct capture *blocking_capture(CUcontext context)
{
    LIST_FOR_EACH (link, &captures)
        if (CAPTURE(link)->blocking && CAPTURE(link)->graph->object.context == context)
            return CAPTURE(link);
    return NULL;
}

CUresult capture_check_stream(CUstream stream, CUcontext context)
{
    if (stream_is_default(stream) && blocking_capture(context))
        return FORBID(blocking_capture(context), STREAM_CAPTURE_IMPLICIT,
                      "the default stream would wait for a stream that is capturing");
    REQUIRE(!capture_of(stream) || !stream->capture->invalidated, STREAM_CAPTURE_INVALIDATED,
            "an earlier error has ruined the capture");
    return CUDA_SUCCESS;
}

CUresult capture_check_unsafe(void)
{
    LIST_FOR_EACH (link, &captures) {
        struct capture *capture = CAPTURE(link);
        bool own = pthread_equal(capture->thread, pthread_self());
        if (own ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
                      thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED
                : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                      thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
            return FORBID(capture, STREAM_CAPTURE_UNSUPPORTED,
                          "a stream is capturing, and this thread's capture mode is not relaxed");
    }
    return CUDA_SUCCESS;
}

CUresult capture_check_context(CUcontext context)
{
    LIST_FOR_EACH (link, &captures)
        if (CAPTURE(link)->graph->object.context == context)
            return FORBID(CAPTURE(link), STREAM_CAPTURE_UNSUPPORTED,
                          "a stream of the context is capturing");
    return CUDA_SUCCESS;
}

CUresult capture_check_query(CUstream stream)
{
    if (capture_of(stream))
        return FORBID(stream->capture, STREAM_CAPTURE_UNSUPPORTED, "the stream is capturing");
    return capture_check_unsafe();
}

CUresult capture_check_event(uint64_t id)
{
    if (find(id))
        return FORBID(find(id), CAPTURED_EVENT, "the event was recorded in a capture");
    REQUIRE(id == 0, INVALID_VALUE, "the event was recorded in a capture that has ended");
    return capture_check_unsafe();
}

CUresult capture_join(CUstream stream, uint64_t id)
{
    struct capture *own = capture_of(stream), *other = find(id);
    REQUIRE(other || id == 0, INVALID_VALUE, "the event was recorded in a capture that has ended");
    if (own == other)
        return CUDA_SUCCESS;
    if (!other)
        return FORBID(own, STREAM_CAPTURE_ISOLATION, "the event was recorded outside the capture");
    if (own)
        return FORBID(own, STREAM_CAPTURE_MERGE, "the event belongs to another capture");
    if (stream_is_default(stream))
        return FORBID(other, STREAM_CAPTURE_IMPLICIT, "the default stream cannot join a capture");
    stream->capture = other;
    other->blocking |= stream->blocking;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    static uint64_t last_id;
    ENTER();
    REQUIRE(!stream_is_default(stream), STREAM_CAPTURE_UNSUPPORTED,
            "the default stream cannot be captured");
    PASS(object_check(stream, OBJECT_STREAM));
    REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE, "unknown mode %d", mode);
    REQUIRE(!stream->capture, ILLEGAL_STATE, "the stream is capturing already");
    stream->capture = sim_new(1, sizeof *stream->capture);
    *stream->capture = (struct capture){.id = ++last_id,
                                        .graph = graph_new(stream->object.context, stream->id),
                                        .mode = mode,
                                        .thread = pthread_self(),
                                        .blocking = stream->blocking};
    list_append(&captures, &stream->capture->link);
    return CUDA_SUCCESS;
}

/* Whether the end of the origin stream waits for all the work in the graph. */
static bool is_joined(CUgraph graph)
{
    struct list *head = &graph->operations;
    bool *awaited = sim_new(graph->count + 1, sizeof *awaited), joined = true;
    for (struct list *link = head->previous; link != head; link = link->previous) {
        const struct operation *operation = OPERATION(link);
        if (operation->stream != graph->origin && !awaited[operation->serial]) {
            joined &= !operation->run;
            continue;
        }
        awaited[operation->after] = true;
        struct list *earlier = link->previous;
        while (earlier != head && OPERATION(earlier)->stream != operation->stream)
            earlier = earlier->previous;
        if (earlier != head)
            awaited[OPERATION(earlier)->serial] = true;
    }
    free(awaited);
    return joined;
}

static void end(struct capture *capture)
{
    LIST_FOR_EACH (link, &objects) {
        struct object *object = CONTAINER_OF(link, struct object, link);
        if (object->kind == OBJECT_STREAM && ((CUstream)object)->capture == capture)
            ((CUstream)object)->capture = NULL;
    }
    list_remove(&capture->link);
    free(capture);
}

void capture_leave(CUstream stream)
{
    CUgraph graph = stream->capture ? stream->capture->graph : NULL;
    if (!graph || graph->origin != stream->id)
        return;
    end(stream->capture);
    object_free(&graph->object);
}

void capture_end_all(CUcontext context)
{
    LIST_FOR_EACH (link, &captures)
        if (CAPTURE(link)->graph->object.context == context)
            end(CAPTURE(link));
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER();
    REQUIRE_POINTER(graph);
    PASS(object_check(stream, OBJECT_STREAM));
    struct capture *capture = stream->capture;
    REQUIRE(capture, ILLEGAL_STATE, "the stream is not capturing");
    if (capture->graph->origin != stream->id)
        return FORBID(capture, STREAM_CAPTURE_UNMATCHED, "another stream began the capture");
    REQUIRE(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                pthread_equal(capture->thread, pthread_self()),
            STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
    CUresult result = CUDA_SUCCESS;
    if (capture->invalidated)
        result = REJECT(STREAM_CAPTURE_INVALIDATED, "an earlier error has ruined the capture");
    else if (!is_joined(capture->graph))
        result = REJECT(STREAM_CAPTURE_UNJOINED, "the stream does not wait for all that it forked");
    *graph = result == CUDA_SUCCESS ? capture->graph : NULL;
    if (!*graph)
        object_free(&capture->graph->object);
    end(capture);
    return result;
}

/* Graphs have no nodes here, so a stream has no dependencies to tell. */
CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies, size_t *count)
{
    ENTER();
    REQUIRE_POINTER(status);
    REQUIRE(!dependencies && !count, NOT_SUPPORTED, "the simulator lacks the nodes of graphs");
    CUcontext context;
    if (stream_is_default(stream)) {
        PASS(context_current(&context));
        if (blocking_capture(context))
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    } else {
        PASS(object_check(stream, OBJECT_STREAM));
    }
    const struct capture *capture = capture_of(stream);
    *status = !capture               ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                     : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (capture && id)
        *id = capture->id;
    if (capture && graph)
        *graph = capture->graph;
    return CUDA_SUCCESS;
}

#if CUDA_VERSION >= 12030
CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **dependencies,
                                   const CUgraphEdgeData **edges, size_t *count)
{
    REQUIRE(!edges, NOT_SUPPORTED, "cuStreamGetCaptureInfo: the simulator lacks edges");
    return cuStreamGetCaptureInfo_v2(stream, status, id, graph, dependencies, count);
}
#endif

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    return cuStreamGetCaptureInfo_v2(stream, status, NULL, NULL, NULL, NULL);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    ENTER();
    REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE, "that is no mode");
    CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}
