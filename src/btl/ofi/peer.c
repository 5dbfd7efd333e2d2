/* Peers, and the paths to them. A path is up once a frame has come in on it. Both ends ping when
 * they first need each other, and either thread answers. */
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "btl/ofi/net.h"

enum {
    HEADER_ROOM = 128, /* for what the layer above puts before a message */
    /* On sockets a read's handshake costs as much as the extra copies of so many frames. */
    EAGER_SOCKET_FRAMES = 3,
    RETRY_DELAY = MILLISECOND,
    LONGEST_PING_DELAY = 200 * MILLISECOND,
    /* After this, a silent path beside one that is up gets only the watch's pings. */
    EAGER_PROBING = 100 * MILLISECOND,
};

struct net_peer *net_peer_get(int rank)
{
    struct net_peer *peer = net.peers[rank];
    if (likely(peer))
        return peer;
    peer = net.peers[rank] = memory_new(1, sizeof *peer);
    peer->link.peer = rank;
    list_init(&peer->busy);
    list_init(&peer->outgoing);
    list_init(&peer->kept);
    list_init(&peer->early);
    list_init(&peer->fetches);
    list_append(&net.known, &peer->known);
    return peer;
}

void net_peers_free(void)
{
    LIST_FOR_EACH (link, &net.known) {
        struct net_peer *peer = CONTAINER_OF(link, struct net_peer, known);
        copies_free(&peer->kept);
        copies_free(&peer->early);
        for (int i = 0; i < peer->path_count; i++)
            free(peer->paths[i]);
        free(peer);
    }
    free(net.peers);
    net.peers = NULL;
}

void net_peer_mark_busy(struct net_peer *peer)
{
    if (list_empty(&peer->busy))
        list_append(&net.busy, &peer->busy);
}

static struct path *find_path(const struct net_peer *peer, const struct rail *rail, int remote_rail)
{
    for (int i = 0; i < peer->path_count; i++)
        if (peer->paths[i]->rail == rail && peer->paths[i]->remote_rail == remote_rail)
            return peer->paths[i];
    return NULL;
}

static struct path *add_path(struct net_peer *peer, struct rail *rail, int remote_rail,
                             const struct card_rail *remote)
{
    if (peer->path_count == MAX_PATHS) /* each end plans at most half as many */
        die("rank %d sends from more addresses than it can have", peer->link.peer);
    struct path *path = peer->paths[peer->path_count++] = memory_new(1, sizeof *path);
    *path = (struct path){.peer = peer,
                          .rail = rail,
                          .remote_rail = remote_rail,
                          .remote = *remote,
                          .address = FI_ADDR_NOTAVAIL,
                          .waiting_since = NEVER};
    return path;
}

static bool better(const struct path *a, const struct path *b)
{
    if (a->rail->tier != b->rail->tier)
        return a->rail->tier < b->rail->tier;
    return a->rail->card->megabits > b->rail->card->megabits;
}

void net_peer_choose_main(struct net_peer *peer)
{
    for (int i = 0; i < peer->path_count; i++) {
        struct path *path = peer->paths[i];
        if (path->state == PATH_UP && path->rail->frame_bytes >= peer->frame_bytes &&
            (!peer->main || better(path, peer->main)))
            peer->main = path;
    }
    if (!peer->main)
        return;
    peer->link.name = peer->main->rail->card->provider;
    peer->has_spare = false;
    for (int i = 0; i < peer->path_count; i++) {
        const struct path *path = peer->paths[i];
        peer->has_spare |= path != peer->main && path->rail->tier == peer->main->rail->tier &&
                           path->state != PATH_ABANDONED;
    }
}

static void log_path(const struct path *path)
{
    if (!log_enabled(LOG_INFO) || !path->peer->link.btl || path->state != PATH_UP)
        return;
    char *from = card_describe_rail(path->rail->card), *to = card_describe_rail(&path->remote);
    if (!boot_is_stranger(path->peer->link.peer))
        log_info("%s is up from %s to rank %d at %s", path->rail->card->provider, from,
                 path->peer->link.peer, to);
    free(from);
    free(to);
}

