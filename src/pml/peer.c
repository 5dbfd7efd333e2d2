#include "pml/peer.h"

#include "base/copy.h"
#include "base/memory.h"
#include "base/param.h"
#include "boot/losses.h"
#include "pml/meter.h"
#include "pml/progress.h"

enum { CREDIT_BUDGET = 64 * MiB, MIN_CREDIT = 256 * KiB, STRANGERS_CREDIT = MiB };

struct peer **peers;
struct list peer_backlog = LIST_INIT(peer_backlog);

struct stored_packet {
    struct parcel parcel;
    struct peer *peer;
    size_t bytes;
    _Alignas(struct header) char packet[];
};

void peers_init(void)
{
    peers = boot_peer_table(peers, sizeof *peers);
}

void peers_finalize(void)
{
    for (int id = 0; id < job.size; id++) {
        if (peers[id] && peers[id]->lost) {
            free(peers[id]->lost);
            free(peers[id]->link);
        }
        free(peers[id]);
    }
    free(peers);
    peers = NULL;
    list_init(&peer_backlog);
}

/* Both ends find the same. */
static int64_t credit_limit(int id)
{
    if (params.unexpected_limit)
        return params.unexpected_limit;
    return id < job.size ? MAX(CREDIT_BUDGET / job.size, MIN_CREDIT) : STRANGERS_CREDIT;
}

static struct peer *peer_new(int id)
{
    struct peer *peer = peers[id] = memory_new(1, sizeof *peer);
    peer->credit = credit_limit(id);
    peer->repay_at = peer->credit / 4;
    list_init(&peer->queue);
    list_init(&peer->streams);
    list_init(&peer->backlog);
    return peer;
}

static void *reserve_nowhere(struct link *link UNUSED, size_t bytes UNUSED)
{
    static uint64_t nowhere[BTL_MIN_PACKET / sizeof(uint64_t)];
    return nowhere;
}

static void commit_nowhere(struct link *link UNUSED, size_t bytes UNUSED, bool more UNUSED)
{
}

static struct link *link_to_nowhere(int id)
{
    static const struct btl nowhere = {.reserve = reserve_nowhere, .commit = commit_nowhere};
    struct link link = {.btl = &nowhere, .name = "none", .peer = id, .max_packet = BTL_MIN_PACKET};
    return memory_clone(&link, sizeof link);
}

struct peer *peer_connect(int id)
{
    struct peer *peer = peer_new(id);
    if (links_connect(id, &peer->link) != OK) {
        if (!boot_is_stranger(id))
            die("%s", status_message());
        losses_report(id, status_message());
        peer->link = link_to_nowhere(id);
    }
    peer->link->eager_limit = MIN(peer->link->eager_limit, MAX_EAGER_BYTES);
    if (!boot_is_stranger(id))
        meter_wrap_link(peer->link);
    return peer;
}

void peer_lose(int id, char *cause)
{
    struct peer *peer = peers[id] ? peers[id] : peer_new(id);
    struct link *link = peer->link;
    peer->lost = cause;
    if (!link || link->btl->reserve != reserve_nowhere)
        peer->link = link_to_nowhere(id);
    if (link && link->btl->forget)
        link->btl->forget(link);
}

void peer_enqueue(struct peer *peer, struct list *list, struct parcel *parcel)
{
    list_append(list, &parcel->link);
    if (list_empty(&peer->backlog))
        list_append(&peer_backlog, &peer->backlog);
    progress_wake();
}

static void commit_control(struct link *link, const struct header *header, size_t bytes)
{
    if (packet_is_counted(header))
        peer_commit(link, bytes, false);
    else
        link_commit(link, bytes, false);
}

static bool push_stored(struct parcel *parcel)
{
    struct stored_packet *stored = CONTAINER_OF(parcel, struct stored_packet, parcel);
    void *room = link_reserve(stored->peer->link, stored->bytes);
    if (!room)
        return false;
    memcpy(room, stored->packet, stored->bytes);
    commit_control(stored->peer->link, (const void *)stored->packet, stored->bytes);
    list_remove(&parcel->link);
    free(stored);
    return true;
}

static void write_packet(char *to, const struct header *header, const void *body, size_t bytes)
{
    memcpy(to, header, sizeof *header);
    copy_bytes(to + sizeof *header, body, bytes);
}

void peer_post(struct peer *peer, const struct header *header, const void *body, size_t bytes)
{
    size_t total = sizeof *header + bytes;
    void *room = peer_reserve(peer, bytes);
    if (room) {
        write_packet(room, header, body, bytes);
        commit_control(peer->link, header, total);
        return;
    }
    struct stored_packet *stored = memory_resize(NULL, 1, sizeof *stored + total);
    stored->parcel.push = push_stored;
    stored->peer = peer;
    stored->bytes = total;
    write_packet(stored->packet, header, body, bytes);
    peer_enqueue(peer, &peer->queue, &stored->parcel);
}

static bool push_first(struct list *list)
{
    if (list_empty(list))
        return false;
    struct parcel *parcel = CONTAINER_OF(list->next, struct parcel, link);
    return parcel->push(parcel);
}

bool peers_push(void)
{
    bool moved = false;
    LIST_FOR_EACH (link, &peer_backlog) {
        struct peer *peer = CONTAINER_OF(link, struct peer, backlog);
        while (push_first(&peer->queue))
            moved = true;
        if (list_empty(&peer->queue))
            moved |= push_first(&peer->streams);
        if (list_empty(&peer->queue) && list_empty(&peer->streams))
            list_remove(link);
    }
    return moved;
}

void peer_return_credit(struct peer *peer)
{
    peer_post(peer, &(struct header){.kind = PACKET_CREDIT, .bytes = peer->owed}, NULL, 0);
    peer->owed = 0;
}

void peer_sent_nonsense(int id, const struct header *header)
{
    die("%s sent a malformed packet, of kind %d. Does the program write past the end of "
        "a buffer?",
        boot_peer_name(id), header->kind);
}
