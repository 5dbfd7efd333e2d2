/* A link to a GPU whose memory we cannot map. The kernel sees both ends in pinned host memory, and
 * the proxy plays the peer there: it sends each slot that the kernel fills as a message, and
 * receives the peer's into free slots. It runs only while it is pumped. */
#pragma once

#include "coll/cuda/kernel.h"
#include "pml/pml.h"

struct proxy;

/* The two peers give the same context. The ends must outlast the proxy. */
struct proxy *proxy_new(int peer, uint64_t context, struct end_layout layout, char *near,
                        char *far);

/* Moves what it can on the first `channels`. Sets `*sending` if a filled slot has yet to leave. */
enum status proxy_pump(struct proxy *proxy, unsigned channels, bool *sending);

/* Does not touch the ends, which may be gone. */
void proxy_free(struct proxy *proxy);
