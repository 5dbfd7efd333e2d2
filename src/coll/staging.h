/* A copy of one side of a call in host memory, with its blocks end to end. For a reduction the copy
 * keeps the layout of the datatype, which operators need; otherwise it is packed. */
#pragma once

#include "coll/coll.h"

struct staging;

static inline bool side_on_device(const struct coll_side *side, int blocks)
{
    if (likely(!side->blocks))
        return side->first.memory == MEMORY_DEVICE;
    for (int i = 0; i < blocks; i++)
        if (side->blocks[i].memory == MEMORY_DEVICE)
            return true;
    return false;
}

/* Makes room, and points `*side` at it. The side's own blocks must outlive the staging. */
enum status staging_new(struct coll_side *side, int blocks, bool packed, struct staging **staging);

/* These accept NULL. */
void staging_bring_again(const struct staging *staging); /* see buffer_bring_again */
void staging_load(const struct staging *staging);
void staging_store(const struct staging *staging);
void staging_free(struct staging *staging);

/* Addresses may be absolute, and so start from NULL. */
static inline char *address_plus(const char *address, int64_t bytes)
{
    return (char *)((uintptr_t)address + (uintptr_t)bytes);
}
