/* The simulated host, as GPUSIM_* variables describe it: its devices and the links between them.
 * The stand-ins for the driver and for NVML both read it, and so agree. */
#pragma once

#include <stdbool.h>

enum {
    MAX_GPUS = 64,
    COMPUTE_CAPABILITY = 90,
    MAX_NVLINKS = 18,
    GPUS_PER_PCIE_SWITCH = 2,
    GPUS_PER_HOST_BRIDGE = 4,
    SLICES_PER_GPU = 2,
    UUID_BYTES = 16,
    UUID_TEXT_BYTES = 41,
};

/* What an NVLink leads to, if not to a GPU. */
enum { TO_NOTHING = -1, TO_SWITCH = -2 };

/* A device is what CUDA numbers: a GPU or, under MIG, a slice of one. */
extern struct hardware {
    enum { TOPOLOGY_NVSWITCH, TOPOLOGY_MESH, TOPOLOGY_PCIE } topology;
    int devices, gpus;
    bool mig, peer_access;
    int down_gpu, down_link; /* -1 for no GPU, and for all of its links */
} hardware;

unsigned long long setting(const char *name, unsigned long long otherwise);
void hardware_load(void);

static inline int gpu_of(int device)
{
    return hardware.mig ? device / SLICES_PER_GPU : device;
}

static inline int pci_bus_of(int gpu)
{
    return 1 + gpu;
}

/* -1 if no GPU has that address. */
int gpu_at(const char *bus_id);

/* Of a GPU, or of a slice. */
void uuid_bytes(int index, bool slice, char bytes[UUID_BYTES]);
void uuid_text(int index, bool slice, char text[UUID_TEXT_BYTES]);

int nvlinks_per_gpu(void);

/* A GPU, TO_SWITCH, or TO_NOTHING if the link is down or unused. */
int nvlink_end(int gpu, int link);

bool gpus_share_nvlink(int gpu, int other);
bool devices_are_peers(int device, int other);
