/* libfabric does not report a peer that it cannot reach: it asks us to try again, for ever. So the
 * courier pings whatever owes us an answer, and ends the job at a deadline. The peer's own courier
 * answers, so a peer that only computes is never late. */
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/shortage.h"
#include "boot/boot.h"
#include "boot/losses.h"
#include "btl/ofi/net.h"

#define SECONDS(count) ((int64_t)(count)*SECOND)

enum {
    FALLBACK_SECONDS_WITHOUT_TIMEOUT = 5,
    /* A broken connection mostly means that the peer died, and the launcher knows better why. */
    FAULT_SECONDS = 3,
    KNOCK_MILLISECONDS = 1000,
    LONGEST_TIMEOUT = 1 << 30,
};

/* This clock stands still while the process does, so that a job may be suspended. */
static int64_t now = 1, last_round;
static bool fell_back;

int64_t watch_now(void)
{
    return now;
}

static int64_t timeout(void)
{
    return SECONDS(params.net_timeout ? MIN(params.net_timeout, LONGEST_TIMEOUT) : LONGEST_TIMEOUT);
}

/* How long the best provider has to itself, and how much longer before its silence is reported. A
 * rail that is silent for as long, while another answers, has failed. */
static int64_t fallback_delay(void)
{
    return params.net_timeout ? timeout() / 6 : SECONDS(FALLBACK_SECONDS_WITHOUT_TIMEOUT);
}

static void warn_slower(const struct net_peer *peer, const char *better, const char *cause)
{
    static bool warned;
    if (warned)
        return;
    warned = true;
    int rank = peer->link.peer;
    char *text = text_format("%s use %s, although both have devices for %s."
                             "\n  %s.\n  Pass `--require-btl %s` to make this an error.",
                             boot_pair_name(rank), peer->link.name, better, cause, better);
    boot_warn("ofi-fallback", text);
    free(text);
}

static const struct path *best_path(const struct net_peer *peer)
{
    const struct path *best = peer->paths[0];
    for (int i = 1; i < peer->path_count; i++)
        if (peer->paths[i]->rail->tier < best->rail->tier)
            best = peer->paths[i];
    return best;
}

/* For causes that the cards show. */
static void check_verbs_used(const struct net_peer *peer, const struct card *theirs)
{
    const struct card_rail *here = card_find(&net.card, "ofi:verbs");
    const struct card_rail *there = card_find(theirs, "ofi:verbs");
    const struct rail *best = best_path(peer)->rail;
    if (!best->sockets || !(here || *net.card.trouble) || !(there || *theirs->trouble) ||
        (here && here > best->card)) /* the user put tcp first */
        return;
    char *cause;
    if (!here)
        cause = text_format("%s: %s", job.host, net.card.trouble);
    else if (!there)
        cause = text_format("%s: %s", boot_host_name(peer->link.peer), theirs->trouble);
    else if (here->buffer_bytes != there->buffer_bytes)
        cause =
            text_format("Their buffers have %u and %u bytes: give both the same `ulimit -l` and "
                        "FI_OFI_RXM_BUFFER_SIZE",
                        here->buffer_bytes, there->buffer_bytes);
    else
        cause = text_format("The addresses of %s and %s do not go together", here->device,
                            there->device);
    warn_slower(peer, "ofi:verbs", cause);
    free(cause);
}

void watch_connect(struct net_peer *peer, const struct card *theirs)
{
    int tier = best_path(peer)->rail->tier;
    peer->connected_at = now;
    for (int i = 0; i < peer->path_count; i++)
        if (peer->paths[i]->state == PATH_SPARE &&
            (peer->paths[i]->rail->tier == tier || fell_back))
            path_ping(peer->paths[i]);
    check_verbs_used(peer, theirs);
}

