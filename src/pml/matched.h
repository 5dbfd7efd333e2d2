/* A receive, as receive.c, which matches it, shares it with rendezvous.c, which takes up offers. */
#pragma once

#include "pml/match.h"
#include "pml/peer.h"
#include "pml/pml.h"

struct receive {
    struct request request;
    struct posted posted;
    struct buffer buffer;
    bool blocking;                 /* it lies on the stack of a caller who waits for it alone */
    const struct passage *passage; /* a proxy's */

    /* Once matched, and only if the message comes in several packets. */
    struct peer *peer;
    size_t expected, arrived;
    uint64_t handle; /* ours while the sender streams DATA; the sender's during a get */
    struct transfer transfer;
    unsigned offer_flags;
    struct conveyor *conveyor; /* valid while the sender streams */
};

/* These return what a btl_deliver does. */

static inline bool complete(struct receive *receive)
{
    bool blocking = receive->blocking;
    datatype_release(receive->buffer.type);
    request_complete(&receive->request);
    return blocking;
}

static inline bool end_with(struct receive *receive, enum status status)
{
    receive->request.outcome.bytes = 0;
    request_set_failure(&receive->request, status);
    return complete(receive);
}

/* Takes the next bytes of the message, and returns whether they were its last. */
static inline bool store(struct receive *receive, const void *payload, size_t bytes)
{
    size_t offset = receive->arrived, room = receive->request.outcome.bytes;
    if (offset < room)
        buffer_write(&receive->buffer, offset, payload, MIN(bytes, room - offset));
    receive->arrived += bytes;
    return receive->arrived >= receive->expected;
}

/* For a receive that has matched the offer. `carried` is what offer_carries. */
bool rendezvous_take(struct receive *receive, struct peer *peer, const struct offer *offer,
                     unsigned flags, const void *carried);

/* Ends those that wait for the data of a lost peer. */
void rendezvous_end_failed(void);
