/* The constructors of intracommunicators and intercommunicators, against lists. */
#include <limits.h>

#include "members.h"

#define WORLD MPI_COMM_WORLD

static MPI_Comm comm_of(struct members members)
{
    MPI_Comm comm;
    MPI_Group group = members_group(members);
    CHECK_OK(MPI_Comm_create(WORLD, group, &comm));
    CHECK_OK(MPI_Group_free(&group));
    return comm;
}

/* The colour and key of each world rank. */
struct votes {
    int colors[MAX_RANKS], keys[MAX_RANKS];
};

static const int keys[] = {INT_MIN, -1, 0, INT_MAX};

static struct votes random_votes(uint64_t *state)
{
    static const int colors[] = {0, 0, 0, INT_MAX, INT_MAX, MPI_UNDEFINED};
    struct votes votes = {0};
    for (int rank = 0; rank < world_size; rank++) {
        votes.colors[rank] = colors[random_between(state, 0, 5)];
        votes.keys[rank] = keys[random_between(state, 0, 3)];
    }
    return votes;
}

static struct members my_party(struct members all, const struct votes *votes)
{
    struct members party = {0};
    int color = votes->colors[world_rank];
    for (int key = 0; key < 4 && color != MPI_UNDEFINED; key++)
        for (int i = 0; i < all.size; i++)
            if (votes->colors[all.ranks[i]] == color && votes->keys[all.ranks[i]] == keys[key])
                party.ranks[party.size++] = all.ranks[i];
    return party;
}

TEST(split_orders_by_key_and_then_by_rank)
{
    uint64_t state = random_seed();
    for (int i = 0; i < 40; i++) {
        struct members all = members_random(&state, world_size);
        struct votes votes = random_votes(&state);
        MPI_Comm parent = comm_of(all), comm;
        CHECK_OK(MPI_Comm_split(parent, votes.colors[world_rank], votes.keys[world_rank], &comm));
        consume_comm(parent, all, NOBODY);
        consume_comm(comm, my_party(all, &votes), NOBODY);
    }
}

/* A random cut through a random order of the world. `mine` has this rank. */
struct halves {
    struct members mine, theirs;
    bool first;
};

static struct halves random_halves(uint64_t *state)
{
    struct members all = members_random(state, world_size);
    int cut = (int)random_between(state, 1, world_size > 1 ? world_size - 1 : 1);
    struct members head = members_slice(all, 0, cut), tail = members_slice(all, cut, world_size);
    bool first = members_find(head, world_rank) != MPI_UNDEFINED;
    return (struct halves){first ? head : tail, first ? tail : head, first};
}

TEST(disjoint_groups_become_communicators_at_once)
{
    uint64_t state = random_seed();
    for (int i = 0; i < 20; i++) {
        struct members mine = random_halves(&state).mine;
        MPI_Comm parent = comm_of(members_random(&state, world_size)), comms[3];
        MPI_Group group = members_group(mine);
        CHECK_OK(MPI_Comm_create(parent, group, &comms[0]));
        CHECK_OK(MPI_Comm_create_group(parent, group, INT_MAX, &comms[1]));
        CHECK_OK(MPI_Comm_create_from_group(group, "org.example.halves", MPI_INFO_NULL,
                                            MPI_ERRORS_RETURN, &comms[2]));
        CHECK_OK(MPI_Group_free(&group));
        CHECK_OK(MPI_Comm_free(&parent));
        for (int j = 0; j < 3; j++)
            consume_comm(comms[j], mine, NOBODY);
    }
}

/* A receive for anything is pending meanwhile, and must not catch the constructor's messages. */
TEST(only_members_take_part_in_create_group)
{
    uint64_t state = random_seed();
    MPI_Request pending;
    int flag;
    CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &pending));
    for (int i = 0; i < 40; i++) {
        struct members some = members_random(&state, (int)random_between(&state, 0, world_size));
        MPI_Group group = members_group(some);
        MPI_Comm comm = MPI_COMM_NULL;
        if (members_find(some, world_rank) != MPI_UNDEFINED || world_rank % 2)
            CHECK_OK(MPI_Comm_create_group(WORLD, group, 0, &comm));
        CHECK_OK(MPI_Group_free(&group));
        consume_comm(comm, some, NOBODY);
    }
    CHECK_OK(MPI_Test(&pending, &flag, MPI_STATUS_IGNORE));
    CHECK(!flag);
    CHECK_OK(MPI_Send(NULL, 0, MPI_INT, world_rank, 0, WORLD));
    CHECK_OK(MPI_Wait(&pending, MPI_STATUS_IGNORE));
}

