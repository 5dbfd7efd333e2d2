/* Stream memory operations: writing a word, and waiting for one. */
#include <time.h>

#include "base/clock.h"
#include "gpusim/sim.h"

enum { NAP = 100 * MICROSECOND, CONDITION_MASK = 3 };

struct word {
    struct operation operation;
    void *data;
    uint64_t value;
    unsigned width, condition;
};

static CUresult run_write(struct operation *operation)
{
    const struct word *word = (struct word *)operation;
    if (word->width == sizeof(uint32_t))
        __atomic_store_n((uint32_t *)word->data, word->value, __ATOMIC_RELEASE);
    else
        __atomic_store_n((uint64_t *)word->data, word->value, __ATOMIC_RELEASE);
    return CUDA_SUCCESS;
}

static bool is_met(const struct word *word)
{
    uint64_t seen = word->width == sizeof(uint32_t)
                        ? __atomic_load_n((uint32_t *)word->data, __ATOMIC_ACQUIRE)
                        : __atomic_load_n((uint64_t *)word->data, __ATOMIC_ACQUIRE);
    unsigned spare = 64 - 8 * word->width;
    switch (word->condition) {
    case CU_STREAM_WAIT_VALUE_GEQ: /* cyclic */
        return (int64_t)((seen - word->value) << spare) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ:
        return seen == word->value;
    case CU_STREAM_WAIT_VALUE_AND:
        return (seen & word->value) != 0;
    default:
        return ~(seen | word->value) << spare != 0;
    }
}

static CUresult run_wait(struct operation *operation)
{
    while (!is_met((struct word *)operation))
        nanosleep(&(struct timespec){.tv_nsec = NAP}, NULL);
    return CUDA_SUCCESS;
}

static CUresult start(CUcontext context, CUstream stream, CUdeviceptr address, struct word word)
{
    PASS(stream_check(stream, context));
    const struct region *region = region_at(address);
    REQUIRE(region && region->kind != REGION_MANAGED && address % word.width == 0 &&
                address + word.width <= region->address + region->bytes,
            INVALID_VALUE, "%#llx is no aligned word of device or pinned memory", address);
    REQUIRE(word.condition <= CONDITION_MASK, NOT_SUPPORTED, "the devices lack flags %#x",
            word.condition);
    struct word *queued = operation_new(sizeof *queued, word.operation.run);
    word.operation = queued->operation;
    word.data = region->data + (address - region->address);
    *queued = word;
    stream_add(stream, context, &queued->operation);
    return CUDA_SUCCESS;
}

#define START(function)                    \
    ENTER_CONTEXT();                       \
    return start(context, stream, address, \
                 (struct word){{.run = (function)}, .value = value, sizeof value, flags})

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value,
                              unsigned flags)
{
    START(run_write);
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr address, cuuint64_t value,
                              unsigned flags)
{
    START(run_write);
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags)
{
    START(run_wait);
}

CUresult cuStreamWaitValue64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags)
{
    START(run_wait);
}
