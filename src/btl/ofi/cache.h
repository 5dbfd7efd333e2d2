/* Registrations of the application's buffers. Where registering pins pages it costs as much as a
 * copy, so those are kept until the pages go away. libfabric's own cache is switched off: its hooks
 * miss some of the ways to replace a page, and it then moves the old page's bytes. */
#pragma once

#include "base/list.h"
#include "btl/ofi/rail.h"

struct registration {
    struct fid_mr *region;
    struct list link; /* the least recently used first */
    struct rail *rail;
    uintptr_t start, end;
    uint64_t access;
    unsigned long long buffer_id; /* of an allocation of the CUDA driver's; or 0 */
    int users;
    bool reusable;
};

/* Returns 0 or libfabric's negative result. */
int cache_acquire(struct rail *rail, const void *address, size_t bytes, uint64_t access,
                  struct registration **registration);
int cache_acquire_allocation(struct rail *rail, const struct gpu_pointer *allocation,
                             uint64_t access, struct registration **registration);
void cache_release(struct registration *registration);

/* Unpins what the application has unmapped, which stays in memory until then. */
void cache_tidy(void);
void cache_close(void);
