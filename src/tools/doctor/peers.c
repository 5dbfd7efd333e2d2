/* Whether GPUs reach each other's memory, and processes each other's. The driver is loaded. */
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/param.h"
#include "gpu/ipc.h"
#include "gpu/probe.h"
#include "tools/doctor/parts.h"
#include "tools/output.h"
#include "topo/paths.h"

/* NULL unless NVML knows the device: it may be a MIG slice. */
static const struct host_gpu *find_gpu(int ordinal, CUdevice *device, const struct host_gpu *gpus,
                                       int count)
{
    CUuuid uuid;
    if (DRIVER(cuDeviceGet, device, ordinal) != OK || DRIVER(cuDeviceGetUuid, &uuid, *device) != OK)
        return NULL;
    for (int gpu = 0; gpu < count; gpu++)
        if (!memcmp(gpus[gpu].card.uuid, uuid.bytes, UUID_BYTES))
            return &gpus[gpu];
    return NULL;
}

void examine_peer_access(int visible, const struct host_gpu *gpus, int count)
{
    int pairs = 0, wanted = 0, denied = 0;
    char example[64] = "";
    for (int a = 0; a < visible && driver_present(); a++) {
        CUdevice first, second;
        const struct host_gpu *one = find_gpu(a, &first, gpus, count), *other;
        for (int b = a + 1; one && b < visible; b++) {
            if (!(other = find_gpu(b, &second, gpus, count)))
                continue;
            struct path path = path_between(&one->card, &other->card);
            int can = 0;
            pairs++;
            if (!path_allows_peers(path, params.p2p_level))
                continue;
            wanted++;
            if ((DRIVER(cuDeviceCanAccessPeer, &can, first, second) != OK || !can) && !denied++)
                snprintf(example, sizeof example, "GPUs %d and %d (%s)", (int)(one - gpus),
                         (int)(other - gpus), distance_name(path.distance));
        }
    }
    if (denied)
        note_finding(
            LEVEL_WARNING, TOPIC_GPUS,
            "See `nvidia-smi topo -p2p r`. The usual causes are an IOMMU or ACS, a virtual "
            "machine, a stopped fabric manager, and cards made without it.",
            "peer access is denied to %d of %d near pairs, such as %s, so their data goes "
            "through the host",
            denied, wanted, example);
    else if (pairs)
        note_ok(TOPIC_GPUS, "peer access for %d of %d pair%s%s", wanted, pairs, plural(pairs),
                wanted < pairs ? "; the others are beyond PLAIT_P2P_LEVEL" : "");
}

static enum status enter_first_gpu(void)
{
    CUdevice device;
    CUcontext context;
    if (!driver_present())
        return fail(ERR_OTHER, "the driver lacks functions that Plait needs");
    TRY(DRIVER(cuDeviceGet, &device, 0));
    TRY(DRIVER(cuDevicePrimaryCtxRetain, &context, device));
    return DRIVER(cuCtxPushCurrent, context);
}

/* A process cannot open its own handle. */
static enum status lend_to_child(CUdeviceptr *address)
{
    CUipcMemHandle handle;
    char *output;
    int exit_status;
    TRY(ipc_export(1, address, &handle));
    TRY(child_run((char *[]){"/proc/self/exe", "doctor", IMPORT_OPTION, NULL}, &handle,
                  sizeof handle, &output, &exit_status));
    enum status status = exit_status ? fail(ERR_OTHER, "%.400s", output) : OK;
    free(output);
    return status;
}

void examine_ipc(void)
{
    CUdeviceptr address = 0;
    CUcontext context;
    if (enter_first_gpu() != OK) {
        note_finding(LEVEL_ERROR, TOPIC_GPUS,
                     "See `nvidia-smi` for its state, its compute mode and who holds its memory.",
                     "the first GPU cannot be opened: %s", status_message());
        return;
    }
    if (lend_to_child(&address) == OK)
        note_ok(TOPIC_GPUS, "processes can share device memory (CUDA IPC)");
    else
        note_finding(LEVEL_WARNING, TOPIC_GPUS,
                     "Give containers `--ipc=host --pid=host`, and let each rank see all of the "
                     "job's GPUs (`srun --gpu-bind=none`).",
                     "processes cannot share device memory (CUDA IPC), so data goes through the "
                     "host: %s",
                     status_message());
    if (address)
        driver.cuMemFree(address);
    driver.cuCtxPopCurrent(&context);
}

static enum status import_from_input(void)
{
    CUipcMemHandle handle;
    CUdeviceptr address;
    if (read(STDIN_FILENO, &handle, sizeof handle) != sizeof handle)
        return fail(ERR_ARG, "there is no handle on standard input");
    struct gpu_support support = gpu_probe();
    if (!support.count)
        return fail(ERR_OTHER, "%s", support.why_not);
    TRY(enter_first_gpu());
    TRY(ipc_import(handle, &address));
    return DRIVER(cuIpcCloseMemHandle, address);
}

int import_ipc_handle(void)
{
    if (import_from_input() == OK)
        return 0;
    fputs(status_message(), stdout);
    return 1;
}
