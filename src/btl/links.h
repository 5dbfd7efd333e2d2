/* All transports as one: which serves a peer, and polling and sleeping across them. */
#pragma once

#include "btl/btl.h"
#include "btl/shm/shm.h"

enum status links_init(btl_deliver *deliver);
void links_close(void);

/* For a job: before and after its ranks exchange addresses. */
enum status links_open(void);
enum status links_start(void);

/* For strangers: once, and then on meeting each. If that one needs the network, it is opened, and
 * `*published` is set: the stranger must then be given our dossier again. */
enum status links_welcome_strangers(void);
enum status links_prepare(int stranger, bool *published);

/* At exit, before libfabric takes itself apart. Its links must not be used afterwards. */
void links_stop_network(void);

/* By the best transport that serves the pair. A failure gives each transport's reason. */
enum status links_connect(int peer, struct link **link);

bool links_drained(void);

enum { LINKS_MAX_WAIT_FDS = 4 * BTL_MAX_WAIT_FDS };
int links_prepare_sleep(struct pollfd *fds, int64_t *nanoseconds);

/* Shared memory is called directly: an indirect call would be a tenth of its latency. */

extern INTERNAL bool links_have_others, links_have_network;
bool links_poll_others(void);

static inline bool links_poll(void)
{
    bool busy = shm_poll();
    return unlikely(links_have_others) ? links_poll_others() || busy : busy;
}

static inline void *link_reserve(struct link *link, size_t bytes)
{
    return likely(link->btl == &btl_shm) ? shm_reserve(link, bytes)
                                         : link->btl->reserve(link, bytes);
}

static inline __attribute__((always_inline)) void link_commit(struct link *link, size_t bytes,
                                                              bool more)
{
    if (likely(link->btl == &btl_shm))
        shm_commit(link, bytes, more);
    else
        link->btl->commit(link, bytes, more);
}
