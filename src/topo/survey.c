#include "topo/survey.h"

/* These would start a GPU's runtime, open a display, or visit every CPU in turn to learn what Linux
 * has already said. `pci` leaks, and only adds names to the devices that Linux lists. */
static const char *const UNWANTED[] = {"cuda",      "nvml", "opencl", "rsmi",
                                       "levelzero", "gl",   "x86",    "pci"};

enum status survey_host(enum survey survey, hwloc_topology_t *topology)
{
    hwloc_topology_t host;
    if (hwloc_topology_init(&host) != 0)
        return fail(ERR_OTHER, "hwloc cannot start: %m");
    for (size_t each = 0; each < COUNT_OF(UNWANTED); each++)
        hwloc_topology_set_components(host, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                      UNWANTED[each]);
    if (survey != SURVEY_ALL_CPUS)
        hwloc_topology_set_cache_types_filter(host, HWLOC_TYPE_FILTER_KEEP_NONE);
    if (survey == SURVEY_ALLOWED_CPUS)
        hwloc_topology_set_type_filter(host, HWLOC_OBJ_L3CACHE, HWLOC_TYPE_FILTER_KEEP_ALL);
    else
        hwloc_topology_set_flags(host, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    if (survey == SURVEY_DEVICES)
        hwloc_topology_set_io_types_filter(host, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if (hwloc_topology_load(host) != 0) {
        enum status status = fail(ERR_OTHER, "hwloc cannot read this host's topology: %m");
        hwloc_topology_destroy(host);
        return status;
    }
    *topology = host;
    return OK;
}
