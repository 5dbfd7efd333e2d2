/* The tests' way to a GPU. It loads whichever libcuda.so.1 the system finds, real or simulated, and
 * only when it is first needed, as the CUDA runtime does. */
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <stddef.h>

#define DEVICE_FUNCTIONS(X)               \
    X(cuCtxGetCurrent, 4000)              \
    X(cuCtxSetCurrent, 4000)              \
    X(cuCtxSynchronize, 2000)             \
    X(cuDeviceGet, 2000)                  \
    X(cuDeviceGetAttribute, 2000)         \
    X(cuDeviceGetCount, 2000)             \
    X(cuDeviceGetName, 2000)              \
    X(cuDevicePrimaryCtxReset, 11000)     \
    X(cuDevicePrimaryCtxRetain, 7000)     \
    X(cuGetErrorName, 6000)               \
    X(cuGraphDestroy, 10000)              \
    X(cuGraphExecDestroy, 10000)          \
    X(cuGraphInstantiateWithFlags, 11040) \
    X(cuGraphLaunch, 10000)               \
    X(cuInit, 2000)                       \
    X(cuLaunchCooperativeKernel, 9000)    \
    X(cuLaunchHostFunc, 10000)            \
    X(cuMemAlloc, 3020)                   \
    X(cuMemAllocAsync, 11020)             \
    X(cuMemAllocManaged, 6000)            \
    X(cuMemFree, 3020)                    \
    X(cuMemFreeHost, 2000)                \
    X(cuMemGetInfo, 3020)                 \
    X(cuMemHostAlloc, 2020)               \
    X(cuMemcpyAsync, 4000)                \
    X(cuMemcpyDtoD, 3020)                 \
    X(cuMemcpyDtoH, 3020)                 \
    X(cuMemcpyHtoD, 3020)                 \
    X(cuMemsetD32, 3020)                  \
    X(cuMemsetD32Async, 3020)             \
    X(cuMemsetD8, 3020)                   \
    X(cuModuleGetFunction, 2000)          \
    X(cuModuleLoadData, 2000)             \
    X(cuStreamBeginCapture, 10010)        \
    X(cuStreamCreate, 2000)               \
    X(cuStreamDestroy, 4000)              \
    X(cuStreamEndCapture, 10000)          \
    X(cuStreamQuery, 2000)                \
    X(cuStreamSynchronize, 2000)          \
    X(cuStreamWaitValue32, 11070)

extern struct device {
#define X(name, version) PFN_##name##_v##version name;
    DEVICE_FUNCTIONS(X)
#undef X
    CUdevice handle;
    CUcontext context;
} device;

/* Makes the primary context of GPU `index`, modulo their number, current. Exits with status 77 if
 * there is no GPU. Under TEST_SEES_ONE_GPU, the process sees no other. */
void device_open(int index);

/* Calls the driver, and exits if that fails. */
#define CU(function, ...) device_check(__FILE__, __LINE__, #function, device.function(__VA_ARGS__))
void device_check(const char *file, int line, const char *function, CUresult result);

/* New device memory, with these bytes unless `from` is NULL. */
void *device_new(const void *from, size_t bytes);
void device_read(void *to, const void *from, size_t bytes);
void device_free(void *address);
