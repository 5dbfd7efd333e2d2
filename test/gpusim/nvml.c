/* A stand-in for libnvidia-ml.so.1. Not every toolkit has nvml.h, so its types are restated here.
 * Like the real one, it ignores CUDA_VISIBLE_DEVICES. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/compiler.h"
#include "gpusim/hardware.h"

enum result {
    SUCCESS = 0,
    UNINITIALIZED = 1,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
};

enum { ANCESTOR_SELF = 0, ANCESTOR_SWITCH = 10, ANCESTOR_HOST_BRIDGE = 30, ANCESTOR_SYSTEM = 50 };
enum { P2P_INDEX_NVLINK = 2, P2P_INDICES = 5, P2P_OK = 0, P2P_NOT_SUPPORTED = 5 };
enum { REMOTE_GPU = 0, REMOTE_SWITCH = 2, NVLINK_CAPABILITIES = 6, NVLINK_COUNTERS = 5 };
enum { SWITCHES = 4, FIRST_SWITCH_BUS = 0xc0, H100_ID = 0x233010de, NVSWITCH_ID = 0x22a310de };

struct pci_info {
    char short_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
};

struct handle {
    int gpu;
};

/* Those of GPUs, and then those of slices. */
static struct handle handles[2 * MAX_GPUS];
static atomic_int users;

#define ENTRY(name, ...)                  \
    EXPORT enum result name(__VA_ARGS__); \
    enum result name(__VA_ARGS__)

#define NEED(condition)              \
    do {                             \
        if (users == 0)              \
            return UNINITIALIZED;    \
        if (!(condition))            \
            return INVALID_ARGUMENT; \
    } while (0)

static bool is_gpu(const struct handle *device)
{
    return device >= handles && device < handles + hardware.gpus;
}

static bool is_slice(const struct handle *device)
{
    return hardware.mig && device >= handles + MAX_GPUS &&
           device < handles + MAX_GPUS + hardware.devices;
}

ENTRY(nvmlInit_v2, void)
{
    if (!setting("GPUSIM_NVML", 1))
        return DRIVER_NOT_LOADED;
    hardware_load();
    for (int i = 0; i < MAX_GPUS; i++) {
        handles[i].gpu = i;
        handles[MAX_GPUS + i].gpu = gpu_of(i);
    }
    users++;
    return SUCCESS;
}

ENTRY(nvmlShutdown, void)
{
    NEED(true);
    users--;
    return SUCCESS;
}

EXPORT const char *nvmlErrorString(enum result result);
const char *nvmlErrorString(enum result result)
{
    static const char *const texts[] = {
        [SUCCESS] = "Success",
        [UNINITIALIZED] = "Uninitialized",
        [INVALID_ARGUMENT] = "Invalid Argument",
        [NOT_SUPPORTED] = "Not Supported",
        [NOT_FOUND] = "Not Found",
        [INSUFFICIENT_SIZE] = "Insufficient Size",
        [DRIVER_NOT_LOADED] = "Driver Not Loaded",
    };
    return result < COUNT_OF(texts) && texts[result] ? texts[result] : "Unknown Error";
}

ENTRY(nvmlDeviceGetCount_v2, unsigned *count)
{
    NEED(count);
    *count = hardware.gpus;
    return SUCCESS;
}

ENTRY(nvmlDeviceGetHandleByIndex_v2, unsigned index, struct handle **device)
{
    NEED(device && index < (unsigned)hardware.gpus);
    *device = &handles[index];
    return SUCCESS;
}

ENTRY(nvmlDeviceGetHandleByPciBusId_v2, const char *bus_id, struct handle **device)
{
    NEED(bus_id && device);
    int gpu = gpu_at(bus_id);
    if (gpu < 0)
        return NOT_FOUND;
    *device = &handles[gpu];
    return SUCCESS;
}

static enum result give_text(char *to, unsigned room, const char *text)
{
    return (unsigned)snprintf(to, room, "%s", text) < room ? SUCCESS : INSUFFICIENT_SIZE;
}

