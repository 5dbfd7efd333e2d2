/* Finding entry points and errors by name. */
#include "gpusim/versions.h"

#include <cudaTypedefs.h>

/* Oldest first. A row without a function is a version that the simulator lacks. Where the toolkit
 * has the type of a version, the compiler checks ours against it. */
#define ENTRY(name, version)                                     \
    {                                                            \
#name, version, 1 ? name : (PFN_##name##_v##version)NULL \
    }
#define VARIANT(name, version, function) \
    {                                    \
#name, version, function         \
    }

static const struct entry {
    const char *name;
    int version;
    void *function;
} entries[] = {
    VARIANT(cuCtxCreate, 3020, cuCtxCreate_v2),
    VARIANT(cuCtxCreate, 11040, NULL),
    ENTRY(cuCtxDestroy, 4000),
    ENTRY(cuCtxEnablePeerAccess, 4000),
    ENTRY(cuCtxGetCurrent, 4000),
    ENTRY(cuCtxGetDevice, 2000),
    ENTRY(cuCtxGetId, 12000),
    ENTRY(cuCtxGetStreamPriorityRange, 5050),
    ENTRY(cuCtxPopCurrent, 4000),
    ENTRY(cuCtxPushCurrent, 4000),
    ENTRY(cuCtxSetCurrent, 4000),
    ENTRY(cuCtxSynchronize, 2000),
    ENTRY(cuDeviceCanAccessPeer, 4000),
    ENTRY(cuDeviceGet, 2000),
    ENTRY(cuDeviceGetAttribute, 2000),
    ENTRY(cuDeviceGetByPCIBusId, 4010),
    ENTRY(cuDeviceGetCount, 2000),
    ENTRY(cuDeviceGetName, 2000),
    ENTRY(cuDeviceGetP2PAttribute, 8000),
    ENTRY(cuDeviceGetPCIBusId, 4010),
    VARIANT(cuDeviceGetUuid, 9020, cuDeviceGetUuid),
    VARIANT(cuDeviceGetUuid, 11040, cuDeviceGetUuid_v2),
    ENTRY(cuDevicePrimaryCtxGetState, 7000),
    ENTRY(cuDevicePrimaryCtxRelease, 11000),
    ENTRY(cuDevicePrimaryCtxReset, 11000),
    ENTRY(cuDevicePrimaryCtxRetain, 7000),
    ENTRY(cuDeviceTotalMem, 3020),
    ENTRY(cuDriverGetVersion, 2020),
    ENTRY(cuEventCreate, 2000),
    ENTRY(cuEventDestroy, 4000),
    ENTRY(cuEventElapsedTime, 2000),
    ENTRY(cuEventQuery, 2000),
    ENTRY(cuEventRecord, 2000),
    ENTRY(cuEventRecordWithFlags, 11010),
    ENTRY(cuEventSynchronize, 2000),
    ENTRY(cuFlushGPUDirectRDMAWrites, 11030),
    ENTRY(cuFuncGetAttribute, 2020),
    ENTRY(cuGetErrorName, 6000),
    ENTRY(cuGetErrorString, 6000),
    ENTRY(cuGetProcAddress, 11030),
    VARIANT(cuGetProcAddress, 12000, cuGetProcAddress_v2),
    ENTRY(cuGraphDestroy, 10000),
    ENTRY(cuGraphExecDestroy, 10000),
    ENTRY(cuGraphInstantiateWithFlags, 11040),
    ENTRY(cuGraphLaunch, 10000),
    ENTRY(cuGraphRetainUserObject, 11030),
    ENTRY(cuInit, 2000),
    ENTRY(cuIpcCloseMemHandle, 4010),
    ENTRY(cuIpcGetMemHandle, 4010),
    ENTRY(cuIpcOpenMemHandle, 11000),
    ENTRY(cuLaunchCooperativeKernel, 9000),
    ENTRY(cuLaunchHostFunc, 10000),
    ENTRY(cuLaunchKernel, 4000),
    ENTRY(cuMemAlloc, 3020),
    ENTRY(cuMemAllocAsync, 11020),
    ENTRY(cuMemAllocHost, 3020),
    ENTRY(cuMemAllocManaged, 6000),
    ENTRY(cuMemFree, 3020),
    ENTRY(cuMemFreeAsync, 11020),
    ENTRY(cuMemFreeHost, 2000),
    ENTRY(cuMemGetAddressRange, 3020),
    ENTRY(cuMemGetInfo, 3020),
    ENTRY(cuMemHostAlloc, 2020),
    ENTRY(cuMemHostGetDevicePointer, 3020),
    ENTRY(cuMemHostRegister, 6050),
    ENTRY(cuMemHostUnregister, 4000),
    ENTRY(cuMemcpy, 4000),
    ENTRY(cuMemcpyAsync, 4000),
    ENTRY(cuMemcpyDtoD, 3020),
    ENTRY(cuMemcpyDtoDAsync, 3020),
    ENTRY(cuMemcpyDtoH, 3020),
    ENTRY(cuMemcpyDtoHAsync, 3020),
    ENTRY(cuMemcpyHtoD, 3020),
    ENTRY(cuMemcpyHtoDAsync, 3020),
    ENTRY(cuMemsetD16, 3020),
    ENTRY(cuMemsetD16Async, 3020),
    ENTRY(cuMemsetD32, 3020),
    ENTRY(cuMemsetD32Async, 3020),
    ENTRY(cuMemsetD8, 3020),
    ENTRY(cuMemsetD8Async, 3020),
    ENTRY(cuModuleGetFunction, 2000),
    ENTRY(cuModuleLoad, 2000),
    ENTRY(cuModuleLoadData, 2000),
    ENTRY(cuModuleLoadDataEx, 2010),
    ENTRY(cuModuleUnload, 2000),
    ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050),
    ENTRY(cuPointerGetAttribute, 4000),
    ENTRY(cuPointerGetAttributes, 7000),
    ENTRY(cuPointerSetAttribute, 6000),
    ENTRY(cuStreamBeginCapture, 10010),
    ENTRY(cuStreamCreate, 2000),
    ENTRY(cuStreamCreateWithPriority, 5050),
    ENTRY(cuStreamDestroy, 4000),
    ENTRY(cuStreamEndCapture, 10000),
    VARIANT(cuStreamGetCaptureInfo, 11030, cuStreamGetCaptureInfo_v2),
    ENTRY(cuStreamGetCtx, 9020),
    ENTRY(cuStreamGetFlags, 5050),
    ENTRY(cuStreamGetId, 12000),
    ENTRY(cuStreamIsCapturing, 10000),
    ENTRY(cuStreamQuery, 2000),
    ENTRY(cuStreamSynchronize, 2000),
    ENTRY(cuStreamWaitEvent, 3020),
    ENTRY(cuStreamWaitValue32, 11070),
    ENTRY(cuStreamWaitValue64, 11070),
    ENTRY(cuStreamWriteValue32, 11070),
    ENTRY(cuStreamWriteValue64, 11070),
    ENTRY(cuThreadExchangeStreamCaptureMode, 10010),
    ENTRY(cuUserObjectCreate, 11030),
    ENTRY(cuUserObjectRelease, 11030),
    ENTRY(cuUserObjectRetain, 11030),