char *path_describe(const struct path *path, const char *outcome)
{
    char *from = card_describe_rail(path->rail->card), *to = card_describe_rail(&path->remote);
    if (!outcome)
        outcome = path->error ? library_error(path->error) : "no answer";
    char *text = text_format("%s from %s to %s: %s", path->rail->card->provider, from, to, outcome);
    free(from);
    free(to);
    return text;
}

/* For causes that only trying shows. */
static void check_best_answered(const struct net_peer *peer)
{
    const struct path *best = best_path(peer);
    if (!peer->link.btl || !peer->main || best->rail->tier == peer->main->rail->tier)
        return;
    fell_back = true;
    char *cause = path_describe(best, NULL);
    warn_slower(peer, best->rail->card->provider, cause);
    free(cause);
}

/* Ends the job, unless that survives losses. Frees `cause`. */
static void give_up(struct net_peer *peer, char *cause)
{
    if (!peer->given_up)
        losses_report(peer->link.peer, cause);
    peer->given_up = true;
    free(cause);
}

/* Gives the peer up, unless its host still takes connections for it. `late` is the path that owes
 * us something, or NULL if none ever answered. */
static void judge(struct net_peer *peer, const struct path *late)
{
    if (peer->seems_stopped) /* more knocks would fill its queue of connections */
        return;
    char tried[1400] = "";
    bool port_open = false, answers = false, late_port_shut = false;
    for (int i = 0; i < peer->path_count; i++) {
        const struct path *path = peer->paths[i];
        const char *outcome = NULL;
        if (late && path->pong_at > late->waiting_since) {
            outcome = path == late ? "answers, but data was lost" : "answers";
            answers |= path == late || !late->rail->sockets;
        } else if (path->rail->sockets && path->remote.has_ip) {
            int error = ip_knock(&path->rail->card->ip, &path->remote.ip, KNOCK_MILLISECONDS);
            outcome = error ? strerror(error) : "the port is open";
            port_open |= !error;
            late_port_shut |= error && path == late;
        }
        char *line = path_describe(path, outcome);
        size_t used = strlen(tried);
        snprintf(tried + used, sizeof tried - used, "\n  %s", line);
        free(line);
    }
    int rank = peer->link.peer;
    if (!port_open || answers || late_port_shut) {
        give_up(
            peer,
            text_format(
                "%s %s for %ld s (PLAIT_NET_TIMEOUT). Tried:%s\n  "
                "Check the firewalls and routes, or choose interfaces with PLAIT_NET_INTERFACES.",
                late ? "lost touch with" : "could not reach", boot_peer_name(rank),
                (long)params.net_timeout, tried));
        return;
    }
    log_warn("%s has not answered for %ld s, although its host does. It may be "
             "stopped, as in a debugger. Still waiting.%s",
             boot_peer_name(rank), (long)params.net_timeout, tried);
    peer->seems_stopped = true;
}

static void ping_all(struct net_peer *peer)
{
    for (int i = 0; i < peer->path_count; i++)
        if (peer->paths[i]->state != PATH_ABANDONED)
            path_ping(peer->paths[i]);
}

bool watch_each_second(int64_t since)
{
    return (now - since) / SECOND != (now - since - WATCH_ROUND) / SECOND;
}

/* Memory cannot be unreachable, and the launcher notices a death. */
static bool has_deadline(const struct path *path)
{
    return strcmp(path->rail->card->provider, "ofi:shm") != 0;
}

static void watch_unreached(struct net_peer *peer)
{
    int64_t waited = now - peer->connected_at;
    const struct path *best = best_path(peer);
    if (!has_deadline(best) && !best->error)
        return;
    if (waited >= timeout()) {
        judge(peer, NULL);
        peer->connected_at = now;
    } else if (best->error || waited >= fallback_delay()) {
        ping_all(peer);
    }
}

