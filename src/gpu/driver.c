#include "gpu/driver.h"

#include <dlfcn.h>

#include "base/log.h"
#include "gpu/watch.h"

struct driver driver;

static enum status resolve(PFN_cuGetProcAddress_v12000 get, const char *name, int version,
                           void **function)
{
    CUresult result = get(name, function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
    if (result != CUDA_SUCCESS || !*function)
        return fail(ERR_OTHER, "it lacks %s (error %d)", name, result);
    return OK;
}

static enum status resolve_all(void *library)
{
    PFN_cuGetProcAddress_v12000 get = dlsym(library, "cuGetProcAddress_v2");
    if (!get)
        return fail(ERR_OTHER, "it is older than CUDA 12.0");
#define X(name, version) TRY(resolve(get, #name, version, (void **)&driver.name));
    DRIVER_FUNCTIONS(X)
#undef X
    return OK;
}

/* The toolkit's link-time stub answers every call with one error, and owns no memory. */
static bool is_stub(void *library)
{
    PFN_cuDriverGetVersion_v2020 get_version = dlsym(library, "cuDriverGetVersion");
    int version;
    return get_version && get_version(&version) == CUDA_ERROR_STUB_LIBRARY;
}

bool driver_present(void)
{
    static void *library;
    static bool usable;
    if (library || !(library = watch_find_driver()) || is_stub(library))
        return usable;
    usable = resolve_all(library) == OK;
    if (!usable)
        log_warn("the CUDA driver cannot be used, as %s. Every buffer is taken for host memory; "
                 "update the driver to pass device memory.",
                 status_message());
    return usable;
}

enum status driver_failure(const char *function, CUresult result)
{
    const char *name = NULL, *meaning = NULL;
    driver.cuGetErrorName(result, &name);
    driver.cuGetErrorString(result, &meaning);
    return fail(result == CUDA_ERROR_OUT_OF_MEMORY ? ERR_NO_MEM : ERR_OTHER, "%s gave %s (%s)",
                function, name ? name : "an unknown error", meaning ? meaning : "no description");
}

enum status driver_load_kernel(const void *fatbin, const char *name, int threads, CUmodule *module,
                               CUfunction *kernel)
{
    CUfunction found;
    int most;
    if (!*module)
        TRY(DRIVER(cuModuleLoadData, module, fatbin));
    TRY(DRIVER(cuModuleGetFunction, &found, *module, name));
    TRY(DRIVER(cuFuncGetAttribute, &most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, found));
    if (most < threads)
        return fail(ERR_OTHER, "its GPU runs %s with only %d threads", name, most);
    *kernel = found;
    return OK;
}
