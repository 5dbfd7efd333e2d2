/* Large messages: the receiver reads the sender's memory, in pieces. Each path asks for its next
 * piece when one ends, so rails share the bytes in proportion to the speed that they really have.
 */
#include <rdma/fi_rma.h>

#include "base/log.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "btl/ofi/cache.h"
#include "btl/ofi/net.h"

enum {
    /* On one path a piece is only short enough to show the watch some progress. */
    LONE_PIECE = 4 * MiB,
    LONE_DEPTH = 8,
    LONGEST_SHARED_READ = 2 * MiB,
    /* On several, the end waits for what the slowest has asked for, so stripes shrink towards it:
     * each is a small share of what is left, but no shorter than the first of a short message. */
    SHORTEST_STRIPE = 32 * KiB,
    USUAL_STRIPE = 256 * KiB,
    STRIPES_PER_PATH = 4,
    STRIPES_LEFT_PER_PATH = 16,
    STRIPE_DEPTH = 3,
    /* A path that is this many times slower than the best is a management network. */
    TOO_SLOW = 10,
};

struct pin {
    struct registration *registrations[BTL_MAX_RAILS];
};

struct fetch {
    struct list link; /* among peer->fetches, then `awaited`, then net.fetched */
    struct transfer *transfer;
    struct pin pin;
    uint32_t paths; /* a bit for each that may serve */
    size_t asked, settled;
};

struct piece {
    struct operation operation;
    struct fetch *fetch;
    size_t bytes;
};

static struct list awaited = LIST_INIT(awaited);

/* Without ending this process. */
static bool may_be_lost(const struct net_peer *peer)
{
    return job.survives || boot_is_stranger(peer->link.peer);
}

static uint64_t megabits_of(const struct path *path)
{
    return MAX(MIN(path->rail->card->megabits, path->remote.megabits), 1);
}

/* The paths that are up or may yet come up, of the provider in use, and fast enough. */
static uint32_t bulk_paths(const struct net_peer *peer)
{
    const struct path *main = peer->main;
    uint32_t paths = 0;
    for (int i = 0; i < peer->path_count; i++) {
        const struct path *path = peer->paths[i];
        bool alive = path->state == PATH_UP || path->state == PATH_PROBED;
        if (alive && (!main || (path->rail->tier == main->rail->tier &&
                                megabits_of(path) * TOO_SLOW > megabits_of(main))))
            paths |= 1U << i;
    }
    return paths;
}

/* Of those, the ones that the passage allows. Host memory takes any if its own rails are gone. */
static uint32_t paths_for(const struct net_peer *peer, const struct passage *passage)
{
    uint32_t all = bulk_paths(peer), allowed = 0;
    if (!passage)
        return all;
    for (int i = 0; i < peer->path_count; i++)
        allowed |= (passage->rails >> peer->paths[i]->rail->index & 1) << i & all;
    return allowed || passage->allocation.on_device ? allowed : all;
}

int fetch_rails(const struct net_peer *peer, struct link_rail rails[BTL_MAX_RAILS])
{
    uint32_t paths = bulk_paths(peer), used = 0;
    for (int i = 0; i < peer->path_count; i++)
        used |= (paths >> i & 1) << peer->paths[i]->rail->index;
    int count = 0;
    for (const struct rail *rail = net.rails; rail < net.rails + net.rail_count; rail++)
        if (used >> rail->index & 1)
            rails[count++] =
                (struct link_rail){rail->card->device, rail->index, rail->reaches_gpus};
    return count;
}

static COLD void report_unregistered(const struct rail *rail, size_t bytes, bool on_device,
                                     int result)
{
    static bool warned;
    char *text = text_format("%s cannot register %zu bytes%s on %s, so such messages are copied, "
                             "which is slower: %s",
                             rail->card->provider, bytes, on_device ? " of device memory" : "",
                             rail->card->device, library_error(result));
    if ((result == -FI_ENOMEM || on_device) && !warned) {
        warned = true;
        boot_warn("ofi-pinning", text);
    } else {
        log_trace("%s", text); /* read-only pages, for one */
    }
    free(text);
}

static bool pin_on(struct pin *pin, struct rail *rail, const void *address, size_t bytes,
                   const struct passage *passage, uint64_t access)
{
    struct registration **registration = &pin->registrations[rail->index];
    if (*registration)
        return true;
    int result = passage
                     ? cache_acquire_allocation(rail, &passage->allocation, access, registration)
                     : cache_acquire(rail, address, bytes, access, registration);
    if (unlikely(result != 0))
        report_unregistered(rail, bytes, passage && passage->allocation.on_device, result);
    return result == 0;
}

static void unpin(struct pin *pin)
{
    for (int i = 0; i < BTL_MAX_RAILS; i++)
        if (pin->registrations[i])
            cache_release(pin->registrations[i]);
}

