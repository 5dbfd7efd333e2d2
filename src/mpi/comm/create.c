/* The constructors of communicators. */
#include "comm/create.h"
#include "boot/boot.h"
#include "comm/hardware.h"
#include "mpi/bodies.h"
#include "mpi/comm/checks.h"
#include <strings.h>

enum status mpi_comm_dup_with_info(struct comm *comm, const struct info *info, MPI_Comm *newcomm)
{
    struct comm *made;
    *newcomm = MPI_COMM_NULL;
    TRY(comm_dup(comm, &made));
    return hand_over(made, info, newcomm);
}

enum status mpi_comm_dup(struct comm *comm, MPI_Comm *newcomm)
{
    return mpi_comm_dup_with_info(comm, NULL, newcomm);
}

enum status mpi_comm_idup_with_info(struct comm *comm, const struct info *info, MPI_Comm *newcomm,
                                    MPI_Request *request)
{
    struct comm *made;
    struct request *started;
    *newcomm = MPI_COMM_NULL;
    TRY(comm_start_dup(comm, &made, &started));
    *request = mpi_request_handle(started);
    return hand_over(made, info, newcomm);
}

enum status mpi_comm_idup(struct comm *comm, MPI_Comm *newcomm, MPI_Request *request)
{
    return mpi_comm_idup_with_info(comm, NULL, newcomm, request);
}

enum status mpi_comm_split(struct comm *comm, int color, int key, MPI_Comm *newcomm)
{
    struct comm *made;
    *newcomm = MPI_COMM_NULL;
    if (color < 0 && color != MPI_UNDEFINED)
        return fail(ERR_ARG, "the color is %d, and must be MPI_UNDEFINED or at least 0", color);
    TRY(comm_split(comm, color == MPI_UNDEFINED ? COLOR_NONE : color, key, &made));
    return hand_over(made, NULL, newcomm);
}

static int64_t color_of_pset(const struct comm *comm, const char *name)
{
    if (!strcasecmp(name, "mpi://SELF"))
        return comm->whole->rank;
    return strcasecmp(name, "mpi://WORLD") ? COLOR_NONE : (int64_t)(job.key >> 1);
}

enum status mpi_comm_split_type(struct comm *comm, int split_type, int key, struct info *info,
                                MPI_Comm *newcomm)
{
    struct comm *made;
    *newcomm = MPI_COMM_NULL;
    switch (split_type) {
    case MPI_UNDEFINED:
        TRY(comm_split(comm, COLOR_NONE, key, &made));
        break;
    case MPI_COMM_TYPE_SHARED:
        TRY(comm_split_by_resource(comm, RESOURCE_HOST, key, &made));
        break;
    case MPI_COMM_TYPE_HW_GUIDED:
    case MPI_COMM_TYPE_RESOURCE_GUIDED:
        if (split_type == MPI_COMM_TYPE_RESOURCE_GUIDED && info_get(info, "mpi_pset_name"))
            TRY(comm_split(comm, color_of_pset(comm, info_get(info, "mpi_pset_name")), key, &made));
        else
            TRY(comm_split_by_resource(comm, info_get(info, RESOURCE_KEY), key, &made));
        break;
    case MPI_COMM_TYPE_HW_UNGUIDED:
        TRY(comm_split_finer(comm, key, &made));
        if (made && info)
            info_set(info, RESOURCE_KEY, made->resource);
        break;
    default:
        return fail(ERR_ARG, "the split type is %d, not an MPI_COMM_TYPE_ or MPI_UNDEFINED",
                    split_type);
    }
    return hand_over(made, info, newcomm);
}

enum status mpi_comm_create(struct comm *comm, const struct group *group, MPI_Comm *newcomm)
{
    struct comm *made;
    *newcomm = MPI_COMM_NULL;
    TRY(comm_create(comm, group, &made));
    return hand_over(made, NULL, newcomm);
}

static enum status check_tag(int tag)
{
    return tag < 0 ? fail(ERR_TAG, "the tag is %d, and must be from 0 to %d", tag, INT_MAX) : OK;
}