#if CUDA_VERSION >= 12030
    VARIANT(cuStreamGetCaptureInfo, 12030, cuStreamGetCaptureInfo_v3),
#endif
#if CUDA_VERSION >= 12050
    VARIANT(cuStreamGetCtx, 12050, NULL),
    VARIANT(cuCtxCreate, 12050, cuCtxCreate_v4),
#endif
#if CUDA_VERSION >= 13000
    VARIANT(cuCtxGetDevice, 13000, cuCtxGetDevice_v2),
    VARIANT(cuCtxSynchronize, 13000, cuCtxSynchronize_v2),
#endif
};

/* As in the driver, a function that is not there is a success, with NULL. */
CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *found)
{
    REQUIRE(name && function, INVALID_VALUE, "cuGetProcAddress: an argument is NULL");
    REQUIRE(version <= CUDA_VERSION, INVALID_VALUE,
            "cuGetProcAddress: version %d is newer than the driver", version);
    REQUIRE(flags <= CU_GET_PROC_ADDRESS_LEGACY_STREAM, NOT_SUPPORTED,
            "cuGetProcAddress: the simulator lacks per-thread streams");
    *function = NULL;
    CUdriverProcAddressQueryResult missing = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (strcmp(entries[i].name, name) != 0)
            continue;
        if (entries[i].version <= version)
            *function = entries[i].function;
        else
            missing = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    if (!*function)
        complain("the simulator lacks %s, as of version %d", name, version);
    if (found)
        *found = *function ? CU_GET_PROC_ADDRESS_SUCCESS : missing;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    PASS(cuGetProcAddress_v2(name, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
    REQUIRE_POINTER(name);
    *name = NULL;
#define FUNCTION(function)
#define RESULT(result)   \
    if (error == result) \
        *name = #result;
#include "test/gpusim/names.def"
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* The driver's sentences are not in its header, so the name has to do. */
CUresult cuGetErrorString(CUresult error, const char **text)
{
    return cuGetErrorName(error, text);
}
