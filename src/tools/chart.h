/* What `plait topo` shows of a host. */
#pragma once

#include <stdio.h>

#include "topo/devices.h"

struct chart {
    char host[256];
    int count;
    int numbers[MAX_HOST_GPUS]; /* in devices_gpus() */
    struct gpu_card cards[MAX_HOST_GPUS];
    struct rings rings;
    const struct host_nics *nics;
};

void chart_draw(FILE *out, const struct chart *chart);