static enum status check_string_tag(const char *tag)
{
    if (strnlen(tag, MPI_MAX_STRINGTAG_LEN + 1) > MPI_MAX_STRINGTAG_LEN)
        return fail(ERR_ARG, "the string tag is longer than MPI_MAX_STRINGTAG_LEN (%d)",
                    MPI_MAX_STRINGTAG_LEN);
    return OK;
}

enum status mpi_comm_create_group(struct comm *comm, const struct group *group, int tag,
                                  MPI_Comm *newcomm)
{
    struct comm *made;
    *newcomm = MPI_COMM_NULL;
    TRY(check_intra(comm));
    TRY(check_tag(tag));
    TRY(comm_create_among(comm, group, tag, &made));
    return hand_over(made, NULL, newcomm);
}

enum status mpi_comm_create_from_group(const struct group *group, const char *stringtag,
                                       const struct info *info, struct errhandler *errhandler,
                                       MPI_Comm *newcomm)
{
    struct comm *made;
    *newcomm = MPI_COMM_NULL;
    TRY(check_string_tag(stringtag));
    TRY(comm_create_named(group, stringtag, errhandler, &made));
    return hand_over(made, info, newcomm);
}

static enum status find_bridge(MPI_Comm peer_comm, struct bridge *bridge)
{
    struct comm *peer;
    TRY(mpi_find_comm(peer_comm, &peer));
    bridge->team = &peer->team;
    TRY(check_rank(bridge->rank, peer->team.partners->size, "remote_leader"));
    return check_tag(bridge->tag);
}

enum status mpi_intercomm_create(struct comm *local_comm, int local_leader, MPI_Comm peer_comm,
                                 int remote_leader, int tag, MPI_Comm *newintercomm)
{
    struct comm *made;
    *newintercomm = MPI_COMM_NULL;
    TRY(check_intra(local_comm));
    TRY(check_rank(local_leader, local_comm->team.size, "local_leader"));
    struct bridge bridge = {.rank = remote_leader, .tag = tag};
    if (local_comm->team.rank == local_leader)
        bridge.status = find_bridge(peer_comm, &bridge);
    TRY(comm_join(local_comm, local_leader, bridge, &made));
    return hand_over(made, NULL, newintercomm);
}

static enum status find_remote_peer(MPI_Group remote_group, int remote_leader, int *peer)
{
    struct group *remote;
    TRY(mpi_find_group(remote_group, &remote));
    TRY(check_rank(remote_leader, remote->members->size, "remote_leader"));
    *peer = roster_peer(remote->members, remote_leader);
    return OK;
}

enum status mpi_intercomm_create_from_groups(const struct group *local_group, int local_leader,
                                             MPI_Group remote_group, int remote_leader,
                                             const char *stringtag, const struct info *info,
                                             struct errhandler *errhandler, MPI_Comm *newintercomm)
{
    struct comm *made;
    *newintercomm = MPI_COMM_NULL;
    if (local_group == &group_empty || remote_group == MPI_GROUP_EMPTY)
        return OK;
    TRY(check_string_tag(stringtag));
    TRY(check_rank(local_leader, local_group->members->size, "local_leader"));
    if (local_group->rank == RANK_UNDEFINED)
        return fail(ERR_GROUP, "this process is no member of the local group");
    struct bridge bridge = {0};
    if (local_group->rank == local_leader)
        bridge.status = find_remote_peer(remote_group, remote_leader, &bridge.rank);
    TRY(comm_join_named(local_group, local_leader, bridge, stringtag, errhandler, &made));
    return hand_over(made, info, newintercomm);
}

enum status mpi_intercomm_merge(struct comm *intercomm, int high, MPI_Comm *newintracomm)
{
    struct comm *made;
    *newintracomm = MPI_COMM_NULL;
    TRY(check_inter(intercomm));
    TRY(comm_merge(intercomm, high, &made));
    return hand_over(made, NULL, newintracomm);
}
