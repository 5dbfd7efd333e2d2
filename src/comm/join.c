/* Two groups become an intercommunicator: their leaders swap what they know, and pass it on. */
#include "base/memory.h"
#include "boot/boot.h"
#include "comm/agree.h"
#include "comm/create.h"
#include "comm/introduce.h"
#include <stdio.h>
#include <string.h>

/* What a leader tells the other leader. */
struct offer {
    uint64_t context;
    int32_t size; /* 0: its group could not gather */
    int32_t has_strangers;
};

/* What a leader tells its own group. */
struct terms {
    uint64_t contexts[2];
    enum status status;
    int remote_size, first;
    bool has_strangers;
    char failure[256];
};

static enum status swap_offers(const struct bridge *bridge, struct offer mine, struct offer *theirs)
{
    TRY(bridge->status);
    return agree_swap(bridge->team, bridge->rank, bridge->tag, buffer_of_bytes(&mine, sizeof mine),
                      buffer_of_bytes(theirs, sizeof *theirs));
}

static enum status negotiate(const struct team *local, const struct bridge *bridge,
                             struct terms *terms)
{
    struct offer mine = {team_draw_context(), local->size, roster_has_strangers(local->members)};
    struct offer theirs;
    TRY(swap_offers(bridge, mine, &theirs));
    if (theirs.size == 0)
        return fail(ERR_PROC_FAILED, "a member of the remote group has failed");
    terms->contexts[0] = MIN(mine.context, theirs.context);
    terms->contexts[1] = MAX(mine.context, theirs.context);
    terms->remote_size = theirs.size;
    terms->first = bridge->first;
    terms->has_strangers = mine.has_strangers || theirs.has_strangers ||
                           boot_is_stranger(roster_peer(bridge->team->partners, bridge->rank));
    return OK;
}

static enum status learn_terms(struct team *local, int leader, const struct bridge *bridge,
                               struct terms *terms)
{
    memset(terms, 0, sizeof *terms);
    if (local->rank == leader && (terms->status = negotiate(local, bridge, terms)) != OK)
        snprintf(terms->failure, sizeof terms->failure, "%s", status_message());
    TRY(agree_broadcast(local, leader, terms, sizeof *terms));
    if (terms->status == OK || local->rank == leader)
        return terms->status;
    return fail(terms->status, "the local leader, rank %d, has failed: %s", leader, terms->failure);
}

/* Within one job, a peer has the same number everywhere. */
static enum status swap_ranks(struct team *local, int leader, const struct bridge *bridge,
                              int remote_size, int *remote_peers)
{
    enum status status = OK;
    if (local->rank == leader) {
        int *peers = memory_new(local->size, sizeof *peers);
        for (int rank = 0; rank < local->size; rank++)
            peers[rank] = roster_peer(local->members, rank);
        status = agree_swap(bridge->team, bridge->rank, bridge->tag,
                            buffer_of_bytes(peers, local->size * sizeof(int)),
                            buffer_of_bytes(remote_peers, remote_size * sizeof(int)));
        *remote_peers = status == OK ? *remote_peers : -1;
        free(peers);
    }
    TRY(agree_broadcast(local, leader, remote_peers, remote_size * sizeof(int)));
    return *remote_peers < 0 ? fail(ERR_PROC_FAILED, "the remote leader has failed") : status;
}

/* The caller frees `*peers`, also after a failure. */
static enum status learn_peers(struct team *local, int leader, const struct bridge *bridge,
                               struct terms *terms, int **peers)
{
    TRY(learn_terms(local, leader, bridge, terms));
    *peers = memory_new(terms->remote_size, sizeof(int));
    if (!terms->has_strangers)
        return swap_ranks(local, leader, bridge, terms->remote_size, *peers);
    TRY(introduce_groups(local, leader, bridge, terms->remote_size, *peers));
    return learn_terms(local, leader, bridge, terms); /* only now do contexts differ among jobs */
}

static enum status check_disjoint(const struct roster *local, struct roster *remote)
{
    int *ranks = roster_locate(local, remote);
    int rank = 0;
    while (rank < local->size && ranks[rank] == RANK_UNDEFINED)
        rank++;
    free(ranks);
    if (rank < local->size)
        return fail(ERR_COMM, "the groups overlap: local rank %d is in the remote group too", rank);
    return OK;
}

enum status comm_join(struct comm *local, int leader, struct bridge bridge, struct comm **result)
{
    struct team *team = &local->team;
    struct terms terms = {0};
    int *peers = NULL;
    enum status status = learn_peers(team, leader, &bridge, &terms, &peers);
    if (status == OK) {
        struct roster *remote = roster_new(terms.remote_size, peers);
        bool first = terms.first == FIRST_BY_LOT ? boot_peer_key(roster_peer(team->members, 0)) <
                                                       boot_peer_key(roster_peer(remote, 0))
                                                 : terms.first == FIRST_HERE;
        status = check_disjoint(team->members, remote);
        if (status == OK)
            *result = comm_new_inter(terms.contexts, team->rank, team->members, remote, first,
                                     local->errhandler);
        roster_release(remote);
    }
    free(peers);
    return status;
}

enum status comm_join_named(const struct group *local, int leader, struct bridge bridge,
                            const char *name, struct errhandler *errhandler, struct comm **result)
{
    bool second = boot_peer_key(job.rank) > boot_peer_key(bridge.rank);
    struct roster *leaders =
        roster_new(2, (int[]){second ? bridge.rank : job.rank, second ? job.rank : bridge.rank});
    struct team *pair = agree_team(leaders, second, name);
    roster_release(leaders);
    bridge = (struct bridge){bridge.status, pair, .rank = !second, .tag = 1};

    struct comm *own;
    enum status status = comm_create_named(local, name, errhandler, &own);
    if (status == OK) {
        status = comm_join(own, leader, bridge, result);
        comm_free(own);
    } else if (status == ERR_PROC_FAILED && local->rank == leader) {
        (void)swap_offers(&bridge, (struct offer){0}, &(struct offer){0});
    }
    team_release(pair);
    return status;
}
