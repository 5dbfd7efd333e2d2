#include "pml/team.h"

#include "base/memory.h"
#include "boot/boot.h"

struct roster *roster_strided(int size, int first, int stride)
{
    struct roster *roster = memory_resize(NULL, 1, sizeof *roster);
    *roster = (struct roster){.references = 1, .size = size, .first = first, .stride = stride};
    return roster;
}

struct roster *roster_new(int size, const int *peers)
{
    int stride = size > 1 ? peers[1] - peers[0] : 1;
    struct roster *roster = roster_strided(size, size ? peers[0] : 0, stride);
    for (int rank = 2; rank < size && !roster->table; rank++)
        if (peers[rank] - peers[rank - 1] != stride)
            roster->table = memory_clone(peers, size * sizeof *peers);
    return roster;
}

struct roster *roster_retain(struct roster *roster)
{
    roster->references++;
    return roster;
}

void roster_release(struct roster *roster)
{
    if (--roster->references > 0)
        return;
    free(roster->table);
    free(roster);
}

/* Before the multiplication, the upper bits name the rank that drew it, and the lower ones count.
 */
uint64_t team_draw_context(void)
{
    enum { COUNT_BITS = 38 };
    static uint64_t drawn;
    if (++drawn >> COUNT_BITS)
        die("this rank has made 2^38 communicators, which is the limit");
    return ((uint64_t)(job.rank + 1) << COUNT_BITS | drawn) * LANES;
}

void team_init(struct team *team, uint64_t context, int rank, struct roster *members,
               struct roster *partners, void (*destroy)(struct team *team))
{
    *team = (struct team){.context = context,
                          .rank = rank,
                          .size = members->size,
                          .members = roster_retain(members),
                          .partners = partners ? roster_retain(partners) : members,
                          .references = 1,
                          .destroy = destroy};
}

void team_destroy(struct team *team)
{
    if (team->coll)
        team->coll_destroy(team->coll);
    if (team_is_inter(team))
        roster_release(team->partners);
    roster_release(team->members);
    if (team->destroy)
        team->destroy(team);
}
