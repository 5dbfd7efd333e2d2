/* The constructors that are one allgather. */
#include "base/memory.h"
#include "comm/agree.h"
#include "comm/create.h"
#include "comm/pairs.h"

/* What each rank tells all others. A group takes the context that its first rank drew. */
struct ballot {
    uint64_t context;
    int64_t color, key;
};

struct party {
    struct roster *members; /* NULL: nobody */
    int rank;               /* of this process, if it is one of them */
    uint64_t context;
};

/* Those of `color` among the `count` ranks of `whole` from `from` on. */
static struct party party_of(const struct team *whole, const struct ballot *ballots, int from,
                             int count, int64_t color)
{
    uint64_t *order = memory_new(count, sizeof *order + sizeof(int));
    int *peers = (int *)(order + count);
    int size = 0;
    for (int rank = from; rank < from + count; rank++)
        if (ballots[rank].color == color)
            order[size++] = pair_of(ballots[rank].key, rank);
    pairs_sort(order, size);

    struct party party = {0};
    for (int i = 0; i < size; i++) {
        peers[i] = roster_peer(whole->members, pair_second(order[i]));
        if (pair_second(order[i]) == whole->rank)
            party.rank = i;
    }
    if (size > 0) {
        party.members = roster_new(size, peers);
        party.context = ballots[pair_second(order[0])].context;
    }
    free(order);
    return party;
}

static struct comm *new_within(struct comm *parent, const struct ballot *ballots, int64_t color)
{
    struct party party = party_of(parent->whole, ballots, 0, parent->whole->size, color);
    struct comm *comm = comm_new(party.context, party.rank, party.members, parent->errhandler);
    roster_release(party.members);
    return comm;
}

static struct comm *new_between(struct comm *parent, const struct ballot *ballots, int64_t color)
{
    bool first = comm_is_first(parent);
    int here = parent->team.size, there = parent->team.partners->size;
    struct party remote = party_of(parent->whole, ballots, first ? here : 0, there, color);
    if (!remote.members)
        return NULL;
    struct party local = party_of(parent->whole, ballots, first ? 0 : there, here, color);
    uint64_t contexts[2] = {MIN(local.context, remote.context), MAX(local.context, remote.context)};
    struct comm *comm = comm_new_inter(contexts, local.rank, local.members, remote.members, first,
                                       parent->errhandler);
    roster_release(local.members);
    roster_release(remote.members);
    return comm;
}

static enum status vote(struct comm *parent, int64_t color, int key,
                        struct comm *(*make)(struct comm *, const struct ballot *, int64_t),
                        struct comm **result)
{
    struct ballot mine = {team_draw_context(), color, key};
    struct ballot *ballots = memory_new(parent->whole->size, sizeof *ballots);
    enum status status = agree_allgather(parent->whole, &mine, ballots, sizeof mine);
    if (status == OK)
        *result = color == COLOR_NONE ? NULL : make(parent, ballots, color);
    free(ballots);
    return status;
}

enum status comm_split(struct comm *parent, int64_t color, int key, struct comm **result)
{
    return vote(parent, color, key, team_is_inter(&parent->team) ? new_between : new_within,
                result);
}

enum status comm_merge(struct comm *inter, bool high, struct comm **result)
{
    return vote(inter, 0, high, new_within, result);
}
