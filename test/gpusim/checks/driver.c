/* Contexts, memory, streams and IPC. */
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpusim/checks/checks.h"

static CUcontext primary;

bool start(void)
{
    char name[256];
    SUCCEED(cuInit(0));
    SUCCEED(cuDevicePrimaryCtxRetain(&primary, 0));
    SUCCEED(cuCtxSetCurrent(primary));
    SUCCEED(cuDeviceGetName(name, sizeof name, 0));
    return strstr(name, "gpusim") != NULL;
}

CUdeviceptr allocate(size_t bytes)
{
    CUdeviceptr address;
    SUCCEED(cuMemAlloc(&address, bytes));
    return address;
}

unsigned read_word(CUdeviceptr address)
{
    unsigned word;
    SUCCEED(cuMemcpyDtoH(&word, address, sizeof word));
    return word;
}

void overhear(void)
{
    ck_assert_int_ge(dup2(memfd_create("stderr", 0), STDERR_FILENO), 0);
}

void check_said(const char *text)
{
    char said[4096] = "";
    ck_assert_int_gt(pread(STDERR_FILENO, said, sizeof said - 1, 0), 0);
    ck_assert_msg(strstr(said, text), "expected '%s' in: %s", text, said);
}

UNIT_TEST(calls_need_initialisation_and_a_current_context)
{
    CUdeviceptr address;
    CUcontext context;
    EXPECT(cuMemAlloc(&address, 4), NOT_INITIALIZED);
    SUCCEED(cuInit(0));
    SUCCEED(cuDevicePrimaryCtxRetain(&context, 0));
    EXPECT(cuMemAlloc(&address, 4), INVALID_CONTEXT);
    SUCCEED(cuCtxPushCurrent(context));
    SUCCEED(cuMemAlloc(&address, 4));
    SUCCEED(cuCtxPopCurrent(NULL));
    EXPECT(cuMemAlloc(&address, 4), INVALID_CONTEXT);
}

UNIT_TEST(a_host_access_to_device_memory_faults)
{
    pid_t child = fork();
    if (child == 0) {
        start();
        signal(SIGSEGV, SIG_DFL); /* a sanitizer would report it */
        _exit(*(volatile char *)allocate(4));
    }
    int status;
    waitpid(child, &status, 0);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

UNIT_TEST(bad_arguments_are_rejected)
{
    start();
    char bytes[8];
    CUdeviceptr address = allocate(1024), other;
    CUdevice device;
    EXPECT(cuDeviceGet(&device, 1000), INVALID_DEVICE);
    EXPECT(cuMemAlloc(&other, 0), INVALID_VALUE);
    EXPECT(cuMemAlloc(&other, 1ULL << 44), OUT_OF_MEMORY);
    EXPECT(cuMemcpyDtoH(bytes, address + 1020, sizeof bytes), INVALID_VALUE);
    EXPECT(cuMemsetD32(address + 2, 0, 1), INVALID_VALUE);
    EXPECT(cuMemFree(address + 256), INVALID_VALUE);
    SUCCEED(cuMemFree(address));
    EXPECT(cuMemFree(address), INVALID_VALUE);
}

static unsigned type_of(CUdeviceptr address, unsigned long long *id)
{
    unsigned type = 99;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_BUFFER_ID};
    SUCCEED(cuPointerGetAttributes(2, names, (void *[]){&type, id}, address));
    return type;
}

UNIT_TEST(pointers_tell_their_kind_without_a_context)
{
    start();
    void *pinned;
    unsigned long long first, second;
    CUdeviceptr address = allocate(64), managed;
    SUCCEED(cuMemAllocHost(&pinned, 64));
    SUCCEED(cuMemAllocManaged(&managed, 64, CU_MEM_ATTACH_GLOBAL));
    SUCCEED(cuCtxSetCurrent(NULL));
    ck_assert_int_eq(type_of((CUdeviceptr)pinned, &first), CU_MEMORYTYPE_HOST);
    ck_assert_int_eq(type_of(managed, &first), CU_MEMORYTYPE_DEVICE);
    ck_assert_int_eq(type_of((CUdeviceptr)&first, &first), 0);
    ck_assert_int_eq(type_of(address + 63, &first), CU_MEMORYTYPE_DEVICE);
    SUCCEED(cuDevicePrimaryCtxReset(0));
    ck_assert_int_eq(type_of(address, &second), 0);
    ck_assert_int_eq(second, 0);
    start();
    type_of(allocate(64), &second);
    ck_assert_uint_ne(first, second);
}

void wait_at(void *gate)
{
    while (!*(atomic_bool *)gate)
        usleep(100);
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;
    SUCCEED(cuStreamCreate(&stream, flags));
    return stream;
}

