/* Just enough of the CUDA driver API to hold buffers on a GPU. The driver is loaded at run time, so
 * a program that includes this builds without CUDA, and runs without it on host memory. */
#pragma once

#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* A device address is 64 bits wide, like a pointer. Every function returns 0 for success. */
static struct {
    int (*init)(unsigned flags);
    int (*count_devices)(int *count);
    int (*get_device)(int *device, int ordinal);
    int (*retain_context)(void **context, int device);
    int (*set_context)(void *context);
    int (*allocate)(void **address, size_t bytes);
    int (*free)(void *address);
    int (*upload)(void *to, const void *from, size_t bytes);
    int (*download)(void *to, const void *from, size_t bytes);
    int (*explain)(int error, const char **text);
} cuda;

static inline _Noreturn void device_fail(const char *what, const char *cause)
{
    fprintf(stderr, "cannot %s: %s\n", what, cause);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

static inline void device_check(int error, const char *what)
{
    const char *cause = NULL;
    if (!error)
        return;
    cuda.explain(error, &cause);
    device_fail(what, cause ? cause : "unknown CUDA error");
}

static inline void *device_function(void *driver, const char *name)
{
    void *function = dlsym(driver, name);
    if (!function)
        device_fail("use the CUDA driver", dlerror());
    return function;
}

/* The ranks of a host take its GPUs in turn. Call on all ranks. */
static inline void device_open(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context;
    if (!driver)
        device_fail("load the CUDA driver, which --device needs", dlerror());
    cuda.init = device_function(driver, "cuInit");
    cuda.count_devices = device_function(driver, "cuDeviceGetCount");
    cuda.get_device = device_function(driver, "cuDeviceGet");
    cuda.retain_context = device_function(driver, "cuDevicePrimaryCtxRetain");
    cuda.set_context = device_function(driver, "cuCtxSetCurrent");
    cuda.explain = device_function(driver, "cuGetErrorString");
    /* Without _v2, these would be the 32-bit functions. */
    cuda.allocate = device_function(driver, "cuMemAlloc_v2");
    cuda.free = device_function(driver, "cuMemFree_v2");
    cuda.upload = device_function(driver, "cuMemcpyHtoD_v2");
    cuda.download = device_function(driver, "cuMemcpyDtoH_v2");

    MPI_Comm host;
    int local_rank, count, device;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &local_rank);
    MPI_Comm_free(&host);
    device_check(cuda.init(0), "start CUDA");
    device_check(cuda.count_devices(&count), "count the GPUs");
    device_check(cuda.get_device(&device, count ? local_rank % count : 0), "find a GPU");
    device_check(cuda.retain_context(&context, device), "open the GPU");
    device_check(cuda.set_context(context), "select the GPU");
}

static inline void *device_allocate(size_t bytes)
{
    void *address;
    device_check(cuda.allocate(&address, bytes), "allocate GPU memory");
    return address;
}

static inline void device_free(void *address)
{
    device_check(cuda.free(address), "free GPU memory");
}

static inline void device_upload(void *to, const void *from, size_t bytes)
{
    device_check(cuda.upload(to, from, bytes), "copy to the GPU");
}

static inline void device_download(void *to, const void *from, size_t bytes)
{
    device_check(cuda.download(to, from, bytes), "copy from the GPU");
}
