/* Who takes part in one stage of an algorithm, and the trees that they can form. */
#pragma once

#include "coll/builder.h"

/* Some ranks of the team, numbered from 0 as its members. */
struct party {
    int size;
    int me;           /* NOBODY if this rank is not a member */
    int root;         /* a member */
    int root_rank;    /* overrides `ranks` */
    const int *ranks; /* NULL: a member's number is its rank */
};

static inline int party_rank(struct party party, int member)
{
    if (member == party.root)
        return party.root_rank;
    return party.ranks ? party.ranks[member] : member;
}

/* The member `distance` places on from this one, round the ring. |distance| <= size. */
static inline int party_after(struct party party, int distance)
{
    return (party.me + distance + party.size) % party.size;
}

static inline int party_peer(struct party party, int distance)
{
    return party_rank(party, party_after(party, distance));
}

/* The team in rank order. Between two groups: this group, with its first rank as the root. */
struct party everyone(struct builder *b);

/* The team, host by host, so that a ring leaves each host once. */
struct party everyone_by_host(struct builder *b);

/* The ranks of this host. Their root is the host's leader: the call's root, or the lowest rank. */
struct party my_host(struct builder *b);

/* The leader of each host. */
struct party host_leaders(struct builder *b);

/* The peer that is this rank of the other group. */
static inline int remote(const struct builder *b, int rank)
{
    return b->size + rank;
}

static inline int power_of_two_up_to(int limit)
{
    return 1 << (31 - __builtin_clz(limit));
}

/* The largest power of two among a party's members. The others are the first of a pair of
 * neighbours, and take part through the second. */
struct cube {
    struct party party;
    int size, me; /* NOBODY for the first of a pair */
    int pairs;
    int twin; /* the other rank of this one's pair, or NOBODY */
};

struct cube cube_of(struct party party);

/* The first of the members that a corner stands for. `corner` may be cube.size. */
static inline int cube_member(struct cube cube, int corner)
{
    return corner + MIN(corner, cube.pairs);
}

/* Of a chunk for each member, those that `count` corners stand for. */
static inline struct span cube_shares(struct cube cube, struct span all, int corner, int count)
{
    int first = cube_member(cube, corner);
    return span_part(all, first, cube_member(cube, corner + count) - first);
}

static inline int cube_rank(struct cube cube, int corner)
{
    return party_rank(cube.party, cube_member(cube, corner + 1) - 1);
}

/* What this rank sees of a tree that hangs from its party's root. */
struct tree {
    int parent;       /* a rank, or NOBODY */
    int first, count; /* in a binomial tree: the members in this subtree */
    int children;
    struct child {
        int rank, first, count;
    } child[32]; /* the largest subtree first */
};

/* Each subtree holds consecutive members, whichever the root. */
struct tree binomial_tree(struct party party);

struct tree chain(struct party party);

/* One of two binary trees, 0 and 1, such that no member but the root has children in both. */
struct tree binary_tree(struct party party, int which);
