/* Groups. */
#include "mpi/bodies.h"
#include "mpi/comm/checks.h"

enum status mpi_group_size(const struct group *group, int *size)
{
    *size = group->members->size;
    return OK;
}

enum status mpi_group_rank(const struct group *group, int *rank)
{
    *rank = group->rank;
    return OK;
}

enum status mpi_group_translate_ranks(const struct group *group1, int n, const int *ranks1,
                                      struct group *group2, int *ranks2)
{
    TRY(check_length(n, "n"));
    TRY(mpi_check_array(ranks1, n, "ranks1"));
    TRY(mpi_check_array(ranks2, n, "ranks2"));
    for (int i = 0; i < n; i++) {
        if (ranks1[i] == MPI_PROC_NULL) {
            ranks2[i] = MPI_PROC_NULL;
            continue;
        }
        TRY(check_rank(ranks1[i], group1->members->size, "ranks1"));
        ranks2[i] = group_find(group2, roster_peer(group1->members, ranks1[i]));
    }
    return OK;
}

enum status mpi_group_compare(const struct group *group1, const struct group *group2, int *result)
{
    static const int results[] = {
        [SAME_ORDER] = MPI_IDENT, [SAME_MEMBERS] = MPI_SIMILAR, [DIFFERENT] = MPI_UNEQUAL};
    *result = results[roster_compare(group1->members, group2->members)];
    return OK;
}

enum status mpi_group_union(struct group *group1, struct group *group2, MPI_Group *newgroup)
{
    *newgroup = (MPI_Group)group_union(group1, group2)->handle;
    return OK;
}

enum status mpi_group_intersection(struct group *group1, struct group *group2, MPI_Group *newgroup)
{
    *newgroup = (MPI_Group)group_intersection(group1, group2)->handle;
    return OK;
}

enum status mpi_group_difference(struct group *group1, struct group *group2, MPI_Group *newgroup)
{
    *newgroup = (MPI_Group)group_difference(group1, group2)->handle;
    return OK;
}

static enum status select_ranks(const struct group *group, enum selection selection, int n,
                                const int *ranks, MPI_Group *newgroup)
{
    struct group *made;
    TRY(check_length(n, "n"));
    TRY(mpi_check_array(ranks, n, "ranks"));
    TRY(group_select(group, selection, n, ranks, &made));
    *newgroup = (MPI_Group)made->handle;
    return OK;
}

enum status mpi_group_incl(const struct group *group, int n, const int *ranks, MPI_Group *newgroup)
{
    return select_ranks(group, INCLUDE, n, ranks, newgroup);
}

enum status mpi_group_excl(const struct group *group, int n, const int *ranks, MPI_Group *newgroup)
{
    return select_ranks(group, EXCLUDE, n, ranks, newgroup);
}

static enum status select_ranges(const struct group *group, enum selection selection, int n,
                                 int ranges[][3], MPI_Group *newgroup)
{
    struct group *made;
    TRY(check_length(n, "n"));
    TRY(mpi_check_array(ranges, n, "ranges"));
    TRY(group_select_ranges(group, selection, n, ranges, &made));
    *newgroup = (MPI_Group)made->handle;
    return OK;
}

enum status mpi_group_range_incl(const struct group *group, int n, int ranges[][3],
                                 MPI_Group *newgroup)
{
    return select_ranges(group, INCLUDE, n, ranges, newgroup);
}

enum status mpi_group_range_excl(const struct group *group, int n, int ranges[][3],
                                 MPI_Group *newgroup)
{
    return select_ranges(group, EXCLUDE, n, ranges, newgroup);
}

/* MPI_GROUP_EMPTY may be freed, since constructors return it. */
enum status mpi_group_free(MPI_Group *group)
{
    struct group *found;
    TRY(mpi_find_group(*group, &found));
    group_free(found);
    *group = MPI_GROUP_NULL;
    return OK;
}
