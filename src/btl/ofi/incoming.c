/* Completions, and the frames that arrive: checked, put in order, and delivered. */
#include "base/log.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "boot/strangers.h"
#include "btl/ofi/net.h"

enum { COMPLETIONS_AT_ONCE = 16, ACK_EVERY = WINDOW_FRAMES / 4 };

bool incoming_owes_ack(const struct net_peer *peer)
{
    return peer->delivered - peer->reported >= ACK_EVERY;
}

/* -1 for a stranger whom we have not met. */
static int sender_of(const struct wire_header *header)
{
    return wire_from_stranger(&net.gate, header) ? stranger_with_key(header->key) : header->from;
}

static void deliver_frame(struct net_peer *peer, const struct wire_header *frame, size_t bytes)
{
    peer->delivered++;
    for (size_t offset = sizeof(struct wire_header), length; offset < bytes;) {
        const void *packet = wire_packet(frame, &offset, &length);
        net.deliver(peer->link.peer, packet, length);
    }
    if (incoming_owes_ack(peer)) {
        peer->ack_rail = frame->rail;
        net_peer_mark_busy(peer);
    }
}

bool incoming_deliver_arrivals(void)
{
    bool any = !list_empty(&net.arrivals);
    LIST_FOR_EACH (link, &net.arrivals) {
        struct copy *arrival = copy_of(link);
        list_remove(link);
        deliver_frame(net.peers[sender_of(&arrival->header)], &arrival->header, arrival->bytes);
        free(arrival);
    }
    return any;
}

/* Frames overtake each other when the path changes, and where a provider sends by size. */
static void keep_in_order(struct net_peer *peer, const struct wire_header *header, size_t bytes)
{
    struct list *later = peer->early.next;
    while (later != &peer->early && wire_after(header->sequence, copy_of(later)->header.sequence))
        later = later->next;
    if (later != &peer->early && copy_of(later)->header.sequence == header->sequence)
        return;
    list_append(later, &copy_new(header, bytes)->link);
}

static void take_packets(struct net_peer *peer, const struct wire_header *header, size_t bytes,
                         bool deliver)
{
    if (likely(deliver && header->sequence == peer->received && list_empty(&net.arrivals))) {
        peer->received++;
        deliver_frame(peer, header, bytes);
    } else if (header->sequence - peer->received < WINDOW_FRAMES) { /* else we have had it */
        keep_in_order(peer, header, bytes);
    }
    LIST_FOR_EACH (link, &peer->early) {
        if (copy_of(link)->header.sequence != peer->received)
            break;
        list_remove(link);
        list_append(&net.arrivals, link);
        peer->received++;
    }
}

static COLD void refuse(enum wire_verdict verdict, const struct rail *rail,
                        const struct wire_header *header, size_t bytes)
{
    if (verdict == WIRE_OTHER_VERSION)
        die("rank %d speaks wire version %d, and this rank version %d. Install the same release of "
            "Plait on every host",
            sender_of(header), header->version, WIRE_VERSION);
    if (verdict == WIRE_MALFORMED)
        die("a damaged frame of %zu bytes came from rank %d over %s. Check %s and its network",
            bytes, sender_of(header), rail->card->provider, rail->card->device);
    log_trace("ignored %zu bytes on %s that were not for this rank", bytes, rail->card->device);
}

static void take_frame(struct rail *rail, const struct wire_header *header, size_t bytes,
                       bool deliver)
{
    enum wire_verdict verdict = wire_check(&net.gate, header, bytes);
    if (unlikely(verdict != WIRE_GOOD || sender_of(header) < 0)) {
        refuse(verdict, rail, header, bytes);
        return;
    }
    struct net_peer *peer = net_peer_get(sender_of(header));
    if (unlikely(peer->forgotten))
        return;
    net_peer_heard(peer, rail, header, bytes);
    if (header->kind == FRAME_PACKETS)
        take_packets(peer, header, bytes, deliver);
}

static enum status post_receive(struct rail *rail, struct frame *frame)
{
    int result = frame_receive(frame, rail);
    if (likely(result == 0))
        return OK;
    frame_give(frame);
    return fail(ERR_OTHER, "cannot post a receive for %s on %s: %s", rail->card->provider,
                rail->card->device, library_error(result));
}

enum status incoming_start(struct rail *rail)
{
    for (size_t i = 0; i < MIN(RECEIVES_PER_RAIL, rail->info->rx_attr->size); i++)
        TRY(post_receive(rail, frame_take()));
    return OK;
}

static void reuse_receive(struct rail *rail, struct operation *operation)
{
    list_remove(&operation->link);
    if (post_receive(rail, CONTAINER_OF(operation, struct frame, operation)) != OK)
        die("%s", status_message());
}

static void complete(struct rail *rail, struct operation *operation, size_t bytes, bool deliver)
{
    struct frame *frame = CONTAINER_OF(operation, struct frame, operation);
    switch (operation->kind) {
    case RECEIVING:
        take_frame(rail, &frame->header, bytes, deliver);
        reuse_receive(rail, operation);
        break;
    case SENDING:
    case SIGNALLING:
    case WRITTEN_OFF:
        operation_ended(operation);
        frame_give(frame);
        break;
    case READING:
        fetch_piece_ended(operation);
        break;
    }
}

/* A receive may fail through an outsider's doing. If it was a peer's frame, the peer will notice
 * that we never confirm it. */
static COLD void take_error(struct rail *rail)
{
    struct fi_cq_err_entry entry[2] = {0}; /* the second is room for a newer libfabric's fields */
    if (fi_cq_readerr(rail->queue, entry, 0) != 1 || !entry->op_context)
        return;
    struct operation *operation = entry->op_context;
    int result = entry->err && entry->err != FI_EAGAIN ? -abs(entry->err) : -FI_EIO;
    if (operation->kind == RECEIVING) {
        reuse_receive(rail, operation);
        return;
    }
    if (operation->kind == SIGNALLING)
        operation->path->error = result;
    else if (operation->kind != WRITTEN_OFF)
        path_refused(operation->path, result);
    if (operation->kind == READING)
        fetch_piece_failed(operation);
    else
        complete(rail, operation, 0, false);
}

bool incoming_poll(struct rail *rail, bool deliver)
{
    if (unlikely(!rail->endpoint))
        return false;
    struct fi_cq_msg_entry entries[COMPLETIONS_AT_ONCE];
    ssize_t count = fi_cq_read(rail->queue, entries, COUNT_OF(entries));
    if (likely(count == -FI_EAGAIN))
        return false;
    if (count == -FI_EAVAIL)
        take_error(rail);
    else if (count < 0 && count != -FI_EINTR)
        die("%s failed on %s: %s", rail->card->provider, rail->card->device, library_error(count));
    for (ssize_t i = 0; i < count; i++)
        complete(rail, entries[i].op_context, entries[i].len, deliver);
    return true;
}
