/* Modules, from PTX or from the PTX in a fatbin, and the launching of their kernels. */
#include <stdio.h>

#include "gpusim/ptx/ptx.h"

enum { FATBIN_PTX = 1, FATBIN_COMPRESSED = 0x2000 | 0x8000, MAX_GRID_ROWS = 65535 };

#define FATBIN_MAGIC "\x50\xed\x55\xba"
#define WRAPPER_MAGIC "\xb1\x43\x62\x46"

/* NVIDIA does not document these; they are as nvcc 12 and 13 write them. */
struct fatbin_header {
    char magic[4];
    uint16_t version, header_bytes;
    uint64_t bytes;
};

struct fatbin_entry {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t bytes;
    uint32_t unknown[3], architecture, name[2];
    uint64_t flags;
};

struct CUmod_st {
    struct object object;
    struct kernel *kernels;
};

struct CUfunc_st {
    struct object object;
    CUmodule module;
    const struct kernel *kernel;
};

static CUresult parse_fatbin(const char *image, struct kernel **kernels)
{
    struct fatbin_header header;
    memcpy(&header, image, sizeof header);
    const char *at = image + header.header_bytes, *end = at + header.bytes;
    for (struct fatbin_entry entry; at < end; at += entry.header_bytes + entry.bytes) {
        memcpy(&entry, at, sizeof entry);
        if (entry.kind != FATBIN_PTX || entry.architecture > COMPUTE_CAPABILITY)
            continue;
        REQUIRE(!(entry.flags & FATBIN_COMPRESSED), NOT_SUPPORTED,
                "the PTX is compressed; build with nvcc --no-compress");
        const char *text = at + entry.header_bytes;
        return ptx_parse(text, strnlen(text, entry.bytes), kernels);
    }
    return REJECT(NO_BINARY_FOR_GPU, "the fatbin has no PTX for sm_%d", COMPUTE_CAPABILITY);
}

static CUresult parse_image(const char *image, struct kernel **kernels)
{
    if (!strncmp(image, WRAPPER_MAGIC, 4))
        memcpy(&image, image + 8, sizeof image);
    if (!strncmp(image, FATBIN_MAGIC, 4))
        return parse_fatbin(image, kernels);
    REQUIRE(strncmp(image, "\177ELF", 4) != 0, NO_BINARY_FOR_GPU,
            "the simulator runs PTX, and not a cubin");
    return ptx_parse(image, strlen(image), kernels);
}

static void clear_module(struct object *object)
{
    CUmodule module = (CUmodule)object;
    LIST_FOR_EACH (link, &objects) {
        struct object *other = CONTAINER_OF(link, struct object, link);
        if (other->kind == OBJECT_FUNCTION && ((CUfunction)other)->module == module)
            object_free(other);
    }
    ptx_free(module->kernels);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER_CONTEXT();
    REQUIRE_POINTER(module);
    REQUIRE_POINTER(image);
    PASS(context_drain(context));
    struct kernel *kernels;
    PASS(parse_image(image, &kernels));
    *module = object_new(sizeof **module, OBJECT_MODULE, context);
    (*module)->object.clear = clear_module;
    (*module)->kernels = kernels;
    for (; kernels; kernels = kernels->next) {
        CUfunction function = object_new(sizeof *function, OBJECT_FUNCTION, context);
        function->module = *module;
        function->kernel = kernels;
    }
    return CUDA_SUCCESS;
}

/* The options steer a compiler, and there is none. */
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned option_count,
                            CUjit_option *options, void **values)
{
    REQUIRE(option_count == 0 || (options && values), INVALID_VALUE, "the options are NULL");
    return cuModuleLoadData(module, image);
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    REQUIRE_POINTER(path);
    FILE *file = fopen(path, "re");
    REQUIRE(file, FILE_NOT_FOUND, "cannot open %s: %m", path);
    long bytes = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    char *image = sim_new(MAX(bytes, 0) + 1, 1);
    bool whole = bytes > 0 && fseek(file, 0, SEEK_SET) == 0 && fread(image, bytes, 1, file) == 1;
    fclose(file);
    CUresult result =
        whole ? cuModuleLoadData(module, image) : REJECT(INVALID_IMAGE, "cannot read %s", path);
    free(image);
    return result;
}

