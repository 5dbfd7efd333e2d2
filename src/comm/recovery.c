#include "comm/recovery.h"

#include <limits.h>

#include "base/memory.h"
#include "boot/boot.h"
#include "comm/consensus.h"

struct agreement {
    struct request request;
    struct consensus consensus;
    int *flag;
    uintptr_t *handle;
};

/* Up to `most` of `members` that are among the first `losses` ranks that the job has lost. */
static struct group *lost_among(struct roster *members, int losses, int most)
{
    struct group *all = group_new(members, RANK_UNDEFINED);
    int *peers = memory_new(failures.lost_count + 1, sizeof *peers), size = 0;
    for (int i = 0; i < failures.lost_count && losses > 0 && size < most; i++) {
        losses -= failures.lost[i] < job.size;
        if (group_find(all, failures.lost[i]) != RANK_UNDEFINED)
            peers[size++] = failures.lost[i];
    }
    group_free(all);
    return group_of_peers(size, peers);
}

struct group *comm_failed(struct comm *comm)
{
    progress_test();
    return lost_among(comm->whole->members, INT_MAX, INT_MAX);
}

int comm_acknowledge(struct comm *comm, int count)
{
    struct fate *fate = team_fate(&comm->team);
    fate->acknowledged = MAX(fate->acknowledged, MIN(count, fate->lost));
    return fate->acknowledged;
}

struct group *comm_acknowledged(struct comm *comm)
{
    return lost_among(comm->whole->members, INT_MAX, team_fate(&comm->team)->acknowledged);
}

static void destroy(struct request *request)
{
    free(CONTAINER_OF(request, struct agreement, request));
}

static struct request *start(struct comm *comm, struct agreement plan)
{
    static const struct request_kind kind = {.destroy = destroy};
    struct agreement *agreement = memory_clone(&plan, sizeof plan);
    request_init(&agreement->request, &kind, &comm->team);
    agreement->consensus.team = comm->whole;
    agreement->consensus.side = !comm_is_first(comm);
    consensus_start(&agreement->consensus, comm->agreements++);
    return &agreement->request;
}

static void agreed(struct consensus *consensus)
{
    struct agreement *agreement = CONTAINER_OF(consensus, struct agreement, consensus);
    const struct verdict *verdict = &consensus->verdict;
    *agreement->flag = verdict->flags[team_is_inter(agreement->request.team) && !consensus->side];
    struct group *lost = lost_among(consensus->team->members, verdict->losses, INT_MAX);
    if (lost->members->size > verdict->acknowledged) {
        int peer = roster_peer(lost->members, verdict->acknowledged);
        request_set_failure(&agreement->request,
                            fail(ERR_PROC_FAILED,
                                 "rank %d (%s) has failed, and not all ranks had acknowledged that",
                                 peer, boot_host_name(peer)));
    }
    group_free(lost);
    request_complete(&agreement->request);
}

struct request *comm_start_agree(struct comm *comm, int *flag)
{
    return start(comm,
                 (struct agreement){.consensus = {.flag = *flag, .reached = agreed}, .flag = flag});
}

static struct group *survivors_of(struct roster *members, int rank, int losses)
{
    struct group *all = group_new(members, rank), *lost = lost_among(members, losses, INT_MAX);
    struct group *survivors = group_difference(all, lost);
    group_free(all);
    group_free(lost);
    return survivors;
}

static struct comm *shrink_between(struct comm *parent, const struct verdict *verdict,
                                   const struct group *local)
{
    struct group *remote = survivors_of(parent->team.partners, RANK_UNDEFINED, verdict->losses);
    struct comm *comm = NULL;
    if (remote->members->size > 0)
        comm = comm_new_inter(verdict->contexts, local->rank, local->members, remote->members,
                              comm_is_first(parent), parent->errhandler);
    group_free(remote);
    return comm;
}

static void shrunk(struct consensus *consensus)
{
    struct agreement *agreement = CONTAINER_OF(consensus, struct agreement, consensus);
    const struct verdict *verdict = &consensus->verdict;
    struct comm *parent = comm_of_team(agreement->request.team);
    struct group *local = survivors_of(parent->team.members, parent->team.rank, verdict->losses);
    struct comm *comm = team_is_inter(&parent->team) ? shrink_between(parent, verdict, local)
                                                     : comm_new(verdict->contexts[0], local->rank,
                                                                local->members, parent->errhandler);
    group_free(local);
    if (comm)
        *agreement->handle = comm->dressing.handle;
    else
        request_set_failure(&agreement->request,
                            fail(ERR_PROC_FAILED, "every rank of the other group has failed"));
    request_complete(&agreement->request);
}

struct request *comm_start_shrink(struct comm *comm, uintptr_t *handle)
{
    return start(comm, (struct agreement){.consensus.reached = shrunk, .handle = handle});
}
