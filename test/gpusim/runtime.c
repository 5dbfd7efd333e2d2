/* A stand-in for the CUDA runtime, libcudart, whose real one refuses a stand-in driver. It has what
 * small programs use. The runtime's error codes have the driver's numbers. */
#pragma GCC visibility push(default)
#include <cuda.h>
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include <pthread.h>
#include <stdlib.h>

#include "base/compiler.h"
#include "gpusim/hardware.h"

/* The handle of a fatbin is the address of its `image`. */
struct fatbin {
    void *image;
    CUmodule modules[MAX_GPUS];
};

struct entry {
    struct entry *next;
    const void *stub;
    const char *name;
    struct fatbin *fatbin;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext primaries[MAX_GPUS];
static struct entry *entries;

static _Thread_local cudaError_t last_error;
static _Thread_local struct shape {
    dim3 grid, block;
    size_t shared_bytes;
    cudaStream_t stream;
} pushed;

static cudaError_t note(CUresult result)
{
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY)
        last_error = (cudaError_t)result;
    return (cudaError_t)result;
}

static CUresult select_device(int device)
{
    int count = 0;
    CUresult result = cuInit(0) ?: cuDeviceGetCount(&count);
    if (result != CUDA_SUCCESS || device < 0 || device >= count)
        return result ?: CUDA_ERROR_INVALID_DEVICE;
    pthread_mutex_lock(&lock);
    if (!primaries[device])
        result = cuDevicePrimaryCtxRetain(&primaries[device], device);
    CUcontext context = primaries[device];
    pthread_mutex_unlock(&lock);
    return result ?: cuCtxSetCurrent(context);
}

static CUresult need_context(void)
{
    CUcontext context = NULL;
    cuCtxGetCurrent(&context);
    return context ? CUDA_SUCCESS : select_device(0);
}

cudaError_t cudaSetDevice(int device)
{
    return note(select_device(device));
}

cudaError_t cudaGetDeviceCount(int *count)
{
    return note(cuInit(0) ?: cuDeviceGetCount(count));
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorName(cudaError_t error)
{
    const char *name;
    return cuGetErrorName((CUresult)error, &name) ? "unrecognized error code" : name;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return cudaGetErrorName(error);
}

#define FORWARD(function, call)                \
    cudaError_t function                       \
    {                                          \
        return note(need_context() ?: (call)); \
    }
#define AT(pointer) ((CUdeviceptr)(pointer))

/* With unified addressing, the direction of a copy is redundant. */
#define ANY_KIND __attribute__((unused)) enum cudaMemcpyKind kind

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
/* clang-format off */
FORWARD(cudaGetDevice(int *device), cuCtxGetDevice(device))
FORWARD(cudaDeviceSynchronize(void), cuCtxSynchronize())
FORWARD(cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device),
        cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device))
FORWARD(cudaDeviceCanAccessPeer(int *can, int device, int peer),
        cuDeviceCanAccessPeer(can, device, peer))

FORWARD(cudaMemGetInfo(size_t *free_bytes, size_t *total), cuMemGetInfo(free_bytes, total))
FORWARD(cudaMalloc(void **address, size_t bytes),
        bytes ? cuMemAlloc((CUdeviceptr *)address, bytes) : (*address = NULL, CUDA_SUCCESS))
FORWARD(cudaMallocManaged(void **address, size_t bytes, unsigned flags),
        cuMemAllocManaged((CUdeviceptr *)address, bytes, flags))
FORWARD(cudaMallocAsync(void **address, size_t bytes, cudaStream_t stream),
        cuMemAllocAsync((CUdeviceptr *)address, bytes, stream))
FORWARD(cudaMallocHost(void **address, size_t bytes), cuMemAllocHost(address, bytes))
FORWARD(cudaHostAlloc(void **address, size_t bytes, unsigned flags),
        cuMemHostAlloc(address, bytes, flags))
FORWARD(cudaHostRegister(void *address, size_t bytes, unsigned flags),
        cuMemHostRegister(address, bytes, flags))
FORWARD(cudaHostUnregister(void *address), cuMemHostUnregister(address))
FORWARD(cudaFree(void *address), cuMemFree(AT(address)))
FORWARD(cudaFreeAsync(void *address, cudaStream_t stream), cuMemFreeAsync(AT(address), stream))
FORWARD(cudaFreeHost(void *address), cuMemFreeHost(address))
FORWARD(cudaMemcpy(void *to, const void *from, size_t bytes, ANY_KIND),
        cuMemcpy(AT(to), AT(from), bytes))
FORWARD(cudaMemcpyAsync(void *to, const void *from, size_t bytes, ANY_KIND, cudaStream_t stream),
        cuMemcpyAsync(AT(to), AT(from), bytes, stream))
FORWARD(cudaMemset(void *to, int value, size_t bytes), cuMemsetD8(AT(to), value, bytes))
FORWARD(cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream),
        cuMemsetD8Async(AT(to), value, bytes, stream))

FORWARD(cudaStreamCreate(cudaStream_t *stream), cuStreamCreate(stream, 0))
FORWARD(cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags),
        cuStreamCreate(stream, flags))
FORWARD(cudaStreamDestroy(cudaStream_t stream), cuStreamDestroy(stream))
FORWARD(cudaStreamQuery(cudaStream_t stream), cuStreamQuery(stream))
FORWARD(cudaStreamSynchronize(cudaStream_t stream), cuStreamSynchronize(stream))
FORWARD(cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags),
        cuStreamWaitEvent(stream, event, flags))
