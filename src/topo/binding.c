#include "topo/binding.h"

#include <hwloc/glibc-sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "topo/survey.h"

enum status binding_load(hwloc_topology_t *topology)
{
    /* Loading hwloc's plug-ins, which only find devices, takes longer than a whole small job. */
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    TRY(survey_host(SURVEY_ALLOWED_CPUS, topology));

    hwloc_cpuset_t permitted = hwloc_bitmap_alloc();
    if (hwloc_get_cpubind(*topology, permitted, HWLOC_CPUBIND_THREAD) == 0)
        hwloc_topology_restrict(*topology, permitted, 0);
    hwloc_bitmap_free(permitted);
    return OK;
}

static int core_depth(hwloc_topology_t topology)
{
    return hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
}

int binding_cores(hwloc_topology_t topology)
{
    return (int)hwloc_get_nbobjs_by_depth(topology, core_depth(topology));
}

static hwloc_cpuset_t share_of(hwloc_topology_t topology, int index, int ranks)
{
    int depth = ranks <= binding_cores(topology) ? core_depth(topology)
                                                 : hwloc_get_type_depth(topology, HWLOC_OBJ_PU);
    int64_t units = hwloc_get_nbobjs_by_depth(topology, depth);
    int64_t first = index * units / ranks, end = (index + 1) * units / ranks;
    hwloc_cpuset_t share = hwloc_bitmap_alloc();
    for (int64_t unit = first; unit < MAX(end, first + 1); unit++)
        hwloc_bitmap_or(share, share, hwloc_get_obj_by_depth(topology, depth, unit)->cpuset);
    return share;
}

hwloc_cpuset_t binding_choose(hwloc_topology_t topology, enum binding binding, int index, int ranks)
{
    static const hwloc_obj_type_t UNITS[BINDINGS] = {
        [BIND_THREAD] = HWLOC_OBJ_PU,       [BIND_CORE] = HWLOC_OBJ_CORE,
        [BIND_L3] = HWLOC_OBJ_L3CACHE,      [BIND_NUMA] = HWLOC_OBJ_NUMANODE,
        [BIND_PACKAGE] = HWLOC_OBJ_PACKAGE,
    };
    bool crowded = ranks > hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    if (binding == BIND_NONE || (binding == BIND_SHARE && crowded))
        return NULL;
    hwloc_cpuset_t share = share_of(topology, index, ranks);
    if (binding == BIND_SHARE)
        return share;
    hwloc_obj_t unit =
        hwloc_get_next_obj_covering_cpuset_by_type(topology, share, UNITS[binding], NULL);
    if (unit) /* a host without such units has only shares */
        hwloc_bitmap_copy(share, unit->cpuset);
    return share;
}

hwloc_cpuset_t binding_choose_near(hwloc_topology_t topology, enum binding binding, int index,
                                   int ranks, const cpu_set_t *near, int gpus)
{
    const cpu_set_t *mine = &near[index % gpus];
    int before = 0, sharing = 0;
    for (int rank = 0; rank < ranks; rank++) {
        bool shares = CPU_EQUAL(&near[rank % gpus], mine);
        sharing += shares;
        before += shares && rank < index;
    }
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc(), chosen;
    hwloc_topology_t part;
    hwloc_cpuset_from_glibc_sched_affinity(topology, cpus, mine, sizeof *mine);
    hwloc_bitmap_and(cpus, cpus, hwloc_topology_get_topology_cpuset(topology));
    if (binding == BIND_NONE || hwloc_bitmap_iszero(cpus) ||
        hwloc_topology_dup(&part, topology) != 0) {
        chosen = binding_choose(topology, binding, index, ranks);
    } else {
        hwloc_topology_restrict(part, cpus, 0);
        chosen = binding_choose(part, binding, before, sharing);
        chosen = chosen ? chosen : hwloc_bitmap_dup(cpus);
        hwloc_topology_destroy(part);
    }
    hwloc_bitmap_free(cpus);
    return chosen;
}
