/* Whether device memory works in this process. Unlike the rest of Plait, this loads the driver and
 * initialises it, as an application would. It needs no lock. */
#pragma once

struct gpu_support {
    int count;          /* of GPUs; 0 if support is off */
    int driver_version; /* as 12040 */
    char why_not[256];
};

struct gpu_support gpu_probe(void);
