/* GPUDirect RDMA. */
#include "gpusim/nic.h"

#include "gpusim/sim.h"

struct held_write {
    struct list link;
    CUdeviceptr address;
    size_t bytes;
    char data[];
};

static struct list held = LIST_INIT(held);

int gpusim_nic_gpu(const void *address)
{
    pthread_mutex_lock(&sim_lock);
    const struct region *region = region_at((CUdeviceptr)address);
    int gpu = region && region->header ? region->context->device : -1;
    pthread_mutex_unlock(&sim_lock);
    return gpu;
}

void *gpusim_nic_view(const void *address, size_t bytes)
{
    pthread_mutex_lock(&sim_lock);
    const struct region *region = region_at((CUdeviceptr)address);
    size_t offset = region ? (CUdeviceptr)address - region->address : 0;
    bool fit = region && region->synchronous && bytes <= region->bytes - offset;
    pthread_mutex_unlock(&sim_lock);
    return fit ? region->data + offset : NULL;
}

void gpusim_nic_write(void *address, const void *data, size_t bytes)
{
    struct held_write *write = sim_new(1, sizeof *write + bytes);
    *write = (struct held_write){.address = (CUdeviceptr)address, .bytes = bytes};
    memcpy(write->data, data, bytes);
    pthread_mutex_lock(&sim_lock);
    list_append(&held, &write->link);
    pthread_mutex_unlock(&sim_lock);
}

CUresult cuFlushGPUDirectRDMAWrites(CUflushGPUDirectRDMAWritesTarget target,
                                    CUflushGPUDirectRDMAWritesScope scope)
{
    ENTER_CONTEXT();
    REQUIRE(target == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX &&
                (scope == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER ||
                 scope == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES),
            INVALID_VALUE, "unknown target %d or scope %d", target, scope);
    LIST_FOR_EACH (link, &held) {
        struct held_write *write = CONTAINER_OF(link, struct held_write, link);
        const struct region *region = region_at(write->address);
        REQUIRE(region, ILLEGAL_ADDRESS, "a NIC has written to memory that is freed");
        if (region->context->device != context->device)
            continue;
        memcpy(region->data + (write->address - region->address), write->data, write->bytes);
        list_remove(link);
        free(write);
    }
    return CUDA_SUCCESS;
}
