/* Allocations. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gpusim/sim.h"

/* Allocations are aligned to this, as documented, and to nothing larger. */
enum { HEADER_BYTES = 256 };

struct list regions = LIST_INIT(regions);
int memory_file = -1;

static size_t used[MAX_GPUS];

static size_t mapped_bytes(size_t bytes)
{
    return round_up(HEADER_BYTES + bytes, getpagesize());
}

struct region *region_at(CUdeviceptr address)
{
    LIST_FOR_EACH (link, &regions) {
        struct region *region = CONTAINER_OF(link, struct region, link);
        if (address - region->address < region->bytes)
            return region;
    }
    return NULL;
}

static struct region *add_region(CUcontext context, enum region_kind kind, void *data, size_t bytes)
{
    static unsigned long long last_id;
    struct region *region = sim_new(1, sizeof *region);
    *region = (struct region){.kind = kind,
                              .context = context,
                              .id = ++last_id,
                              .address = (CUdeviceptr)data,
                              .bytes = bytes,
                              .home = HOST,
                              .data = data};
    list_append(&regions, &region->link);
    return region;
}

struct region *region_map(CUcontext context, enum region_kind kind, int file, off_t offset,
                          size_t bytes)
{
    size_t length = mapped_bytes(bytes);
    char *open = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
    if (open == MAP_FAILED)
        return NULL;
    char *closed = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (closed == MAP_FAILED) {
        munmap(open, length);
        return NULL;
    }
    struct region *region = add_region(context, kind, open + HEADER_BYTES, bytes);
    region->address = (CUdeviceptr)closed + HEADER_BYTES;
    region->header = (struct region_header *)open;
    region->offset = offset;
    return region;
}

void region_free(struct region *region)
{
    size_t length = mapped_bytes(region->bytes);
    if (region->kind == REGION_IMPORTED)
        region->header->importers--;
    if (region->kind == REGION_DEVICE || region->kind == REGION_POOL) {
        used[region->context->device] -= region->bytes;
        region->header->id = 0;
        if (region->header->importers == 0)
            fallocate(memory_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, region->offset,
                      length);
    }
    if (region->header) {
        munmap(region->header, length);
        munmap((char *)region->address - HEADER_BYTES, length);
    } else if (region->kind != REGION_REGISTERED) {
        munmap(region->data, region->bytes);
    }
    list_remove(&region->link);
    free(region);
}

/* Allocation and freeing wait for all that runs in the context, as the driver's may. */
static CUresult settle(CUcontext context)
{
    PASS(capture_check_unsafe());
    return context_drain(context);
}

static CUresult allocate(CUcontext context, enum region_kind kind, CUdeviceptr *address,
                         size_t bytes)
{
    static off_t file_bytes;
    REQUIRE_POINTER(address);
    REQUIRE(bytes > 0, INVALID_VALUE, "the size is 0");
    if (bytes > machine.memory - used[context->device])
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (memory_file < 0)
        memory_file = memfd_create("gpusim", MFD_CLOEXEC);
    struct region *region = NULL;
    if (ftruncate(memory_file, file_bytes + mapped_bytes(bytes)) == 0)
        region = region_map(context, kind, memory_file, file_bytes, bytes);
    REQUIRE(region, OUT_OF_MEMORY, "the host cannot map %zu bytes: %m", bytes);
    file_bytes += mapped_bytes(bytes);
    used[context->device] += bytes;
    region->header->id = region->id;
    memset(region->data, POISON, bytes);
    region->home = machine.physical[context->device];
    *address = region->address;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    ENTER_CONTEXT();
    PASS(settle(context));
    return allocate(context, REGION_DEVICE, address, bytes);
}

/* A pool's memory comes and goes in the order of a stream. */
struct pool_step {
    struct operation operation;
    CUdeviceptr address;
    bool frees;
};

static CUresult run_pool_step(struct operation *operation)
{
    const struct pool_step *step = (struct pool_step *)operation;
    pthread_mutex_lock(&sim_lock);
    struct region *region = region_at(step->address);
    if (region && step->frees)
        region_free(region);
    else if (region)
        memset(region->data, POISON, region->bytes);
    pthread_mutex_unlock(&sim_lock);
    REQUIRE(region, ILLEGAL_ADDRESS, "%#llx was freed out of its stream's order", step->address);
    return CUDA_SUCCESS;
}

static CUresult check_pool_stream(CUstream stream, CUcontext context)
{
    PASS(stream_check(stream, context));
    REQUIRE(!stream_is_capturing(stream), NOT_SUPPORTED, "the simulator lacks memory in graphs");
    return CUDA_SUCCESS;
}

