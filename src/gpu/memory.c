#include "gpu/memory.h"

#include <string.h>

#include "gpu/context.h"

_Thread_local bool gpu_call_is_enqueued;

struct gpu_pointer gpu_describe(const void *address)
{
    struct gpu_pointer pointer = {0};
    unsigned type = 0, managed = 0;
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_CONTEXT,
        CU_POINTER_ATTRIBUTE_BUFFER_ID,      CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {
        &type,          &managed,      &pointer.ordinal, &pointer.context, &pointer.buffer_id,
        &pointer.start, &pointer.bytes};
    if (driver.cuPointerGetAttributes(COUNT_OF(names), names, values, (CUdeviceptr)address) !=
            CUDA_SUCCESS ||
        type == 0)
        return (struct gpu_pointer){0};
    pointer.on_device = type == CU_MEMORYTYPE_DEVICE;
    pointer.managed = managed;
    return pointer;
}

/* The driver refuses this for memory from the virtual memory API, which has no such copies. */
void gpu_share_with_nic(const struct gpu_pointer *pointer)
{
    driver.cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, pointer->start);
}

/* A driver that fails here will fail the call's copies too, which say so. */
static void wait_at_entry(const void *address)
{
    struct gpu_context *context;
    if (gpu_context_at(address, &context) == OK && context->waits_at_entry)
        (void)gpu_await_default_stream(context);
}

enum memory_kind gpu_query_memory_kind(const void *address)
{
    if (!driver_present())
        return MEMORY_HOST;
    /* This fails until the application has initialised the driver; then nothing is on a device. */
    unsigned type = 0;
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    void *value = &type;
    CUresult result = driver.cuPointerGetAttributes(1, &name, &value, (CUdeviceptr)address);
    if (result != CUDA_SUCCESS || type != CU_MEMORYTYPE_DEVICE)
        return MEMORY_HOST;
    if (gpu_some_wait_at_entry && !gpu_call_is_enqueued)
        wait_at_entry(address);
    return MEMORY_DEVICE;
}

static enum status copy_by_device(const struct gpu_pointer *owner, void *to, const void *from,
                                  size_t bytes)
{
    struct gpu_context *context;
    TRY(gpu_context_of(owner, &context));
    GPU_ENTER(context);
    CUstream stream = gpu_copy_stream(context);
    TRY(DRIVER(cuMemcpyAsync, (CUdeviceptr)to, (CUdeviceptr)from, bytes, stream));
    return DRIVER(cuStreamSynchronize, stream);
}

enum status gpu_copy(void *to, const void *from, size_t bytes)
{
    if (bytes == 0)
        return OK;
    struct gpu_pointer owner = {0};
    if (!watch_is_quiet() && driver_present()) {
        owner = gpu_describe(from);
        if (!owner.on_device)
            owner = gpu_describe(to);
    }
    if (!owner.on_device) {
        memcpy(to, from, bytes);
        return OK;
    }
    enum status status = copy_by_device(&owner, to, from, bytes);
    if (status != OK)
        return fail(status, "cannot copy %zu bytes from %p to %p on GPU %d: %s", bytes, from, to,
                    owner.ordinal, status_message());
    return OK;
}