bool fetch_expose(struct net_peer *peer, const void *address, size_t bytes,
                  const struct passage *passage, struct region *region, void **result)
{
    struct pin pin = {0};
    uint32_t paths = paths_for(peer, passage);
    bool pinned = false;
    for (int i = 0; i < peer->path_count; i++)
        if (paths >> i & 1)
            pinned |= pin_on(&pin, peer->paths[i]->rail, address, bytes, passage, FI_REMOTE_READ);
    if (!pinned)
        return false;
    region->address = (uintptr_t)address;
    region->origin = passage ? passage->allocation.start : region->address;
    for (int i = 0; i < BTL_MAX_RAILS; i++)
        region->keys[i] =
            pin.registrations[i] ? fi_mr_key(pin.registrations[i]->region) : FI_KEY_NOTAVAIL;
    *result = memory_clone(&pin, sizeof pin);
    net.exposed++;
    return true;
}

void fetch_conceal(void *pin)
{
    unpin(pin);
    free(pin);
    net.exposed--;
}

static void fetch_free(struct fetch *fetch)
{
    list_remove(&fetch->link);
    unpin(&fetch->pin);
    free(fetch);
}

bool fetch_start(struct net_peer *peer, struct transfer *transfer)
{
    struct fetch *fetch = memory_new(1, sizeof *fetch);
    fetch->transfer = transfer;
    list_append(&peer->fetches, &fetch->link);
    const struct passage *passage = transfer->passage;
    bool on_device = passage && passage->allocation.on_device, possible = false;
    uint32_t paths = on_device ? paths_for(peer, passage) : bulk_paths(peer);
    for (int i = 0; i < peer->path_count; i++) {
        struct path *path = peer->paths[i];
        if (!(paths >> i & 1) || transfer->from.keys[path->remote_rail] == FI_KEY_NOTAVAIL)
            continue;
        if (may_be_lost(path->peer) && path->rail->sockets && !path->rail->reader)
            continue; /* the read could not be recalled */
        if ((path->rail->registers_local || on_device) &&
            !pin_on(&fetch->pin, path->rail, transfer->to, transfer->bytes, passage, FI_READ))
            continue;
        fetch->paths |= 1U << i;
        possible |= path->state == PATH_UP;
    }
    if (!possible || transfer->bytes == 0) {
        fetch_free(fetch);
        return false;
    }
    peer->unasked_bytes += transfer->bytes;
    fetch_advance(peer);
    if (!list_empty(&peer->fetches))
        net_peer_mark_busy(peer);
    return true;
}

/* Stripes are in proportion to the stated speeds, so that even a few of them end together. */
static size_t piece_bytes(const struct fetch *fetch, const struct path *path, int path_count)
{
    size_t bytes = LONE_PIECE;
    if (path_count > 1) {
        bytes = MIN(fetch->transfer->bytes / STRIPES_PER_PATH / path_count, USUAL_STRIPE);
        size_t share = path->peer->unasked_bytes / STRIPES_LEFT_PER_PATH / path_count;
        bytes = MAX(bytes, MIN(share, LONE_PIECE));
        uint64_t best = MAX(megabits_of(path->peer->main), megabits_of(path));
        bytes = round_up(MAX(bytes * megabits_of(path) / best, SHORTEST_STRIPE), CACHE_LINE);
    }
    bytes = MIN(bytes, path->rail->info->ep_attr->max_msg_size);
    return MIN(bytes, fetch->transfer->bytes - fetch->asked);
}

/* See rail->reader. A connection that carries both directions is warmer and needs fewer packets, so
 * it serves while nothing of ours could queue there, the read would not hold it up for long, and
 * the read will not be recalled, for a spare path or a lost peer. */
static struct fid_ep *endpoint_for(const struct fetch *fetch, const struct path *path)
{
    bool apart = net.exposed || fetch->transfer->bytes > LONGEST_SHARED_READ ||
                 path->peer->has_spare || may_be_lost(path->peer);
    return path->rail->reader && apart ? path->rail->reader : path->rail->endpoint;
}

static bool read_piece(struct fetch *fetch, struct path *path, size_t bytes)
{
    const struct transfer *transfer = fetch->transfer;
    struct rail *rail = path->rail;
    struct registration *local = fetch->pin.registrations[rail->index];
    uint64_t base = transfer->from.address - (rail->virtual_addresses ? 0 : transfer->from.origin);
    struct piece *piece = memory_new(1, sizeof *piece);
    *piece = (struct piece){{.kind = READING, .path = path}, fetch, bytes};
    int result = path_resolve(path); /* a path can be up before we have sent on it */
    if (result == 0)
        result = (int)fi_read(endpoint_for(fetch, path), (char *)transfer->to + fetch->asked, bytes,
                              local ? fi_mr_desc(local->region) : NULL, path->address,
                              base + fetch->asked, transfer->from.keys[path->remote_rail],
                              &piece->operation);
    path->reads_refused = result != 0;
    if (unlikely(result != 0)) {
        free(piece);
        path_refused(path, result);
        return false;
    }
    operation_posted(&piece->operation);
    path->reads++;
    fetch->asked += bytes;
    path->peer->unasked_bytes -= bytes;
    return true;
}