UNIT_TEST(only_blocking_streams_wait_for_the_default_stream)
{
    start();
    atomic_bool gate = false;
    CUstream blocking = new_stream(CU_STREAM_DEFAULT), apart = new_stream(CU_STREAM_NON_BLOCKING);
    CUstream follower = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr word = allocate(4);
    CUevent event;
    unsigned seen = 0;
    SUCCEED(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    SUCCEED(cuMemsetD32(word, 1, 1));
    SUCCEED(cuCtxSynchronize());

    SUCCEED(cuLaunchHostFunc(NULL, wait_at, &gate));
    SUCCEED(cuEventRecord(event, blocking));
    SUCCEED(cuStreamWaitEvent(follower, event, 0));
    SUCCEED(cuMemsetD32Async(word, 2, 1, follower));
    usleep(20000);
    SUCCEED(cuMemcpyDtoHAsync(&seen, word, sizeof seen, apart));
    SUCCEED(cuStreamSynchronize(apart));
    ck_assert_int_eq(seen, 1);
    EXPECT(cuEventQuery(event), NOT_READY);
    EXPECT(cuStreamQuery(follower), NOT_READY);

    gate = true;
    while (cuStreamQuery(follower) == CUDA_ERROR_NOT_READY)
        usleep(100);
    ck_assert_int_eq(read_word(word), 2);
}

UNIT_TEST(an_asynchronous_copy_reads_pinned_memory_when_it_runs)
{
    start();
    atomic_bool gate = false;
    unsigned *pinned;
    CUdeviceptr word = allocate(4);
    SUCCEED(cuMemAllocHost((void **)&pinned, sizeof *pinned));
    *pinned = 1;
    SUCCEED(cuLaunchHostFunc(NULL, wait_at, &gate));
    SUCCEED(cuMemcpyHtoDAsync(word, pinned, sizeof *pinned, NULL));
    *pinned = 2;
    gate = true;
    ck_assert_int_eq(read_word(word), 2);
}

UNIT_TEST(errors_have_names_and_functions_have_versions)
{
    const char *name;
    void *function = &name;
    SUCCEED(cuGetErrorName(CUDA_ERROR_ILLEGAL_ADDRESS, &name));
    ck_assert_str_eq(name, "CUDA_ERROR_ILLEGAL_ADDRESS");
    EXPECT(cuGetErrorName((CUresult)12345, &name), INVALID_VALUE);
    SUCCEED(cuGetProcAddress("cuNothing", &function, 12000, 0, NULL));
    ck_assert_ptr_null(function);
    SUCCEED(cuGetProcAddress("cuCtxGetId", &function, 11000, 0, NULL));
    ck_assert_ptr_null(function);
    SUCCEED(cuGetProcAddress("cuCtxGetId", &function, 12000, 0, NULL));
    ck_assert_ptr_nonnull(function);
}

static void pass_on(int pipe_end, void *data, size_t bytes, bool writes)
{
    ck_assert_int_eq(writes ? write(pipe_end, data, bytes) : read(pipe_end, data, bytes), bytes);
}

static void import_and_write(int from_parent, int to_parent)
{
    CUipcMemHandle handle;
    CUdeviceptr address;
    char sign = 0;
    start();
    pass_on(from_parent, &handle, sizeof handle, false);
    SUCCEED(cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    SUCCEED(cuMemsetD32(address, read_word(address) + 1, 1));
    SUCCEED(cuCtxSynchronize());
    pass_on(to_parent, &sign, 1, true);
    pass_on(from_parent, &sign, 1, false);
    SUCCEED(cuIpcCloseMemHandle(address));
}

UNIT_TEST(processes_share_memory_until_the_importer_closes_it)
{
    int down[2], up[2], status;
    char sign = 0;
    ck_assert(pipe(down) == 0 && pipe(up) == 0);
    pid_t child = fork();
    close(child ? up[1] : down[1]);
    if (child == 0) {
        import_and_write(down[0], up[1]);
        _exit(0);
    }
    bool simulated = start();
    CUdeviceptr address = allocate(2 << 20), own;
    CUipcMemHandle handle;
    SUCCEED(cuMemsetD32(address, 41, 1));
    SUCCEED(cuCtxSynchronize());
    SUCCEED(cuIpcGetMemHandle(&handle, address));
    ck_assert_int_ne(cuIpcOpenMemHandle(&own, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS), 0);
    pass_on(down[1], &handle, sizeof handle, true);
    pass_on(up[0], &sign, 1, false);
    ck_assert_int_eq(read_word(address), 42);
    if (simulated)
        EXPECT(cuMemFree(address), INVALID_VALUE);
    pass_on(down[1], &sign, 1, true);
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    SUCCEED(cuMemFree(address));
}

STRICT_TEST(ipc_can_be_blocked)
{
    CUipcMemHandle handle;
    CUdeviceptr address;
    int status;
    SUCCEED(cuIpcGetMemHandle(&handle, allocate(4)));
    setenv("GPUSIM_IPC", "0", true);
    pid_t child = fork();
    if (child == 0)
        _exit(cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) !=
              CUDA_ERROR_INVALID_HANDLE);
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}

STRICT_TEST(new_memory_is_poisoned)
{
    ck_assert_uint_eq(read_word(allocate(4)), 0xcbcbcbcb);
}

STRICT_TEST(dead_handles_are_named)
{
    CUstream stream = new_stream(0);
    overhear();
    SUCCEED(cuStreamDestroy(stream));
    EXPECT(cuStreamSynchronize(stream), INVALID_HANDLE);
    check_said("is no stream, or has been destroyed");
    SUCCEED(cuDevicePrimaryCtxRelease(0));
    EXPECT(cuCtxSynchronize(), CONTEXT_IS_DESTROYED);
}

STRICT_TEST(a_missing_entry_point_is_named)
{
    CUgraph graph;
    overhear();
    EXPECT(cuGraphCreate(&graph, 0), NOT_SUPPORTED);
    check_said("lacks cuGraphCreate");
}

static void call_the_driver(void *result)
{
    *(CUresult *)result = cuCtxSynchronize();
}

STRICT_TEST(a_host_function_must_not_call_the_driver)
{
    CUresult result = CUDA_SUCCESS;
    SUCCEED(cuLaunchHostFunc(NULL, call_the_driver, &result));
    SUCCEED(cuCtxSynchronize());
    EXPECT(result, NOT_PERMITTED);
}

STRICT_TEST(freeing_waits_for_other_streams)
{
    CUdeviceptr unused = allocate(4);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    SUCCEED(cuMemsetD8Async(allocate(8 << 20), 0, 8 << 20, stream));
    SUCCEED(cuMemFree(unused));
    SUCCEED(cuStreamQuery(stream));
}