void path_came_up(struct path *path)
{
    path->state = PATH_UP;
    path->rail->in_use = true;
    if (!path->peer->main)
        path->peer->reached_at = watch_now();
    net_peer_choose_main(path->peer);
    log_path(path);
}

static COLD void note_path(struct net_peer *peer, struct rail *rail,
                           const struct wire_header *header, size_t bytes)
{
    struct path *path = find_path(peer, rail, header->rail);
    if (!path && header->kind == FRAME_PING) {
        struct card_rail remote = {.megabits = rail->card->megabits, .has_ip = rail->card->has_ip};
        memcpy(remote.address, header + 1, bytes - sizeof *header);
        path = add_path(peer, rail, header->rail, &remote);
    }
    if (!path)
        return;
    if (path->state != PATH_UP && (path->state != PATH_FAILED || !peer->main))
        path_came_up(path);
    peer->in_doubt |= header->kind == FRAME_DOUBT;
    if (header->kind == FRAME_PONG) {
        path->pong_at = watch_now();
        peer->seems_stopped = false;
    }
    path->owes_pong |= header->kind == FRAME_PING;
    net_peer_mark_busy(peer);
}

void net_peer_heard(struct net_peer *peer, struct rail *rail, const struct wire_header *header,
                    size_t bytes)
{
    if (unlikely(!peer->main || (header->kind != FRAME_PACKETS && header->kind != FRAME_ACK)))
        note_path(peer, rail, header, bytes);
    if (wire_after(header->received, peer->confirmed) && peer->main) {
        peer->confirmed = header->received;
        peer->main->advanced = true;
        if (!list_empty(&peer->kept))
            kept_release(peer);
    }
    if (wire_after(header->delivered, peer->cleared))
        peer->cleared = header->delivered;
}

void path_ping(struct path *path)
{
    if (path->state == PATH_SPARE) {
        path->state = PATH_PROBED;
        path->probed_at = clock_now();
    }
    path->owes_ping = true;
    net_peer_mark_busy(path->peer);
}

void path_refused(struct path *path, int result)
{
    struct net_peer *peer = path->peer;
    if (result == -FI_EAGAIN) {
        net.retry_at = MIN(net.retry_at, clock_now() + RETRY_DELAY);
    } else if (!peer->fault.path && path->state != PATH_FAILED) {
        peer->fault.path = path;
        peer->fault.error = result;
        peer->fault.at = watch_now();
    }
}

int path_resolve(struct path *path)
{
    if (path->address != FI_ADDR_NOTAVAIL)
        return 0;
    int count =
        fi_av_insert(path->rail->addresses, path->remote.address, 1, &path->address, 0, NULL);
    if (count == 1)
        return 0;
    path->address = FI_ADDR_NOTAVAIL;
    return count < 0 ? count : -FI_EADDRNOTAVAIL;
}

bool path_signal(struct path *path, enum frame_kind kind)
{
    struct frame *frame = frame_take();
    if (kind == FRAME_PING) {
        memcpy(frame->data + frame->bytes, path->rail->card->address,
               path->rail->card->address_bytes);
        frame->bytes += path->rail->card->address_bytes;
    }
    int result = path->rail->endpoint ? frame_send(frame, path, kind, 0) : -FI_ESHUTDOWN;
    if (result == 0)
        return true;
    frame_give(frame);
    if (result != -FI_EAGAIN)
        path->error = result;
    if (kind != FRAME_PING)
        path_refused(path, -FI_EAGAIN);
    return false;
}

/* Each try at a dead address opens a new connection, so tries grow rarer. Returns whether the path
 * still owes something. */
static bool advance_path(struct path *path)
{
    if (path->owes_pong)
        path->owes_pong = !path_signal(path, FRAME_PONG) && path->state != PATH_FAILED;
    if (path->owes_ping) {
        int64_t now = clock_now();
        if (now >= path->ping_at) {
            int64_t age = now - path->probed_at;
            bool dispensable = path->state != PATH_UP && path->peer->main && age > EAGER_PROBING;
            path->owes_ping = !path_signal(path, FRAME_PING) && !dispensable;
            path->ping_at = now + MIN(age / 8, LONGEST_PING_DELAY);
        }
        if (path->owes_ping)
            net.retry_at = MIN(net.retry_at, MAX(path->ping_at, now + RETRY_DELAY));
    }
    return path->owes_ping || path->owes_pong;
}