static void add_pool_step(CUstream stream, CUcontext context, CUdeviceptr address, bool frees)
{
    struct pool_step *step = operation_new(sizeof *step, run_pool_step);
    step->address = address;
    step->frees = frees;
    stream_add(stream, context, &step->operation);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    ENTER_CONTEXT();
    PASS(check_pool_stream(stream, context));
    PASS(allocate(context, REGION_POOL, address, bytes));
    add_pool_step(stream, context, *address, false);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    ENTER_CONTEXT();
    PASS(check_pool_stream(stream, context));
    const struct region *region = region_at(address);
    REQUIRE(region && region->address == address && region->kind == REGION_POOL, INVALID_VALUE,
            "%#llx is not the start of an allocation by cuMemAllocAsync", address);
    add_pool_step(stream, context, address, true);
    return CUDA_SUCCESS;
}

static CUresult allocate_on_host(CUcontext context, enum region_kind kind, void **address,
                                 size_t bytes)
{
    REQUIRE_POINTER(address);
    REQUIRE(bytes > 0, INVALID_VALUE, "the size is 0");
    PASS(settle(context));
    void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    add_region(context, kind, memset(data, POISON, bytes), bytes);
    *address = data;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    ENTER_CONTEXT();
    REQUIRE_POINTER(address);
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST, INVALID_VALUE,
            "unknown flags %#x", flags);
    void *data;
    PASS(allocate_on_host(context, REGION_MANAGED, &data, bytes));
    *address = (CUdeviceptr)data;
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags)
{
    ENTER_CONTEXT();
    unsigned known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    REQUIRE(!(flags & ~known), INVALID_VALUE, "unknown flags %#x", flags);
    return allocate_on_host(context, REGION_PINNED, address, bytes);
}

CUresult cuMemAllocHost(void **address, size_t bytes)
{
    ENTER_CONTEXT();
    return allocate_on_host(context, REGION_PINNED, address, bytes);
}

CUresult cuMemHostRegister(void *address, size_t bytes, unsigned flags)
{
    (void)flags;
    ENTER_CONTEXT();
    REQUIRE(address && bytes > 0, INVALID_VALUE, "the range is empty");
    PASS(settle(context));
    CUdeviceptr start = (CUdeviceptr)address;
    LIST_FOR_EACH (link, &regions) {
        const struct region *region = CONTAINER_OF(link, struct region, link);
        REQUIRE(start >= region->address + region->bytes || region->address >= start + bytes,
                HOST_MEMORY_ALREADY_REGISTERED, "the driver already knows part of the range");
    }
    add_region(context, REGION_REGISTERED, address, bytes);
    return CUDA_SUCCESS;
}

/* `kinds` has a bit for each kind of region that the entry point frees. */
static CUresult release(CUcontext context, CUdeviceptr address, unsigned kinds)
{
    PASS(settle(context));
    struct region *region = region_at(address);
    REQUIRE(region && region->address == address && kinds >> region->kind & 1, INVALID_VALUE,
            "%#llx is not the start of an allocation of the right kind", address);
    REQUIRE(!region->header || region->header->importers == 0, INVALID_VALUE,
            "another process still has %#llx open", address);
    if (region->context != context)
        context_drain(region->context);
    region_free(region);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address)
{
    ENTER_CONTEXT();
    unsigned kinds = 1 << REGION_DEVICE | 1 << REGION_POOL | 1 << REGION_MANAGED;
    return address ? release(context, address, kinds) : CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *address)
{
    ENTER_CONTEXT();
    return address ? release(context, (CUdeviceptr)address, 1 << REGION_PINNED) : CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *address)
{
    ENTER_CONTEXT();
    return release(context, (CUdeviceptr)address, 1 << REGION_REGISTERED);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *on_device, void *address, unsigned flags)
{
    ENTER_CONTEXT();
    REQUIRE_POINTER(on_device);
    REQUIRE(flags == 0, INVALID_VALUE, "the flags must be 0");
    const struct region *region = region_at((CUdeviceptr)address);
    REQUIRE(region && region_is_host(region), INVALID_VALUE, "%p is not pinned memory", address);
    *on_device = (CUdeviceptr)address;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    ENTER_CONTEXT();
    if (free_bytes)
        *free_bytes = machine.memory - used[context->device];
    if (total_bytes)
        *total_bytes = machine.memory;
    return CUDA_SUCCESS;
}
