/* How much processor this process may use. */
#pragma once

#include <sched.h>

/* The CPUs that this process may run on. */
void cpus_permitted(cpu_set_t *set);

/* The cgroup's CPU quota, in whole CPUs rounded up, or INT_MAX without one. */
int cpus_quota(void);

/* The same, with /proc and /sys looked for in the folder `root`. */
int cpus_quota_under(const char *root);
