/* Streams. All pending operations stand in one queue, in the order of their issue. One may run once
 * no earlier one holds it up, on a worker thread or on a thread that waits for it. */
#include <signal.h>

#include "base/clock.h"
#include "gpusim/stream.h"

/* Workers start an operation this late, so that a missing synchronisation shows. */
enum { DELAY = 200 * MICROSECOND };

struct host_function {
    struct operation operation;
    CUhostFn function;
    void *argument;
};

static struct list queue = LIST_INIT(queue);
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static uint64_t last_serial;
static int idle_workers;

void *operation_new(size_t bytes, CUresult (*run)(struct operation *operation))
{
    struct operation *operation = sim_new(1, bytes);
    operation->run = run;
    operation->bytes = bytes;
    return operation;
}

struct operation *operation_after(uint64_t serial)
{
    struct operation *operation = operation_new(sizeof *operation, NULL);
    operation->after = serial;
    return operation;
}

uint64_t stream_new_id(void)
{
    static uint64_t last_id;
    return ++last_id;
}

/* The default stream and the blocking streams of a context wait for each other. */
static bool holds_up(const struct operation *earlier, const struct operation *later)
{
    if (earlier->serial == later->after)
        return true;
    if (earlier->context != later->context)
        return false;
    return earlier->stream == later->stream ||
           (earlier->blocking && later->blocking && (!earlier->stream || !later->stream));
}

static bool can_start(const struct operation *operation)
{
    for (struct list *link = queue.next; link != &operation->link; link = link->next)
        if (holds_up(OPERATION(link), operation))
            return false;
    return !operation->running;
}

static void perform(struct operation *operation)
{
    operation->running = true;
    if (operation->run) {
        pthread_mutex_unlock(&sim_lock);
        CUresult result = operation->run(operation);
        pthread_mutex_lock(&sim_lock);
        if (operation->context->fault == CUDA_SUCCESS)
            operation->context->fault = result;
    }
    list_remove(&operation->link);
    free(operation);
    pthread_cond_broadcast(&changed);
}

static struct operation *first_startable(void)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not follow list_remove */
    LIST_FOR_EACH (link, &queue)
        if (can_start(OPERATION(link)))
            return OPERATION(link);
    return NULL;
}

/* Or until the queue changes. */
static void wait_until(int64_t time)
{
    struct timespec limit = {time / SECOND, time % SECOND};
    pthread_cond_clockwait(&changed, &sim_lock, CLOCK_MONOTONIC, &limit);
}

static void keep_a_worker_idle(void);

static void *work(void *unused)
{
    pthread_mutex_lock(&sim_lock);
    for (;;) {
        struct operation *operation = first_startable();
        if (!operation) {
            pthread_cond_wait(&changed, &sim_lock);
        } else if (operation->due > clock_now()) {
            wait_until(operation->due);
        } else {
            idle_workers--;
            keep_a_worker_idle();
            perform(operation);
            idle_workers++;
        }
    }
    return unused;
}

static void keep_a_worker_idle(void)
{
    if (idle_workers > 0)
        return;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL) != 0) {
        complain("cannot start a thread");
        abort();
    }
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    idle_workers++;
}

static void place(struct operation *operation, CUstream stream, CUcontext context)
{
    operation->context = context;
    operation->stream = stream_is_default(stream) ? 0 : stream->id;
    operation->blocking = stream_is_default(stream) || stream->blocking;
}

uint64_t operation_issue(struct operation *operation)
{
    operation->serial = ++last_serial;
    operation->due = clock_now() + DELAY;
    list_append(&queue, &operation->link);
    keep_a_worker_idle();
    pthread_cond_broadcast(&changed);
    return operation->serial;
}

uint64_t stream_add(CUstream stream, CUcontext context, struct operation *operation)
{
    place(operation, stream, context);
    return stream_is_capturing(stream) ? capture_add(stream->capture, operation)
                                       : operation_issue(operation);
}

static struct operation *find_pending(uint64_t serial)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not follow list_remove */
    LIST_FOR_EACH (link, &queue)
        if (OPERATION(link)->serial == serial)
            return OPERATION(link);
    return NULL;
}

bool operation_is_pending(uint64_t serial)
{
    return find_pending(serial) != NULL;
}

/* Something that `operation` has to wait for, and that waits for nothing itself. */
static struct operation *first_obstacle(struct operation *operation)
{
    for (struct list *link = operation->link.previous; link != &queue; link = link->previous)
        if (holds_up(OPERATION(link), operation))
            operation = OPERATION(link);
    return operation;
}

