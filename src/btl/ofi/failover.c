/* When one path of several fails. Silence alone proves nothing, since the peer may be stopped or
 * starved: a round of the watch counts against a path only if the peer answered on another. */
#include "base/log.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "btl/ofi/net.h"

enum {
    /* One may be no more than two answers on either side of a round's end. */
    FEWEST_STRIKES = 2,
    /* A path that has failed is left alone for so many times the patience, and for twice as long
     * after each further failure, so that one that comes and goes seldom holds the job up. */
    REST = 6,
    MOST_DOUBLINGS = 6,
};

static bool same_provider(const struct path *a, const struct path *b)
{
    return a->rail->tier == b->rail->tier;
}

static bool just_answered(const struct path *path)
{
    return path->pong_at >= watch_now() - WATCH_ROUND && path->rail->endpoint;
}

static bool works(const struct path *path)
{
    return path != path->peer->fault.path &&
           (path->advanced || (just_answered(path) && !path_is_stuck(path)));
}

/* Another path that shows the peer to be alive. One that has failed before is the last resort. */
static struct path *find_witness(const struct path *path)
{
    struct path *witness = NULL;
    for (int i = 0; i < path->peer->path_count; i++) {
        struct path *other = path->peer->paths[i];
        if (other != path && same_provider(other, path) && just_answered(other) &&
            (!witness || witness->state != PATH_UP))
            witness = other;
    }
    return witness;
}

static void ping_provider(struct net_peer *peer)
{
    for (int i = 0; i < peer->path_count; i++)
        if (same_provider(peer->paths[i], peer->main) && peer->paths[i]->state != PATH_ABANDONED)
            path_ping(peer->paths[i]);
}

static void take_out_of_use(struct path *path)
{
    struct net_peer *peer = path->peer;
    path->state = PATH_FAILED;
    path->suspect = path->owes_ping = path->owes_pong = path->reads_refused = false;
    path->waiting_since = NEVER;
    path->failed_at = watch_now();
    path->failures++;
    if (peer->fault.path == path)
        peer->fault.path = NULL;
    if (peer->main == path)
        peer->main = NULL;
    net_peer_choose_main(peer);
    frames_write_off(path);
    fetches_drop_path(path);
    kept_rewind(peer);
}

static void give_up_rail(struct rail *rail)
{
    log_info("%s gives up %s, to end the reads on it", rail->card->provider, rail->card->device);
    rail_stop(rail);
    LIST_FOR_EACH (link, &net.known) {
        struct net_peer *peer = CONTAINER_OF(link, struct net_peer, known);
        for (int i = 0; i < peer->path_count; i++)
            if (peer->paths[i]->rail == rail)
                take_out_of_use(peer->paths[i]);
    }
    fetches_drop_rail(rail);
}

static void warn(const struct path *path)
{
    const struct net_peer *peer = path->peer;
    char *way =
        path_describe(path, path == peer->fault.path ? library_error(peer->fault.error) : NULL);
    char *text = text_format("a rail has failed between %s. Its traffic has "
                             "moved to the others, and nothing was lost.\n  %s\n  Check its cables "
                             "and ports. PLAIT_DEBUG=info lists each pair of ranks that this hits.",
                             boot_pair_name(peer->link.peer), way);
    boot_warn("ofi-rail", text);
    log_info("rank %d is no longer reached by %s", peer->link.peer, way);
    free(text);
    free(way);
}

/* A read that is left would write into the application's buffer whenever the rail came back, and
 * libfabric cannot cancel one. But a provider ends those whose connection breaks. Failing that, the
 * rail must go for good: on TCP, closing an endpoint within a read damages its whole domain. */
static void recall_reads(const struct path *path)
{
    const struct rail *rail = path->rail;
    if (path->reads && rail->sockets && path->remote.has_ip)
        ip_hang_up(&path->remote.ip, rail->reader ? NULL : &rail->card->ip);
}

static void fail_path(struct path *path, struct path *witness)
{
    warn(path);
    if (witness->state != PATH_UP)
        path_came_up(witness);
    take_out_of_use(path);
    recall_reads(path);
}

/* Otherwise the pairs of ranks would find out one after another, as each next used the rail. */
static void spread_doubt(struct path *witness)
{
    path_signal(witness, FRAME_DOUBT);
    LIST_FOR_EACH (link, &net.known)
        CONTAINER_OF(link, struct net_peer, known)->in_doubt = true;
}

/* Returns whether the path has failed. */
static bool examine(struct path *path, int64_t patience)
{
    struct net_peer *peer = path->peer;
    path->suspect = !works(path);
    if (!path->suspect)
        return false;
    struct path *witness = find_witness(path);
    if (witness || watch_each_second(0))
        ping_provider(peer);
    if (!witness || ++path->strikes < FEWEST_STRIKES)
        return false;
    if (path->strikes == FEWEST_STRIKES)
        spread_doubt(witness);
    if (path != peer->fault.path && (int64_t)path->strikes * WATCH_ROUND < patience)
        return false;
    fail_path(path, witness);
    return true;
}

static bool is_late(const struct path *path, int64_t patience)
{
    return path == path->peer->fault.path ||
           (!works(path) && path->waiting_since <= watch_now() - MIN(patience, SECOND));
}

static void suspect_all(struct net_peer *peer)
{
    for (int i = 0; i < peer->path_count; i++) {
        struct path *path = peer->paths[i];
        if (path->state == PATH_UP && same_provider(path, peer->main) && !path->suspect) {
            path->suspect = true;
            path->strikes = 0;
        }
    }
    peer->in_doubt = false;
    ping_provider(peer);
}

/* Returns whether its rail has failed too. */
static bool watch_failed(struct path *path, int64_t patience)
{
    int64_t rested = watch_now() - path->failed_at;
    if (path->reads && rested >= 2 * MAX(patience, SECOND)) {
        give_up_rail(path->rail);
        return true;
    }
    if (path->reads || rested < REST * patience << MIN(path->failures - 1, MOST_DOUBLINGS))
        return false;
    if (just_answered(path))
        path_came_up(path);
    else if (watch_each_second(0))
        path_ping(path);
    return false;
}

bool failover_watch(struct net_peer *peer, int64_t patience)
{
    bool failed = false;
    for (int i = 0; i < peer->path_count && peer->main; i++) {
        struct path *path = peer->paths[i];
        if (path->suspect)
            failed |= examine(path, patience);
        else if (path->state == PATH_UP && same_provider(path, peer->main))
            peer->in_doubt |= is_late(path, patience);
        else if (path->state == PATH_FAILED)
            failed |= watch_failed(path, patience);
    }
    if (peer->in_doubt && peer->main)
        suspect_all(peer);
    return failed;
}

void failover_forget(struct net_peer *peer)
{
    peer->given_up = peer->forgotten = true;
    copies_free(&peer->kept);
    peer->repeat = NULL;
    for (; peer->outgoing_count; peer->outgoing_count--)
        frame_give(CONTAINER_OF(list_pop(&peer->outgoing), struct frame, operation.link));
    for (int i = 0; i < peer->path_count; i++) {
        take_out_of_use(peer->paths[i]);
        recall_reads(peer->paths[i]);
    }
}
