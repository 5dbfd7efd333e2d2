/* NCCL's calls, when all goes well. */
#include "gpu/model.h"
#include "nccl/ranks.h"

static const ncclDataType_t TYPES[NUMBERS] = {[INT8] = ncclInt8,
                                              [UINT8] = ncclUint8,
                                              [INT16] = ncclNumTypes,
                                              [UINT16] = ncclNumTypes,
                                              [INT32] = ncclInt32,
                                              [UINT32] = ncclUint32,
                                              [INT64] = ncclInt64,
                                              [UINT64] = ncclUint64,
                                              [FLOAT8_E4M3] = ncclFloat8e4m3,
                                              [FLOAT8_E5M2] = ncclFloat8e5m2,
                                              [FLOAT16] = ncclFloat16,
                                              [BFLOAT16] = ncclBfloat16,
                                              [FLOAT32] = ncclFloat32,
                                              [FLOAT64] = ncclFloat64};
static const ncclRedOp_t OPS[OPERATIONS] = {[SUM] = ncclSum,
                                            [PRODUCT] = ncclProd,
                                            [LEAST] = ncclMin,
                                            [GREATEST] = ncclMax,
                                            [AVERAGE] = ncclAvg};

static int all_ranks(void)
{
    return size * (size - 1) / 2;
}

static ncclResult_t call(const struct example *e, struct buffers b, ncclRedOp_t op,
                         struct member *m)
{
    ncclDataType_t type = TYPES[e->number];
    const void *input = example_is_in_place(e, m->rank) ? b.output : b.input;
    switch (e->collective) {
    case ALLREDUCE:
        return ncclAllReduce(input, b.output, e->count, type, op, m->comm, m->stream);
    case REDUCE:
        return ncclReduce(input, b.output, e->count, type, op, e->root, m->comm, m->stream);
    case BCAST:
        return ncclBcast(b.output, e->count, type, e->root, m->comm, m->stream);
    case ALLGATHER:
        return ncclAllGather(input, b.output, e->count, type, m->comm, m->stream);
    case REDUCE_SCATTER:
        return ncclReduceScatter(input, b.output, e->count, type, op, m->comm, m->stream);
    default:
        return ncclAlltoAll(input, b.output, e->count, type, m->comm, m->stream);
    }
}

static void try(struct example e)
{
    struct buffers buffers[MOST_OWN] = {0};
    EACH (m) {
        buffers[m - members] = example_prepare(&e, m->rank, size);
        CU(cuStreamSynchronize, NULL);
    }
    GROUPED (m)
        OK(call(&e, buffers[m - members], OPS[e.operation], m));
    EACH (m)
        CU(cuStreamSynchronize, m->stream);
    EACH (m)
        example_check(&e, buffers[m - members], m->rank, size);
}

SCENE(sum)
{
    check_sum(size, all_ranks());
}

SCENE(every_type_and_operator)
{
    for (enum number number = 0; number < NUMBERS; number++)
        for (enum operation operation = 0; operation < OPERATIONS && TYPES[number] != ncclNumTypes;
             operation++)
            try((struct example){number, operation, 37, .in_place = number % 2});
}

SCENE(every_collective)
{
    for (enum collective collective = 0; collective < COLLECTIVES; collective++)
        try((struct example){FLOAT32, AVERAGE, 1001, .collective = collective, .root = size - 1});
}

