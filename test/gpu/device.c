#include "gpu/device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

struct device device;

static _Noreturn void skip(void)
{
    const char *cause = dlerror();
    fprintf(stderr, "needs a real GPU, or tools/simulate-gpus%s%s\n", cause ? ": " : "",
            cause ? cause : "");
    exit(77);
}

void device_check(const char *file, int line, const char *function, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return;
    const char *name = NULL;
    if (device.cuGetErrorName)
        device.cuGetErrorName(result, &name);
    fprintf(stderr, "%s:%d: %s gave %s (%d)\n", file, line, function, name ? name : "?", result);
    exit(1);
}

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    PFN_cuGetProcAddress_v12000 get = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
    if (!get)
        skip();
#define X(name, version) get(#name, (void **)&device.name, version, 0, NULL);
    DEVICE_FUNCTIONS(X)
#undef X
    if (!device.cuInit || device.cuInit(0) != CUDA_SUCCESS)
        skip();
}

void device_open(int index)
{
    if (device.context)
        return;
    char own[16];
    snprintf(own, sizeof own, "%d", index);
    if (getenv("TEST_SEES_ONE_GPU"))
        setenv("CUDA_VISIBLE_DEVICES", own, 1);
    load();
    int count;
    CU(cuDeviceGetCount, &count);
    CU(cuDeviceGet, &device.handle, index % count);
    CU(cuDevicePrimaryCtxRetain, &device.context, device.handle);
    CU(cuCtxSetCurrent, device.context);
}

void *device_new(const void *from, size_t bytes)
{
    CUdeviceptr address;
    CU(cuMemAlloc, &address, bytes);
    if (from)
        CU(cuMemcpyHtoD, address, from, bytes);
    return (void *)address;
}

void device_read(void *to, const void *from, size_t bytes)
{
    CU(cuMemcpyDtoH, to, (CUdeviceptr)from, bytes);
}

void device_free(void *address)
{
    CU(cuMemFree, (CUdeviceptr)address);
}
