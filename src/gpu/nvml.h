/* What NVML knows of this host's GPUs. It is loaded for one survey and needs no CUDA context.
 * Unlike the CUDA driver, it lists GPUs whatever CUDA_VISIBLE_DEVICES says. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

enum { MAX_HOST_GPUS = 32, UUID_BYTES = 16, MAX_NVLINKS = 18 };

/* Nearest first, in the order of PLAIT_P2P_LEVEL's choices. */
enum distance {
    DISTANCE_SAME,
    DISTANCE_NVL, /* NVLink, directly or through NVSwitches */
    DISTANCE_PIX, /* one PCIe switch */
    DISTANCE_PXB, /* several PCIe switches */
    DISTANCE_PHB, /* a CPU's host bridges */
    DISTANCE_SYS, /* the link between CPUs */
    DISTANCE_UNKNOWN,
};

/* A GPU and its links, as plain bytes. Ranks in containers see different GPUs, so they exchange
 * cards, and all that they must agree on is a function of those. */
struct gpu_card {
    uint8_t uuid[UUID_BYTES];
    uint64_t address;        /* on the PCI bus, from pci_address() */
    uint32_t pcie_megabytes; /* a second, each way; 0: unknown */
    bool known;              /* if not, only `uuid` is filled in, as for a MIG slice */
    uint8_t generation;      /* the major part of the compute capability */
    uint8_t links_up, links_down, switch_links; /* NVLinks; the last are among the first */
    uint8_t neighbour_count;
    struct gpu_neighbour {
        uint64_t address : 48, nvlinks : 8, pcie_distance : 8;
    } neighbours[MAX_HOST_GPUS];
};

struct host_gpu {
    struct gpu_card card;
    char name[96], uuid[96];
    bool sliced;    /* in MIG mode */
    cpu_set_t cpus; /* the nearest; empty: unknown */
};

static inline uint64_t pci_address(unsigned domain, unsigned bus, unsigned device)
{
    return (uint64_t)domain << 16 | (bus & 0xff) << 8 | (device & 0xff);
}

/* Of one link, since the driver was loaded. */
struct nvlink_errors {
    bool known;
    uint64_t replays, recoveries, bad_checksums;
};

/* Lists the GPUs that this process may ask about, in NVML's order. `errors` may be NULL. */
enum status nvml_survey(struct host_gpu gpus[MAX_HOST_GPUS], int *count,
                        struct nvlink_errors errors[][MAX_NVLINKS]);
