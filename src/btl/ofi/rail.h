/* One libfabric endpoint with all that belongs to it, and what differs among providers. */
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include "btl/ofi/card.h"
#include "btl/ofi/library.h"

enum {
    /* A message of 64 KiB and its headers. On TCP a second system call costs more than the copy. */
    SOCKET_FRAME_BYTES = 64 * KiB + 256,
    /* The most that rxm sends in one piece. */
    FABRIC_FRAME_BYTES = 16 * KiB,
    RECEIVES_PER_RAIL = 32,
    MAX_OPERATIONS = 256, /* sends and reads in flight on a rail */
};

struct rail {
    const struct card_rail *card;
    int index;
    int tier; /* the place of its provider in our order of preference */
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_wait *wait_set;
    struct fid_cq *queue;
    struct fid_av *addresses;
    struct fid_ep *endpoint; /* NULL once stopped, and the queue is then read no more */
    /* On sockets, reads can have an endpoint, and so connections, of their own. Otherwise a request
     * to read would queue behind our answer to the peer's, and the two directions would take turns.
     */
    struct fid_ep *reader;
    int fd; /* readable when the queue needs reading; -1: there is none */
    size_t frame_bytes, inject_bytes;
    bool sockets;           /* each send is a system call */
    bool registers_local;   /* the buffers of our own operations need registering too */
    bool pins;              /* registering binds to the pages that are there at the time */
    bool virtual_addresses; /* reads name an address, and not an offset */
    bool reaches_gpus;      /* it registers device memory */
    bool in_use;            /* some peer has answered here */
    int operations;
    int seconds_full; /* see shortage_holds_up_a_caller */
};

/* What we ask of every provider. The caller frees it. */
struct fi_info *rail_hints(const char *provider, bool for_gpus);

/* Opens an endpoint for `info`, and adds its address to `card`, which must stay in place. */
enum status rail_open(struct rail *rail, struct fi_info *info, struct card_rail *card);

/* Closing takes two steps. Registrations end between them. */
void rail_stop(struct rail *rail);
void rail_close(struct rail *rail);

enum { NO_GPU = -1 };

/* `gpu` is the ordinal of the memory's device. Returns 0 or libfabric's negative result. */
int rail_register(struct rail *rail, const void *address, size_t bytes, int gpu, uint64_t access,
                  struct fid_mr **registration);

/* Whether nothing is pending, so that rail->fd tells of the next event. */
bool rail_may_sleep(struct rail *rail);
