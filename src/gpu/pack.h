/* What the host and the pack kernel share. Read as C and as CUDA C++. */
#pragma once

#include <stdint.h>

#define PACK_KERNEL_NAME "plait_pack"

enum { PACK_THREADS = 256, PACK_MAX_GROUPS = 120 /* a kernel's arguments have 4 KiB */ };

/* `count` runs of `bytes` each. They lie `stride` apart in the buffer, and `step` apart when
 * packed.
 */
struct pack_group {
    uint64_t address;
    int64_t stride;
    uint32_t packed_at, step, count, bytes;
};

/* Row y of the grid moves group y. The groups travel as arguments, so a datatype needs no table on
 * the device, and a graph can replay the launch. */
struct pack_work {
    uint64_t packed;
    uint32_t packing, group_count;
    struct pack_group groups[PACK_MAX_GROUPS];
};