static bool has_room(const struct path *path, int path_count)
{
    return path->reads < (path_count > 1 ? STRIPE_DEPTH : LONE_DEPTH) &&
           path->rail->operations < MAX_OPERATIONS;
}

static uint32_t paths_up(const struct net_peer *peer, const struct fetch *fetch)
{
    uint32_t up = 0;
    for (int i = 0; i < peer->path_count; i++)
        up |= (uint32_t)(peer->paths[i]->state == PATH_UP) << i & fetch->paths;
    return up;
}

/* Offers each path one piece. Returns whether any took it. */
static bool deal_pieces(struct net_peer *peer, struct fetch *fetch)
{
    uint32_t up = paths_up(peer, fetch);
    /* A path that is still connecting will want its share. */
    int count = __builtin_popcount(fetch->paths);
    bool dealt = false;
    for (int i = 0; i < peer->path_count && fetch->asked < fetch->transfer->bytes; i++) {
        struct path *path = peer->paths[i];
        if (up >> i & 1 && has_room(path, count))
            dealt |= read_piece(fetch, path, piece_bytes(fetch, path, count));
    }
    return dealt;
}

bool fetch_advance(struct net_peer *peer)
{
    bool posted = false;
    while (!list_empty(&peer->fetches) && !peer->fault.path) {
        struct fetch *fetch = CONTAINER_OF(peer->fetches.next, struct fetch, link);
        if (!deal_pieces(peer, fetch))
            break;
        posted = true;
        if (fetch->asked == fetch->transfer->bytes) {
            list_remove(&fetch->link);
            list_append(&awaited, &fetch->link);
        }
    }
    return posted;
}

/* Notes that these bytes will be written no more. */
static void settle(struct fetch *fetch, size_t bytes)
{
    fetch->settled += bytes;
    if (fetch->settled == fetch->transfer->bytes) {
        list_remove(&fetch->link);
        list_append(&net.fetched, &fetch->link);
    }
}

void fetch_piece_ended(struct operation *operation)
{
    struct piece *piece = CONTAINER_OF(operation, struct piece, operation);
    operation_ended(operation);
    operation->path->reads--;
    operation->path->advanced = true;
    settle(piece->fetch, piece->bytes);
    free(piece);
}

/* The layer above will ask for the message in packets, once the pieces under way have ended. */
static void give_up(struct net_peer *peer, struct fetch *fetch)
{
    size_t unasked = fetch->transfer->bytes - fetch->asked;
    fetch->transfer->failed = true;
    fetch->asked += unasked;
    peer->unasked_bytes -= unasked;
    list_remove(&fetch->link);
    list_append(&awaited, &fetch->link);
    settle(fetch, unasked);
}

void fetch_piece_failed(struct operation *operation)
{
    give_up(operation->path->peer, CONTAINER_OF(operation, struct piece, operation)->fetch);
    fetch_piece_ended(operation);
}

void fetches_drop_path(const struct path *path)
{
    LIST_FOR_EACH (link, &path->peer->fetches) {
        struct fetch *fetch = CONTAINER_OF(link, struct fetch, link);
        if (!paths_up(path->peer, fetch))
            give_up(path->peer, fetch);
    }
}

void fetches_drop_rail(const struct rail *rail)
{
    LIST_FOR_EACH (link, &net.posted) {
        struct operation *operation = CONTAINER_OF(link, struct operation, link);
        if (operation->kind == READING && operation->path->rail == rail)
            fetch_piece_failed(operation);
    }
}

bool fetch_report(void)
{
    bool any = !list_empty(&net.fetched);
    LIST_FOR_EACH (link, &net.fetched) {
        struct fetch *fetch = CONTAINER_OF(link, struct fetch, link);
        struct transfer *transfer = fetch->transfer;
        fetch_free(fetch);
        transfer->done(transfer);
    }
    return any;
}

static void free_each(struct list *fetches)
{
    LIST_FOR_EACH (link, fetches)
        fetch_free(CONTAINER_OF(link, struct fetch, link));
}

void fetches_free(void)
{
    for (int i = 0; i < net.rail_count; i++)
        fetches_drop_rail(&net.rails[i]);
    LIST_FOR_EACH (link, &net.known)
        free_each(&CONTAINER_OF(link, struct net_peer, known)->fetches);
    free_each(&awaited);
    free_each(&net.fetched);
}
