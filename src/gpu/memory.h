/* Where a buffer lives, and copies between the kinds. Call with the runtime lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"
#include "config.h"
#include "gpu/watch.h"

/* A constant, so that calls behind it vanish from a build that lacks their files. It must come
 * first in a condition: unoptimised, clang drops the code only then. */
#ifdef HAVE_CUDA
#define WITH_CUDA true
#else
#define WITH_CUDA false
#endif

enum memory_kind { MEMORY_HOST, MEMORY_DEVICE };

/* Asks the driver, if the application has loaded one. Managed memory counts as the device's, and
 * pinned memory as the host's. It may drop the lock: see gpu_wait_at_entry. */
enum memory_kind gpu_query_memory_kind(const void *address);

/* For a buffer that a call brings. Two loads in a process that has not loaded the CUDA driver. */
static inline enum memory_kind gpu_memory_kind(const void *address)
{
    return likely(watch_is_quiet()) ? MEMORY_HOST : gpu_query_memory_kind(address);
}

/* While this is set, the thread's call is stream-ordered, and so waits for no stream. */
extern INTERNAL _Thread_local bool gpu_call_is_enqueued;

/* Either side may be of either kind. The copy follows the work already in the device's default
 * stream, and the bytes have arrived when it returns. */
enum status gpu_copy(void *to, const void *from, size_t bytes);

/* The rest needs a build with CUDA, and the driver. */

/* What the driver knows of an address: all zeroes for the host's ordinary memory. */
struct gpu_pointer {
    bool on_device, managed;
    int ordinal;
    struct CUctx_st *context;     /* NULL for memory from a pool or the virtual memory API */
    unsigned long long buffer_id; /* never reused, unlike the address */
    uint64_t start, bytes;        /* of the allocation */
};

struct gpu_pointer gpu_describe(const void *address);

static inline bool gpu_pointer_holds(const struct gpu_pointer *pointer, uint64_t start,
                                     uint64_t bytes)
{
    return start - pointer->start <= pointer->bytes &&
           bytes <= pointer->bytes - (start - pointer->start);
}

/* Before a NIC may use device memory: makes the driver's synchronous copies end before they return.
 */
void gpu_share_with_nic(const struct gpu_pointer *pointer);
