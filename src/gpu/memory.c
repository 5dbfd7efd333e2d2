#include "gpu/memory.h"

#include <string.h>

#include "gpu/context.h"

enum memory_kind gpu_query_memory_kind(const void *address)
{
    if (!driver_present())
        return MEMORY_HOST;
    /* This fails until the application has initialised the driver; then nothing is on a device. */
    unsigned type = 0;
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    void *value = &type;
    CUresult result = driver.cuPointerGetAttributes(1, &name, &value, (CUdeviceptr)address);
    return result == CUDA_SUCCESS && type == CU_MEMORYTYPE_DEVICE ? MEMORY_DEVICE : MEMORY_HOST;
}

static enum status copy_in_stream(CUstream stream, void *to, const void *from, size_t bytes)
{
    TRY(DRIVER(cuMemcpyAsync, (CUdeviceptr)to, (CUdeviceptr)from, bytes, stream));
    return DRIVER(cuStreamSynchronize, stream);
}

static enum status copy_by_device(const struct gpu_pointer *owner, void *to, const void *from,
                                  size_t bytes)
{
    struct gpu_context *context;
    TRY(gpu_context_of(owner, &context));
    TRY(gpu_enter(context));
    enum status status = copy_in_stream(context->stream, to, from, bytes);
    gpu_leave();
    return status;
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
