/* Bytes to a peer. A transport carries packets reliably and in order, and may also let a peer read
 * our memory. Everything here runs under the runtime lock, and nothing waits for a peer's MPI call.
 * A fault that leaves a link useless goes to losses_report(). */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/list.h"
#include "base/status.h"
#include "gpu/memory.h"

/* The way to one peer. A transport embeds it in its own state for that peer. */
struct link {
    const struct btl *btl;
    const char *name; /* as `--btl` spells it */
    int peer;
    size_t max_packet;  /* at least BTL_MIN_PACKET */
    size_t min_piece;   /* if not 0, cutting a message this fine lets both ends copy at once */
    bool far;           /* packets are memory that another core reads: see shm/distance.h */
    size_t eager_limit; /* a longer message should wait for its receive */
    size_t get_limit;   /* of those, one this long or longer should move by get; SIZE_MAX: none */
};

enum { BTL_MIN_PACKET = 2 * KiB + CACHE_LINE, BTL_MAX_RAILS = 12, BTL_MAX_WAIT_FDS = 16 };

/* In nanoseconds: a sleep during which a wake-up call may be lost lasts no longer. */
enum { BTL_SHORT_NAP = 200000 };

/* What a peer needs in order to read exposed memory. It travels in a packet. */
struct region {
    uint64_t address;
    uint64_t keys[BTL_MAX_RAILS];
    uint64_t origin; /* where the registration begins */
};

/* One of the NICs by which a link can move long messages. */
struct link_rail {
    const char *device;
    int index;
    bool reaches_gpus;
};

/* How such NICs are to move memory that the CUDA driver knows. */
struct passage {
    struct gpu_pointer allocation; /* is registered as a whole, and known again by its id */
    struct gpu_context *context;
    uint32_t rails; /* a bit for the index of each that should serve */
};

/* A read of a peer's region. It stays in place until `done` is called, from get or from poll. */
struct transfer {
    void *to;
    size_t bytes;
    const struct passage *passage; /* NULL for ordinary memory */
    struct region from;
    void (*done)(struct transfer *transfer);
    bool failed;      /* the peer was forgotten first, or the bytes must come in packets */
    struct list link; /* the transport's */
};

/* Takes each packet that arrives; it is valid, and aligned to 8 bytes, during the call. The
 * function may send and get, but does not poll. It returns true to say that a caller waited for
 * just this packet, and that later ones had better stay where they are until the next poll. */
typedef bool btl_deliver(int peer, const void *packet, size_t bytes);

struct btl {
    const char *name;

    /* Before the ranks exchange addresses: publish ours. A transport that no peer will need, or
     * that PLAIT_BTL rules out, sets `*in_use` false and is not called again. */
    enum status (*open)(btl_deliver *deliver, bool *in_use);
    /* After the exchange. May be NULL. */
    enum status (*start)(void);
    void (*close)(void);

    /* On first use of a peer. Both ends decide alike, from what they published. A failure says why
     * this transport does not serve the pair. Packets may arrive from a peer before this. */
    enum status (*connect)(int peer, struct link **link);

    /* Room for a packet, aligned to 8 bytes, or NULL: try again after a poll. No other call on this
     * transport comes before the commit, which has the same length. With `more`, another packet for
     * this link follows at once or after a poll; without it, this one must not wait for a poll
     * unless the network is busy. */
    void *(*reserve)(struct link *link, size_t bytes);
    void (*commit)(struct link *link, size_t bytes, bool more);

    /* Used only on links with a get_limit. expose and get may answer false, and the bytes then go
     * in packets. `*pin` is the transport's own, for conceal. */
    bool (*expose)(struct link *link, const void *address, size_t bytes,
                   const struct passage *passage, struct region *region, void **pin);
    void (*conceal)(void *pin); /* called only if there is a pin */
    bool (*get)(struct link *link, struct transfer *transfer);

    /* Returns how many there are. NULL if this transport has none, and so takes no passage. */
    int (*rails)(struct link *link, struct link_rail rails[BTL_MAX_RAILS]);

    /* The peer is lost: drops what is on its way there, and ends the gets from it. May be NULL. */
    void (*forget)(struct link *link);

    /* Returns whether anything happened. */
    bool (*poll)(void);

    /* Whether every committed packet will arrive without another call here. May be NULL: yes. */
    bool (*drained)(void);

    /* Before a sleep: fills in descriptors that become ready when poll has work, and returns how
     * many. Lowers `*nanoseconds` if some work would wake none of them; 0 prevents the sleep. */
    int (*prepare_sleep)(struct pollfd *fds, int64_t *nanoseconds);
};

extern INTERNAL const struct btl btl_self, btl_shm, btl_ofi;