ENTRY(nvmlDeviceGetUUID, struct handle *device, char *uuid, unsigned room)
{
    NEED((is_gpu(device) || is_slice(device)) && uuid);
    char text[UUID_TEXT_BYTES];
    uuid_text((device - handles) % MAX_GPUS, is_slice(device), text);
    return give_text(uuid, room, text);
}

ENTRY(nvmlDeviceGetHandleByUUID, const char *uuid, struct handle **device)
{
    NEED(uuid && device);
    char text[UUID_TEXT_BYTES];
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        if (nvmlDeviceGetUUID(&handles[i], text, sizeof text) == SUCCESS && !strcmp(text, uuid)) {
            *device = &handles[i];
            return SUCCESS;
        }
    return NOT_FOUND;
}

ENTRY(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, struct handle *slice, struct handle **device)
{
    NEED(is_slice(slice) && device);
    *device = &handles[slice->gpu];
    return SUCCESS;
}

ENTRY(nvmlDeviceGetName, struct handle *device, char *name, unsigned room)
{
    NEED((is_gpu(device) || is_slice(device)) && name);
    return give_text(name, room, "Simulated GPU (gpusim)");
}

#define NUMBER(name, value)                              \
    ENTRY(name, struct handle *device, unsigned *number) \
    {                                                    \
        NEED(is_gpu(device) && number);                  \
        *number = value;                                 \
        return SUCCESS;                                  \
    }

NUMBER(nvmlDeviceGetIndex, device->gpu)
NUMBER(nvmlDeviceGetMaxPcieLinkGeneration, hardware.topology == TOPOLOGY_NVSWITCH ? 5 : 4)
NUMBER(nvmlDeviceGetMaxPcieLinkWidth, 16)
NUMBER(nvmlDeviceGetCurrPcieLinkWidth, 16)

ENTRY(nvmlDeviceGetCudaComputeCapability, struct handle *device, int *major, int *minor)
{
    NEED(is_gpu(device) && major && minor);
    *major = COMPUTE_CAPABILITY / 10;
    *minor = COMPUTE_CAPABILITY % 10;
    return SUCCESS;
}

ENTRY(nvmlDeviceGetMigMode, struct handle *device, unsigned *current, unsigned *pending)
{
    NEED(is_gpu(device) && current && pending);
    *current = *pending = hardware.mig;
    return SUCCESS;
}

/* The GPUs share out the CPUs in order. */
ENTRY(nvmlDeviceGetCpuAffinity, struct handle *device, unsigned words, unsigned long *set)
{
    NEED(is_gpu(device) && words > 0 && set);
    size_t cpus = sysconf(_SC_NPROCESSORS_CONF), bits = 8 * sizeof *set;
    size_t first = device->gpu * cpus / hardware.gpus;
    size_t end = MAX((device->gpu + 1) * cpus / hardware.gpus, first + 1);
    memset(set, 0, words * sizeof *set);
    for (size_t cpu = first; cpu < MIN(end, words * bits); cpu++)
        set[cpu / bits] |= 1UL << cpu % bits;
    return SUCCESS;
}

static enum result describe_bus(struct pci_info *pci, unsigned char bus, unsigned device_id)
{
    *pci = (struct pci_info){.bus = bus, .device_id = device_id};
    snprintf(pci->short_bus_id, sizeof pci->short_bus_id, "0000:%02X:00.0", bus);
    snprintf(pci->bus_id, sizeof pci->bus_id, "00000000:%02X:00.0", bus);
    return SUCCESS;
}

ENTRY(nvmlDeviceGetPciInfo_v3, struct handle *device, struct pci_info *pci)
{
    NEED(is_gpu(device) && pci);
    return describe_bus(pci, pci_bus_of(device->gpu), H100_ID);
}

/* Only the state of a link that is down can be asked. */
static enum result find_end(struct handle *device, unsigned link, const void *answer, int *end)
{
    NEED(is_gpu(device) && link < MAX_NVLINKS && answer);
    *end = nvlink_end(device->gpu, (int)link);
    return *end == TO_NOTHING ? NOT_SUPPORTED : SUCCESS;
}

