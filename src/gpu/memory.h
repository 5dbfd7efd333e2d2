/* Where a buffer lives, and copies between the kinds. Call with the runtime lock. */
#pragma once

#include <stdbool.h>

#include "base/status.h"
#include "gpu/watch.h"

enum memory_kind { MEMORY_HOST, MEMORY_DEVICE };

/* Asks the driver, if the application has loaded one. Managed memory counts as the device's, and
 * pinned memory as the host's. */
enum memory_kind gpu_query_memory_kind(const void *address);

/* Two loads in a process that has not loaded the CUDA driver. */
static inline enum memory_kind gpu_memory_kind(const void *address)
{
    return likely(watch_is_quiet()) ? MEMORY_HOST : gpu_query_memory_kind(address);
}

/* Either side may be of either kind. The copy follows the work already in the device's default
 * stream, and the bytes have arrived when it returns. */
enum status gpu_copy(void *to, const void *from, size_t bytes);
