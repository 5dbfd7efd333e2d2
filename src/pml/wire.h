/* The packets that ranks exchange.
 *
 * Eager:       EAGER, then MORE until the message is whole. It spends the sender's credit, which
 *              comes back by CREDIT as messages are received.
 * Rendezvous:  OFFER, which waits at the receiver until it matches. The receiver then reads the
 *              sender's memory and answers DONE, or answers ACCEPT and is sent DATA.
 *              Between two GPUs of a host, ACCEPT may bring an invitation to the receiver's relay.
 *              Each piece that is put there is announced by RELAYED, and answered by VACATED.
 * Cancelling:  CANCEL follows an OFFER, and is answered by CANCELLED unless that has matched.
 * Leaving:     FAREWELL is answered by PARTED once its receiver is leaving too. By then all that
 * came before has been taken in, and offers that can never match were answered DONE. */
#pragma once

#include <stdint.h>

#include "btl/btl.h"

enum packet_kind {
    PACKET_EAGER,
    PACKET_MORE,
    PACKET_CREDIT,
    PACKET_OFFER,
    PACKET_ACCEPT,
    PACKET_DATA,
    PACKET_RELAYED,
    PACKET_VACATED,
    PACKET_DONE,
    PACKET_CANCEL,
    PACKET_CANCELLED,
    PACKET_NOTICE,
    PACKET_FAREWELL,
    PACKET_PARTED,
};

/* What matching compares. `source` and `target` are ranks in the team. */
struct label {
    uint64_t context; /* the team's, plus the lane */
    int32_t source, target, tag;
} __attribute__((packed, aligned(4)));

enum { MAX_EAGER_BYTES = (1 << 24) - 1 };

/* Starts every packet. With shared memory's own 8 bytes, it leaves 32 of a line for payload. */
struct header {
    uint32_t kind : 8;
    uint32_t number : 24; /* EAGER: the message's bytes. NOTICE: which. OFFER: its flags. */
    union {
        struct label label; /* EAGER, OFFER, CANCEL */
        struct {
            uint32_t unused;
            uint64_t id;    /* the handle of the send or receive at the packet's destination */
            uint64_t bytes; /* that ACCEPT wants, RELAYED announces or CREDIT returns */
        } __attribute__((packed, aligned(4)));
    };
};

_Static_assert(sizeof(struct header) == 24, "a small message must fit in a cache line");

enum { OFFER_EXPOSED = 1, OFFER_ON_DEVICE = 2 };

/* A message this short travels whole in its OFFER, unless it is exposed. */
enum { OFFER_INLINE_BYTES = 64 };

/* Follows the header of OFFER and CANCEL. ACCEPT is followed by the receive's handle. */
struct offer {
    uint64_t send; /* its handle */
    uint64_t bytes;
};

/* What follows an OFFER's `struct offer`: a region, a short message's payload, or nothing. */
static inline size_t offer_carries(const struct offer *offer, bool exposed)
{
    return exposed ? sizeof(struct region) : offer->bytes <= OFFER_INLINE_BYTES ? offer->bytes : 0;
}

/* What an eager message takes from the sender's credit: the receiver must keep an envelope too. */
static inline int64_t eager_cost(size_t bytes)
{
    return (int64_t)bytes + 128;
}