SCENE(layouts)
{
    enum { COUNT = 70 };
    int root = size - 1;
    EACH (m)
        fill(m);
    GROUPED (m) {
        int *own = m->in + m->rank * COUNT;
        OK(ncclBroadcast(m->in + 900, m->out + 900, COUNT, ncclInt, root, m->comm, m->stream));
        OK(ncclGather(m->in, m->rank == root ? m->out + 1000 : NULL, COUNT, ncclInt, root, m->comm,
                      m->stream));
        OK(ncclScatter(m->rank == root ? m->in : NULL, m->out + 2000, COUNT, ncclInt, root, m->comm,
                       m->stream));
        OK(ncclAllReduce(NULL, NULL, 0, ncclInt, ncclSum, m->comm, m->stream));
        OK(ncclReduceScatter(m->in, own, COUNT, ncclInt, ncclSum, m->comm, m->stream));
        OK(ncclAllGather(own, m->in, COUNT, ncclInt, m->comm, m->stream));
    }
    EACH (m) {
        CU(cuMemcpyAsync, (CUdeviceptr)m->out, (CUdeviceptr)m->in, size * COUNT * sizeof(int),
           m->stream);
        const int *got = result(m);
        for (int i = 0; i < size * COUNT; i++) {
            CHECK(got[i] == 1000 * all_ranks() + size * i);
            CHECK(got[1000 + i] == (m->rank == root ? i / COUNT * 1000 + i % COUNT : -1));
        }
        for (int i = 0; i < COUNT; i++) {
            CHECK(got[900 + i] == 1000 * root + 900 + i);
            CHECK(got[2000 + i] == 1000 * root + m->rank * COUNT + i);
        }
    }
}

/* Rank r's factor is r + 2. The one on the device is written only in the stream. */
SCENE(premultiplied_sums)
{
    for (int on_device = 0; on_device < 2; on_device++) {
        EACH (m)
            fill(m);
        GROUPED (m) {
            ncclRedOp_t op;
            int factor = m->rank + 2, *there = m->out + ROOM - 1;
            CU(cuMemsetD32Async, (CUdeviceptr)there, factor, 1, m->stream);
            OK(ncclRedOpCreatePreMulSum(&op, on_device ? there : &factor, ncclInt,
                                        on_device ? ncclScalarDevice : ncclScalarHostImmediate,
                                        m->comm));
            OK(ncclAllReduce(m->in, m->out, 200, ncclInt, op, m->comm, m->stream));
            OK(ncclRedOpDestroy(op, m->comm));
        }
        EACH (m) {
            const int *got = result(m);
            for (int i = 0, sum = 0; i < 200; CHECK(got[i++] == sum), sum = 0)
                for (int rank = 0; rank < size; rank++)
                    sum += (rank + 2) * (1000 * rank + i);
        }
    }
}

/* The receives come first, and a collective lies between. */
static void exchange_with_all(void)
{
    GROUPED (m) {
        for (int peer = 0; peer < size; peer++)
            OK(ncclRecv(m->out + 100 * peer, 100, ncclInt, peer, m->comm, m->stream));
        OK(ncclAllReduce(m->in, m->out + 2000, 1, ncclInt, ncclSum, m->comm, m->stream));
        for (int peer = 0; peer < size; peer++)
            OK(ncclSend(m->in + 100 * peer, 100, ncclInt, peer, m->comm, m->stream));
    }
}

static void check_exchange(void)
{
    EACH (m) {
        const int *got = result(m);
        for (int i = 0; i < 100 * size; i++)
            CHECK(got[i] == i / 100 * 1000 + 100 * m->rank + i % 100);
        CHECK(got[2000] == 1000 * all_ranks());
    }
}

SCENE(messages)
{
    EACH (m)
        fill(m);
    exchange_with_all();
    check_exchange();
}

