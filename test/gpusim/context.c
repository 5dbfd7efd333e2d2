/* Contexts, each thread's stack of them, and the objects that they own. */
#include "gpusim/versions.h"

enum { MAX_STACK = 32 };

struct list objects = LIST_INIT(objects);

/* Destroyed contexts stay here, so that their use can be named. */
static struct list contexts = LIST_INIT(contexts);
static CUcontext primaries[MAX_GPUS];

static _Thread_local CUcontext stack[MAX_STACK];
static _Thread_local int depth;

void *object_new(size_t size, enum object_kind kind, CUcontext context)
{
    struct object *object = sim_new(1, size);
    object->kind = kind;
    object->context = context;
    list_append(&objects, &object->link);
    return object;
}

void object_free(struct object *object)
{
    list_remove(&object->link);
    if (object->clear)
        object->clear(object);
    free(object);
}

bool object_exists(const void *handle, enum object_kind kind)
{
    LIST_FOR_EACH (link, &objects) {
        const struct object *object = CONTAINER_OF(link, struct object, link);
        if (object == handle)
            return object->kind == kind;
    }
    return false;
}

CUresult object_check(const void *handle, enum object_kind kind)
{
    static const char *const names[] = {
        "stream", "event", "module", "function", "graph", "executable graph", "user object"};
    REQUIRE(object_exists(handle, kind), INVALID_HANDLE, "%p is no %s, or has been destroyed",
            handle, names[kind]);
    return ((const struct object *)handle)->context->fault;
}

static CUresult check(CUcontext context)
{
    LIST_FOR_EACH (link, &contexts)
        if (CONTAINER_OF(link, struct CUctx_st, link) == context) {
            REQUIRE(context->alive, CONTEXT_IS_DESTROYED, "the context has been destroyed");
            return CUDA_SUCCESS;
        }
    return REJECT(INVALID_CONTEXT, "%p is no context", (void *)context);
}

static CUresult given_or_current(CUcontext *context)
{
    REQUIRE(*context || depth > 0, INVALID_CONTEXT, "this thread has no current context");
    if (!*context)
        *context = stack[depth - 1];
    return check(*context);
}

CUresult context_current(CUcontext *context)
{
    *context = NULL;
    PASS(given_or_current(context));
    return (*context)->fault;
}

static CUcontext add_context(CUdevice device)
{
    CUcontext context = sim_new(1, sizeof *context);
    context->device = device;
    list_append(&contexts, &context->link);
    return context;
}

static void bring_to_life(CUcontext context)
{
    static unsigned long long last_id;
    context->id = ++last_id;
    context->alive = true;
    context->peers = 0;
    context->fault = CUDA_SUCCESS;
}

static struct object *first_object_of(CUcontext context)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not follow list_remove */
    LIST_FOR_EACH (link, &objects)
        if (CONTAINER_OF(link, struct object, link)->context == context)
            return CONTAINER_OF(link, struct object, link);
    return NULL;
}

static void destroy(CUcontext context)
{
    context_drain(context);
    capture_end_all(context);
    for (struct object *object; (object = first_object_of(context));)
        object_free(object);
    LIST_FOR_EACH (link, &regions)
        if (CONTAINER_OF(link, struct region, link)->context == context)
            region_free(CONTAINER_OF(link, struct region, link));
    context->alive = false;
}

static CUresult push(CUcontext context)
{
    REQUIRE(depth < MAX_STACK, INVALID_VALUE, "%d contexts are pushed; is a pop missing?", depth);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    ENTER();
    REQUIRE_POINTER(context);
    REQUIRE(!(flags & ~CU_CTX_FLAGS_MASK), INVALID_VALUE, "unknown flags %#x", flags);
    REQUIRE_DEVICE(device);
    *context = add_context(device);
    bring_to_life(*context);
    return push(*context);
}

#if CUDA_VERSION >= 12050
CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *options, unsigned flags,
                        CUdevice device)
{
    REQUIRE(!options || (!options->execAffinityParams && !options->cigParams), NOT_SUPPORTED,
            "cuCtxCreate: the simulator lacks affinity and graphics contexts");
    return cuCtxCreate_v2(context, flags, device);
}
#endif

CUresult cuCtxDestroy(CUcontext context)
{
    ENTER();
    PASS(check(context));
    REQUIRE(!context->primary, INVALID_CONTEXT, "a primary context is released, not destroyed");
    destroy(context);
    if (depth > 0 && stack[depth - 1] == context)
        depth--;
    return CUDA_SUCCESS;
}

/* Does not make it current. */
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER();
    REQUIRE_POINTER(context);
    REQUIRE_DEVICE(device);
    if (!primaries[device])
        primaries[device] = add_context(device);
    *context = primaries[device];
    (*context)->primary = true;
    (*context)->retained++;
    if (!(*context)->alive)
        bring_to_life(*context);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    ENTER();
    REQUIRE_DEVICE(device);
    REQUIRE(primaries[device] && primaries[device]->retained > 0, INVALID_CONTEXT,
            "the context is not retained");
    if (--primaries[device]->retained == 0)
        destroy(primaries[device]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    ENTER();
    REQUIRE_DEVICE(device);
    if (primaries[device])
        destroy(primaries[device]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    ENTER();
    REQUIRE_DEVICE(device);
    REQUIRE_POINTER(flags);
    REQUIRE_POINTER(active);
    *flags = 0;
    *active = primaries[device] && primaries[device]->alive;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    ENTER();
    PASS(check(context));
    return push(context);
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    ENTER();
    REQUIRE(depth > 0, INVALID_CONTEXT, "this thread has no current context");
    depth--;
    if (context)
        *context = stack[depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER();
    if (context)
        PASS(check(context));
    depth -= depth > 0;
    return context ? push(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    ENTER();
    REQUIRE_POINTER(context);
    *context = depth > 0 ? stack[depth - 1] : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
    ENTER();
    REQUIRE_POINTER(id);
    PASS(given_or_current(&context));
    *id = context->id;
    return CUDA_SUCCESS;
}

static CUresult get_device(CUdevice *device, CUcontext context)
{
    REQUIRE_POINTER(device);
    PASS(given_or_current(&context));
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    ENTER();
    return get_device(device, NULL);
}

CUresult cuCtxSynchronize(void)
{
    ENTER_CONTEXT();
    PASS(capture_check_context(context));
    return context_drain(context);
}

#if CUDA_VERSION >= 13000
CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context)
{
    ENTER();
    return get_device(device, context);
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    ENTER();
    PASS(given_or_current(&context));
    PASS(capture_check_context(context));
    return context_drain(context);
}
#endif

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    ENTER_CONTEXT();
    PASS(check(peer));
    REQUIRE(flags == 0, INVALID_VALUE, "the flags must be 0");
    REQUIRE(devices_are_peers(machine.physical[context->device], machine.physical[peer->device]),
            PEER_ACCESS_UNSUPPORTED, "device %d is no peer of device %d", peer->device,
            context->device);
    if (context->peers >> peer->device & 1)
        return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    context->peers |= 1ULL << peer->device;
    return CUDA_SUCCESS;
}
