/* The CUDA driver's entry points. Plait never loads or initialises the driver: it finds the one
 * that the application loaded. */
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <stdbool.h>

#include "base/lock.h"
#include "base/status.h"

/* Each with the version that gave it the signature we use, whatever toolkit builds Plait. */
#define DRIVER_FUNCTIONS(X)                     \
    X(cuCtxEnablePeerAccess, 4000)              \
    X(cuCtxGetCurrent, 4000)                    \
    X(cuCtxGetDevice, 2000)                     \
    X(cuCtxGetId, 12000)                        \
    X(cuCtxPopCurrent, 4000)                    \
    X(cuCtxPushCurrent, 4000)                   \
    X(cuCtxSynchronize, 2000)                   \
    X(cuDeviceCanAccessPeer, 4000)              \
    X(cuDeviceGet, 2000)                        \
    X(cuDeviceGetAttribute, 2000)               \
    X(cuDeviceGetUuid, 11040)                   \
    X(cuDevicePrimaryCtxRetain, 7000)           \
    X(cuEventCreate, 2000)                      \
    X(cuEventDestroy, 4000)                     \
    X(cuEventQuery, 2000)                       \
    X(cuEventRecord, 2000)                      \
    X(cuEventRecordWithFlags, 11010)            \
    X(cuEventSynchronize, 2000)                 \
    X(cuFlushGPUDirectRDMAWrites, 11030)        \
    X(cuFuncGetAttribute, 2020)                 \
    X(cuGetErrorName, 6000)                     \
    X(cuGetErrorString, 6000)                   \
    X(cuGraphRetainUserObject, 11030)           \
    X(cuIpcCloseMemHandle, 4010)                \
    X(cuIpcGetMemHandle, 4010)                  \
    X(cuIpcOpenMemHandle, 11000)                \
    X(cuLaunchHostFunc, 10000)                  \
    X(cuLaunchKernel, 4000)                     \
    X(cuMemAlloc, 3020)                         \
    X(cuMemFree, 3020)                          \
    X(cuMemFreeHost, 2000)                      \
    X(cuMemHostAlloc, 2020)                     \
    X(cuMemHostGetDevicePointer, 3020)          \
    X(cuMemHostRegister, 6050)                  \
    X(cuMemHostUnregister, 4000)                \
    X(cuMemcpyAsync, 4000)                      \
    X(cuMemsetD8Async, 3020)                    \
    X(cuModuleGetFunction, 2000)                \
    X(cuModuleLoadData, 2000)                   \
    X(cuModuleUnload, 2000)                     \
    X(cuPointerGetAttributes, 7000)             \
    X(cuPointerSetAttribute, 6000)              \
    X(cuStreamCreate, 2000)                     \
    X(cuStreamDestroy, 4000)                    \
    X(cuStreamGetCaptureInfo, 11030)            \
    X(cuStreamGetCtx, 9020)                     \
    X(cuStreamQuery, 2000)                      \
    X(cuStreamSynchronize, 2000)                \
    X(cuStreamWaitEvent, 3020)                  \
    X(cuStreamWaitValue32, 11070)               \
    X(cuStreamWriteValue32, 11070)              \
    X(cuThreadExchangeStreamCaptureMode, 10010) \
    X(cuUserObjectCreate, 11030)                \
    X(cuUserObjectRelease, 11030)

extern INTERNAL struct driver {
#define X(name, version) PFN_##name##_v##version name;
    DRIVER_FUNCTIONS(X)
#undef X
} driver;

/* Whether `driver` is filled in. Once true, always true. */
bool driver_present(void);

/* Records that `function` answered `result`, and yields the matching class. */
enum status driver_failure(const char *function, CUresult result) COLD;

static inline enum status driver_status(const char *function, CUresult result)
{
    return likely(result == CUDA_SUCCESS) ? OK : driver_failure(function, result);
}

/* Calls the driver and yields a status: TRY(DRIVER(cuMemAlloc, &address, bytes)). */
#define DRIVER(function, ...) driver_status(#function, driver.function(__VA_ARGS__))

/* For a call that may wait for the GPU's earlier work: an allocation, a release, the loading of a
 * module, IPC or a synchronisation. That work may in turn wait for the runtime's thread. */
#define UNLOCKED(call)                \
    ({                                \
        runtime_unlock();             \
        enum status result_ = (call); \
        runtime_lock();               \
        result_;                      \
    })

/* Defines `name` as the contents of a file in the build folder, for cuModuleLoadData. */
#define EMBED_FATBIN(name, path)                                                            \
    __asm__(".pushsection .rodata\n.balign 64\n.globl " #name "\n.hidden " #name "\n" #name \
            ": .incbin \"" path "\"\n.popsection")

/* Loads a kernel now, also on a driver that would wait for its first launch, and checks that it
 * runs with so many threads. `*module` is kept even if that fails. */
enum status driver_load_kernel(const void *fatbin, const char *name, int threads, CUmodule *module,
                               CUfunction *kernel);