/* The leaders are the last ranks. The others pass nonsense where only a leader's word counts. */
static MPI_Comm join(struct halves halves, bool from_groups)
{
    MPI_Comm inter;
    int leader = halves.mine.size - 1, remote_leader = halves.theirs.size - 1;
    bool leads = halves.mine.ranks[leader] == world_rank;
    if (from_groups) {
        MPI_Group local = members_group(halves.mine), remote = members_group(halves.theirs);
        CHECK_OK(MPI_Intercomm_create_from_groups(local, leader, leads ? remote : MPI_GROUP_NULL,
                                                  leads ? remote_leader : -7, "org.example.join",
                                                  MPI_INFO_NULL, MPI_ERRORS_RETURN, &inter));
        CHECK_OK(MPI_Group_free(&local));
        CHECK_OK(MPI_Group_free(&remote));
    } else {
        MPI_Comm local = comm_of(halves.mine);
        CHECK_OK(MPI_Intercomm_create(local, leader, leads ? WORLD : MPI_COMM_NULL,
                                      leads ? halves.theirs.ranks[remote_leader] : -7, 5, &inter));
        CHECK_OK(MPI_Comm_free(&local));
    }
    return inter;
}

static struct members concatenate(struct members head, struct members tail)
{
    for (int i = 0; i < tail.size; i++)
        head.ranks[head.size++] = tail.ranks[i];
    return head;
}

/* When both groups say the same, either may come first. */
static void check_merges(MPI_Comm inter, struct halves halves)
{
    for (int turn = 0; turn < 3; turn++) {
        MPI_Comm merged;
        int rank, high = turn == 2 || halves.first == turn ? 1 + world_rank : 0;
        CHECK_OK(MPI_Intercomm_merge(inter, high, &merged));
        CHECK_OK(MPI_Comm_rank(merged, &rank));
        bool second = turn == 2 ? rank != members_find(halves.mine, world_rank) : high != 0;
        consume_comm(merged,
                     second ? concatenate(halves.theirs, halves.mine)
                            : concatenate(halves.mine, halves.theirs),
                     NOBODY);
    }
}

TEST(intercommunicators_are_duplicated_and_merged)
{
    uint64_t state = random_seed();
    for (int i = 0; i < 10 && world_size > 1; i++) {
        struct halves halves = random_halves(&state);
        MPI_Comm inter = join(halves, i % 2), copies[2];
        MPI_Request request;
        CHECK_OK(MPI_Comm_idup(inter, &copies[0], &request));
        CHECK_OK(MPI_Comm_dup(inter, &copies[1]));
        consume_comm(inter, halves.mine, halves.theirs);
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        for (int j = 0; j < 2; j++) {
            check_merges(copies[j], halves);
            consume_comm(copies[j], halves.mine, halves.theirs);
        }
    }
}

/* A side without partners gets nothing. */
TEST(intercommunicators_are_split_and_narrowed)
{
    uint64_t state = random_seed();
    for (int i = 0; i < 30 && world_size > 1; i++) {
        struct halves halves = random_halves(&state);
        struct votes votes = random_votes(&state);
        struct halves part = {my_party(halves.mine, &votes), my_party(halves.theirs, &votes),
                              halves.first};
        MPI_Comm inter = join(halves, false), comm;
        CHECK_OK(MPI_Comm_split(inter, votes.colors[world_rank], votes.keys[world_rank], &comm));
        if (part.theirs.size)
            check_merges(comm, part);
        consume_comm(comm, part.theirs.size ? part.mine : NOBODY, part.theirs);

        struct members local = members_slice(halves.mine, i % 2, halves.mine.size);
        struct members remote = members_slice(halves.theirs, i % 2, halves.theirs.size);
        MPI_Group group = members_group(local);
        CHECK_OK(MPI_Comm_create(inter, group, &comm));
        consume_comm(comm, remote.size ? local : NOBODY, remote);
        CHECK_OK(MPI_Group_free(&group));
        CHECK_OK(MPI_Comm_free(&inter));
    }
}

static void check_likeness(MPI_Comm one, MPI_Comm other, int expected)
{
    int result;
    CHECK_OK(MPI_Comm_compare(one, other, &result));
    CHECK_EQUAL(result, expected);
}