CUresult cuModuleUnload(CUmodule module)
{
    ENTER_CONTEXT();
    PASS(object_check(module, OBJECT_MODULE));
    PASS(context_drain(module->object.context));
    object_free(&module->object);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER();
    REQUIRE_POINTER(function);
    REQUIRE_POINTER(name);
    PASS(object_check(module, OBJECT_MODULE));
    LIST_FOR_EACH (link, &objects) {
        struct object *object = CONTAINER_OF(link, struct object, link);
        CUfunction found = object->kind == OBJECT_FUNCTION ? (CUfunction)object : NULL;
        if (found && found->module == module && !strcmp(found->kernel->name, name)) {
            *function = found;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    ENTER();
    REQUIRE_POINTER(value);
    PASS(object_check(function, OBJECT_FUNCTION));
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
        *value = function->kernel->max_threads;
    else if (attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
        *value = function->kernel->shared_bytes;
    else
        return REJECT(NOT_SUPPORTED, "the simulator lacks attribute %d", attribute);
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes)
{
    ENTER();
    REQUIRE_POINTER(blocks);
    PASS(object_check(function, OBJECT_FUNCTION));
    *blocks = threads <= (int)function->kernel->max_threads &&
              function->kernel->shared_bytes + shared_bytes <= MAX_SHARED_BYTES;
    return CUDA_SUCCESS;
}

static CUresult check_shape(const struct launch *launch)
{
    const unsigned *grid = launch->grid, *block = launch->block;
    REQUIRE(grid[0] && grid[1] && grid[2] && grid[0] <= INT32_MAX && grid[1] <= MAX_GRID_ROWS &&
                grid[2] <= MAX_GRID_ROWS,
            INVALID_VALUE, "a grid cannot be %u by %u by %u", grid[0], grid[1], grid[2]);
    double threads = (double)block[0] * block[1] * block[2];
    REQUIRE(threads >= 1 && threads <= launch->kernel->max_threads, INVALID_VALUE,
            "%s takes 1 to %u threads a block, not %.0f", launch->kernel->name,
            launch->kernel->max_threads, threads);
    REQUIRE(launch->shared_bytes <= MAX_SHARED_BYTES, INVALID_VALUE,
            "%zu bytes of shared memory are too many", launch->shared_bytes);
    return CUDA_SUCCESS;
}

static CUresult enqueue(struct launch launch, CUfunction function, CUcontext context,
                        CUstream stream, void **arguments)
{
    PASS(object_check(function, OBJECT_FUNCTION));
    PASS(stream_check(stream, context));
    REQUIRE(function->object.context == context, INVALID_HANDLE,
            "the function belongs to another context than the current one");
    const struct kernel *kernel = launch.kernel = function->kernel;
    launch.shared_bytes += kernel->shared_bytes;
    PASS(check_shape(&launch));
    for (unsigned i = 0; i < kernel->parameter_count; i++)
        REQUIRE(arguments && arguments[i], INVALID_VALUE, "argument %u is missing", i);
    struct launch *queued = operation_new(sizeof launch + kernel->parameter_bytes, ptx_run);
    launch.operation = queued->operation;
    *queued = launch;
    for (unsigned i = 0; i < kernel->parameter_count; i++)
        memcpy(queued->parameters + kernel->parameters[i].offset, arguments[i],
               kernel->parameters[i].bytes);
    stream_add(stream, context, &queued->operation);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra)
{
    ENTER_CONTEXT();
    REQUIRE(!extra, NOT_SUPPORTED, "the simulator lacks `extra`");
    /* Nothing promises that the blocks of an ordinary launch run together. */
    struct launch launch = {.grid = {grid_x, grid_y, grid_z},
                            .block = {block_x, block_y, block_z},
                            .shared_bytes = shared_bytes,
                            .resident = 2};
    return enqueue(launch, function, context, stream, arguments);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void **arguments)
{
    ENTER_CONTEXT();
    REQUIRE((double)grid_x * grid_y * grid_z <= MULTIPROCESSORS, COOPERATIVE_LAUNCH_TOO_LARGE,
            "only %d blocks can be resident", MULTIPROCESSORS);
    struct launch launch = {.grid = {grid_x, grid_y, grid_z},
                            .block = {block_x, block_y, block_z},
                            .shared_bytes = shared_bytes,
                            .resident = MULTIPROCESSORS};
    return enqueue(launch, function, context, stream, arguments);
}
