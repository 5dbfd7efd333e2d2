/* The constructors that are given their members. */
#include "base/memory.h"
#include "comm/agree.h"
#include "comm/create.h"

/* The ranks that the members of `group` have in `parent`. */
static enum status locate(struct comm *parent, const struct group *group, struct roster **result)
{
    int size = group->members->size;
    int *ranks = roster_locate(group->members, parent->team.members);
    int found = 0;
    while (found < size && ranks[found] != RANK_UNDEFINED)
        found++;
    enum status status = OK;
    if (found < size)
        status = fail(ERR_GROUP, "rank %d of the group is no member of the communicator", found);
    else
        *result = roster_new(size, ranks);
    free(ranks);
    return status;
}

enum status comm_create(struct comm *parent, const struct group *group, struct comm **result)
{
    struct roster *ranks;
    TRY(locate(parent, group, &ranks));
    int color = COLOR_NONE;
    if (group->rank != RANK_UNDEFINED) /* disjoint groups begin with different ranks */
        color = team_is_inter(&parent->team) ? 0 : roster_peer(ranks, 0);
    roster_release(ranks);

    struct comm *comm;
    TRY(comm_split(parent, color, group->rank, &comm));
    if (comm && roster_compare(comm->team.members, group->members) != SAME_ORDER) {
        comm_free(comm);
        return fail(ERR_GROUP, "the members of the group did not all pass that same group");
    }
    *result = comm;
    return OK;
}

static enum status conclude(const struct group *group, uint64_t context,
                            struct errhandler *errhandler, struct comm **result)
{
    bool member = group->rank != RANK_UNDEFINED;
    *result = member ? comm_new(context, group->rank, group->members, errhandler) : NULL;
    return OK;
}

enum status comm_create_among(struct comm *parent, const struct group *group, int tag,
                              struct comm **result)
{
    struct roster *ranks;
    uint64_t context = 0;
    TRY(locate(parent, group, &ranks));
    enum status status = OK;
    if (group->rank != RANK_UNDEFINED)
        status = agree_on_context(&parent->team, ranks, group->rank, tag, &context);
    roster_release(ranks);
    TRY(status);
    return conclude(group, context, parent->errhandler, result);
}

enum status comm_create_named(const struct group *group, const char *name,
                              struct errhandler *errhandler, struct comm **result)
{
    uint64_t context = 0;
    if (group->rank != RANK_UNDEFINED)
        TRY(agree_by_name(group->members, group->rank, name, &context));
    return conclude(group, context, errhandler, result);
}
