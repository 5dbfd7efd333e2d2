/* The division of CPUs on made-up machines, and CPU quotas in made-up cgroup trees. */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "support/unit.h"
#include "topo/binding.h"
#include "topo/cpus.h"

/* Two packages of four cores. Linux numbers the second thread of core N as N + 8. */
static const char MACHINE[] = "package:2 [numa] l3:2 core:2 pu:2(indexes=2*8:1*2)";

static void check_division(enum binding binding, int ranks, const char *expected)
{
    hwloc_topology_t topology;
    hwloc_topology_init(&topology);
    ck_assert_int_eq(hwloc_topology_set_synthetic(topology, MACHINE), 0);
    ck_assert_int_eq(hwloc_topology_load(topology), 0);
    char shares[256] = "", *end = shares;
    for (int i = 0; i < ranks; i++) {
        char list[32] = "-";
        hwloc_cpuset_t cpus = binding_choose(topology, binding, i, ranks);
        if (cpus)
            hwloc_bitmap_list_snprintf(list, sizeof list, cpus);
        end = stpcpy(stpcpy(end, i ? " " : ""), list);
        hwloc_bitmap_free(cpus);
    }
    ck_assert_str_eq(shares, expected);
    hwloc_topology_destroy(topology);
}

UNIT_TEST(shares_are_whole_neighbouring_cores)
{
    check_division(BIND_SHARE, 1, "0-15");
    check_division(BIND_SHARE, 2, "0-3,8-11 4-7,12-15");
    check_division(BIND_SHARE, 3, "0-1,8-9 2-4,10-12 5-7,13-15");
    check_division(BIND_SHARE, 8, "0,8 1,9 2,10 3,11 4,12 5,13 6,14 7,15");
}

UNIT_TEST(cores_are_split_only_when_ranks_outnumber_them)
{
    check_division(BIND_SHARE, 16, "0 8 1 9 2 10 3 11 4 12 5 13 6 14 7 15");
    check_division(BIND_SHARE, 17, "- - - - - - - - - - - - - - - - -");
}

UNIT_TEST(units_are_spread_over_the_machine)
{
    check_division(BIND_NONE, 2, "- -");
    check_division(BIND_THREAD, 2, "0 4");
    check_division(BIND_CORE, 4, "0,8 2,10 4,12 6,14");
    check_division(BIND_L3, 2, "0-1,8-9 4-5,12-13");
    check_division(BIND_NUMA, 4, "0-3,8-11 0-3,8-11 4-7,12-15 4-7,12-15");
    check_division(BIND_PACKAGE, 2, "0-3,8-11 4-7,12-15");
}

/* `files` are shell commands, run in an empty /sys/fs/cgroup. */
static int quota_with(const char *groups, const char *files)
{
    char root[] = "/tmp/cgroups.XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(root));
    char *make = text_format("cd %s && mkdir -p proc/self sys/fs/cgroup && "
                             "printf '%s' >proc/self/cgroup && cd sys/fs/cgroup && %s",
                             root, groups, files);
    char *remove = text_format("rm -r %s", root);
    ck_assert_int_eq(system(make), 0);
    int quota = cpus_quota_under(root);
    ck_assert_int_eq(system(remove), 0);
    free(make);
    free(remove);
    return quota;
}

UNIT_TEST(quota_is_the_least_of_the_ancestors_rounded_up)
{
    ck_assert_int_eq(quota_with("0::/\n", "echo max 100000 >cpu.max"), INT_MAX);
    ck_assert_int_eq(quota_with("0::/\n", "echo 150000 100000 >cpu.max"), 2);
    ck_assert_int_eq(quota_with("0::/not/mounted\n", "echo 400000 100000 >cpu.max"), 4);
    ck_assert_int_eq(
        quota_with("0::/a/b\n", "mkdir -p a/b; echo 3 1 >a/cpu.max; echo 9 1 >a/b/cpu.max"), 3);
}

UNIT_TEST(quota_is_read_from_the_first_cgroup_interface_too)
{
    const char *groups = "3:cpuset:/\n2:cpuacct,cpu:/a\n0::/\n";
    const char *make = "mkdir -p cpu/a; cd cpu/a; echo 100 >cpu.cfs_period_us; "
                       "echo %d >cpu.cfs_quota_us";
    char files[128];
    snprintf(files, sizeof files, make, 50);
    ck_assert_int_eq(quota_with(groups, files), 1);
    snprintf(files, sizeof files, make, -1);
    ck_assert_int_eq(quota_with(groups, files), INT_MAX);
}
