/* The application's CUDA contexts. Plait works in the one that owns a buffer, on any thread, and
 * leaves the thread's current context as it was. */
#pragma once

#include "gpu/driver.h"

/* What the driver knows of an address. */
struct gpu_pointer {
    bool on_device;
    int ordinal;
    CUcontext context;            /* NULL for memory from a pool or the virtual memory API */
    unsigned long long buffer_id; /* never reused, unlike the address; 0 if nothing is there */
};

struct gpu_pointer gpu_describe(const void *address);

/* Lasts as long as the process; the handles in it, only as long as the context. */
struct gpu_context {
    CUcontext handle;
    unsigned long long id; /* never reused, unlike the handle */
    CUuuid gpu;            /* the same in every process, whatever CUDA_VISIBLE_DEVICES is */
    int ordinal;
    bool retained; /* a primary context that we hold */

    /* A blocking stream, so its work follows the default stream's: a plain cudaMemcpy or cudaMemset
     * may return before the bytes have arrived. Nothing in it ever waits for another rank. */
    CUstream stream;
    CUevent event;
    struct gpu_context *next;
};

/* The context for a pointer that is on a device. */
enum status gpu_context_of(const struct gpu_pointer *pointer, struct gpu_context **context);

static inline enum status gpu_enter(const struct gpu_context *context)
{
    return DRIVER(cuCtxPushCurrent, context->handle);
}

static inline void gpu_leave(void)
{
    CUcontext left;
    driver.cuCtxPopCurrent(&left);
}

/* Makes later work in a non-blocking `stream` follow what is now in the default stream. Call
 * inside the context. */
enum status gpu_follow_default_stream(const struct gpu_context *context, CUstream stream);
