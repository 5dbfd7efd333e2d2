/* Binding ranks near their GPUs, on a made-up machine. */
#include "support/unit.h"

#include "topo/binding.h"

/* GPUs 0 and 1 are at the second package, 2 and 3 at the first, and 4 at CPUs that are not ours. */
static void check_division(enum binding binding, int ranks, int gpus, const char *expected)
{
    static const int FIRST_CPU[] = {4, 4, 0, 0, 64};
    cpu_set_t near[COUNT_OF(FIRST_CPU)] = {0};
    for (size_t gpu = 0; gpu < COUNT_OF(near); gpu++)
        for (int cpu = 0; cpu < 4; cpu++)
            CPU_SET(FIRST_CPU[gpu] + cpu, &near[gpu]);
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    ck_assert_int_eq(hwloc_topology_set_synthetic(topology, "package:2 [numa] core:4 pu:1"), 0);
    ck_assert_int_eq(hwloc_topology_load(topology), 0);
    char shares[256] = "", *end = shares;
    for (int i = 0; i < ranks; i++) {
        char list[32] = "-";
        hwloc_cpuset_t cpus = binding_choose_near(topology, binding, i, ranks, near, gpus);
        if (cpus)
            hwloc_bitmap_list_snprintf(list, sizeof list, cpus);
        end = stpcpy(stpcpy(end, i ? " " : ""), list);
        hwloc_bitmap_free(cpus);
    }
    ck_assert_str_eq(shares, expected);
    hwloc_topology_destroy(topology);
}

UNIT_TEST(ranks_divide_the_cpus_near_their_gpus)
{
    check_division(BIND_SHARE, 4, 4, "4-5 6-7 0-1 2-3");
    check_division(BIND_SHARE, 3, 4, "4-5 6-7 0-3");
    check_division(BIND_SHARE, 8, 4, "4 5 0 1 6 7 2 3");
    check_division(BIND_CORE, 4, 4, "4 6 0 2");
    check_division(BIND_NONE, 2, 4, "- -");
}

UNIT_TEST(crowded_ranks_stay_near_their_gpus)
{
    check_division(BIND_SHARE, 5, 2, "4-7 4-7 4-7 4-7 4-7");
}

UNIT_TEST(a_gpu_near_no_permitted_cpu_leaves_the_usual_share)
{
    check_division(BIND_SHARE, 5, 5, "4-5 6-7 0-1 2-3 6-7");
}
