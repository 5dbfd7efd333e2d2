/* Two groups become an intercommunicator: their leaders swap what they know, and pass it on. */
#include "base/memory.h"
#include "comm/agree.h"
#include "comm/create.h"

/* What a leader tells the other leader, before the list of its group's peers. */
struct offer {
    uint64_t context;
    int64_t size; /* 0: its group could not gather, and no list follows */
};

/* What a leader tells its own group, before the list of the other group's peers. */
struct terms {
    uint64_t contexts[2];
    enum status status;
    int remote_size;
};

static enum status swap_offers(const struct bridge *bridge, struct offer mine, struct offer *theirs)
{
    TRY(bridge->status);
    return agree_swap(bridge->team, bridge->rank, bridge->tag, buffer_of_bytes(&mine, sizeof mine),
                      buffer_of_bytes(theirs, sizeof *theirs));
}

static enum status negotiate(const struct team *local, const struct bridge *bridge,
                             struct terms *terms, int **remote_peers)
{
    struct offer mine = {team_draw_context(), local->size}, theirs;
    TRY(swap_offers(bridge, mine, &theirs));
    if (theirs.size == 0)
        return fail(ERR_PROC_FAILED, "a member of the remote group has failed");
    terms->contexts[0] = MIN(mine.context, theirs.context);
    terms->contexts[1] = MAX(mine.context, theirs.context);
    terms->remote_size = theirs.size;

    int *peers = memory_new(local->size, sizeof *peers);
    for (int rank = 0; rank < local->size; rank++)
        peers[rank] = roster_peer(local->members, rank);
    *remote_peers = memory_new(theirs.size, sizeof(int));
    enum status status = agree_swap(bridge->team, bridge->rank, bridge->tag,
                                    buffer_of_bytes(peers, local->size * sizeof(int)),
                                    buffer_of_bytes(*remote_peers, theirs.size * sizeof(int)));
    free(peers);
    return status;
}

/* The caller frees `*remote_peers`, also after a failure. */
static enum status learn_terms(struct team *local, int leader, const struct bridge *bridge,
                               struct terms *terms, int **remote_peers)
{
    if (local->rank == leader)
        terms->status = negotiate(local, bridge, terms, remote_peers);
    TRY(agree_broadcast(local, leader, terms, sizeof *terms));
    if (local->rank == leader)
        TRY(terms->status);
    else if (terms->status != OK)
        return fail(terms->status, "the local leader, rank %d, could not reach the remote leader",
                    leader);
    else
        *remote_peers = memory_new(terms->remote_size, sizeof(int));
    return agree_broadcast(local, leader, *remote_peers, terms->remote_size * sizeof(int));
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
    enum status status = learn_terms(team, leader, &bridge, &terms, &peers);
    if (status == OK) {
        struct roster *remote = roster_new(terms.remote_size, peers);
        bool first = roster_peer(team->members, 0) < roster_peer(remote, 0);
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
    struct comm *own;
    bridge.team = &comm_world->team;
    bridge.tag = agree_tag(name);
    enum status status = comm_create_named(local, name, errhandler, &own);
    if (status == ERR_PROC_FAILED && local->rank == leader)
        TRY(swap_offers(&bridge, (struct offer){0}, &(struct offer){0}));
    TRY(status);
    status = comm_join(own, leader, bridge, result);
    comm_free(own);
    return status;
}