/* Some other path is up, so this one is no longer worth much patience. */
static void watch_probed(struct path *path)
{
    struct net_peer *peer = path->peer;
    int64_t waited = now - MAX(peer->connected_at, peer->reached_at);
    if (waited >= fallback_delay())
        check_best_answered(peer);
    if (waited < timeout()) {
        path_ping(path);
        return;
    }
    path->state = PATH_ABANDONED;
    path->owes_ping = false;
    net_peer_choose_main(peer);
    char *text = path_describe(path, NULL);
    log_info("rank %d is not reached by %s", peer->link.peer, text);
    free(text);
}

bool path_is_stuck(const struct path *path)
{
    const struct net_peer *peer = path->peer;
    bool unsent = peer->outgoing_count && peer->sent - peer->cleared < WINDOW_FRAMES;
    return (path == peer->main && (unsent || peer->sent != peer->confirmed)) ||
           (path->reads_refused && !list_empty(&peer->fetches));
}

static void watch_up(struct path *path)
{
    struct net_peer *peer = path->peer;
    bool stuck = path_is_stuck(path);
    /* The acknowledgement that opens a full window can be lost too. */
    bool owed = stuck || path->reads || (path == peer->main && peer->outgoing_count);
    /* A read on a crowded network may be slow. An answer shows that it is no more than that. */
    path->advanced |= !stuck && path->pong_at >= path->waiting_since;
    if (!owed || path->advanced || path->waiting_since == NEVER)
        path->waiting_since = owed ? now : NEVER;
    path->advanced = false;
    if (!owed || !has_deadline(path))
        return;
    int64_t waited = now - path->waiting_since;
    if (waited >= timeout()) {
        judge(peer, path);
        path->waiting_since = now;
    } else if (waited >= timeout() / 2 && waited - WATCH_ROUND < timeout() / 2) {
        ping_all(peer); /* to tell a dead path from a stopped peer */
    } else if (waited > 0 && watch_each_second(path->waiting_since)) {
        path_ping(path);
    }
}

static void watch_peer(struct net_peer *peer)
{
    if (peer->fault.path && now - peer->fault.at >= SECONDS(FAULT_SECONDS)) {
        char *way = path_describe(peer->fault.path, library_error(peer->fault.error));
        give_up(peer, text_format("lost the connection to %s.\n  %s",
                                  boot_peer_name(peer->link.peer), way));
        free(way);
    }
    if (!peer->link.btl || peer->fault.path)
        return;
    if (!peer->main) {
        watch_unreached(peer);
        return;
    }
    for (int i = 0; i < peer->path_count; i++) {
        if (peer->paths[i]->state == PATH_PROBED)
            watch_probed(peer->paths[i]);
        else if (peer->paths[i]->state == PATH_UP)
            watch_up(peer->paths[i]);
    }
}

/* To a peer that cannot connect, we would seem to be stopped. */
static void watch_listeners(void)
{
    for (struct rail *rail = net.rails; rail < net.rails + net.rail_count; rail++)
        if (rail->sockets && rail->card->has_ip &&
            shortage_holds_up_a_caller(rail->card->ip.v4.sin_port, &rail->seconds_full))
            die("cannot accept a connection on %s", rail->card->device);
}

bool watch_peers(void)
{
    if (clock_now() - last_round < WATCH_ROUND)
        return false;
    now += WATCH_ROUND;
    if (watch_each_second(0))
        watch_listeners();
    bool failed = false;
    LIST_FOR_EACH (link, &net.known) {
        struct net_peer *peer = CONTAINER_OF(link, struct net_peer, known);
        if (peer->given_up)
            continue;
        if (peer->has_spare && peer->link.btl)
            failed |= failover_watch(peer, fallback_delay());
        watch_peer(peer);
    }
    last_round = MAX(last_round + WATCH_ROUND, clock_now() - WATCH_ROUND);
    return failed;
}

/* A job may end before the watch has given up on the better path. */
void watch_close(void)
{
    LIST_FOR_EACH (link, &net.known)
        check_best_answered(CONTAINER_OF(link, struct net_peer, known));
}
