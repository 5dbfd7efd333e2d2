#include "gpusim/hardware.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"

enum { MESH_GPUS = 8, MESH_LINKS = 6 };

/* The hybrid cube mesh of a DGX-1 with V100s: the GPU at the end of each link. */
static const int mesh[MESH_GPUS][MESH_LINKS] = {
    {1, 2, 3, 3, 4, 4}, {0, 2, 2, 3, 5, 5}, {0, 1, 1, 3, 3, 6}, {0, 0, 1, 2, 2, 7},
    {0, 0, 5, 6, 7, 7}, {1, 1, 4, 6, 6, 7}, {2, 4, 5, 5, 7, 7}, {3, 4, 4, 5, 6, 6},
};

struct hardware hardware;

unsigned long long setting(const char *name, unsigned long long otherwise)
{
    const char *text = getenv(name);
    return text && *text ? strtoull(text, NULL, 10) : otherwise;
}

void hardware_load(void)
{
    const char *topology = getenv("GPUSIM_TOPOLOGY"), *down = getenv("GPUSIM_LINK_DOWN");
    hardware.topology = topology && !strcmp(topology, "mesh")   ? TOPOLOGY_MESH
                        : topology && !strcmp(topology, "pcie") ? TOPOLOGY_PCIE
                                                                : TOPOLOGY_NVSWITCH;
    unsigned most = hardware.topology == TOPOLOGY_MESH ? MESH_GPUS : MAX_GPUS;
    hardware.devices = MIN(setting("GPUSIM_GPUS", 1), most);
    hardware.mig = setting("GPUSIM_MIG", 0);
    hardware.gpus = hardware.devices ? gpu_of(hardware.devices - 1) + 1 : 0;
    hardware.peer_access = setting("GPUSIM_PEER_ACCESS", 1) && !hardware.mig;
    const char *link = down ? strchr(down, ':') : NULL;
    hardware.down_gpu = down && *down ? (int)strtol(down, NULL, 10) : -1;
    hardware.down_link = link ? (int)strtol(link + 1, NULL, 10) : -1;
}

int gpu_at(const char *bus_id)
{
    char *end;
    if (strtoul(bus_id, &end, 16) != 0 || *end != ':')
        return -1;
    long bus = strtol(end + 1, &end, 16);
    for (int gpu = 0; gpu < hardware.gpus && !strcmp(end, ":00.0"); gpu++)
        if (pci_bus_of(gpu) == bus)
            return gpu;
    return -1;
}

void uuid_bytes(int index, bool slice, char bytes[UUID_BYTES])
{
    strncpy(bytes, slice ? "gpusim slice" : "gpusim", UUID_BYTES);
    bytes[UUID_BYTES - 1] = (char)index;
}

void uuid_text(int index, bool slice, char text[UUID_TEXT_BYTES])
{
    char bytes[UUID_BYTES];
    uuid_bytes(index, slice, bytes);
    text = stpcpy(text, slice ? "MIG" : "GPU");
    for (int i = 0; i < UUID_BYTES; i++) {
        if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10)
            *text++ = '-';
        text += snprintf(text, 3, "%02x", (unsigned char)bytes[i]);
    }
}

int nvlinks_per_gpu(void)
{
    if (hardware.mig || hardware.topology == TOPOLOGY_PCIE)
        return 0;
    return hardware.topology == TOPOLOGY_MESH ? MESH_LINKS : MAX_NVLINKS;
}

static bool is_cut(int gpu, int link)
{
    return gpu == hardware.down_gpu && (hardware.down_link < 0 || link == hardware.down_link);
}

/* The number that a link of the mesh has at its other end. */
static int far_link(int gpu, int link)
{
    int other = mesh[gpu][link], first = 0;
    while (mesh[other][first] != gpu)
        first++;
    return first + (link > 0 && mesh[gpu][link - 1] == other);
}

int nvlink_end(int gpu, int link)
{
    if (link >= nvlinks_per_gpu() || is_cut(gpu, link))
        return TO_NOTHING;
    if (hardware.topology == TOPOLOGY_NVSWITCH)
        return TO_SWITCH;
    int other = mesh[gpu][link];
    return other < hardware.gpus && !is_cut(other, far_link(gpu, link)) ? other : TO_NOTHING;
}

static bool has_link_to(int gpu, int end)
{
    for (int link = 0; link < nvlinks_per_gpu(); link++)
        if (nvlink_end(gpu, link) == end)
            return true;
    return false;
}

bool gpus_share_nvlink(int gpu, int other)
{
    return has_link_to(gpu, other) ||
           (has_link_to(gpu, TO_SWITCH) && has_link_to(other, TO_SWITCH));
}

bool devices_are_peers(int device, int other)
{
    return hardware.peer_access && device != other &&
           (gpus_share_nvlink(device, other) ||
            device / GPUS_PER_HOST_BRIDGE == other / GPUS_PER_HOST_BRIDGE);
}
