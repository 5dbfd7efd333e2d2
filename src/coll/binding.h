/* Binds a schedule's chunks to the sizes and addresses of one call.
 *
 * A reduction is cut between elements. Any other collective is cut between packed bytes, since its
 * ranks may describe the same bytes with different types. Either is called a unit here. */
#pragma once

#include "coll/schedule.h"
#include "coll/staging.h"

struct binding {
    const struct schedule *schedule;
    struct coll_side sides[2]; /* INPUT and OUTPUT, or their stagings */
    int64_t units[2];          /* in the side's `first` */
    struct datatype *element;  /* of a reduction; otherwise NULL */
    int64_t segment_units;     /* of each block, or of the vector */
    int64_t segments;
    struct staging *stagings[2];
    bool loads_output, stores_output;
};

/* `slice` is the most bytes of a chunk in one segment, or 0 for no limit. The call's blocks must
 * outlive the binding. Close it even if this fails. */
enum status binding_open(struct binding *binding, const struct coll_call *call,
                         const struct schedule *schedule, int64_t slice);

/* Lays out one segment's scratch areas, and returns the bytes that they need. */
size_t binding_lay_out(const struct binding *binding, int64_t *origins);

/* Where a span lies, in host memory. `origin` is that of its area, if that is scratch. */
struct buffer binding_locate(const struct binding *binding, struct span span, int64_t segment,
                             char *origin);

/* Before the first step. */
static inline void binding_load(const struct binding *binding)
{
    if (unlikely(binding->stagings[INPUT]))
        staging_load(binding->stagings[INPUT]);
    if (unlikely(binding->loads_output))
        staging_load(binding->stagings[OUTPUT]);
}

/* After the last. */
static inline void binding_store(const struct binding *binding)
{
    if (unlikely(binding->stores_output))
        staging_store(binding->stagings[OUTPUT]);
}

static inline void binding_close(struct binding *binding)
{
    for (int side = INPUT; side <= OUTPUT; side++)
        if (unlikely(binding->stagings[side]))
            staging_free(binding->stagings[side]);
}
