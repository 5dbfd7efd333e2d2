#include "gpu/context.h"

#include "base/memory.h"

static struct gpu_context *contexts;

struct gpu_pointer gpu_describe(const void *address)
{
    struct gpu_pointer pointer = {0};
    unsigned type = 0;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                   CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_BUFFER_ID};
    void *values[] = {&type, &pointer.ordinal, &pointer.context, &pointer.buffer_id};
    if (driver.cuPointerGetAttributes(COUNT_OF(names), names, values, (CUdeviceptr)address) !=
        CUDA_SUCCESS)
        return (struct gpu_pointer){0};
    pointer.on_device = type == CU_MEMORYTYPE_DEVICE;
    return pointer;
}

static enum status create_handles(struct gpu_context *context)
{
    TRY(DRIVER(cuStreamCreate, &context->stream, CU_STREAM_DEFAULT));
    enum status status = DRIVER(cuEventCreate, &context->event, CU_EVENT_DISABLE_TIMING);
    if (status != OK)
        driver.cuStreamDestroy(context->stream);
    return status;
}

static enum status add_context(struct gpu_context fresh, struct gpu_context **context)
{
    CUdevice device;
    TRY(DRIVER(cuDeviceGet, &device, fresh.ordinal));
    TRY(DRIVER(cuDeviceGetUuid, &fresh.gpu, device));
    TRY(gpu_enter(&fresh));
    enum status status = create_handles(&fresh);
    gpu_leave();
    TRY(status);
    fresh.next = contexts;
    *context = contexts = memory_clone(&fresh, sizeof fresh);
    return OK;
}

static enum status find_context(CUcontext handle, int ordinal, struct gpu_context **context)
{
    struct gpu_context wanted = {.handle = handle, .ordinal = ordinal};
    TRY(DRIVER(cuCtxGetId, handle, &wanted.id));
    for (*context = contexts; *context; *context = (*context)->next)
        if ((*context)->id == wanted.id)
            return OK;
    return add_context(wanted, context);
}

/* Retains it for good: a release could destroy it, and our stream with it, at every call. */
static enum status find_primary_context(int ordinal, struct gpu_context **context)
{
    unsigned long long id;
    for (*context = contexts; *context; *context = (*context)->next)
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
                            : find_primary_context(pointer->ordinal, context);
}

enum status gpu_follow_default_stream(const struct gpu_context *context, CUstream stream)
{
    TRY(DRIVER(cuEventRecord, context->event, context->stream));
    return DRIVER(cuStreamWaitEvent, stream, context->event, 0);
}
