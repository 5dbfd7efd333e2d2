/* Device memory shared between processes: the importer maps part of the exporter's file. */
#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "gpusim/sim.h"

#define HANDLE_MAGIC "gpusim"

struct handle {
    char magic[sizeof HANDLE_MAGIC];
    pid_t process;
    int file;
    int gpu;
    off_t offset;
    size_t bytes;
    unsigned long long id;
};

static_assert(sizeof(struct handle) <= sizeof(CUipcMemHandle), "the handle is too large");

CUresult cuIpcGetMemHandle(CUipcMemHandle *exported, CUdeviceptr address)
{
    ENTER_CONTEXT();
    REQUIRE_POINTER(exported);
    const struct region *region = region_at(address);
    REQUIRE(region && region->kind == REGION_DEVICE && region->address == address, INVALID_VALUE,
            "%#llx is not the start of an allocation by cuMemAlloc", address);
    struct handle handle = {.magic = HANDLE_MAGIC,
                            .process = getpid(),
                            .file = memory_file,
                            .gpu = region->home,
                            .offset = region->offset,
                            .bytes = region->bytes,
                            .id = region->id};
    *exported = (CUipcMemHandle){0};
    memcpy(exported, &handle, sizeof handle);
    return CUDA_SUCCESS;
}

static struct region *find_import(const struct handle *handle)
{
    LIST_FOR_EACH (link, &regions) {
        struct region *region = CONTAINER_OF(link, struct region, link);
        if (region->exporter == handle->process && region->offset == handle->offset)
            return region;
    }
    return NULL;
}

static CUresult import(CUcontext context, const struct handle *handle, struct region **imported)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", handle->process, handle->file);
    int file = open(path, O_RDWR | O_CLOEXEC);
    REQUIRE(file >= 0, INVALID_HANDLE, "cannot reach the exporter's memory at %s: %m", path);
    struct region *region =
        region_map(context, REGION_IMPORTED, file, handle->offset, handle->bytes);
    close(file);
    REQUIRE(region, MAP_FAILED, "the host cannot map %zu bytes", handle->bytes);
    region->header->importers++;
    if (region->header->id != handle->id) {
        region_free(region);
        return REJECT(INVALID_HANDLE, "the exporter has freed that memory");
    }
    region->exporter = handle->process;
    region->home = handle->gpu;
    *imported = region;
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle exported, unsigned flags)
{
    ENTER_CONTEXT();
    REQUIRE_POINTER(address);
    REQUIRE(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, INVALID_VALUE,
            "the flags must be CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS");
    struct handle handle;
    memcpy(&handle, &exported, sizeof handle);
    REQUIRE(!memcmp(handle.magic, HANDLE_MAGIC, sizeof handle.magic), INVALID_HANDLE,
            "that is no handle");
    REQUIRE(handle.process != getpid(), INVALID_CONTEXT, "a process cannot open its own handle");
    if (!setting("GPUSIM_IPC", 1))
        return CUDA_ERROR_INVALID_HANDLE;
    int own = machine.physical[context->device];
    if (handle.gpu != own && !devices_are_peers(own, handle.gpu))
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    PASS(context_drain(context));
    struct region *region = find_import(&handle);
    if (!region)
        PASS(import(context, &handle, &region));
    REQUIRE(region->context == context, INVALID_CONTEXT, "another context has that handle open");
    region->opened++;
    *address = region->address;
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    ENTER_CONTEXT();
    PASS(context_drain(context));
    struct region *region = region_at(address);
    REQUIRE(region && region->kind == REGION_IMPORTED && region->address == address &&
                region->context == context,
            INVALID_VALUE, "this context did not get %#llx from cuIpcOpenMemHandle", address);
    if (--region->opened == 0)
        region_free(region);
    return CUDA_SUCCESS;
}