TEST(comparison_looks_at_contexts_orders_and_members)
{
    MPI_Comm same = comm_of(EVERYBODY), reversed;
    CHECK_OK(MPI_Comm_split(WORLD, 0, -world_rank, &reversed));
    check_likeness(same, same, MPI_IDENT);
    check_likeness(same, WORLD, MPI_CONGRUENT);
    check_likeness(same, reversed, world_size > 1 ? MPI_SIMILAR : MPI_CONGRUENT);
    check_likeness(same, MPI_COMM_SELF, world_size > 1 ? MPI_UNEQUAL : MPI_CONGRUENT);
    CHECK_OK(MPI_Comm_free(&same));
    CHECK_OK(MPI_Comm_free(&reversed));
    if (world_size == 1)
        return;
    struct members zero = members_between(0, 1, 1), rest = members_between(1, world_size, 1);
    MPI_Comm inter =
        join((struct halves){world_rank ? rest : zero, world_rank ? zero : rest, 0}, 0);
    CHECK_OK(MPI_Comm_split(inter, 0, -world_rank, &reversed));
    check_likeness(inter, reversed, world_size > 2 ? MPI_SIMILAR : MPI_CONGRUENT);
    check_likeness(inter, MPI_COMM_SELF, MPI_UNEQUAL);
    CHECK_OK(MPI_Comm_free(&inter));
    CHECK_OK(MPI_Comm_free(&reversed));
}

TEST(bad_constructor_arguments_are_refused)
{
    MPI_Comm comm = WORLD;
    MPI_Group everybody = members_group(EVERYBODY), group;
    int size;
    CHECK_ERROR(MPI_Comm_free(&comm), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_split(WORLD, -1, 0, &comm), MPI_ERR_ARG);
    CHECK(comm == MPI_COMM_NULL);
    CHECK_ERROR(MPI_Comm_free(&comm), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_split_type(WORLD, 12345, 0, MPI_INFO_NULL, &comm), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Comm_create(WORLD, MPI_GROUP_NULL, &comm), MPI_ERR_GROUP);
    CHECK_ERROR(MPI_Comm_create_group(WORLD, everybody, MPI_ANY_TAG, &comm), MPI_ERR_TAG);
    CHECK_ERROR(MPI_Comm_remote_size(WORLD, &size), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Comm_remote_group(WORLD, &group), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Intercomm_merge(WORLD, 0, &comm), MPI_ERR_COMM);

    char tag[MPI_MAX_STRINGTAG_LEN + 2] = "";
    for (int i = 0; i <= MPI_MAX_STRINGTAG_LEN; i++)
        tag[i] = 'x';
    CHECK_ERROR(MPI_Comm_create_from_group(everybody, tag, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm),
                MPI_ERR_ARG);
    if (world_size > 1) {
        CHECK_ERROR(MPI_Comm_create(MPI_COMM_SELF, everybody, &comm), MPI_ERR_GROUP);
        CHECK_ERROR(MPI_Comm_create_group(MPI_COMM_SELF, everybody, 0, &comm), MPI_ERR_GROUP);
        CHECK_ERROR(MPI_Comm_create(WORLD, world_rank ? MPI_GROUP_EMPTY : everybody, &comm),
                    world_rank ? MPI_SUCCESS : MPI_ERR_GROUP);
    }
    CHECK_OK(MPI_Group_free(&everybody));
}

TEST(a_whole_group_fails_with_its_leader)
{
    MPI_Comm comm;
    CHECK_ERROR(MPI_Intercomm_create(WORLD, world_size, WORLD, 0, 0, &comm), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Intercomm_create(WORLD, 0, WORLD, world_size, 0, &comm), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Intercomm_create(WORLD, 0, MPI_COMM_NULL, 0, 0, &comm), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Intercomm_create(WORLD, 0, WORLD, 0, -1, &comm), MPI_ERR_TAG);
    CHECK_ERROR(MPI_Intercomm_create(WORLD, 0, WORLD, 0, 0, &comm), MPI_ERR_COMM); /* overlap */
    CHECK_OK(MPI_Intercomm_create_from_groups(MPI_GROUP_EMPTY, 0, MPI_GROUP_EMPTY, 0, "",
                                              MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
    CHECK(comm == MPI_COMM_NULL);
}
