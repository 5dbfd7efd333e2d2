#include "gpu/probe.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "gpu/memory.h"

enum { OLDEST_DRIVER = 12000 };

static enum status find_gpus(struct gpu_support *support)
{
    if (!WITH_CUDA)
        return fail(ERR_OTHER, "built without the CUDA Toolkit; configure with --with-cuda=DIR");
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        return fail(ERR_OTHER, "the CUDA driver cannot be loaded (%s)", dlerror());
    int (*get_version)(int *) = dlsym(driver, "cuDriverGetVersion");
    int (*init)(unsigned) = dlsym(driver, "cuInit");
    int (*get_count)(int *) = dlsym(driver, "cuDeviceGetCount");
    int (*get_name)(int, const char **) = dlsym(driver, "cuGetErrorName");
    int version, count, error;
    if (!get_version || !init || !get_count || !get_name || get_version(&version))
        return fail(ERR_OTHER, "the libcuda.so.1 that is found is a stub, not a driver");
    if (version < OLDEST_DRIVER)
        return fail(ERR_OTHER, "the driver is for CUDA %d.%d, and 12.0 is needed", version / 1000,
                    version % 1000 / 10);
    if ((error = init(0)) || (error = get_count(&count))) {
        const char *name = NULL, *visible = getenv("CUDA_VISIBLE_DEVICES");
        get_name(error, &name);
        return fail(ERR_OTHER, "the driver answers %s%s%s", name ? name : "an unknown error",
                    visible ? ", with CUDA_VISIBLE_DEVICES=" : "", visible ? visible : "");
    }
    *support = (struct gpu_support){count, .driver_version = version};
    return count ? OK : fail(ERR_OTHER, "the driver lists no GPU");
}

struct gpu_support gpu_probe(void)
{
    struct gpu_support support = {0};
    if (find_gpus(&support) != OK)
        snprintf(support.why_not, sizeof support.why_not, "%s", status_message());
    return support;
}
