/* The one way in to hwloc, which is kept from all that a purpose does not need. */
#pragma once

#include <hwloc.h>

#include "base/status.h"

enum survey {
    SURVEY_ALLOWED_CPUS, /* those of this cgroup, and of the caches only L3 */
    SURVEY_ALL_CPUS,     /* with every cache; ranks in different cgroups number the parts alike */
    SURVEY_DEVICES,      /* of the whole host */
};

/* The caller destroys the topology. */
enum status survey_host(enum survey survey, hwloc_topology_t *topology);
