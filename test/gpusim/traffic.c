/* The bytes that kernels and copies move between devices, and to and from the host. */
#include <stdio.h>

#include "gpusim/sim.h"

static _Atomic uint64_t moved[HOST + 1][HOST + 1];

void traffic_add(int from, int to, uint64_t bytes)
{
    if (from != to)
        moved[from][to] += bytes;
}

static void print_end(FILE *file, int end)
{
    if (end == HOST)
        fputs("host ", file);
    else
        fprintf(file, "gpu%d ", end);
}

/* A line is one write, so that those of several processes do not mix. */
__attribute__((destructor)) static void report(void)
{
    const char *path = getenv("GPUSIM_TRAFFIC");
    if (!path || !machine.initialised)
        return;
    FILE *file = fopen(path, "ae");
    if (!file) {
        complain("cannot append to %s: %m", path);
        return;
    }
    for (int from = 0; from <= HOST; from++)
        for (int to = 0; to <= HOST; to++) {
            if (moved[from][to] == 0)
                continue;
            bool nvlink = from != HOST && to != HOST && devices_are_peers(from, to) &&
                          gpus_share_nvlink(from, to);
            print_end(file, from);
            print_end(file, to);
            fprintf(file, "%s %llu\n", nvlink ? "nvlink" : "pcie",
                    (unsigned long long)moved[from][to]);
            fflush(file);
        }
    fclose(file);
}
