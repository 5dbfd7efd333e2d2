/* The receiver's part in a rendezvous: it reads the sender's memory, or asks for the data. */
#include "base/memory.h"
#include "datatype/device.h"
#include "pml/matched.h"
#include "pml/passage.h"
#include "pml/receive.h"
#include "pml/relay.h"

static size_t open_streams, open_gets;

static bool finish_offer(struct receive *receive, struct peer *peer, uint64_t send)
{
    peer_post(peer, &(struct header){.kind = PACKET_DONE, .id = send}, NULL, 0);
    return complete(receive);
}

static void ask_for_data(struct receive *receive, uint64_t send)
{
    size_t wanted = receive->request.outcome.bytes;
    receive->arrived = 0;
    receive->expected = wanted;
    open_streams++;
    receive->handle = handle_new(HANDLE_RECEIVE, receive);
    receive->conveyor = NULL;
    uint64_t body[1 + RELAY_INVITATION_ROOM / sizeof(uint64_t)];
    size_t bytes = sizeof *body;
    *body = receive->handle;
    if (buffer_is_on_device(&receive->buffer) && receive->offer_flags & OFFER_ON_DEVICE)
        bytes += relay_invite(receive->peer, &receive->buffer, body + 1);
    peer_post(receive->peer, &(struct header){.kind = PACKET_ACCEPT, .id = send, .bytes = wanted},
              body, bytes);
}

static void forget_passage(struct receive *receive)
{
    if (receive->transfer.passage != receive->passage)
        free((void *)receive->transfer.passage);
}

static void got(struct transfer *transfer)
{
    struct receive *receive = CONTAINER_OF(transfer, struct receive, transfer);
    open_gets--;
    if (WITH_CUDA && unlikely(transfer->passage)) {
        passage_flush(transfer->passage);
        forget_passage(receive);
    }
    if (likely(!transfer->failed))
        finish_offer(receive, receive->peer, receive->handle);
    else if (receive->peer->lost)
        end_with(receive, peer_failure(receive->peer));
    else
        ask_for_data(receive, receive->handle);
}

/* Returns whether the transport has taken it on. */
static bool begin_get(struct receive *receive, uint64_t send, const struct region *region)
{
    struct link *link = receive->peer->link;
    const struct passage *passage = receive->passage;
    if (buffer_is_on_device(&receive->buffer) && !passage)
        passage = passage_for(receive->peer, &receive->buffer);
    if (!passage && !buffer_is_plain(&receive->buffer))
        return false;
    receive->handle = send;
    receive->transfer = (struct transfer){.to = buffer_start(&receive->buffer),
                                          .bytes = receive->request.outcome.bytes,
                                          .passage = passage,
                                          .from = *region,
                                          .done = got};
    open_gets++;
    if (link->btl->get(link, &receive->transfer))
        return true;
    open_gets--;
    forget_passage(receive);
    return false;
}

bool rendezvous_take(struct receive *receive, struct peer *peer, const struct offer *offer,
                     unsigned flags, const void *carried)
{
    size_t wanted = receive->request.outcome.bytes;
    bool exposed = flags & OFFER_EXPOSED;
    if ((!exposed && offer->bytes <= OFFER_INLINE_BYTES) || wanted == 0) {
        buffer_write(&receive->buffer, 0, carried, wanted);
        return finish_offer(receive, peer, offer->send);
    }
    if (unlikely(peer->lost))
        return end_with(receive, peer_failure(peer));
    receive->peer = peer;
    receive->offer_flags = flags;
    if (!exposed || !begin_get(receive, offer->send, carried))
        ask_for_data(receive, offer->send);
    return false;
}

static void close_stream(struct receive *receive)
{
    open_streams--;
    if (WITH_CUDA && unlikely(receive->conveyor))
        conveyor_close(receive->conveyor);
    handle_free(receive->handle);
}

/* False if the packet makes no sense. */
static bool store_on_device(struct receive *receive, const struct header *header, size_t body_bytes)
{
    bool relayed = header->kind == PACKET_RELAYED;
    size_t offset = receive->arrived, bytes = relayed ? header->bytes : body_bytes;
    if (!buffer_is_on_device(&receive->buffer) || bytes > receive->expected - offset)
        return false;
    receive->arrived += bytes;
    if (relayed)
        return relay_take(receive->peer, &receive->buffer, offset, bytes);
    if (offset == 0)
        receive->conveyor = conveyor_open(&receive->buffer, receive->expected, false);
    if (receive->conveyor)
        conveyor_move(receive->conveyor, (char *)(header + 1), bytes);
    else
        buffer_write(&receive->buffer, offset, header + 1, bytes);
    return true;
}

bool receive_on_data(int id, const struct header *header, size_t body_bytes)
{
    struct receive *receive = handle_find(HANDLE_RECEIVE, header->id);
    if (!receive || receive->peer != peers[id])
        peer_sent_nonsense(id, header);
    if (likely(header->kind == PACKET_DATA && !buffer_is_on_device(&receive->buffer)))
        store(receive, header + 1, body_bytes);
    else if (!store_on_device(receive, header, body_bytes))
        peer_sent_nonsense(id, header);
    if (receive->arrived < receive->expected)
        return false;
    close_stream(receive);
    return complete(receive);
}

void rendezvous_end_failed(void)
{
    for (uint32_t index = 0; index < handle_table.used; index++) {
        struct receive *receive = handle_find(HANDLE_RECEIVE, handle_from_index(index));
        if (receive && receive->peer->lost) {
            close_stream(receive);
            end_with(receive, peer_failure(receive->peer));
        }
    }
}

bool receives_are_finished(void)
{
    return open_streams == 0;
}

bool receives_are_at_rest(void)
{
    return open_streams == 0 && open_gets == 0;
}
