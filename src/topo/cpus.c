#include "topo/cpus.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/sysfile.h"

void cpus_permitted(cpu_set_t *set)
{
    if (sched_getaffinity(0, sizeof *set, set) == 0)
        return;
    /* The host has more CPUs than a set holds. */
    CPU_ZERO(set);
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    for (long cpu = 0; cpu < MIN(online, CPU_SETSIZE); cpu++)
        CPU_SET(cpu, set);
}

/* Reads the one or two numbers that start a file. */
static bool read_numbers(const char *folder, const char *name, long *first, long *second)
{
    char text[64];
    long unwanted;
    sysfile_read(text, sizeof text, "%s/%s", folder, name);
    return sscanf(text, "%ld %ld", first, second ? second : &unwanted) >= (second ? 2 : 1);
}

static int quota_of(const char *folder, bool unified)
{
    long quota, period;
    bool read = unified ? read_numbers(folder, "cpu.max", &quota, &period)
                        : read_numbers(folder, "cpu.cfs_quota_us", &quota, NULL) && quota > 0 &&
                              read_numbers(folder, "cpu.cfs_period_us", &period, NULL);
    if (!read || quota <= 0 || period <= 0)
        return INT_MAX;
    return (int)MIN((quota - 1) / period + 1, INT_MAX);
}

/* A group is held to its ancestors' quotas too. And a container may see its own group as the
 * root of the mount, whatever its path is said to be. */
static int least_quota(const char *root, char *group, bool unified)
{
    int least = INT_MAX;
    for (;;) {
        char *folder = text_format("%s/sys/fs/cgroup%s%s", root, unified ? "" : "/cpu", group);
        int quota = quota_of(folder, unified);
        free(folder);
        least = MIN(least, quota);
        char *slash = strrchr(group, '/');
        if (!slash || strcmp(group, "/") == 0)
            return least;
        *slash = '\0';
    }
}

static bool controls_cpu(char *controllers)
{
    for (const char *one; (one = strsep(&controllers, ","));)
        if (strcmp(one, "cpu") == 0)
            return true;
    return false;
}

int cpus_quota_under(const char *root)
{
    char *list = text_format("%s/proc/self/cgroup", root);
    FILE *groups = fopen(list, "re");
    free(list);
    if (!groups)
        return INT_MAX;
    int least = INT_MAX;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, groups)) { /* number:controllers:group */
        char *group = line;
        line[strcspn(line, "\n")] = '\0';
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group)
            continue;
        bool unified = !*controllers;
        int quota =
            unified || controls_cpu(controllers) ? least_quota(root, group, unified) : least;
        least = MIN(least, quota);
    }
    fclose(groups);
    return least;
}

int cpus_quota(void)
{
    return cpus_quota_under("");
}
