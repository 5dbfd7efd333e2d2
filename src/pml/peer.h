/* What this rank keeps for each peer in use: its link, its credit, and what waits to be sent. */
#pragma once

#include "base/list.h"
#include "btl/links.h"
#include "pml/pml.h"
#include "pml/waits.h"
#include "pml/wire.h"

/* Something that waits for room on a link. */
struct parcel {
    struct list link;
    /* Sends what it can, and returns whether that was anything. When all is sent, it takes the
     * parcel off its queue. */
    bool (*push)(struct parcel *parcel);
};

struct peer {
    struct link *link;
    int64_t credit; /* what we may still send eagerly */
    int64_t owed;   /* credit that we have yet to return */
    int64_t repay_at;

    struct list queue;   /* messages and control packets, in order */
    struct list streams; /* the data of accepted offers, which the queue overtakes */
    struct list backlog; /* a member of peer_backlog while either may hold something */

    /* Where the next MORE goes: one of the two. */
    struct receive *filling;
    struct message *filling_unexpected;

    struct relay *relay; /* made on first use */

    bool said_farewell, owes_parting;
    bool parted; /* it is lost, but had finished its work */
    char *lost;  /* why, or NULL. The link to a lost peer swallows all that it is given. */
};

extern INTERNAL struct peer **peers;
extern INTERNAL struct list peer_backlog;

/* Again when strangers become welcome. */
void peers_init(void);
void peers_finalize(void);

/* A rank that cannot be reached ends the job; a stranger is lost. */
struct peer *peer_connect(int id) COLD;

static inline struct peer *peer_get(int id)
{
    return likely(peers[id]) ? peers[id] : peer_connect(id);
}

/* Takes over `cause`. */
void peer_lose(int id, char *cause);

/* For a peer that is lost. */
static inline enum status peer_failure(const struct peer *peer)
{
    return fail(ERR_PROC_FAILED, "%s", peer->lost);
}

/* Puts a parcel at the end of one of the peer's two lists. */
void peer_enqueue(struct peer *peer, struct list *list, struct parcel *parcel);

/* Sends a short packet, now or in its turn. */
void peer_post(struct peer *peer, const struct header *header, const void *body, size_t bytes);

/* Pushes what waits for any peer. Returns whether anything moved. */
bool peers_push(void);

_Noreturn void peer_sent_nonsense(int id, const struct header *header) COLD;

/* Room for a packet that may leave now, without overtaking the queue. */
static inline struct header *peer_reserve(struct peer *peer, size_t body_bytes)
{
    if (unlikely(!list_empty(&peer->queue)))
        return NULL;
    return link_reserve(peer->link, sizeof(struct header) + body_bytes);
}

/* Idle ranks keep comparing their collectives, and that is no progress. */
static inline bool packet_is_counted(const struct header *header)
{
    return header->kind != PACKET_NOTICE || header->number != NOTICE_MISMATCH;
}

static inline __attribute__((always_inline)) void peer_commit(struct link *link, size_t bytes,
                                                              bool more)
{
    link_commit(link, bytes, more);
    count_packet(&traffic[link->peer].sent);
}

void peer_return_credit(struct peer *peer);

/* An eager message of `bytes` has left our hands. */
static inline void peer_repay(struct peer *peer, size_t bytes)
{
    peer->owed += eager_cost(bytes);
    if (unlikely(peer->owed >= peer->repay_at))
        peer_return_credit(peer);
}
