#include "pml/send.h"

#include "base/memory.h"
#include "boot/boot.h"
#include "datatype/device.h"
#include "pml/failure.h"
#include "pml/passage.h"
#include "pml/relay.h"
#include "pml/waits.h"

enum {
    /* A message is cut in about this many, where the link gains by it. Of 2 to 16, this did best.
     */
    PIECES = 3,
    BURST_BYTES = 128 * KiB, /* of one stream before we poll, so that both directions flow */
    CREDIT_POLLS = 64,
    SHORT_SLOT = 8 * KiB, /* of a proxy: it gains more by leaving at once than by its own rail */
};

struct send {
    struct request request;
    struct parcel parcel;
    struct buffer buffer;
    struct peer *peer;
    struct label label;
    enum packet_kind next; /* EAGER, MORE, OFFER or DATA; ACCEPT while we wait for an answer */
    size_t bytes, sent;
    uint64_t handle;  /* ours, while the receiver may answer */
    uint64_t receive; /* the receiver's */
    bool exposed;
    bool recalled;         /* by a failure: if that works, it ends with this one */
    const struct btl *btl; /* that made the pin */
    void *pin;
    struct conveyor *conveyor;
    struct region region; /* if exposed */
};

static struct pool pool = {.size = sizeof(struct send)};
static size_t open_offers;

static enum status find_failure(const struct send *send)
{
    return envelope_check(
        &(struct envelope){send->request.team, send->label.context % LANES, send->label.target, 0});
}

static void complete(struct send *send)
{
    if (unlikely(send->peer->lost || (send->recalled && send->request.outcome.cancelled))) {
        send->request.outcome.cancelled = false;
        request_set_failure(&send->request, find_failure(send));
    }
    list_remove(&send->parcel.link);
    if (send->handle) {
        handle_free(send->handle);
        open_offers--;
    }
    if (send->pin)
        send->btl->conceal(send->pin);
    if (WITH_CUDA && unlikely(send->conveyor))
        conveyor_close(send->conveyor);
    datatype_release(send->buffer.type);
    request_complete(&send->request);
}

/* Each piece from a device is a call to its driver. */
static size_t piece_bytes(const struct link *link, const struct send *send)
{
    size_t most = (link->max_packet - sizeof(struct header)) & -(size_t)CACHE_LINE;
    if (!link->min_piece || buffer_is_on_device(&send->buffer))
        return most;
    return MIN(most, MAX(link->min_piece, round_up(send->bytes / PIECES, CACHE_LINE)));
}

static bool push_payload(struct parcel *parcel)
{
    struct send *send = CONTAINER_OF(parcel, struct send, parcel);
    struct link *link = send->peer->link;
    size_t piece = piece_bytes(link, send), began = send->sent;
    do {
        size_t bytes = MIN(piece, send->bytes - send->sent);
        struct header *header = link_reserve(link, sizeof *header + bytes);
        if (!header)
            return send->sent > began;
        if (WITH_CUDA && unlikely(send->conveyor))
            conveyor_move(send->conveyor, (char *)(header + 1), bytes);
        else
            buffer_read_for(link->far, &send->buffer, send->sent, header + 1, bytes);
        if (send->next == PACKET_EAGER) {
            *header =
                (struct header){.kind = PACKET_EAGER, .number = send->bytes, .label = send->label};
            send->next = PACKET_MORE;
        } else {
            *header = (struct header){.kind = send->next, .id = send->receive};
        }
        send->sent += bytes;
        peer_commit(link, sizeof *header + bytes, send->sent < send->bytes);
    } while (send->sent < send->bytes && send->sent - began < BURST_BYTES);
    if (send->sent == send->bytes)
        complete(send);
    return true;
}

static bool push_through_relay(struct parcel *parcel)
{
    struct send *send = CONTAINER_OF(parcel, struct send, parcel);
    if (unlikely(send->peer->lost) || !WITH_CUDA || !relay_has_room(send->peer))
        return false;
    size_t bytes = relay_put(send->peer, &send->buffer, send->sent, send->bytes);
    send->sent += bytes;
    peer_post(send->peer,
              &(struct header){.kind = PACKET_RELAYED, .id = send->receive, .bytes = bytes}, NULL,
              0);
    if (send->sent == send->bytes)
        complete(send);
    return true;
}

