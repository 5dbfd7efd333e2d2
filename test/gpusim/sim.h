/* A stand-in for the CUDA driver, libcuda.so.1, that runs kernels by interpreting their PTX. It is
 * a test double: where the driver's documentation leaves a choice it makes the awkward one, and
 * what the documentation forbids it rejects, with a line on standard error. tools/simulate-gpus
 * runs a command on it.
 *
 * One lock guards everything but the running of copies and kernels. */
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "base/list.h"
#include "gpusim/hardware.h"

enum {
    HOST = MAX_GPUS,      /* where memory lies that is on no device */
    MULTIPROCESSORS = 16, /* each holds one block at a time */
    MAX_BLOCK_THREADS = 1024,
    MAX_SHARED_BYTES = 48 * KiB,
    POISON = 0xcb, /* what new memory holds */
};

/* What this process sees of the hardware. */
extern struct machine {
    bool initialised;
    int visible;
    int physical[MAX_GPUS]; /* by ordinal */
    size_t memory;          /* that a process can have of each GPU */
    uint64_t seed;
    bool finds_races;
} machine;

extern pthread_mutex_t sim_lock;
extern _Thread_local bool in_host_function;

/* Between two of the hardware's devices, or one and HOST. Needs no lock. */
void traffic_add(int from, int to, uint64_t bytes);

/* Zeroed; aborts if there is no memory. */
void *sim_new(size_t count, size_t size) __attribute__((returns_nonnull));

/* Prints "gpusim: FUNCTION: ...", naming the entry point that this thread is in. */
void complain(const char *format, ...) PRINTF(1, 2);

#define REJECT(code, ...) (complain(__VA_ARGS__), CUDA_ERROR_##code)

#define REQUIRE(condition, code, ...)         \
    do {                                      \
        if (!(condition))                     \
            return REJECT(code, __VA_ARGS__); \
    } while (0)

#define REQUIRE_POINTER(pointer) REQUIRE(pointer, INVALID_VALUE, "%s is NULL", #pointer)
#define REQUIRE_DEVICE(device) \
    REQUIRE((device) >= 0 && (device) < machine.visible, INVALID_DEVICE, "no device %d", device)

#define PASS(call)                   \
    do {                             \
        CUresult passed_ = (call);   \
        if (passed_ != CUDA_SUCCESS) \
            return passed_;          \
    } while (0)

CUresult sim_enter(const char *function);
void sim_leave(const CUresult *entered);

/* Begins an entry point, which holds the lock until it returns. */
#define ENTER()                                                                  \
    __attribute__((cleanup(sim_leave))) CUresult entered_ = sim_enter(__func__); \
    PASS(entered_)

/* The same, for one that needs a current context. It is declared as `context`. */
#define ENTER_CONTEXT() \
    ENTER();            \
    CUcontext context;  \
    PASS(context_current(&context))

/* Contexts: context.c */

struct CUctx_st {
    struct list link;
    unsigned long long id;
    CUdevice device;
    bool alive, primary;
    int retained;
    uint64_t peers; /* a bit for each ordinal whose memory kernels may use */
    CUresult fault; /* of a kernel; every later call gives it */
};

CUresult context_current(CUcontext *context);

/* What belongs to a context and goes with it. Each kind begins with this structure. */
struct object {
    struct list link;
    enum object_kind {
        OBJECT_STREAM,
        OBJECT_EVENT,
        OBJECT_MODULE,
        OBJECT_FUNCTION,
        OBJECT_GRAPH,
        OBJECT_EXECUTABLE,
        OBJECT_USER,
    } kind;
    CUcontext context;
    void (*clear)(struct object *object); /* before it is freed; may be NULL */
};

extern struct list objects;

void *object_new(size_t size, enum object_kind kind, CUcontext context);
void object_free(struct object *object);
bool object_exists(const void *handle, enum object_kind kind);

/* Rejects a handle that is not a live object of that kind, or whose context has had a fault. */
CUresult object_check(const void *handle, enum object_kind kind);

/* Memory: memory.c and ipc.c */

enum region_kind {
    REGION_DEVICE,
    REGION_POOL,
    REGION_IMPORTED,
    REGION_MANAGED,
    REGION_PINNED,
    REGION_REGISTERED
};

/* Device memory lies in a file that other processes can map, after this header. */
struct region_header {
    _Atomic unsigned long long id;
    _Atomic int importers;
};

struct region {
    struct list link;
    enum region_kind kind;
    CUcontext context;
    unsigned long long id;
    CUdeviceptr address; /* of device memory: where the host faults */
    size_t bytes;
    int home; /* a device of the hardware, or HOST */
    char *data;
    struct region_header *header;
    off_t offset;     /* of the header in the file */
    bool synchronous; /* it has SYNC_MEMOPS */

    /* An import. */
    int opened;
    pid_t exporter;
};

extern struct list regions;
extern int memory_file;

struct region *region_at(CUdeviceptr address);

/* Maps device memory from `file`. NULL if the host has no room. */
struct region *region_map(CUcontext context, enum region_kind kind, int file, off_t offset,
                          size_t bytes);
void region_free(struct region *region);

static inline bool region_is_host(const struct region *region)
{
    return region->kind == REGION_PINNED || region->kind == REGION_REGISTERED;
}

/* Streams: stream.c and capture.c */

/* Work in a stream. Each kind begins with this structure, and is freed once it has run. */
struct operation {
    struct list link;
    CUresult (*run)(struct operation *operation); /* without the lock; may be NULL */
    size_t bytes; /* with what follows; a graph replays copies of them */
    CUcontext context;
    uint64_t serial;
    uint64_t stream; /* 0 for the default stream */
    bool blocking, running;
    uint64_t after; /* a further operation to wait for */
    int64_t due;
};

void *operation_new(size_t bytes, CUresult (*run)(struct operation *operation));

/* One that only waits for another, or for nothing if `serial` is 0. */
struct operation *operation_after(uint64_t serial);

/* Checks that the stream can be used in the current context. */
CUresult stream_check(CUstream stream, CUcontext context);

/* Takes the operation over. Returns its serial number, which in a capture is the graph's. */
uint64_t stream_add(CUstream stream, CUcontext context, struct operation *operation);

/* These drop the lock while they wait, and return the context's fault. */
CUresult stream_drain(CUstream stream, CUcontext context);
CUresult operation_await(uint64_t serial, CUcontext context);
CUresult context_drain(CUcontext context);

bool operation_is_pending(uint64_t serial);

bool stream_is_capturing(CUstream stream);

/* Reject, while a capture forbids it, a call that the driver takes to be unsafe during one, or
 * that waits for a whole context. */
CUresult capture_check_unsafe(void);
CUresult capture_check_context(CUcontext context);

void capture_end_all(CUcontext context);