/* Nobody confirms an acknowledgement, so it takes the path that is known to work. */
static struct path *path_for_ack(const struct net_peer *peer)
{
    for (int i = 0; i < peer->path_count; i++)
        if (peer->paths[i]->remote_rail == peer->ack_rail && peer->paths[i]->state == PATH_UP)
            return peer->paths[i];
    return peer->main;
}

bool net_peers_advance(void)
{
    bool posted = false;
    net.holding = false;
    net.retry_at = NEVER;
    LIST_FOR_EACH (link, &net.busy) {
        struct net_peer *peer = CONTAINER_OF(link, struct net_peer, busy);
        bool owes = false;
        for (int i = 0; i < peer->path_count; i++)
            owes |= advance_path(peer->paths[i]);
        if (unlikely(peer->repeat))
            posted |= kept_repeat(peer);
        posted |= outgoing_flush(peer);
        posted |= fetch_advance(peer);
        if (incoming_owes_ack(peer) && peer->main)
            owes |= !path_signal(path_for_ack(peer), FRAME_ACK);
        if (!owes && !peer->repeat && !peer->outgoing_count && list_empty(&peer->fetches))
            list_remove(link);
    }
    return posted;
}

static enum status fetch_card(int rank, struct card *card)
{
    void *data;
    size_t bytes;
    if (boot_get(rank, "ofi", &data, &bytes) != OK)
        return fail(ERR_OTHER, "%s published no network address: %s", boot_peer_name(rank),
                    status_message());
    enum status status = card_read(data, bytes, card);
    free(data);
    if (status != OK)
        return fail(status, "%s %s", boot_peer_name(rank), status_message());
    return OK;
}

static enum status explain_no_route(int rank, const struct card *theirs)
{
    char *our_rails = card_describe(&net.card), *their_rails = card_describe(theirs);
    status_record("no network joins this rank and %s: it takes the same provider, in "
                  "versions and with settings that agree, and an address that is not also our own."
                  "\n  this rank has %s\n  the other has %s",
                  boot_peer_name(rank), our_rails, their_rails);
    free(our_rails);
    free(their_rails);
    return ERR_OTHER;
}

enum status net_peer_connect(int rank, struct link **link)
{
    struct card theirs;
    struct route routes[BTL_MAX_RAILS];
    TRY(fetch_card(rank, &theirs));
    int count = card_routes(&net.card, &theirs, boot_local_rank(rank) >= 0, routes);
    if (count == 0)
        return explain_no_route(rank, &theirs);

    /* Frames are filled before we know which path will answer, so they must fit any. */
    struct net_peer *peer = net_peer_get(rank);
    peer->frame_bytes = SOCKET_FRAME_BYTES;
    for (int i = 0; i < count; i++) {
        struct rail *rail = &net.rails[routes[i].local];
        peer->frame_bytes = MIN(peer->frame_bytes, rail->frame_bytes);
        if (!find_path(peer, rail, routes[i].remote))
            add_path(peer, rail, routes[i].remote, &theirs.rails[routes[i].remote]);
    }
    size_t max_packet = peer->frame_bytes - sizeof(struct wire_header) - wire_room(0);
    size_t frames = peer->frame_bytes == SOCKET_FRAME_BYTES ? EAGER_SOCKET_FRAMES : 1;
    size_t longest_eager = frames * (max_packet - HEADER_ROOM);
    peer->link = (struct link){.btl = &btl_ofi,
                               .name = net.rails[routes[0].local].card->provider,
                               .peer = rank,
                               .max_packet = max_packet,
                               .eager_limit = longest_eager,
                               .get_limit = longest_eager};
    for (int i = 0; i < peer->path_count; i++) {
        peer->paths[i]->remote = theirs.rails[peer->paths[i]->remote_rail];
        log_path(peer->paths[i]);
    }
    peer->main = NULL;
    net_peer_choose_main(peer);
    watch_connect(peer, &theirs);
    net_peers_advance();
    *link = &peer->link;
    return OK;
}