ENTRY(nvmlDeviceGetNvLinkState, struct handle *device, unsigned link, unsigned *active)
{
    NEED(is_gpu(device) && link < MAX_NVLINKS && active);
    if ((int)link >= nvlinks_per_gpu())
        return NOT_SUPPORTED;
    *active = nvlink_end(device->gpu, (int)link) != TO_NOTHING;
    return SUCCESS;
}

/* GPUSIM_LINK_ERRORS is GPU:LINK:COUNTER:COUNT. */
ENTRY(nvmlDeviceGetNvLinkErrorCounter, struct handle *device, unsigned link, unsigned counter,
      unsigned long long *count)
{
    NEED(is_gpu(device) && link < MAX_NVLINKS && counter < NVLINK_COUNTERS && count);
    if ((int)link >= nvlinks_per_gpu())
        return NOT_SUPPORTED;
    const char *faulty = getenv("GPUSIM_LINK_ERRORS");
    char ours[48];
    int length = snprintf(ours, sizeof ours, "%d:%u:%u:", device->gpu, link, counter);
    *count = faulty && !strncmp(faulty, ours, length) ? strtoull(faulty + length, NULL, 10) : 0;
    return SUCCESS;
}

ENTRY(nvmlDeviceGetNvLinkVersion, struct handle *device, unsigned link, unsigned *version)
{
    int end;
    enum result result = find_end(device, link, version, &end);
    if (result == SUCCESS)
        *version = end == TO_SWITCH ? 4 : 2;
    return result;
}

ENTRY(nvmlDeviceGetNvLinkCapability, struct handle *device, unsigned link, unsigned capability,
      unsigned *has)
{
    NEED(is_gpu(device) && link < MAX_NVLINKS && capability < NVLINK_CAPABILITIES && has);
    if ((int)link >= nvlinks_per_gpu())
        return NOT_SUPPORTED;
    *has = true;
    return SUCCESS;
}

ENTRY(nvmlDeviceGetNvLinkRemoteDeviceType, struct handle *device, unsigned link, unsigned *type)
{
    int end;
    enum result result = find_end(device, link, type, &end);
    if (result == SUCCESS)
        *type = end == TO_SWITCH ? REMOTE_SWITCH : REMOTE_GPU;
    return result;
}

ENTRY(nvmlDeviceGetNvLinkRemotePciInfo_v2, struct handle *device, unsigned link,
      struct pci_info *pci)
{
    int end;
    enum result result = find_end(device, link, pci, &end);
    if (result != SUCCESS)
        return result;
    return end == TO_SWITCH ? describe_bus(pci, FIRST_SWITCH_BUS + link % SWITCHES, NVSWITCH_ID)
                            : describe_bus(pci, pci_bus_of(end), H100_ID);
}

ENTRY(nvmlDeviceGetTopologyCommonAncestor, struct handle *one, struct handle *other,
      unsigned *level)
{
    NEED(is_gpu(one) && is_gpu(other) && level);
    int a = one->gpu, b = other->gpu;
    *level = a == b                                                 ? ANCESTOR_SELF
             : a / GPUS_PER_PCIE_SWITCH == b / GPUS_PER_PCIE_SWITCH ? ANCESTOR_SWITCH
             : a / GPUS_PER_HOST_BRIDGE == b / GPUS_PER_HOST_BRIDGE ? ANCESTOR_HOST_BRIDGE
                                                                    : ANCESTOR_SYSTEM;
    return SUCCESS;
}

ENTRY(nvmlDeviceGetP2PStatus, struct handle *one, struct handle *other, unsigned index,
      unsigned *status)
{
    NEED(is_gpu(one) && is_gpu(other) && index < P2P_INDICES && status);
    bool works = devices_are_peers(one->gpu, other->gpu) &&
                 (index != P2P_INDEX_NVLINK || gpus_share_nvlink(one->gpu, other->gpu));
    *status = works || one == other ? P2P_OK : P2P_NOT_SUPPORTED;
    return SUCCESS;
}