FORWARD(cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *argument),
        cuLaunchHostFunc(stream, function, argument))

FORWARD(cudaEventCreate(cudaEvent_t *event), cuEventCreate(event, 0))
FORWARD(cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags), cuEventCreate(event, flags))
FORWARD(cudaEventDestroy(cudaEvent_t event), cuEventDestroy(event))
FORWARD(cudaEventRecord(cudaEvent_t event, cudaStream_t stream), cuEventRecord(event, stream))
FORWARD(cudaEventQuery(cudaEvent_t event), cuEventQuery(event))
FORWARD(cudaEventSynchronize(cudaEvent_t event), cuEventSynchronize(event))
FORWARD(cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end),
        cuEventElapsedTime(milliseconds, start, end))

FORWARD(cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode),
        cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode))
FORWARD(cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph),
        cuStreamEndCapture(stream, graph))
FORWARD(cudaGraphInstantiate(cudaGraphExec_t *made, cudaGraph_t graph, unsigned long long flags),
        cuGraphInstantiateWithFlags(made, graph, flags))
FORWARD(cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream), cuGraphLaunch(graph, stream))
FORWARD(cudaGraphDestroy(cudaGraph_t graph), cuGraphDestroy(graph))
FORWARD(cudaGraphExecDestroy(cudaGraphExec_t graph), cuGraphExecDestroy(graph))
/* clang-format on */

/* A module is loaded at its first launch, as by the real runtime. */
static CUresult launch(const void *stub, struct shape shape, void **arguments)
{
    CUdevice device;
    CUfunction function;
    CUresult result = cuCtxGetDevice(&device);
    pthread_mutex_lock(&lock);
    const struct entry *entry = entries;
    while (entry && entry->stub != stub)
        entry = entry->next;
    if (!entry)
        result = CUDA_ERROR_NOT_FOUND;
    if (result == CUDA_SUCCESS && !entry->fatbin->modules[device])
        result = cuModuleLoadData(&entry->fatbin->modules[device], entry->fatbin->image);
    if (result == CUDA_SUCCESS)
        result = cuModuleGetFunction(&function, entry->fatbin->modules[device], entry->name);
    pthread_mutex_unlock(&lock);
    if (result != CUDA_SUCCESS)
        return result;
    return cuLaunchKernel(function, shape.grid.x, shape.grid.y, shape.grid.z, shape.block.x,
                          shape.block.y, shape.block.z, shape.shared_bytes, shape.stream, arguments,
                          NULL);
}

FORWARD(cudaLaunchKernel(const void *stub, dim3 grid, dim3 block, void **arguments,
                         size_t shared_bytes, cudaStream_t stream),
        launch(stub, (struct shape){grid, block, shared_bytes, stream}, arguments))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* What the code that nvcc generates calls; see the toolkit's crt/host_runtime.h. */
#define GENERATED(name, result, function, ...)               \
    EXPORT result function(__VA_ARGS__) __asm__("__" #name); \
    result function(__VA_ARGS__)

static void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        abort();
    return memory;
}

GENERATED(cudaRegisterFatBinary, void **, register_fatbin, void *image)
{
    struct fatbin *fatbin = allocate(sizeof *fatbin);
    fatbin->image = image;
    return &fatbin->image;
}

GENERATED(cudaRegisterFatBinaryEnd, void, end_fatbin, void **fatbin)
{
    (void)fatbin;
}

GENERATED(cudaInitModule, char, initialise_module, void **fatbin)
{
    return (char)(fatbin != NULL);
}

/* Further arguments follow, which only matter to a GPU. */
GENERATED(cudaRegisterFunction, void, register_function, void **fatbin, const void *stub,
          const char *name)
{
    struct entry *entry = allocate(sizeof *entry);
    pthread_mutex_lock(&lock);
    *entry = (struct entry){entries, stub, name, (struct fatbin *)fatbin};
    entries = entry;
    pthread_mutex_unlock(&lock);
}

GENERATED(cudaUnregisterFatBinary, void, unregister_fatbin, void **fatbin)
{
    pthread_mutex_lock(&lock);
    for (struct entry **link = &entries, *entry; (entry = *link);)
        if (&entry->fatbin->image == fatbin) {
            *link = entry->next;
            free(entry);
        } else {
            link = &entry->next;
        }
    pthread_mutex_unlock(&lock);
    free(fatbin);
}

GENERATED(cudaPushCallConfiguration, unsigned, push_shape, dim3 grid, dim3 block,
          size_t shared_bytes, cudaStream_t stream)
{
    pushed = (struct shape){grid, block, shared_bytes, stream};
    return 0;
}

GENERATED(cudaPopCallConfiguration, cudaError_t, pop_shape, dim3 *grid, dim3 *block,
          size_t *shared_bytes, cudaStream_t *stream)
{
    *grid = pushed.grid;
    *block = pushed.block;
    *shared_bytes = pushed.shared_bytes;
    *stream = pushed.stream;
    return cudaSuccess;
}

GENERATED(cudaGetKernel, cudaError_t, get_kernel, const void **kernel, const void *stub)
{
    *kernel = stub;
    return cudaSuccess;
}

GENERATED(cudaLaunchKernel, cudaError_t, launch_kernel, const void *kernel, dim3 grid, dim3 block,
          void **arguments, size_t shared_bytes, cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}