CUresult operation_await(uint64_t serial, CUcontext context)
{
    for (struct operation *awaited; (awaited = find_pending(serial));) {
        struct operation *obstacle = first_obstacle(awaited);
        if (obstacle->running)
            pthread_cond_wait(&changed, &sim_lock);
        else
            perform(obstacle);
    }
    return context->fault;
}

CUresult stream_drain(CUstream stream, CUcontext context)
{
    return operation_await(stream_add(stream, context, operation_after(0)), context);
}

static uint64_t first_serial_of(CUcontext context)
{
    LIST_FOR_EACH (link, &queue)
        if (OPERATION(link)->context == context)
            return OPERATION(link)->serial;
    return UINT64_MAX;
}

CUresult context_drain(CUcontext context)
{
    for (uint64_t last = last_serial, serial; (serial = first_serial_of(context)) <= last;)
        operation_await(serial, context);
    return context->fault;
}

CUresult stream_check(CUstream stream, CUcontext context)
{
    REQUIRE(stream != CU_STREAM_PER_THREAD, NOT_SUPPORTED,
            "the simulator lacks per-thread streams");
    if (stream_is_default(stream))
        return capture_check_stream(stream, context);
    PASS(object_check(stream, OBJECT_STREAM));
    REQUIRE(stream->object.context == context, INVALID_HANDLE,
            "the stream belongs to another context than the current one");
    return capture_check_stream(stream, context);
}

CUresult stream_context(CUstream stream, CUcontext *context)
{
    if (stream_is_default(stream) || stream == CU_STREAM_PER_THREAD) {
        PASS(context_current(context));
        return stream_check(stream, *context);
    }
    PASS(object_check(stream, OBJECT_STREAM));
    *context = stream->object.context;
    return capture_check_stream(stream, *context);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    ENTER_CONTEXT();
    REQUIRE_POINTER(stream);
    REQUIRE(!(flags & ~CU_STREAM_NON_BLOCKING), INVALID_VALUE, "unknown flags %#x", flags);
    *stream = object_new(sizeof **stream, OBJECT_STREAM, context);
    (*stream)->id = stream_new_id();
    (*stream)->blocking = flags == CU_STREAM_DEFAULT;
    return CUDA_SUCCESS;
}

/* The simulated devices have one priority, to which any other is clamped. */
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    (void)priority;
    return cuStreamCreate(stream, flags);
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    ENTER_CONTEXT();
    if (least)
        *least = 0;
    if (greatest)
        *greatest = 0;
    return CUDA_SUCCESS;
}

static CUresult describe(CUstream stream, const void *answer, struct operation *like)
{
    REQUIRE_POINTER(answer);
    CUcontext context;
    if (stream_is_default(stream)) {
        PASS(context_current(&context));
    } else {
        PASS(object_check(stream, OBJECT_STREAM));
        context = stream->object.context;
    }
    place(like, stream, context);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    ENTER();
    struct operation like;
    PASS(describe(stream, context, &like));
    *context = like.context;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream stream, unsigned long long *id)
{
    ENTER();
    struct operation like;
    PASS(describe(stream, id, &like));
    *id = like.stream ? like.stream : ~like.context->id;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream stream, unsigned *flags)
{
    ENTER();
    struct operation like;
    PASS(describe(stream, flags, &like));
    *flags = like.blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream)
{
    ENTER();
    PASS(object_check(stream, OBJECT_STREAM));
    capture_leave(stream);
    object_free(&stream->object);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER();
    CUcontext context;
    PASS(stream_context(stream, &context));
    PASS(capture_check_query(stream));
    return stream_drain(stream, context);
}

CUresult cuStreamQuery(CUstream stream)
{
    ENTER();
    CUcontext context;
    PASS(stream_context(stream, &context));
    PASS(capture_check_query(stream));
    struct operation next = {0};
    place(&next, stream, context);
    LIST_FOR_EACH (link, &queue)
        if (holds_up(OPERATION(link), &next)) {
            wait_until(clock_now() + DELAY); /* the caller polls, and the work needs its CPU */
            return CUDA_ERROR_NOT_READY;
        }
    return CUDA_SUCCESS;
}

static CUresult run_host_function(struct operation *operation)
{
    struct host_function *call = (struct host_function *)operation;
    in_host_function = true;
    call->function(call->argument);
    in_host_function = false;
    return CUDA_SUCCESS;
}

struct operation *host_function_new(CUhostFn function, void *argument)
{
    struct host_function *call = operation_new(sizeof *call, run_host_function);
    call->function = function;
    call->argument = argument;
    return &call->operation;
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *argument)
{
    ENTER();
    REQUIRE_POINTER(function);
    CUcontext context;
    PASS(stream_context(stream, &context));
    stream_add(stream, context, host_function_new(function, argument));
    return CUDA_SUCCESS;
}
