/* Capture, graphs, stream memory operations and pools. */
#include <stdatomic.h>
#include <unistd.h>

#include "gpusim/checks/checks.h"

static CUevent record(CUstream stream)
{
    CUevent event;
    SUCCEED(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    SUCCEED(cuEventRecord(event, stream));
    return event;
}

static CUstream begin_capture(unsigned flags)
{
    CUstream stream = new_stream(flags);
    SUCCEED(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    return stream;
}

static CUgraphExec end_capture(CUstream stream)
{
    CUgraph graph;
    CUgraphExec executable;
    SUCCEED(cuStreamEndCapture(stream, &graph));
    SUCCEED(cuGraphInstantiateWithFlags(&executable, graph, 0));
    SUCCEED(cuGraphDestroy(graph));
    return executable;
}

static void double_slowly(void *word)
{
    usleep(2000);
    *(unsigned *)word *= 2;
}

UNIT_TEST(a_graph_replays_a_fork_and_a_join)
{
    start();
    unsigned *pinned;
    SUCCEED(cuMemAllocHost((void **)&pinned, 2 * sizeof *pinned));
    CUdeviceptr word = allocate(4);
    CUstream side = new_stream(CU_STREAM_NON_BLOCKING);
    CUstream stream = begin_capture(CU_STREAM_NON_BLOCKING);
    pinned[0] = 1;
    SUCCEED(cuLaunchHostFunc(stream, double_slowly, pinned));
    SUCCEED(cuStreamWaitEvent(side, record(stream), 0));
    SUCCEED(cuLaunchHostFunc(side, double_slowly, pinned));
    SUCCEED(cuMemcpyHtoDAsync(word, pinned, 4, side));
    SUCCEED(cuStreamWaitEvent(stream, record(side), 0));
    SUCCEED(cuMemcpyDtoHAsync(pinned + 1, word, 4, stream));
    CUgraphExec executable = end_capture(stream);
    SUCCEED(cuCtxSynchronize());
    ck_assert_int_eq(pinned[0], 1);

    SUCCEED(cuGraphLaunch(executable, stream));
    SUCCEED(cuGraphLaunch(executable, side));
    SUCCEED(cuGraphExecDestroy(executable));
    SUCCEED(cuStreamSynchronize(side));
    ck_assert_int_eq(pinned[1], 16);
}

UNIT_TEST(a_fork_must_be_joined)
{
    start();
    CUgraph graph;
    CUdeviceptr word = allocate(4);
    CUstream side = new_stream(CU_STREAM_NON_BLOCKING);
    CUstream stream = begin_capture(CU_STREAM_NON_BLOCKING);
    SUCCEED(cuStreamWaitEvent(side, record(stream), 0));
    SUCCEED(cuMemsetD32Async(word, 1, 1, side));
    EXPECT(cuStreamEndCapture(stream, &graph), STREAM_CAPTURE_UNJOINED);
}

static void check_ruined(CUstream stream)
{
    CUgraph graph;
    EXPECT(cuStreamEndCapture(stream, &graph), STREAM_CAPTURE_INVALIDATED);
}

UNIT_TEST(a_forbidden_call_ruins_the_capture)
{
    start();
    CUdeviceptr word = allocate(4);
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING), stream = begin_capture(0);
    EXPECT(cuStreamSynchronize(stream), STREAM_CAPTURE_UNSUPPORTED);
    check_ruined(stream);
    stream = begin_capture(0);
    EXPECT(cuMemsetD32Async(word, 1, 1, NULL), STREAM_CAPTURE_IMPLICIT);
    check_ruined(stream);
    stream = begin_capture(0);
    EXPECT(cuEventQuery(record(stream)), CAPTURED_EVENT);
    check_ruined(stream);
    stream = begin_capture(CU_STREAM_NON_BLOCKING);
    EXPECT(cuStreamWaitEvent(stream, record(other), 0), STREAM_CAPTURE_ISOLATION);
    check_ruined(stream);
    stream = begin_capture(CU_STREAM_NON_BLOCKING);
    EXPECT(cuMemAlloc(&word, 4), STREAM_CAPTURE_UNSUPPORTED);
    check_ruined(stream);
}

UNIT_TEST(a_relaxed_thread_may_allocate_during_a_capture)
{
    start();
    CUstream stream = begin_capture(CU_STREAM_NON_BLOCKING);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    SUCCEED(cuThreadExchangeStreamCaptureMode(&mode));
    ck_assert_int_eq(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    allocate(4);
    end_capture(stream);
}

STRICT_TEST(a_capture_ends_with_its_stream)
{
    SUCCEED(cuStreamDestroy(begin_capture(0)));
    allocate(4);
}

static void set(void *flag)
{
    *(atomic_bool *)flag = true;
}

UNIT_TEST(a_user_object_outlives_the_last_launch)
{
    start();
    atomic_bool gate = false, destroyed = false;
    CUstream stream = begin_capture(CU_STREAM_NON_BLOCKING);
    CUgraph graph;
    CUgraphExec executable;
    CUuserObject object;
    SUCCEED(cuLaunchHostFunc(stream, wait_at, &gate));
    SUCCEED(cuStreamEndCapture(stream, &graph));
    SUCCEED(cuUserObjectCreate(&object, &destroyed, set, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    SUCCEED(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    SUCCEED(cuGraphInstantiateWithFlags(&executable, graph, 0));
    SUCCEED(cuGraphDestroy(graph));
    SUCCEED(cuGraphLaunch(executable, stream));
    SUCCEED(cuGraphExecDestroy(executable));
    usleep(20000);
    ck_assert(!destroyed);
    gate = true;
    SUCCEED(cuCtxSynchronize());
    wait_at(&destroyed);
}

UNIT_TEST(a_stream_waits_for_a_word_and_writes_one)
{
    start();
    atomic_uint *words;
    SUCCEED(cuMemHostAlloc((void **)&words, 2 * sizeof *words, CU_MEMHOSTALLOC_DEVICEMAP));
    words[0] = words[1] = -5;
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    SUCCEED(cuStreamWaitValue32(stream, (CUdeviceptr)&words[0], 3, CU_STREAM_WAIT_VALUE_GEQ));
    SUCCEED(cuStreamWriteValue32(stream, (CUdeviceptr)&words[1], 7, 0));
    usleep(20000);
    EXPECT(cuStreamQuery(stream), NOT_READY);
    words[0] = 4;
    SUCCEED(cuStreamSynchronize(stream));
    ck_assert_int_eq(words[1], 7);
}

UNIT_TEST(pool_memory_has_no_context_and_no_handle)
{
    start();
    CUdeviceptr address;
    CUcontext context;
    CUipcMemHandle handle;
    SUCCEED(cuMemAllocAsync(&address, 4, NULL));
    SUCCEED(cuMemsetD32(address, 9, 1));
    ck_assert_int_eq(read_word(address), 9);
    SUCCEED(cuPointerGetAttribute(&context, CU_POINTER_ATTRIBUTE_CONTEXT, address));
    ck_assert_ptr_null(context);
    EXPECT(cuIpcGetMemHandle(&handle, address), INVALID_VALUE);
    SUCCEED(cuMemFreeAsync(address, NULL));
    SUCCEED(cuCtxSynchronize());
}
