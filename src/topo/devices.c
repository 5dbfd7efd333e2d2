#include "topo/devices.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "topo/survey.h"

const struct host_gpus *devices_gpus(void)
{
    static struct host_gpus host;
    if (host.count || *host.trouble)
        return &host;
    bool failed = nvml_survey(host.gpus, &host.count, NULL) != OK;
    if (!host.count)
        snprintf(host.trouble, sizeof host.trouble, "%s",
                 failed ? status_message() : "NVML lists no GPU");
    return &host;
}

static int index_of(const uint8_t uuid[UUID_BYTES])
{
    const struct host_gpus *host = devices_gpus();
    for (int gpu = 0; gpu < host->count; gpu++)
        if (!memcmp(host->gpus[gpu].card.uuid, uuid, UUID_BYTES))
            return gpu;
    return -1;
}

struct gpu_card devices_card(const uint8_t uuid[UUID_BYTES])
{
    int gpu = index_of(uuid);
    if (gpu >= 0)
        return devices_gpus()->gpus[gpu].card;
    struct gpu_card card = {0};
    memcpy(card.uuid, uuid, UUID_BYTES);
    return card;
}

/* By number, or by the start of its UUID; or -1. */
static int gpu_named(const char *word, size_t length)
{
    const struct host_gpus *host = devices_gpus();
    char *end;
    long number = strtol(word, &end, 10);
    if (end > word)
        return number >= 0 && number < host->count ? (int)number : -1;
    for (int gpu = 0; length > strlen("GPU-") && gpu < host->count; gpu++)
        if (!strncmp(host->gpus[gpu].uuid, word, length))
            return gpu;
    return -1;
}

int devices_visible(const char *list, int gpus[MAX_HOST_GPUS])
{
    int count = 0;
    for (; !list && count < devices_gpus()->count; count++)
        gpus[count] = count;
    for (uint64_t seen = 0; list && *list;) { /* like the driver, stop at a word that is no GPU */
        size_t length = strcspn(list, ",");
        int gpu = gpu_named(list, length);
        if (gpu < 0 || seen >> gpu & 1)
            break;
        seen |= UINT64_C(1) << gpu;
        gpus[count++] = gpu;
        list += length + (list[length] == ',');
    }
    return count;
}

static bool is_pci_bridge(hwloc_obj_t object)
{
    return object->type == HWLOC_OBJ_BRIDGE &&
           object->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI;
}

/* How far above `object` is `ancestor`, or 0 if it is not above it. */
static int levels_up(hwloc_obj_t object, hwloc_obj_t ancestor)
{
    for (int levels = 0; object; object = object->parent, levels++)
        if (object == ancestor)
            return levels;
    return 0;
}

static enum distance pci_distance(hwloc_topology_t topology, hwloc_obj_t a, hwloc_obj_t b)
{
    hwloc_obj_t common = a->parent;
    while (!levels_up(b, common))
        common = common->parent;
    /* A switch shows as two levels of bridges: its upstream port, and its downstream ports. */
    if (is_pci_bridge(common))
        return MAX(levels_up(a, common), levels_up(b, common)) <= 2 ? DISTANCE_PIX : DISTANCE_PXB;
    if (common->type == HWLOC_OBJ_BRIDGE)
        return DISTANCE_PHB;
    int packages =
        hwloc_get_nbobjs_inside_cpuset_by_type(topology, common->cpuset, HWLOC_OBJ_PACKAGE);
    return packages > 1 ? DISTANCE_SYS : DISTANCE_PHB;
}

static void add_nic(struct host_nics *host, hwloc_topology_t topology, hwloc_obj_t device)
{
    hwloc_obj_t slot = device->parent;
    bool rdma = device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS;
    if ((!rdma && device->attr->osdev.type != HWLOC_OBJ_OSDEV_NETWORK) || !device->name ||
        slot->type != HWLOC_OBJ_PCI_DEVICE || host->count == MAX_HOST_NICS)
        return;
    struct host_nic *nic = &host->nics[host->count++];
    snprintf(nic->name, sizeof nic->name, "%s", device->name);
    nic->rdma = rdma;
    nic->address =
        pci_address(slot->attr->pcidev.domain, slot->attr->pcidev.bus, slot->attr->pcidev.dev);
    const struct host_gpus *gpus = devices_gpus();
    for (int gpu = 0; gpu < gpus->count; gpu++) {
        uint64_t at = gpus->gpus[gpu].card.address;
        hwloc_obj_t other =
            hwloc_get_pcidev_by_busid(topology, at >> 16, at >> 8 & 0xff, at & 0xff, 0);
        nic->distance[gpu] = other ? pci_distance(topology, slot, other) : DISTANCE_UNKNOWN;
    }
}

const struct host_nics *devices_nics(void)
{
    static struct host_nics host;
    static bool surveyed;
    hwloc_topology_t topology;
    if (!surveyed && survey_host(SURVEY_DEVICES, &topology) == OK) {
        for (hwloc_obj_t device = NULL; (device = hwloc_get_next_osdev(topology, device));)
            add_nic(&host, topology, device);
        hwloc_topology_destroy(topology);
    }
    surveyed = true;
    return &host;
}

enum distance devices_nic_distance(const struct gpu_card *gpu, const char *nic)
{
    int index = index_of(gpu->uuid);
    if (index < 0)
        return DISTANCE_UNKNOWN;
    const struct host_nics *host = devices_nics();
    for (int each = 0; each < host->count; each++)
        if (!strcmp(host->nics[each].name, nic))
            return host->nics[each].distance[index];
    return DISTANCE_UNKNOWN;
}

int devices_choose_nic(const struct gpu_card *gpu, const char *const *nics, int count, int turn)
{
    enum distance least = DISTANCE_UNKNOWN;
    int ties = 0;
    for (int nic = 0; nic < count; nic++) {
        enum distance distance = devices_nic_distance(gpu, nics[nic]);
        ties = distance < least ? 1 : ties + (distance == least);
        least = MIN(least, distance);
    }
    for (int nic = 0, passed = 0; ties && nic < count; nic++)
        if (devices_nic_distance(gpu, nics[nic]) == least && passed++ == turn % ties)
            return nic;
    return 0;
}
