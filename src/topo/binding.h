/* Divides a host's CPUs among its ranks. */
#pragma once

#include <hwloc.h>
#include <sched.h>

#include "base/status.h"

/* BIND_SHARE is the rank's whole share. The kinds after it are the one unit in which the share
 * starts. */
enum binding {
    BIND_NONE,
    BIND_SHARE,
    BIND_THREAD,
    BIND_CORE,
    BIND_L3,
    BIND_NUMA,
    BIND_PACKAGE,
    BINDINGS
};

/* The CPUs that this process may use, without devices. It sets a variable in the environment. */
enum status binding_load(hwloc_topology_t *topology);

int binding_cores(hwloc_topology_t topology);

/* The CPUs for the `index`th of a host's `ranks` ranks, or NULL to leave it unbound. Shares are
 * runs of whole cores, or of hardware threads when ranks outnumber cores, and differ by at most
 * one. The caller frees the set. */
hwloc_cpuset_t binding_choose(hwloc_topology_t topology, enum binding binding, int index,
                              int ranks);

/* The same, when rank i uses GPU i % `gpus` and `near` has the CPUs nearest each GPU. The ranks
 * whose GPUs are near the same CPUs divide those. Near no permitted CPU, a rank gets its usual
 * share. */
hwloc_cpuset_t binding_choose_near(hwloc_topology_t topology, enum binding binding, int index,
                                   int ranks, const cpu_set_t *near, int gpus);
