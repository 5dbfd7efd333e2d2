#include "comm/group.h"

#include "base/handle.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "comm/pairs.h"

static struct roster nobody = {.references = 1, .stride = 1};
struct group group_empty = {.members = &nobody, .rank = RANK_UNDEFINED};

struct group *group_new(struct roster *members, int rank)
{
    struct group *group = memory_new(1, sizeof *group);
    group->members = roster_retain(members);
    group->rank = rank;
    group->handle = handle_new(HANDLE_GROUP, group);
    return group;
}

void group_free(struct group *group)
{
    if (group == &group_empty)
        return;
    handle_free(group->handle);
    roster_release(group->members);
    free(group->by_peer);
    free(group);
}

struct group *group_of_peers(int size, int *peers)
{
    struct group *group = &group_empty;
    if (size > 0) {
        int rank = RANK_UNDEFINED;
        for (int i = 0; i < size; i++)
            if (peers[i] == job.rank)
                rank = i;
        struct roster *members = roster_new(size, peers);
        group = group_new(members, rank);
        roster_release(members);
    }
    free(peers);
    return group;
}

static int find_in_table(struct group *group, int peer)
{
    int size = group->members->size;
    if (!group->by_peer) {
        group->by_peer = memory_new(size, sizeof *group->by_peer);
        for (int rank = 0; rank < size; rank++)
            group->by_peer[rank] = pair_of(group->members->table[rank], rank);
        pairs_sort(group->by_peer, size);
    }
    for (int low = 0, high = size; low < high;) {
        int middle = low + (high - low) / 2;
        int found = pair_first(group->by_peer[middle]);
        if (found == peer)
            return pair_second(group->by_peer[middle]);
        if (found < peer)
            low = middle + 1;
        else
            high = middle;
    }
    return RANK_UNDEFINED;
}

int group_find(struct group *group, int peer)
{
    const struct roster *members = group->members;
    if (members->table)
        return find_in_table(group, peer);
    int rank = members->stride ? (peer - members->first) / members->stride : 0;
    bool found = rank >= 0 && rank < members->size && roster_peer(members, rank) == peer;
    return found ? rank : RANK_UNDEFINED;
}

int *roster_locate(const struct roster *members, struct roster *within)
{
    struct group searched = {.members = within};
    int *ranks = memory_new(members->size, sizeof *ranks);
    for (int i = 0; i < members->size; i++)
        ranks[i] = group_find(&searched, roster_peer(members, i));
    free(searched.by_peer);
    return ranks;
}

enum likeness roster_compare(const struct roster *one, struct roster *other)
{
    if (one == other)
        return SAME_ORDER;
    if (one->size != other->size)
        return DIFFERENT;
    enum likeness likeness = SAME_ORDER;
    int *ranks = roster_locate(one, other);
    for (int i = 0; i < one->size && likeness != DIFFERENT; i++)
        if (ranks[i] != i)
            likeness = ranks[i] == RANK_UNDEFINED ? DIFFERENT : SAME_MEMBERS;
    free(ranks);
    return likeness;
}

/* The ranks of a group that have been named so far. None may be named twice, so they all fit. */
struct choice {
    const struct roster *from;
    bool *named;
    int *peers;
    int count;
};

static struct choice choice_begin(const struct group *group)
{
    int size = group->members->size;
    return (struct choice){.from = group->members,
                           .named = memory_new(size, sizeof(bool)),
                           .peers = memory_new(size, sizeof(int))};
}

static enum status choose(struct choice *choice, int64_t rank)
{
    if (rank < 0 || rank >= choice->from->size)
        return fail(ERR_RANK, "there is no rank %lld in a group of %d", (long long)rank,
                    choice->from->size);
    if (choice->named[rank])
        return fail(ERR_RANK, "rank %lld is named twice", (long long)rank);
    choice->named[rank] = true;
    choice->peers[choice->count++] = roster_peer(choice->from, rank);
    return OK;
}

static enum status choose_range(struct choice *choice, int first, int last, int stride)
{
    if (stride == 0 || (stride > 0 ? first > last : first < last))
        return fail(ERR_ARG, "a stride of %d does not lead from rank %d to %d", stride, first,
                    last);
    for (int64_t rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride)
        TRY(choose(choice, rank));
    return OK;
}

static enum status choice_end(struct choice *choice, enum status status, enum selection selection,
                              struct group **result)
{
    if (selection == EXCLUDE) {
        choice->count = 0;
        for (int rank = 0; rank < choice->from->size; rank++)
            if (!choice->named[rank])
                choice->peers[choice->count++] = roster_peer(choice->from, rank);
    }
    free(choice->named);
    if (status == OK)
        *result = group_of_peers(choice->count, choice->peers);
    else
        free(choice->peers);
    return status;
}

enum status group_select(const struct group *group, enum selection selection, int count,
                         const int *ranks, struct group **result)
{
    struct choice choice = choice_begin(group);
    enum status status = OK;
    for (int i = 0; i < count && status == OK; i++)
        status = choose(&choice, ranks[i]);
    return choice_end(&choice, status, selection, result);
}

enum status group_select_ranges(const struct group *group, enum selection selection, int count,
                                int ranges[][3], struct group **result)
{
    struct choice choice = choice_begin(group);
    enum status status = OK;
    for (int i = 0; i < count && status == OK; i++)
        status = choose_range(&choice, ranges[i][0], ranges[i][1], ranges[i][2]);
    return choice_end(&choice, status, selection, result);
}

/* All of `head`, and then the members of `tail` that are in `filter`, or that are not. */
static struct group *combine(const struct group *head, const struct group *tail,
                             enum selection selection, struct group *filter)
{
    int *peers = memory_new((size_t)head->members->size + tail->members->size, sizeof *peers);
    int count = 0;
    for (int rank = 0; rank < head->members->size; rank++)
        peers[count++] = roster_peer(head->members, rank);
    for (int rank = 0; rank < tail->members->size; rank++) {
        int peer = roster_peer(tail->members, rank);
        if ((group_find(filter, peer) != RANK_UNDEFINED) == (selection == INCLUDE))
            peers[count++] = peer;
    }
    return group_of_peers(count, peers);
}

struct group *group_union(struct group *one, const struct group *other)
{
    return combine(one, other, EXCLUDE, one);
}

struct group *group_intersection(const struct group *one, struct group *other)
{
    return combine(&group_empty, one, INCLUDE, other);
}

struct group *group_difference(const struct group *one, struct group *other)
{
    return combine(&group_empty, one, EXCLUDE, other);
}
