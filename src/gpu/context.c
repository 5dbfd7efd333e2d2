#include "gpu/context.h"

#include "base/memory.h"

struct gpu_context *gpu_contexts;
bool gpu_some_wait_at_entry;
bool (*gpu_awaits_others)(void);

struct gpu_visit gpu_enter(const struct gpu_context *context)
{
    struct gpu_visit visit = {DRIVER(cuCtxPushCurrent, context->handle),
                              CU_STREAM_CAPTURE_MODE_RELAXED};
    if (visit.status == OK)
        driver.cuThreadExchangeStreamCaptureMode(&visit.mode);
    return visit;
}

void gpu_leave(struct gpu_visit *visit)
{
    if (visit->status != OK)
        return;
    CUcontext left;
    driver.cuThreadExchangeStreamCaptureMode(&visit->mode);
    driver.cuCtxPopCurrent(&left);
}

static enum status create_handles(struct gpu_context *context)
{
    GPU_ENTER(context);
    TRY(DRIVER(cuStreamCreate, &context->follower, CU_STREAM_DEFAULT));
    enum status status = DRIVER(cuEventCreate, &context->event, CU_EVENT_DISABLE_TIMING);
    if (status != OK)
        driver.cuStreamDestroy(context->follower);
    return status;
}

static enum status add_context(struct gpu_context fresh, struct gpu_context **context)
{
    CUdevice device;
    int ordering;
    TRY(DRIVER(cuDeviceGet, &device, fresh.ordinal));
    TRY(DRIVER(cuDeviceGetUuid, &fresh.gpu, device));
    TRY(DRIVER(cuDeviceGetAttribute, &ordering, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING,
               device));
    fresh.needs_flush = ordering < CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
    TRY(create_handles(&fresh));
    fresh.next = gpu_contexts;
    *context = gpu_contexts = memory_clone(&fresh, sizeof fresh);
    return OK;
}

static enum status find_context(CUcontext handle, int ordinal, struct gpu_context **context)
{
    struct gpu_context wanted = {.handle = handle, .ordinal = ordinal};
    TRY(DRIVER(cuCtxGetId, handle, &wanted.id));
    for (*context = gpu_contexts; *context; *context = (*context)->next)
        if ((*context)->id == wanted.id)
            return OK;
    return add_context(wanted, context);
}

/* Retains it for good: a release could destroy it, and our stream with it, at every call. */
enum status gpu_primary_context(int ordinal, struct gpu_context **context)
{
    unsigned long long id;
    for (*context = gpu_contexts; *context; *context = (*context)->next)
        if ((*context)->retained && (*context)->ordinal == ordinal &&
            driver.cuCtxGetId((*context)->handle, &id) == CUDA_SUCCESS && id == (*context)->id)
            return OK;
    CUdevice device;
    CUcontext handle;
    TRY(DRIVER(cuDeviceGet, &device, ordinal));
    TRY(DRIVER(cuDevicePrimaryCtxRetain, &handle, device));
    TRY(find_context(handle, ordinal, context));
    (*context)->retained = true;
    return OK;
}

enum status gpu_context_of(const struct gpu_pointer *pointer, struct gpu_context **context)
{
    return pointer->context ? find_context(pointer->context, pointer->ordinal, context)
                            : gpu_primary_context(pointer->ordinal, context);
}

enum status gpu_context_at(const void *address, struct gpu_context **context)
{
    struct gpu_pointer pointer = gpu_describe(address);
    if (!pointer.on_device)
        return fail(ERR_BUFFER, "%p is no longer device memory: was it freed too early?", address);
    return gpu_context_of(&pointer, context);
}

enum status gpu_context_of_stream(CUstream stream, struct gpu_context **context)
{
    struct gpu_context bare = {0};
    if (DRIVER(cuStreamGetCtx, stream, &bare.handle) != OK)
        return fail(ERR_ARG, "the stream has no CUDA context: %s", status_message());
    GPU_ENTER(&bare);
    TRY(DRIVER(cuCtxGetDevice, &bare.ordinal));
    return find_context(bare.handle, bare.ordinal, context);
}

enum status gpu_follow_default_stream(const struct gpu_context *context, CUstream stream)
{
    TRY(DRIVER(cuEventRecord, context->event, context->follower));
    return DRIVER(cuStreamWaitEvent, stream, context->event, 0);
}

enum status gpu_await_default_stream(const struct gpu_context *context)
{
    GPU_ENTER(context);
    TRY(DRIVER(cuEventRecord, context->event, context->follower));
    if (context->waits_at_entry)
        return UNLOCKED(DRIVER(cuEventSynchronize, context->event));
    return DRIVER(cuEventSynchronize, context->event);
}

enum status gpu_wait_at_entry(struct gpu_context *context)
{
    if (context->waits_at_entry)
        return OK;
    if (!context->loner)
        TRY(DRIVER(cuStreamCreate, &context->loner, CU_STREAM_NON_BLOCKING));
    TRY(gpu_follow_default_stream(context, context->loner));
    context->waits_at_entry = gpu_some_wait_at_entry = true;
    return OK;
}

enum status gpu_flush_nic_writes(const struct gpu_context *context)
{
    if (!context->needs_flush)
        return OK;
    GPU_ENTER(context);
    return DRIVER(cuFlushGPUDirectRDMAWrites, CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
                  CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER);
}
