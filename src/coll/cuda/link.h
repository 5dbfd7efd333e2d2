/* The FIFOs between this process's GPU and a peer's. Two peers try the ways in order, until one
 * works for both. These functions may drop the runtime lock. */
#pragma once

#include "coll/cuda/ballot.h"
#include "coll/cuda/proxy.h"
#include "gpu/pinned.h"

enum way {
    WAY_PEER,   /* each end lies on its GPU, and the other maps it */
    WAY_SHARED, /* in host memory that both processes map */
    WAY_DIRECT, /* behind a proxy, with the slots on the GPU, where a NIC reaches them */
    WAY_PINNED, /* behind a proxy, in pinned memory */
};

struct gpu_link {
    struct list link; /* among all */
    struct gpu_context *context;
    int peer;
    int seat;    /* tells apart the ranks of one peer */
    bool first;  /* of the two ends */
    uint64_t id; /* a context, which the first end draws */
    enum way way;
    char refusal[REASON_BYTES]; /* why it does not take the best way that its peers could have */
    bool connected;
    unsigned peer_restarts; /* those of the peer's station, when the link was made */
    bool retired, closed,
        parted; /* no station has it; we, and the peer, let go of the other's end */

    struct kernel_link ends;
    CUdeviceptr own, mapped;
    struct pinned shared, shared_by_peer, counters, slots;
    struct proxy *proxy;
};

void gpu_links_init(void);

struct gpu_link *gpu_link_new(struct gpu_context *context, int peer, bool first, enum way way);

/* Trying a way takes two rounds. In the first each makes its end, and offers it; in the second each
 * accepts the other's. `stream` is non-blocking. */
enum status gpu_link_offer(struct gpu_link *link, CUstream stream, struct offer_of_end *offer);
enum status gpu_link_accept(struct gpu_link *link, const struct offer_of_end *offer);

/* After the second. `refusal` is empty if both have accepted. */
void gpu_link_settle(struct gpu_link *link, const char *refusal);

/* A round later, when the peer has let go of them too: frees the ends of ways that failed. */
void gpu_link_tidy(struct gpu_link *link);

/* Its kernels have ended. Does not call the driver. */
void gpu_link_retire(struct gpu_link *link);

/* Frees the retired links that their peers have let go of, as to free memory that another process
 * maps is undefined. It may wait for all the work on the GPU, and if told to, for those peers. */
void gpu_links_reap(bool waits);
