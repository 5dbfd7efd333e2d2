/* Copies and fills. Each call returns as early as "API synchronization behavior" in the driver's
 * manual lets it: a fill, or a copy to the device, may not have happened yet. */
#include "gpusim/sim.h"

enum side { SIDE_ANY, SIDE_HOST, SIDE_DEVICE };

/* One end of a copy. */
struct place {
    char *data;
    int home;
    bool on_device, pageable;
};

struct copy {
    struct operation operation;
    char *to;
    const char *from;
    size_t bytes;
    int to_home, from_home;
    char staged[];
};

struct fill {
    struct operation operation;
    char *to;
    uint32_t value;
    size_t width, count;
};

static CUresult locate(CUdeviceptr address, size_t bytes, enum side side, struct place *place)
{
    const struct region *region = region_at(address);
    if (!region) {
        REQUIRE(address && side != SIDE_DEVICE, INVALID_VALUE, "%#llx is not allocated", address);
        *place = (struct place){(char *)address, HOST, .pageable = true};
        return CUDA_SUCCESS;
    }
    size_t offset = address - region->address;
    REQUIRE(bytes <= region->bytes - offset, INVALID_VALUE,
            "%zu bytes at offset %zu overrun an allocation of %zu", bytes, offset, region->bytes);
    REQUIRE(side != SIDE_HOST || !region->header, INVALID_VALUE, "%#llx is not host memory",
            address);
    *place =
        (struct place){region->data + offset, region->home, .on_device = region->header != NULL};
    return CUDA_SUCCESS;
}

static CUresult run_copy(struct operation *operation)
{
    struct copy *copy = (struct copy *)operation;
    memcpy(copy->to, copy->from, copy->bytes);
    traffic_add(copy->from_home, copy->to_home, copy->bytes);
    return CUDA_SUCCESS;
}

struct copy_request {
    CUdeviceptr to, from;
    size_t bytes;
    enum side to_side, from_side;
    bool asynchronous;
    CUstream stream;
};

static CUresult start_copy(CUcontext context, struct copy_request request)
{
    PASS(stream_check(request.stream, context));
    size_t bytes = request.bytes;
    if (bytes == 0)
        return CUDA_SUCCESS;
    struct place to, from;
    PASS(locate(request.to, bytes, request.to_side, &to));
    PASS(locate(request.from, bytes, request.from_side, &from));
    REQUIRE(request.to - request.from >= bytes && request.from - request.to >= bytes, INVALID_VALUE,
            "the source and the destination overlap");

    bool captured = stream_is_capturing(request.stream);
    bool staged = from.pageable && to.on_device && !captured;
    if (staged && !request.asynchronous)
        PASS(stream_drain(request.stream, context));
    struct copy *copy = operation_new(sizeof *copy + (staged ? bytes : 0), run_copy);
    *copy = (struct copy){copy->operation, to.data, from.data, bytes, to.home, from.home};
    if (staged)
        copy->from = memcpy(copy->staged, from.data, bytes);
    uint64_t serial = stream_add(request.stream, context, &copy->operation);

    bool within_host = !to.on_device && !from.on_device;
    bool returns_early = captured || staged || (to.on_device && from.on_device) ||
                         (request.asynchronous && !to.pageable && !within_host);
    return returns_early ? CUDA_SUCCESS : operation_await(serial, context);
}

#define COPY(to, to_side, from, from_side, ...)                                              \
    ENTER_CONTEXT();                                                                         \
    return start_copy(context, (struct copy_request){(CUdeviceptr)(to), (CUdeviceptr)(from), \
                                                     bytes, to_side, from_side, __VA_ARGS__})

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    COPY(to, SIDE_ANY, from, SIDE_ANY, false, NULL);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes)
{
    COPY(to, SIDE_DEVICE, from, SIDE_HOST, false, NULL);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes)
{
    COPY(to, SIDE_HOST, from, SIDE_DEVICE, false, NULL);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    COPY(to, SIDE_DEVICE, from, SIDE_DEVICE, false, NULL);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    COPY(to, SIDE_ANY, from, SIDE_ANY, true, stream);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    COPY(to, SIDE_DEVICE, from, SIDE_HOST, true, stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    COPY(to, SIDE_HOST, from, SIDE_DEVICE, true, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    COPY(to, SIDE_DEVICE, from, SIDE_DEVICE, true, stream);
}

static CUresult run_fill(struct operation *operation)
{
    struct fill *fill = (struct fill *)operation;
    if (fill->width == 1)
        memset(fill->to, (int)fill->value, fill->count);
    else
        for (size_t i = 0; i < fill->count; i++)
            memcpy(fill->to + i * fill->width, &fill->value, fill->width);
    return CUDA_SUCCESS;
}

static CUresult start_fill(CUcontext context, CUdeviceptr address, struct fill fill,
                           bool asynchronous, CUstream stream)
{
    PASS(stream_check(stream, context));
    if (fill.count == 0)
        return CUDA_SUCCESS;
    REQUIRE(address % fill.width == 0, INVALID_VALUE, "%#llx is not aligned to %zu bytes", address,
            fill.width);
    REQUIRE(fill.count <= SIZE_MAX / fill.width, INVALID_VALUE, "the count is too large");
    struct place to;
    PASS(locate(address, fill.count * fill.width, SIDE_DEVICE, &to));
    struct fill *queued = operation_new(sizeof *queued, run_fill);
    *queued = (struct fill){queued->operation, to.data, fill.value, fill.width, fill.count};
    uint64_t serial = stream_add(stream, context, &queued->operation);
    return asynchronous || to.on_device ? CUDA_SUCCESS : operation_await(serial, context);
}

#define FILL(...)    \
    ENTER_CONTEXT(); \
    return start_fill(context, to, (struct fill){.value = value, sizeof value, count}, __VA_ARGS__)

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count)
{
    FILL(false, NULL);
}

CUresult cuMemsetD16(CUdeviceptr to, unsigned short value, size_t count)
{
    FILL(false, NULL);
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count)
{
    FILL(false, NULL);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream)
{
    FILL(true, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream)
{
    FILL(true, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream)
{
    FILL(true, stream);
}
