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

bool roster_has_strangers(const struct roster *roster)
{
    for (int rank = 0; stranger_count && rank < roster->size; rank++)
        if (boot_is_stranger(roster_peer(roster, rank)))
            return true;
    return false;
}

/* Above all that the ranks of a job draw. */
static uint64_t high_context(uint64_t bits)
{
    return (bits % (UINT64_C(1) << 60) + (UINT64_C(2) << 60)) * LANES;
}

/* The finaliser of splitmix64. */
uint64_t context_mix(uint64_t context, uint64_t fact)
{
    uint64_t bits = context + (fact + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return high_context(bits ^ bits >> 31);
}

/* Before the multiplication, the upper bits name the rank that drew it, and the lower ones count.
 */
uint64_t team_draw_context(void)
{
    enum { COUNT_BITS = 38 };
    static uint64_t drawn;
    if (++drawn >> COUNT_BITS)
        die("this rank has made 2^38 communicators, which is the limit");
    if (strangers_are_welcome())
        return high_context(context_mix(own_passport.key, 0) / LANES + drawn);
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
