/* What travels in one libfabric message, a frame, and the checks on one that arrives. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

/* Raise it with any change to frames, to cards, or to the packets of the layer above. */
enum { WIRE_VERSION = 2 };

enum { MAX_ADDRESS = 96 };

enum frame_kind {
    FRAME_PACKETS, /* then packets: each a 64-bit length and its bytes, padded to a multiple of 8 */
    FRAME_ACK,     /* only the header's counts */
    FRAME_DOUBT,   /* some path between the two ranks seems to have failed */
    FRAME_PING,    /* then the sender's address, so that the answer needs no look-up */
    FRAME_PONG,
};

/* In the host's byte order. The first four fields keep their places in every version. */
struct wire_header {
    uint64_t secret;
    union {
        struct {
            int32_t from, to;
        };
        uint64_t key; /* of the sender's passport, between strangers */
    };
    uint16_t version;
    uint8_t kind;
    uint8_t rail; /* the sender's */
    /* These count the FRAME_PACKETS between the two ranks, and wrap. */
    uint32_t sequence;  /* sent before this one */
    uint32_t received;  /* in order, by the sender of this frame */
    uint32_t delivered; /* and passed up, which makes room for more */
};

/* Who may send to us. */
struct wire_gate {
    uint64_t secret;
    int rank, size;            /* 0 without a job */
    uint64_t strangers_secret; /* 0: none may */
};

static inline bool wire_from_stranger(const struct wire_gate *gate,
                                      const struct wire_header *header)
{
    return unlikely(header->secret == gate->strangers_secret) && gate->strangers_secret;
}

enum wire_verdict {
    WIRE_GOOD,
    WIRE_FOREIGN, /* without the job's secret, or meant for another rank */
    WIRE_OTHER_VERSION,
    WIRE_MALFORMED,
};

/* `frame` is aligned to 8 bytes. Only one that is WIRE_GOOD may be read further. */
enum wire_verdict wire_check(const struct wire_gate *gate, const void *frame, size_t bytes);

/* How much of a frame a packet takes. */
static inline size_t wire_room(size_t packet_bytes)
{
    return sizeof(uint64_t) + round_up(packet_bytes, sizeof(uint64_t));
}

/* The packet at `*offset`, which starts as the header's size and is moved past the packet. */
static inline const void *wire_packet(const void *frame, size_t *offset, size_t *bytes)
{
    const uint64_t *length = (const uint64_t *)((const char *)frame + *offset);
    *bytes = *length;
    *offset += wire_room(*length);
    return length + 1;
}

/* Whether count `a` is later than `b`. */
static inline bool wire_after(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) > 0;
}
