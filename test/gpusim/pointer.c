/* What the driver tells of an address. */
#include "gpusim/sim.h"

/* Their addresses are the handles of the devices' pools. */
static char pools[MAX_GPUS];

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *bytes, CUdeviceptr address)
{
    ENTER_CONTEXT();
    const struct region *region = region_at(address);
    if (!region)
        return CUDA_ERROR_NOT_FOUND;
    if (base)
        *base = region->address;
    if (bytes)
        *bytes = region->bytes;
    return CUDA_SUCCESS;
}

/* With no region, gives the attribute's null value. */
static CUresult describe(const struct region *region, CUdeviceptr address,
                         CUpointer_attribute attribute, void *value)
{
    REQUIRE_POINTER(value);
    const struct region known = region ? *region : (struct region){0};
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)value = known.kind == REGION_POOL ? NULL : known.context;
        break;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        *(void **)value = known.kind == REGION_POOL ? &pools[known.home] : NULL;
        break;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        *(unsigned *)value = region && known.kind == REGION_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)value = !region                  ? 0
                             : region_is_host(region) ? CU_MEMORYTYPE_HOST
                                                      : CU_MEMORYTYPE_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        *(CUdeviceptr *)value = region ? address : 0;
        break;
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        *(void **)value = region && !known.header ? (void *)address : NULL;
        break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        *(unsigned long long *)value = known.id;
        break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)value = known.kind == REGION_MANAGED;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)value = region ? known.context->device : CU_DEVICE_INVALID;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *(CUdeviceptr *)value = known.address;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        *(size_t *)value = known.bytes;
        break;
    default:
        return REJECT(NOT_SUPPORTED, "the simulator lacks attribute %d", attribute);
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    ENTER();
    const struct region *region = region_at(address);
    return region ? describe(region, address, attribute, value) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address)
{
    ENTER();
    REQUIRE(count > 0 && attributes && values, INVALID_VALUE, "no attribute is asked for");
    const struct region *region = region_at(address);
    for (unsigned i = 0; i < count; i++)
        PASS(describe(region, address, attributes[i], values[i]));
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                               CUdeviceptr address)
{
    ENTER();
    REQUIRE(value && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && region_at(address),
            INVALID_VALUE, "only SYNC_MEMOPS can be set, and only on an allocation");
    region_at(address)->synchronous = *(const unsigned *)value;
    return CUDA_SUCCESS;
}