static bool push_offer(struct parcel *parcel)
{
    struct send *send = CONTAINER_OF(parcel, struct send, parcel);
    struct offer offer = {send->handle, send->bytes};
    size_t carried = offer_carries(&offer, send->exposed);
    size_t total = sizeof(struct header) + sizeof offer + carried;
    struct header *header = link_reserve(send->peer->link, total);
    if (!header)
        return false;
    char *rest = mempcpy(header + 1, &offer, sizeof offer);
    if (send->exposed)
        memcpy(rest, &send->region, carried);
    else
        buffer_read(&send->buffer, 0, rest, carried);
    unsigned flags = (send->exposed ? OFFER_EXPOSED : 0) |
                     (buffer_is_on_device(&send->buffer) ? OFFER_ON_DEVICE : 0);
    *header = (struct header){.kind = PACKET_OFFER, .number = flags, .label = send->label};
    peer_commit(send->peer->link, total, false);
    send->next = PACKET_ACCEPT;
    list_remove(&parcel->link);
    return true;
}

void send_on_answer(int peer, const struct header *header, size_t body_bytes)
{
    struct send *send = handle_find(HANDLE_SEND, header->id);
    if (!send || send->peer != peers[peer] || send->next != PACKET_ACCEPT)
        peer_sent_nonsense(peer, header);
    if (header->kind != PACKET_ACCEPT) {
        send->request.outcome.cancelled = header->kind == PACKET_CANCELLED;
        complete(send);
        return;
    }
    if (body_bytes < sizeof send->receive || header->bytes > send->bytes)
        peer_sent_nonsense(peer, header);
    memcpy(&send->receive, header + 1, sizeof send->receive);
    send->bytes = header->bytes;
    send->next = PACKET_DATA;
    send->parcel.push = push_payload;
    if (buffer_is_on_device(&send->buffer)) {
        if (relay_accept(send->peer, &send->buffer, (char *)(header + 1) + sizeof send->receive,
                         body_bytes - sizeof send->receive))
            send->parcel.push = push_through_relay;
        else
            send->conveyor = conveyor_open(&send->buffer, send->bytes, true);
    }
    peer_enqueue(send->peer, &send->peer->streams, &send->parcel);
}

static enum status cancel(struct request *request)
{
    struct send *send = (struct send *)request;
    if (send->next == PACKET_EAGER || send->next == PACKET_OFFER) { /* nothing has left */
        send->peer->credit += send->next == PACKET_EAGER ? eager_cost(send->bytes) : 0;
        request->outcome.cancelled = true;
        complete(send);
    } else if (send->next == PACKET_ACCEPT) {
        peer_post(send->peer, &(struct header){.kind = PACKET_CANCEL, .label = send->label},
                  &(struct offer){.send = send->handle}, sizeof(struct offer));
    }
    return OK;
}

static void destroy(struct request *request)
{
    pool_give(&pool, request);
}

static void describe(const struct request *request, struct wait *wait)
{
    const struct label *label = &((const struct send *)request)->label;
    wait_for_message(wait, request->team, label->context % LANES, label->target, label->tag, true);
}

static const struct request_kind send_kind = {
    .destroy = destroy, .cancel = cancel, .describe = describe};

static struct label label_for(const struct envelope *to)
{
    return (struct label){to->team->context + to->lane, to->team->rank, to->rank, to->tag};
}

/* Credit may have come back while we only sent. Going without it could deadlock a program that
 * counts on buffering and is far inside the limit. Our own protocols never count on it. */
static bool has_credit(struct peer *peer, int64_t cost, enum lane lane)
{
    for (int polls = 0; lane == LANE_USER && peer->credit < cost && polls < CREDIT_POLLS; polls++)
        if (!progress_poll_links())
            break;
    return peer->credit >= cost;
}

static bool expose(struct send *send, const struct passage *passage)
{
    return send->btl->expose(send->peer->link, buffer_start(&send->buffer), send->bytes, passage,
                             &send->region, &send->pin);
}

static void prepare_offer(struct send *send, const struct passage *passage)
{
    struct link *link = send->peer->link;
    send->next = PACKET_OFFER;
    send->parcel.push = push_offer;
    send->btl = link->btl;
    open_offers++;
    send->handle = handle_new(HANDLE_SEND, send);
    bool is_long = send->bytes > link->eager_limit && send->bytes >= link->get_limit;
    if (passage) {
        send->exposed = expose(send, passage);
    } else if (buffer_is_on_device(&send->buffer) && is_long) {
        struct passage *found = passage_for(send->peer, &send->buffer);
        send->exposed = found && expose(send, found);
        free(found);
    } else {
        /* Within a process, reading is always cheaper than asking, and done as soon as it matches.
         */
        bool is_own = link->peer == job.rank && send->bytes > OFFER_INLINE_BYTES;
        send->exposed = (is_long || is_own) && buffer_is_plain(&send->buffer) && expose(send, NULL);
    }
}

