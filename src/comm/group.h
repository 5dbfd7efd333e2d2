/* A group: an ordered set of peers, as users name it. Operations take time n log n at worst. */
#pragma once

#include "base/status.h"
#include "pml/team.h"

/* The rank of a peer that is no member; the value is the MPI ABI's MPI_UNDEFINED. */
enum { RANK_UNDEFINED = -32766 };

struct group {
    struct roster *members; /* retained */
    int rank;               /* of this process, or RANK_UNDEFINED */
    uintptr_t handle;
    uint64_t *by_peer; /* pairs (peer, rank), sorted; made when a table is first searched */
};

/* Every group without members is this one. */
extern INTERNAL struct group group_empty;

/* Retains `members`, and gives the group a handle. */
struct group *group_new(struct roster *members, int rank);
struct group *group_of_peers(int size, int *peers); /* frees `peers` */
void group_free(struct group *group);

/* The rank of `peer`, or RANK_UNDEFINED. */
int group_find(struct group *group, int peer);

/* The rank in `within` of each of `members`, or RANK_UNDEFINED. The caller frees the array. */
int *roster_locate(const struct roster *members, struct roster *within);

/* From most alike to least. */
enum likeness { SAME_ORDER, SAME_MEMBERS, DIFFERENT };
enum likeness roster_compare(const struct roster *one, struct roster *other);

enum selection { INCLUDE, EXCLUDE };

/* The ranks named, in that order, or all the others. A range is first, last and stride. */
enum status group_select(const struct group *group, enum selection selection, int count,
                         const int *ranks, struct group **result);
enum status group_select_ranges(const struct group *group, enum selection selection, int count,
                                int ranges[][3], struct group **result);

struct group *group_union(struct group *one, const struct group *other);
struct group *group_intersection(const struct group *one, struct group *other);
struct group *group_difference(const struct group *one, struct group *other);
