#include "gpu/nvml.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* Not every toolkit has nvml.h. These parts of its ABI are fixed by their version suffixes. */
typedef struct nvml_device *device;
struct pci_info {
    char short_name[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char name[32];
};
enum { NVML_OK = 0, REMOTE_SWITCH = 2 };
enum { COUNT_REPLAYS, COUNT_RECOVERIES, COUNT_BAD_FLITS, COUNT_BAD_DATA, COUNTERS };
enum { ONE_SWITCH = 10, SEVERAL_SWITCHES = 20, ONE_CPU = 40 };

#define NVML_FUNCTIONS(X)                                                       \
    X(Init_v2, void)                                                            \
    X(Shutdown, void)                                                           \
    X(DeviceGetCount_v2, unsigned *)                                            \
    X(DeviceGetHandleByIndex_v2, unsigned, device *)                            \
    X(DeviceGetUUID, device, char *, unsigned)                                  \
    X(DeviceGetName, device, char *, unsigned)                                  \
    X(DeviceGetPciInfo_v3, device, struct pci_info *)                           \
    X(DeviceGetCudaComputeCapability, device, int *, int *)                     \
    X(DeviceGetMigMode, device, unsigned *, unsigned *)                         \
    X(DeviceGetCpuAffinity, device, unsigned, void *)                           \
    X(DeviceGetMaxPcieLinkGeneration, device, unsigned *)                       \
    X(DeviceGetMaxPcieLinkWidth, device, unsigned *)                            \
    X(DeviceGetTopologyCommonAncestor, device, device, int *)                   \
    X(DeviceGetNvLinkErrorCounter, device, unsigned, int, unsigned long long *) \
    X(DeviceGetNvLinkState, device, unsigned, int *)                            \
    X(DeviceGetNvLinkRemotePciInfo_v2, device, unsigned, struct pci_info *)     \
    X(DeviceGetNvLinkRemoteDeviceType, device, unsigned, int *)

struct nvml {
#define X(name, ...) int (*name)(__VA_ARGS__);
    NVML_FUNCTIONS(X)
#undef X
};

/* Old drivers lack some functions, and virtual machines refuse others. */
#define ANSWERS(function, ...) (nvml->function && nvml->function(__VA_ARGS__) == NVML_OK)

/* "GPU-" and 32 hexadecimal digits, among dashes: the bytes of the CUDA driver's UUID. */
static void parse_uuid(const char *text, uint8_t uuid[UUID_BYTES])
{
    const char *next = strchr(text, '-');
    for (int byte = 0, used; next && byte < UUID_BYTES; byte++, next += used) {
        next += *next == '-';
        if (sscanf(next, "%2hhx%n", &uuid[byte], &used) != 1)
            return;
    }
}

static uint32_t pcie_megabytes(const struct nvml *nvml, device handle)
{
    /* Of one lane, less about a quarter for packet headers. An idle GPU lowers its generation, so
     * we ask for the highest. */
    static const uint32_t LANE[] = {0, 190, 375, 750, 1500, 3000, 6000};
    unsigned generation, lanes;
    if (!ANSWERS(DeviceGetMaxPcieLinkGeneration, handle, &generation) ||
        !ANSWERS(DeviceGetMaxPcieLinkWidth, handle, &lanes))
        return 0;
    return LANE[MIN(generation, COUNT_OF(LANE) - 1)] * lanes;
}

static bool describe(const struct nvml *nvml, device handle, struct host_gpu *gpu)
{
    struct pci_info pci;
    *gpu = (struct host_gpu){.card.known = true};
    if (!ANSWERS(DeviceGetUUID, handle, gpu->uuid, sizeof gpu->uuid) ||
        !ANSWERS(DeviceGetPciInfo_v3, handle, &pci))
        return false;
    parse_uuid(gpu->uuid, gpu->card.uuid);
    gpu->card.address = pci_address(pci.domain, pci.bus, pci.device);
    gpu->card.pcie_megabytes = pcie_megabytes(nvml, handle);
    if (!ANSWERS(DeviceGetName, handle, gpu->name, sizeof gpu->name))
        strcpy(gpu->name, "GPU");
    int major, minor;
    if (ANSWERS(DeviceGetCudaComputeCapability, handle, &major, &minor))
        gpu->card.generation = (uint8_t)major;
    unsigned mode, pending;
    gpu->sliced = ANSWERS(DeviceGetMigMode, handle, &mode, &pending) && mode;
    if (!ANSWERS(DeviceGetCpuAffinity, handle, sizeof gpu->cpus / sizeof(long), &gpu->cpus))
        CPU_ZERO(&gpu->cpus);
    return true;
}

/* Adds it if it is new. NULL if there is no room. */
static struct gpu_neighbour *neighbour_at(struct gpu_card *card, uint64_t address)
{
    for (int each = 0; each < card->neighbour_count; each++)
        if (card->neighbours[each].address == address)
            return &card->neighbours[each];
    if (card->neighbour_count == MAX_HOST_GPUS)
        return NULL;
    struct gpu_neighbour *added = &card->neighbours[card->neighbour_count++];
    *added = (struct gpu_neighbour){.address = address, .pcie_distance = DISTANCE_UNKNOWN};
    return added;
}

static void follow_nvlinks(const struct nvml *nvml, device handle, struct gpu_card *card)
{
    for (unsigned link = 0; link < MAX_NVLINKS; link++) {
        int active, type;
        struct pci_info far;
        if (!ANSWERS(DeviceGetNvLinkState, handle, link, &active))
            continue;
        card->links_up += active != 0;
        card->links_down += !active;
        if (!active)
            continue;
        /* A switch that is hidden from a virtual machine has no address, or one of all ones. */
        if ((ANSWERS(DeviceGetNvLinkRemoteDeviceType, handle, link, &type) &&
             type == REMOTE_SWITCH) ||
            !ANSWERS(DeviceGetNvLinkRemotePciInfo_v2, handle, link, &far) ||
            (far.bus & far.device & 0xff) == 0xff) {
            card->switch_links++;
            continue;
        }
        struct gpu_neighbour *peer =
            neighbour_at(card, pci_address(far.domain, far.bus, far.device));
        if (peer)
            peer->nvlinks++;
    }
}

static struct nvlink_errors count_errors(const struct nvml *nvml, device handle, unsigned link)
{
    unsigned long long counts[COUNTERS] = {0};
    bool known = false;
    for (int counter = 0; counter < COUNTERS; counter++)
        known |= ANSWERS(DeviceGetNvLinkErrorCounter, handle, link, counter, &counts[counter]);
    return (struct nvlink_errors){known, counts[COUNT_REPLAYS], counts[COUNT_RECOVERIES],
                                  counts[COUNT_BAD_FLITS] + counts[COUNT_BAD_DATA]};
}

static enum distance pcie_distance(const struct nvml *nvml, device a, device b)
{
    int level;
    if (!ANSWERS(DeviceGetTopologyCommonAncestor, a, b, &level))
        return DISTANCE_UNKNOWN;
    if (level <= SEVERAL_SWITCHES)
        return level <= ONE_SWITCH ? DISTANCE_PIX : DISTANCE_PXB;
    return level <= ONE_CPU ? DISTANCE_PHB : DISTANCE_SYS;
}

static enum status survey(const struct nvml *nvml, struct host_gpu *gpus, int *count,
                          struct nvlink_errors errors[][MAX_NVLINKS])
{
    unsigned listed;
    if (!ANSWERS(DeviceGetCount_v2, &listed))
        return fail(ERR_OTHER, "NVML cannot count the GPUs");
    if (listed > MAX_HOST_GPUS)
        return fail(ERR_OTHER, "NVML lists %u GPUs, and the limit is %d", listed, MAX_HOST_GPUS);
    device handles[MAX_HOST_GPUS];
    int found = 0;
    for (unsigned index = 0; index < listed; index++) /* a cgroup may deny us some */
        found += ANSWERS(DeviceGetHandleByIndex_v2, index, &handles[found]) &&
                 describe(nvml, handles[found], &gpus[found]);
    for (int a = 0; a < found; a++) {
        for (int b = 0; b < found; b++)
            if (a != b)
                neighbour_at(&gpus[a].card, gpus[b].card.address)->pcie_distance =
                    pcie_distance(nvml, handles[a], handles[b]);
        follow_nvlinks(nvml, handles[a], &gpus[a].card);
        for (unsigned link = 0; errors && link < MAX_NVLINKS; link++)
            errors[a][link] = count_errors(nvml, handles[a], link);
    }
    *count = found;
    return OK;
}

enum status nvml_survey(struct host_gpu gpus[MAX_HOST_GPUS], int *count,
                        struct nvlink_errors errors[][MAX_NVLINKS])
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(ERR_OTHER, "NVML cannot be loaded: %s", dlerror());
    struct nvml nvml;
#define X(name, ...) nvml.name = dlsym(library, "nvml" #name);
    NVML_FUNCTIONS(X)
#undef X
    if (!nvml.Init_v2 || !nvml.Shutdown)
        return fail(ERR_OTHER, "libnvidia-ml.so.1 lacks nvmlInit_v2");
    int result = nvml.Init_v2();
    if (result != NVML_OK)
        return fail(ERR_OTHER, "NVML cannot start (error %d); see what nvidia-smi says", result);
    enum status status = survey(&nvml, gpus, count, errors);
    nvml.Shutdown(); /* it counts its users, so the application's use goes on */
    return status;
}
