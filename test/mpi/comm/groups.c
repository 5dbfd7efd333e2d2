/* Groups, against lists. */
#include <limits.h>

#include "members.h"

static struct members any_members(uint64_t *state)
{
    return members_random(state, (int)random_between(state, 0, world_size));
}

/* Appends those of `from` that are in `filter`, or that are not. */
static struct members add(struct members to, struct members from, bool in, struct members filter)
{
    for (int i = 0; i < from.size; i++)
        if ((members_find(filter, from.ranks[i]) != MPI_UNDEFINED) == in)
            to.ranks[to.size++] = from.ranks[i];
    return to;
}

static int likeness(struct members one, struct members other)
{
    if (one.size != other.size || add(NOBODY, one, false, other).size)
        return MPI_UNEQUAL;
    for (int i = 0; i < one.size; i++)
        if (one.ranks[i] != other.ranks[i])
            return MPI_SIMILAR;
    return MPI_IDENT;
}

TEST(set_operations_keep_the_order_of_the_first_group)
{
    uint64_t state = random_seed();
    for (int i = 0; i < 500; i++) {
        struct members a = any_members(&state), b = any_members(&state);
        MPI_Group one = members_group(a), other = members_group(b), result;
        int compared;
        CHECK_OK(MPI_Group_union(one, other, &result));
        consume_group(result, add(a, b, false, a));
        CHECK_OK(MPI_Group_intersection(one, other, &result));
        consume_group(result, add(NOBODY, a, true, b));
        CHECK_OK(MPI_Group_difference(one, other, &result));
        consume_group(result, add(NOBODY, a, false, b));
        CHECK_OK(MPI_Group_compare(one, other, &compared));
        CHECK_EQUAL(compared, likeness(a, b));
        consume_group(one, a);
        consume_group(other, b);
    }
}

TEST(ranks_and_ranges_select_members)
{
    uint64_t state = random_seed();
    for (int i = 0; i < 500; i++) {
        struct members all = members_random(&state, world_size), named = {0}, chosen = {0};
        int ranges[3][3], count = (int)random_between(&state, 0, 3);
        bool repeats = false;
        for (int(*range)[3] = ranges; range < ranges + count; range++) {
            int first = (*range)[0] = (int)random_between(&state, 0, world_size - 1);
            int last = (*range)[1] = (int)random_between(&state, 0, world_size - 1);
            int stride = (*range)[2] = (int)random_between(&state, 1, 4) * (last < first ? -1 : 1);
            for (int step = 0; step <= (last - first) / stride && !repeats; step++) {
                repeats = members_find(named, first + step * stride) != MPI_UNDEFINED;
                named.ranks[named.size++ % MAX_RANKS] = first + step * stride;
                chosen.ranks[chosen.size++ % MAX_RANKS] = all.ranks[first + step * stride];
            }
        }
        MPI_Group group = members_group(all), results[4];
        int class = repeats ? MPI_ERR_RANK : MPI_SUCCESS;
        CHECK_ERROR(MPI_Group_range_incl(group, count, ranges, &results[0]), class);
        CHECK_ERROR(MPI_Group_incl(group, named.size, named.ranks, &results[1]), class);
        CHECK_ERROR(MPI_Group_range_excl(group, count, ranges, &results[2]), class);
        CHECK_ERROR(MPI_Group_excl(group, named.size, named.ranks, &results[3]), class);
        for (int j = 0; j < 4 && !repeats; j++)
            consume_group(results[j], j < 2 ? chosen : add(NOBODY, all, false, chosen));
        CHECK_OK(MPI_Group_free(&group));
    }
}

TEST(the_null_process_translates_to_itself)
{
    int null = MPI_PROC_NULL, translated;
    CHECK_OK(MPI_Group_translate_ranks(MPI_GROUP_EMPTY, 1, &null, MPI_GROUP_EMPTY, &translated));
    CHECK_EQUAL(translated, MPI_PROC_NULL);
}

TEST(bad_group_arguments_are_refused)
{
    MPI_Group world = members_group(EVERYBODY), stale = world, group;
    int rank;
    CHECK_ERROR(MPI_Group_incl(world, -1, &rank, &group), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Group_incl(world, 1, NULL, &group), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Group_excl(world, 1, &world_size, &group), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_range_incl(world, 1, (int[][3]){{0, 0, 0}}, &group), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Group_range_incl(world, 1, (int[][3]){{0, 1, -1}}, &group), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Group_range_excl(world, 1, (int[][3]){{0, INT_MAX, 1}}, &group), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_range_incl(world, 1, (int[][3]){{0, INT_MIN, INT_MIN}}, &group),
                MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_translate_ranks(world, 1, &world_size, world, &rank), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_size(MPI_GROUP_NULL, &rank), MPI_ERR_GROUP);
    CHECK_OK(MPI_Group_free(&world));
    CHECK_ERROR(MPI_Group_free(&stale), MPI_ERR_GROUP);
}
