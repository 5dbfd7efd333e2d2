/* Host memory that a GPU can reach. It stays the host's own, so it can still be read and written
 * when the application has destroyed the context. Call with the runtime lock, which these drop. */
#pragma once

#include "gpu/context.h"

/* Starts out as zeroes. */
struct pinned {
    char *host;
    size_t bytes;
    CUdeviceptr device; /* 0 unless it is registered */
};

/* Registers the memory, and first maps new zeroes unless `host` is set. */
enum status pinned_make(const struct gpu_context *context, struct pinned *pinned, size_t bytes);

void pinned_unregister(const struct gpu_context *context, struct pinned *pinned);

/* Unregisters and unmaps it. */
void pinned_free(const struct gpu_context *context, struct pinned *pinned);
