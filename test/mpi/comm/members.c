#include "members.h"

struct members members_between(int first, int end, int stride)
{
    CHECK(world_size <= MAX_RANKS);
    struct members members = {0};
    for (int rank = first; rank < end; rank += stride)
        members.ranks[members.size++] = rank;
    return members;
}

struct members members_random(uint64_t *state, int size)
{
    struct members members = EVERYBODY;
    for (members.size = 0; members.size < size; members.size++) {
        int *chosen = &members.ranks[random_between(state, members.size, world_size - 1)];
        int rank = *chosen;
        *chosen = members.ranks[members.size];
        members.ranks[members.size] = rank;
    }
    return members;
}

struct members members_slice(struct members members, int from, int to)
{
    struct members slice = {0};
    while (from < to)
        slice.ranks[slice.size++] = members.ranks[from++];
    return slice;
}

int members_find(struct members members, int rank)
{
    for (int i = 0; i < members.size; i++)
        if (members.ranks[i] == rank)
            return i;
    return MPI_UNDEFINED;
}

MPI_Group members_group(struct members members)
{
    MPI_Group world, group;
    CHECK_OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    CHECK_OK(MPI_Group_incl(world, members.size, members.ranks, &group));
    CHECK_OK(MPI_Group_free(&world));
    return group;
}

void consume_group(MPI_Group group, struct members expected)
{
    MPI_Group world;
    int size, rank, translated[MAX_RANKS];
    CHECK_OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    CHECK_OK(MPI_Group_size(group, &size));
    CHECK_OK(MPI_Group_rank(group, &rank));
    CHECK_EQUAL(size, expected.size);
    CHECK_EQUAL(rank, members_find(expected, world_rank));
    CHECK(size > 0 || group == MPI_GROUP_EMPTY);
    CHECK_OK(MPI_Group_translate_ranks(group, size, EVERYBODY.ranks, world, translated));
    for (int i = 0; i < size; i++)
        CHECK_EQUAL(translated[i], expected.ranks[i]);
    CHECK_OK(MPI_Group_translate_ranks(world, world_size, EVERYBODY.ranks, group, translated));
    for (int i = 0; i < world_size; i++)
        CHECK_EQUAL(translated[i], members_find(expected, i));
    CHECK_OK(MPI_Group_free(&world));
    CHECK_OK(MPI_Group_free(&group));
    CHECK(group == MPI_GROUP_NULL);
}

static void check_traffic(MPI_Comm comm, struct members partners)
{
    MPI_Request sends[MAX_RANKS];
    int heard[MAX_RANKS];
    for (int i = 0; i < partners.size; i++)
        CHECK_OK(MPI_Isend(&world_rank, 1, MPI_INT, i, 0, comm, &sends[i]));
    for (int i = 0; i < partners.size; i++) {
        MPI_Status status;
        CHECK_OK(MPI_Recv(heard, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status));
        CHECK_EQUAL(heard[0], partners.ranks[status.MPI_SOURCE]);
    }
    CHECK_OK(MPI_Waitall(partners.size, sends, MPI_STATUSES_IGNORE));
    CHECK_OK(MPI_Allgather(&world_rank, 1, MPI_INT, heard, 1, MPI_INT, comm));
    for (int i = 0; i < partners.size; i++)
        CHECK_EQUAL(heard[i], partners.ranks[i]);
}

void check_comm(MPI_Comm comm, struct members local, struct members remote)
{
    CHECK_EQUAL(comm == MPI_COMM_NULL, members_find(local, world_rank) == MPI_UNDEFINED);
    if (comm == MPI_COMM_NULL)
        return;
    MPI_Group group;
    int rank, size, inter;
    CHECK_OK(MPI_Comm_rank(comm, &rank));
    CHECK_OK(MPI_Comm_size(comm, &size));
    CHECK_OK(MPI_Comm_test_inter(comm, &inter));
    CHECK_EQUAL(rank, members_find(local, world_rank));
    CHECK_EQUAL(size, local.size);
    CHECK_EQUAL(inter, remote.size > 0);
    CHECK_OK(MPI_Comm_group(comm, &group));
    consume_group(group, local);
    if (inter) {
        CHECK_OK(MPI_Comm_remote_size(comm, &size));
        CHECK_EQUAL(size, remote.size);
        CHECK_OK(MPI_Comm_remote_group(comm, &group));
        consume_group(group, remote);
    }
    check_traffic(comm, inter ? remote : local);
}

void consume_comm(MPI_Comm comm, struct members local, struct members remote)
{
    check_comm(comm, local, remote);
    if (comm != MPI_COMM_NULL)
        CHECK_OK(MPI_Comm_free(&comm));
    CHECK(comm == MPI_COMM_NULL);
}
