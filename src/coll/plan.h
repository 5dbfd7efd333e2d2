/* Chooses a call's algorithm, and caches its schedule. Teams of one shape share the cache: those
 * with the same size, the same rank for this process and the same pattern of hosts. */
#pragma once

#include "coll/algorithm.h"

struct shape;

struct shape *shape_of(const struct team *team);
void shape_release(struct shape *shape);
bool shape_on_one_host(const struct shape *shape);

/* Frees the shapes that no team uses. */
void shapes_empty(void);

struct plan {
    struct schedule *schedule;
    int64_t slice; /* the most bytes of a chunk in one segment; 0: no limit */
    int64_t bytes; /* of the vector or of an average block, if all ranks know it; otherwise 0 */
    int algorithm; /* its place in the kind's table */
};

/* Lasts until the next is asked for; retain its schedule to keep that. */
const struct plan *plan_for(struct shape *shape, const struct coll_call *call);
