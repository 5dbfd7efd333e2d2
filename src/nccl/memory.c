/* Allocation and registration. Kernels exchange through Plait's own memory, so a buffer needs no
 * registration: one is only checked and remembered. */
#include "base/memory.h"
#include "base/handle.h"
#include "base/lock.h"
#include "gpu/driver.h"
#include "gpu/memory.h"
#include "nccl/bodies.h"
#include "nccl/comm.h"

struct registration {
    uintptr_t comm;
    void *buffer;
};

enum status nccl_mem_alloc(void **address, size_t bytes)
{
    struct gpu_context *context;
    CUdeviceptr made = 0;
    TRY(nccl_find_context(-1, &context));
    GPU_ENTER(context);
    TRY(bytes ? UNLOCKED(DRIVER(cuMemAlloc, &made, bytes)) : OK);
    *address = (void *)made;
    return OK;
}

enum status nccl_mem_free(void *buffer)
{
    struct gpu_context *context;
    if (!buffer)
        return OK;
    TRY(nccl_find_context(-1, &context));
    TRY(gpu_context_at(buffer, &context));
    GPU_ENTER(context);
    return UNLOCKED(DRIVER(cuMemFree, (CUdeviceptr)buffer));
}

enum status nccl_comm_register(struct nccl_comm *comm, void *buffer, size_t bytes, void **handle)
{
    if (!bytes || !gpu_describe(buffer).on_device ||
        !gpu_describe((char *)buffer + bytes - 1).on_device)
        return fail(ERR_ARG, "the %zu bytes at %p are not device memory", bytes, buffer);
    struct registration entry = {comm->handle, buffer};
    *handle = (void *)handle_new(HANDLE_NCCL_MEMORY, memory_clone(&entry, sizeof entry));
    return OK;
}

static enum status find(const struct nccl_comm *comm, const void *handle,
                        struct registration **entry)
{
    *entry = handle_find(HANDLE_NCCL_MEMORY, (uintptr_t)handle);
    if (!*entry || (*entry)->comm != comm->handle)
        return fail(ERR_ARG, "%p is not a registration with this communicator", handle);
    return OK;
}

enum status nccl_comm_deregister(struct nccl_comm *comm, void *handle)
{
    struct registration *entry;
    if (!handle)
        return OK;
    TRY(find(comm, handle, &entry));
    handle_free((uintptr_t)handle);
    free(entry);
    return OK;
}

enum status nccl_comm_window_register(struct nccl_comm *comm, void *buffer, size_t bytes,
                                      ncclWindow_t *window, int flags UNUSED)
{
    return nccl_comm_register(comm, buffer, bytes, (void **)window);
}

enum status nccl_comm_window_deregister(struct nccl_comm *comm, ncclWindow_t window)
{
    return nccl_comm_deregister(comm, window);
}

enum status nccl_win_get_user_ptr(struct nccl_comm *comm, ncclWindow_t window, void **address)
{
    struct registration *entry;
    TRY(find(comm, window, &entry));
    *address = entry->buffer;
    return OK;
}
