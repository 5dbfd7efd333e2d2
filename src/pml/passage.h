/* How a GPU's data leaves it: by which NICs, and whether they reach into its memory (GPUDirect
 * RDMA). Only in a build with CUDA. */
#pragma once

#include "datatype/buffer.h"
#include "pml/peer.h"

/* The rails to a peer, as a GPU sees them. */
struct exits {
    int all;
    int count, nearest[BTL_MAX_RAILS]; /* the indices of those that are nearest */
    uint32_t nearest_mask;
    bool direct; /* those may read and write the GPU's memory */
};

struct exits passage_exits(const struct peer *peer, const struct gpu_context *context);

/* For a message in the application's device memory. NULL unless NICs can move it as it lies. The
 * caller frees the passage. */
struct passage *passage_for(const struct peer *peer, const struct buffer *buffer);

/* Before anything reads what NICs have written through the passage. */
void passage_flush(const struct passage *passage);

/* The job's one warning that NVLink is there but not in full use. */
void passage_warn_of_nvlink(const char *cause);
