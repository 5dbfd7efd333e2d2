/* Packets into frames. A packet leaves at once unless the network is busy or it is part of a burst;
 * then it shares a frame with those that follow. */
#include "btl/ofi/net.h"

enum {
    MAX_OUTGOING_FRAMES = 8,
    /* A send on a socket takes about 5 us, whatever its size. Packets that come closer together
     * than two of those, with no poll between, are a burst. Its first two leave at once: a header
     * and its data, or both halos of a pair of ranks. */
    BURST_GAP = 10 * MICROSECOND,
    BURST_START = 2,
    FULL_BATCH_BYTES = 16 * KiB,
};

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
        int result = frame_send(frame_of(link), peer->main, FRAME_PACKETS);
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

static bool in_burst(struct net_peer *peer)
{
    if (peer->burst_poll != net.polls || clock_now() - peer->burst_at > BURST_GAP)
        peer->burst = 0;
    peer->burst_poll = net.polls;
    peer->burst += peer->burst <= BURST_START;
    return peer->burst > BURST_START;
}

void outgoing_commit(struct net_peer *peer, size_t bytes, bool more)
{
    struct frame *frame = frame_of(peer->outgoing.previous);
    struct rail *sockets = peer->main && peer->main->rail->sockets ? peer->main->rail : NULL;
    frame->bytes += wire_room(bytes);
    bool full = frame->bytes + wire_room(bytes) > FULL_BATCH_BYTES;
    if ((more || (sockets && in_burst(peer))) && !full) {
        net.holding = true;
    } else if (outgoing_flush(peer) && sockets && sockets->operations && net.depth == 1) {
        /* The kernel has most likely taken it all, and seeing that spares the courier a visit. */
        incoming_poll(sockets, false);
    }
    if (sockets)
        peer->burst_at = clock_now();
    if (peer->outgoing_count)
        net_peer_mark_busy(peer);
}