static __attribute__((noinline)) struct request *
start(struct peer *peer, const struct buffer *buffer, const struct envelope *to,
      enum send_mode mode, const struct passage *passage)
{
    struct send *send = pool_take(&pool);
    /* Field by field: to clear it all would take as long as to copy a kilobyte. */
    send->parcel = (struct parcel){LIST_INIT(send->parcel.link), push_payload};
    send->buffer = *buffer;
    send->peer = peer;
    send->label = label_for(to);
    send->next = PACKET_EAGER;
    send->bytes = buffer_bytes(buffer);
    send->sent = send->handle = send->receive = 0;
    send->recalled = false;
    send->pin = send->conveyor = NULL;
    request_init(&send->request, &send_kind, to->team);
    datatype_retain(buffer->type);
    if (mode == SEND_STANDARD && send->bytes <= peer->link->eager_limit &&
        has_credit(peer, eager_cost(send->bytes), to->lane))
        peer->credit -= eager_cost(send->bytes);
    else
        prepare_offer(send, passage);

    while (list_empty(&peer->queue) && send->parcel.push(&send->parcel)) {
        if (send->next == PACKET_ACCEPT)
            return &send->request;
        if (send->request.done) {
            request_free(&send->request);
            return NULL;
        }
    }
    peer_enqueue(peer, &peer->queue, &send->parcel);
    return &send->request;
}

/* A message that is one packet on every link needs no request, if it can leave at once. */
static inline __attribute__((always_inline)) bool
send_at_once(struct peer *peer, const struct buffer *buffer, const struct envelope *to)
{
    size_t bytes = buffer_bytes(buffer);
    if (bytes > BTL_MIN_PACKET - sizeof(struct header) || peer->credit < eager_cost(bytes))
        return false;
    struct header *header = peer_reserve(peer, bytes);
    if (unlikely(!header))
        return false;
    peer->credit -= eager_cost(bytes);
    buffer_read(buffer, 0, header + 1, bytes);
    *header = (struct header){.kind = PACKET_EAGER, .number = bytes, .label = label_for(to)};
    peer_commit(peer->link, sizeof *header + bytes, false);
    return true;
}

static void destroy_failed(struct request *request)
{
    free(request);
}

static COLD struct request *failed_send(struct team *team, enum status status)
{
    static const struct request_kind kind = {.destroy = destroy_failed};
    struct request *request = memory_new(1, sizeof *request);
    request_init(request, &kind, team);
    request_set_failure(request, status);
    request->done = true;
    return request;
}

struct request *pml_isend(const struct buffer *buffer, const struct envelope *to,
                          enum send_mode mode)
{
    enum status status = envelope_check(to);
    if (unlikely(status != OK))
        return failed_send(to->team, status);
    struct peer *peer = peer_get(roster_peer(to->team->partners, to->rank));
    if (likely(mode == SEND_STANDARD && send_at_once(peer, buffer, to)))
        return NULL;
    return start(peer, buffer, to, mode, NULL);
}

struct request *pml_isend_through(const struct buffer *buffer, const struct envelope *to,
                                  const struct passage *passage)
{
    size_t longest_eager = buffer_is_on_device(buffer) ? 0 : SHORT_SLOT;
    if (!passage->rails || buffer_bytes(buffer) <= longest_eager || envelope_check(to) != OK)
        return pml_isend(buffer, to, SEND_STANDARD);
    return start(peer_get(roster_peer(to->team->partners, to->rank)), buffer, to, SEND_SYNCHRONOUS,
                 passage);
}

/* An eager send ends by itself. So does one that a living receiver has matched. */
void sends_end_failed(void)
{
    for (uint32_t index = 0; index < handle_table.used; index++) {
        struct send *send = handle_find(HANDLE_SEND, handle_from_index(index));
        if (send && send->peer->lost) {
            complete(send);
        } else if (send && !send->recalled && find_failure(send) != OK) {
            send->recalled = true;
            cancel(&send->request);
        }
    }
}

void sends_describe(struct wait *wait)
{
    for (uint32_t index = 0; open_offers && index < handle_table.used; index++) {
        const struct send *send = handle_find(HANDLE_SEND, handle_from_index(index));
        if (send)
            describe(&send->request, wait);
    }
}

bool sends_are_finished(void)
{
    return open_offers == 0 && list_empty(&peer_backlog) && links_drained();
}

void sends_finalize(void)
{
    pool_empty(&pool);
}
