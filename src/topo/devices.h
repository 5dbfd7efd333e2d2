/* This host's GPUs and NICs. Each kind is surveyed when it is first asked about, which takes tens
 * of milliseconds. Call with the runtime lock. */
#pragma once

#include "topo/paths.h"

struct host_gpus {
    int count;
    struct host_gpu gpus[MAX_HOST_GPUS];
    char trouble[256]; /* why there are none */
};

const struct host_gpus *devices_gpus(void);

/* The card of the GPU that the CUDA driver names so. Without NVML it is not `known`. */
struct gpu_card devices_card(const uint8_t uuid[UUID_BYTES]);

/* Turns a value of CUDA_VISIBLE_DEVICES, or NULL, into indices in devices_gpus(), and counts them.
 * Numbers are taken in bus order, as CUDA takes them among GPUs of one model. */
int devices_visible(const char *list, int gpus[MAX_HOST_GPUS]);

enum { MAX_HOST_NICS = 64 };

/* The NICs on the PCI bus, by the kernel's names, such as "mlx5_0" or "eth0". */
struct host_nics {
    int count;
    struct host_nic {
        char name[64];
        uint64_t address;
        bool rdma;
        uint8_t distance[MAX_HOST_GPUS]; /* to each of devices_gpus() */
    } nics[MAX_HOST_NICS];
};

const struct host_nics *devices_nics(void);

/* Unknown for a NIC that is not on the PCI bus. */
enum distance devices_nic_distance(const struct gpu_card *gpu, const char *nic);

/* The index in `nics` of one that is nearest the GPU. Those that are equally near are taken in turn
 * as `turn` rises: pass the channel, or the local rank. */
int devices_choose_nic(const struct gpu_card *gpu, const char *const *nics, int count, int turn);
