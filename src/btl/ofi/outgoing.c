/* Packets into frames. A packet leaves at once unless the network is busy or it is part of a burst;
 * then it shares a frame with those that follow. */
#include "btl/ofi/net.h"

enum {
    MAX_OUTGOING_FRAMES = 8,
    /* A send on a socket takes about 5 us, whatever its size. Packets that come closer together
     * than two of those, with no poll between, are a burst. A peer's first two leave at once: a
     * header and its data, or both halos of a pair of ranks. */
    BURST_GAP = 10 * MICROSECOND,
    BURST_START = 2,
    /* Even those wait in a program that keeps sending a peer several packets and then polls at
     * once. If it computes instead, they are late by the courier's delay, which is the time of some
     * 32 sends. So that many must have been there to save since it last did. */
    TRUST_PER_SAVING = 4, /* a burst with nothing to save takes 1 */
    ENOUGH_TRUST = 32 * TRUST_PER_SAVING,
    MOST_TRUST = 2 * ENOUGH_TRUST,
};

static struct {
    unsigned number;
    int64_t last_at; /* 0 between bursts */
    int trust;
} burst;

static struct frame *frame_of(struct list *link)
{
    return CONTAINER_OF(link, struct frame, operation.link);
}

bool outgoing_flush(struct net_peer *peer)
{
    bool posted = false;
    while (peer->outgoing_count && peer->main && !peer->fault.path &&
           peer->sent - peer->cleared < WINDOW_FRAMES) {
        struct list *link = peer->outgoing.next;
        list_remove(link);
        int result = frame_send(frame_of(link), peer->main, FRAME_PACKETS, peer->sent);
        if (unlikely(result != 0)) {
            list_append(peer->outgoing.next, link); /* back to the front */
            path_refused(peer->main, result);
            break;
        }
        peer->outgoing_count--;
        peer->sent++;
        posted = true;
    }
    return posted;
}

void *outgoing_reserve(struct net_peer *peer, size_t bytes)
{
    if (!peer->outgoing_count ||
        frame_of(peer->outgoing.previous)->bytes + wire_room(bytes) > peer->frame_bytes) {
        outgoing_flush(peer);
        if (peer->outgoing_count == MAX_OUTGOING_FRAMES)
            return NULL;
        list_append(&peer->outgoing, &frame_take()->operation.link);
        peer->outgoing_count++;
    }
    struct frame *frame = frame_of(peer->outgoing.previous);
    uint64_t *length = (uint64_t *)(frame->data + frame->bytes);
    length[(bytes + sizeof *length - 1) / sizeof *length] = 0; /* the padding */
    *length = bytes;
    return length + 1;
}

static void end_burst(bool promptly)
{
    burst.trust = promptly ? MAX(burst.trust - 1, 0) : 0;
    burst.number++;
    burst.last_at = 0;
}

void outgoing_end_burst(void)
{
    if (burst.last_at)
        end_burst(clock_now() - burst.last_at <= BURST_GAP);
}

static bool expects_company(struct net_peer *peer)
{
    if (burst.last_at && clock_now() - burst.last_at > BURST_GAP)
        end_burst(false);
    if (peer->burst != burst.number)
        peer->burst_packets = 0;
    peer->burst = burst.number;
    peer->burst_packets += peer->burst_packets <= BURST_START;
    if (peer->burst_packets == BURST_START)
        burst.trust = MIN(burst.trust + TRUST_PER_SAVING, MOST_TRUST);
    return peer->burst_packets > BURST_START || burst.trust >= ENOUGH_TRUST;
}

static bool may_wait(struct net_peer *peer)
{
    /* An answer to a packet leaves, with the others, when the poll that brought that one ends. */
    return net.depth > 1 || expects_company(peer);
}

void outgoing_commit(struct net_peer *peer, size_t bytes, bool more)
{
    struct frame *frame = frame_of(peer->outgoing.previous);
    struct rail *sockets = peer->main && peer->main->rail->sockets ? peer->main->rail : NULL;
    frame->bytes += wire_room(bytes);
    bool full = frame->bytes + wire_room(bytes) > peer->frame_bytes;
    if (!full && (more || (sockets && may_wait(peer)))) {
        net.holding = true;
    } else if (outgoing_flush(peer) && sockets && sockets->operations && net.depth == 1) {
        /* The kernel has most likely taken it all, and seeing that spares the courier a visit. */
        incoming_poll(sockets, false);
    }
    if (sockets && net.depth == 1)
        burst.last_at = clock_now();
    if (peer->outgoing_count)
        net_peer_mark_busy(peer);
}
