/* The FIFOs between this process and a peer: in the two GPUs if they can map each other's memory,
 * and otherwise behind a proxy. The functions that use the driver need the context entered. */
#pragma once

#include "coll/cuda/ballot.h"
#include "coll/cuda/proxy.h"

struct link {
    struct link *next;
    int peer;
    bool connected; /* the peer agrees */

    CUdeviceptr own, mapped;    /* the ends on the GPUs */
    char refusal[REASON_BYTES]; /* why it cannot have those; they are not tried again */

    uint64_t context; /* for a proxy */
    char *pinned;     /* both of its ends */
    struct proxy *proxy;
};

/* Connecting takes three rounds. In the first, each offers the other its end. */
void link_offer(struct link *link, CUstream stream, struct offer *offer);

/* In the second, each tells the other its link->refusal. */
void link_accept(struct link *link, const struct offer *offer);

/* In the third, all say whether this worked. */
enum status link_settle(struct link *link, const char *peers_refusal);

/* Once the third round is over, whatever came of it. */
void link_drop_unused_end(struct link *link);

enum status link_ends(const struct link *link, struct kernel_link *ends);

/* Closing takes two steps, as to free memory that the peer still maps is undefined. */
void link_unmap(struct link *link);
void link_free_ends(struct link *link);
