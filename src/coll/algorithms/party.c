#include "coll/algorithms/party.h"

struct party everyone(struct builder *b)
{
    int root = b->problem->remote_size ? 0 : b->root;
    return (struct party){.size = b->size, .me = b->rank, .root = root, .root_rank = root};
}

static struct party party_of(const struct builder *b, const int *ranks, int size)
{
    struct party party = {.size = size, .ranks = ranks};
    for (int member = 0; member < size; member++) {
        if (ranks[member] == b->rank)
            party.me = member;
        if (ranks[member] == b->root)
            party.root = member;
    }
    party.root_rank = ranks[party.root];
    return party;
}

struct party everyone_by_host(struct builder *b)
{
    const struct placement *placement = b->problem->placement;
    return placement ? party_of(b, placement->ranks, b->size) : everyone(b);
}

struct party my_host(struct builder *b)
{
    const struct placement *placement = sched_placement(b);
    const int *start = &placement->starts[placement->host_of[b->rank]];
    return party_of(b, placement->ranks + start[0], start[1] - start[0]);
}

struct party host_leaders(struct builder *b)
{
    const struct placement *placement = sched_placement(b);
    struct party party = {.size = placement->hosts,
                          .me = placement->host_of[b->rank],
                          .root = placement->host_of[b->root],
                          .root_rank = b->root,
                          .ranks = placement->leaders};
    if (party_rank(party, party.me) != b->rank)
        party.me = NOBODY;
    return party;
}

struct cube cube_of(struct party party)
{
    struct cube cube = {.party = party, .size = power_of_two_up_to(party.size), .twin = NOBODY};
    cube.pairs = party.size - cube.size;
    cube.me = party.me - cube.pairs;
    if (party.me < 2 * cube.pairs) {
        cube.twin = party_rank(party, party.me ^ 1);
        cube.me = party.me % 2 ? party.me / 2 : NOBODY;
    }
    return cube;
}

/* The root splits the members in two, and hands the part that it is not in to that part's first
 * member. Then each of the two does the same in its own part. */
struct tree binomial_tree(struct party party)
{
    struct tree tree = {.parent = NOBODY, .count = party.size};
    int first = 0, end = party.size, root = party.root;
    while (end - first > 1) {
        int middle = first + power_of_two_up_to(end - first - 1);
        int other = root < middle ? middle : first;
        int count = root < middle ? end - middle : middle - first;
        if (party.me == root)
            tree.child[tree.children++] = (struct child){party_rank(party, other), other, count};
        if (party.me == other) {
            tree.parent = party_rank(party, root);
            tree.first = other;
            tree.count = count;
        }
        if ((party.me < middle) != (root < middle))
            root = other;
        if (party.me < middle)
            end = middle;
        else
            first = middle;
    }
    return tree;
}

struct tree chain(struct party party)
{
    struct tree tree = {.parent = party.me == party.root ? NOBODY : party_peer(party, -1)};
    if (party_after(party, 1) != party.root)
        tree.child[tree.children++].rank = party_peer(party, 1);
    return tree;
}

/* The root has place 0 in both binary trees. The second moves the others on by one. */
static int rank_at_place(struct party party, int which, int place)
{
    int distance = place && which ? place % (party.size - 1) + 1 : place;
    return party_rank(party, (party.root + distance) % party.size);
}

/* A place's lowest set bit is its height, so the odd places are the leaves. */
struct tree binary_tree(struct party party, int which)
{
    struct tree tree = {.parent = NOBODY};
    int last = party.size - 1;
    int place = party_after(party, -party.root);
    if (place == 0) {
        if (last)
            tree.child[tree.children++].rank =
                rank_at_place(party, which, power_of_two_up_to(last));
        return tree;
    }
    if (which)
        place = place > 1 ? place - 1 : last;

    int bit = place & -place;
    int above = (place - bit) | 2 * bit;
    tree.parent = rank_at_place(party, which, above <= last ? above : place - bit);
    if (bit > 1)
        tree.child[tree.children++].rank = rank_at_place(party, which, place - bit / 2);
    if (bit > 1 && place < last) {
        int reach = power_of_two_up_to(MIN(bit / 2, last - place));
        tree.child[tree.children++].rank = rank_at_place(party, which, place + reach);
    }
    return tree;
}
