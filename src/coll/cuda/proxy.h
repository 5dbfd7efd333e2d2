/* A link to a GPU whose memory we cannot share. The kernel sees both ends on this host, and the
 * proxy plays the peer: it sends each slot that the kernel fills as a message, and receives the
 * peer's into free slots. It runs only while it is pumped. */
#pragma once

#include "coll/cuda/kernel.h"
#include "pml/passage.h"

struct proxy;

struct proxy_plan {
    int peer;
    bool first;
    uint64_t context;                 /* the two peers give the same */
    struct fifo_counters *near, *far; /* in pinned memory */
    char *slots;                      /* the near end's, and then the far end's */
    struct gpu_context *gpu;          /* which knows those, as its own memory or as pinned */
    struct exits exits;
};

/* The ends must outlast the proxy. */
struct proxy *proxy_new(struct proxy_plan plan);

/* Moves what it can on the first `channels`. Sets `*sending` if a filled slot has yet to leave. */
enum status proxy_pump(struct proxy *proxy, unsigned channels, bool *sending);

/* Calls back the messages that it can. Returns whether none uses the slots any more. */
bool proxy_stop(struct proxy *proxy);

void proxy_free(struct proxy *proxy);