SCENE(graphs)
{
    CUgraph graphs[MOST_OWN] = {0};
    CUgraphExec runs[MOST_OWN] = {0};
    EACH (m)
        CU(cuStreamBeginCapture, m->stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    exchange_with_all();
    EACH (m)
        CU(cuStreamEndCapture, m->stream, &graphs[m - members]);
    EACH (m)
        CU(cuGraphInstantiateWithFlags, &runs[m - members], graphs[m - members], 0);
    for (int round = 0; round < 3; round++) {
        EACH (m)
            fill(m);
        EACH (m)
            CU(cuGraphLaunch, runs[m - members], m->stream);
        check_exchange();
    }
    EACH (m) {
        CU(cuGraphExecDestroy, runs[m - members]);
        CU(cuGraphDestroy, graphs[m - members]);
    }
}

SCENE(memory_and_questions)
{
    struct member *m = members;
    ncclSimInfo_t estimate = NCCL_SIM_INFO_INITIALIZER;
    ncclWindow_t window;
    void *buffer, *handle;
    int number;
    CU(cuCtxSetCurrent, m->context);
    CHECK(!ncclGetVersion(&number) && number / 100 == 228);
    CHECK(!ncclCommCount(m->comm, &number) && number == size);
    CHECK(!pncclCommUserRank(m->comm, &number) && number == m->rank);
    CHECK(!ncclCommCuDevice(m->comm, &number) && number == device.handle);
    OK(ncclMemAlloc(&buffer, 8192));
    OK(ncclCommRegister(m->comm, buffer, 8192, &handle));
    OK(ncclCommWindowRegister(m->comm, buffer, 8192, &window, NCCL_WIN_COLL_SYMMETRIC));
    OK(ncclGroupStart());
    OK(ncclAllReduce(buffer, buffer, 2048, ncclFloat, ncclSum, m->comm, m->stream));
    CHECK(!ncclGroupSimulateEnd(&estimate) && estimate.estimatedTime > 0);
    OK(ncclCommWindowDeregister(m->comm, window));
    OK(ncclCommDeregister(m->comm, handle));
    GIVES(ncclCommDeregister(m->comm, handle), ncclInvalidArgument);
    OK(ncclMemFree(buffer));
}

static void swap_comms(ncclComm_t *others)
{
    EACH (m) {
        ncclComm_t old = m->comm;
        m->comm = others[m - members];
        others[m - members] = old;
    }
}

static void use_and_destroy(ncclComm_t *others, int count, int rank_sum)
{
    swap_comms(others);
    check_sum(count, rank_sum);
    swap_comms(others);
    EACH (m)
        OK(ncclCommDestroy(others[m - members]));
}

/* Rank 0 is left out, and the others are reversed. */
SCENE(split)
{
    ncclComm_t parts[MOST_OWN] = {0};
    int rank;
    GROUPED (m)
        OK(ncclCommSplit(m->comm, m->rank ? 5 : NCCL_SPLIT_NOCOLOR, -m->rank, &parts[m - members],
                         NULL));
    EACH (m)
        CHECK(m->rank ? !ncclCommUserRank(parts[m - members], &rank) && rank == size - 1 - m->rank
                      : !parts[0]);
    use_and_destroy(parts, size - 1, all_ranks());
}

SCENE(shrink)
{
    ncclComm_t rest[MOST_OWN] = {0};
    GROUPED (m)
        OK(m->rank == 1 ? ncclSuccess
                        : ncclCommShrink(m->comm, (int[]){1}, 1, &rest[m - members], NULL,
                                         NCCL_SHRINK_DEFAULT));
    use_and_destroy(rest, size - 1, all_ranks() - 1);
}

/* One thread starts all its ranks without a group. */
SCENE(without_blocking)
{
    ncclComm_t comms[MOST_OWN] = {0};
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclUniqueId ids[2] = {share_id(), share_id()};
    config.blocking = 0;
    EACH (m)
        GIVES(ncclCommInitRankScalable(&comms[m - members], size, m->rank, 2, ids, &config),
              ncclInProgress);
    EACH (m)
        OK(state_after(comms[m - members], ncclInProgress));
    swap_comms(comms);
    check_sum(size, all_ranks());
    swap_comms(comms);
    EACH (m)
        GIVES(ncclCommFinalize(comms[m - members]), ncclInProgress);
    EACH (m) {
        OK(state_after(comms[m - members], ncclInProgress));
        OK(ncclCommDestroy(comms[m - members]));
    }
}

SCENE(revoke_and_split)
{
    ncclComm_t heirs[MOST_OWN] = {0};
    EACH (m) {
        OK(ncclCommRevoke(m->comm, NCCL_REVOKE_DEFAULT));
        GIVES(ncclAllReduce(m->in, m->out, 1, ncclInt, ncclSum, m->comm, m->stream),
              ncclInvalidUsage);
        GIVES(ncclCommFinalize(m->comm), ncclInvalidUsage);
    }
    GROUPED (m)
        OK(ncclCommSplit(m->comm, 0, 0, &heirs[m - members], NULL));
    swap_comms(heirs);
    EACH (m)
        OK(ncclCommDestroy(heirs[m - members]));
    check_sum(size, all_ranks());
}
