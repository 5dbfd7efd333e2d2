#include "comm/comm.h"

#include "base/memory.h"
#include "boot/boot.h"
#include "comm/attribute.h"
#include "comm/consensus.h"
#include "comm/errhandler.h"
#include "comm/names.h"
#include "comm/topology.h"
#include "pml/buffered.h"

struct comm *comm_world, *comm_self;

static void destroy(struct team *team)
{
    struct comm *comm = comm_of_team(team);
    if (comm->whole != team)
        team_release(comm->whole);
    send_pool_free(comm->send_pool);
    topology_release(comm->topology);
    errhandler_release(comm->errhandler);
    free(comm->dressing.name);
    free(comm);
}

static void destroy_whole(struct team *team)
{
    free(team);
}

static struct comm *allocate(uint64_t context, int rank, struct roster *members,
                             struct roster *partners)
{
    struct comm *comm = memory_resize(NULL, 1, sizeof *comm); /* faster than calloc */
    *comm = (struct comm){.whole = &comm->team};
    team_init(&comm->team, context, rank, members, partners, destroy);
    return comm;
}

static struct comm *dress(struct comm *comm, struct errhandler *errhandler)
{
    comm->dressing.handle = handle_new(HANDLE_COMM, comm);
    comm->errhandler = errhandler_retain(errhandler);
    return comm;
}

struct comm *comm_new(uint64_t context, int rank, struct roster *members,
                      struct errhandler *errhandler)
{
    return dress(allocate(context, rank, members, NULL), errhandler);
}

static void give_whole(struct comm *comm, uint64_t context, int rank, struct roster *everyone)
{
    comm->whole = memory_new(1, sizeof *comm->whole);
    team_init(comm->whole, context, rank, everyone, NULL, destroy_whole);
    comm->whole->origin = &comm->team;
}

static struct roster *concatenate(const struct roster *head, const struct roster *tail)
{
    int size = head->size + tail->size;
    int *peers = memory_new(size, sizeof *peers);
    for (int i = 0; i < size; i++)
        peers[i] = i < head->size ? roster_peer(head, i) : roster_peer(tail, i - head->size);
    struct roster *both = roster_new(size, peers);
    free(peers);
    return both;
}

struct comm *comm_new_inter(const uint64_t contexts[2], int rank, struct roster *members,
                            struct roster *partners, bool first, struct errhandler *errhandler)
{
    struct comm *comm = allocate(contexts[0], rank, members, partners);
    struct roster *everyone =
        first ? concatenate(members, partners) : concatenate(partners, members);
    give_whole(comm, contexts[1], first ? rank : partners->size + rank, everyone);
    roster_release(everyone);
    return dress(comm, errhandler);
}

struct comm *comm_new_like(const struct comm *model, const uint64_t contexts[2])
{
    const struct team *team = &model->team;
    bool inter = team_is_inter(team);
    struct comm *comm =
        allocate(contexts[0], team->rank, team->members, inter ? team->partners : NULL);
    if (inter)
        give_whole(comm, contexts[1], model->whole->rank, model->whole->members);
    return dress(comm, model->errhandler);
}

void comm_lend(struct comm *comm, enum handle_kind kind, void *object,
               struct errhandler *errhandler)
{
    handle_free(comm->dressing.handle);
    comm->dressing.handle = handle_new(kind, object);
    errhandler_set(&comm->errhandler, errhandler);
}

enum status comm_free(struct comm *comm)
{
    TRY(attributes_delete(&comm->dressing));
    handle_free(comm->dressing.handle);
    comm->dressing.handle = 0;
    team_release(&comm->team);
    return OK;
}

static struct comm *predefined(uint64_t context, int rank, int size, int first_peer)
{
    struct roster *members = roster_strided(size, first_peer, 1);
    struct comm *comm = allocate(context, rank, members, NULL);
    roster_release(members);
    return comm;
}

enum status comm_init(void)
{
    comm_world = predefined(CONTEXT_JOB, job.rank, job.size, 0);
    comm_self = predefined(CONTEXT_SELF, 0, 1, job.rank);
    consensus_init();
    return OK;
}

void comm_finalize(void)
{
    consensus_finalize();
    names_withdraw();
    team_release(&comm_world->team);
    team_release(&comm_self->team);
    comm_world = NULL;
    comm_self = NULL;
}
