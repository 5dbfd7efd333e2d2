/* The application's CUDA contexts. Plait works in the one that owns a buffer, on any thread, and
 * leaves the thread's current context as it was. */
#pragma once

#include "gpu/driver.h"
#include "gpu/memory.h"

/* Lasts as long as the process; the handles in it, only as long as the context. */
struct gpu_context {
    CUcontext handle;
    unsigned long long id; /* never reused, unlike the handle */
    CUuuid gpu;            /* the same in every process, whatever CUDA_VISIBLE_DEVICES is */
    int ordinal;
    bool retained;       /* a primary context that we hold */
    bool waits_at_entry; /* see gpu_wait_at_entry */
    bool needs_flush;    /* of what a NIC has written, before a kernel reads it */

    /* A plain cudaMemcpy or cudaMemset may return before the bytes have arrived, so our copies
     * follow the default stream, as `follower` does. Nothing in these two ever waits for another
     * rank. */
    CUstream follower, loner;
    CUevent event;

    struct gpu_kit *kit; /* see kit.h */
    struct gpu_context *next;
};

extern INTERNAL struct gpu_context *gpu_contexts;

/* These create a context's entry on first use. The memory must be on a device. */
enum status gpu_context_of(const struct gpu_pointer *pointer, struct gpu_context **context);
enum status gpu_context_at(const void *address, struct gpu_context **context);
enum status gpu_context_of_stream(CUstream stream, struct gpu_context **context);
enum status gpu_primary_context(int ordinal, struct gpu_context **context);

struct gpu_visit {
    enum status status;
    CUstreamCaptureMode mode;
};

struct gpu_visit gpu_enter(const struct gpu_context *context);
void gpu_leave(struct gpu_visit *visit);

/* Makes the context current to the end of the block, or returns an error. Meanwhile the calls of
 * this thread do not disturb the application's capture of a graph. */
#define GPU_ENTER(context)                                                            \
    __attribute__((cleanup(gpu_leave))) struct gpu_visit visit_ = gpu_enter(context); \
    TRY(visit_.status)

static inline CUstream gpu_copy_stream(const struct gpu_context *context)
{
    return context->waits_at_entry ? context->loner : context->follower;
}

/* Makes later work in a non-blocking `stream` follow what is now in the default stream. Call
 * inside the context. */
enum status gpu_follow_default_stream(const struct gpu_context *context, CUstream stream);

/* Drops the lock meanwhile, if the context waits at entry. */
enum status gpu_await_default_stream(const struct gpu_context *context);

/* Once the application's streams wait for the runtime's thread, nothing may wait for them while it
 * has the lock. From this call on, copies do not follow the default stream; gpu_memory_kind waits
 * for it instead. Call inside the context. */
enum status gpu_wait_at_entry(struct gpu_context *context);
extern INTERNAL bool gpu_some_wait_at_entry;

/* Whether the GPU has work of ours that waits for other ranks. To allocate or map memory might then
 * wait for that work, and so for ever. NULL: it has none. */
extern INTERNAL bool (*gpu_awaits_others)(void);

/* After a NIC has written to the context's memory. */
enum status gpu_flush_nic_writes(const struct gpu_context *context);
