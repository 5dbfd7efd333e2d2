/* The constructors of communicators. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "boot/boot.h"
#include "coll/executor.h"
#include "comm/agree.h"
#include "comm/pairs.h"
#include "nccl/bodies.h"
#include "nccl/group.h"
#include "nccl/settings.h"
#include "nccl/watch.h"

_Static_assert(sizeof(struct invitation) <= NCCL_UNIQUE_ID_BYTES, "an id is an invitation");

static enum status start(void)
{
    static bool started;
    TRY(meet_start());
    if (!started)
        nccl_explain_settings();
    started = true;
    return OK;
}

enum status nccl_get_unique_id(ncclUniqueId *id)
{
    struct invitation invitation;
    TRY(start());
    meet_invite(&invitation);
    *id = (ncclUniqueId){0};
    memcpy(id, &invitation, sizeof invitation);
    return OK;
}

/* Without a config, it is like `parent`, which may be NULL. An older config ends sooner. */
static enum status new_comm(struct gpu_context *context, const struct nccl_comm *parent,
                            const ncclConfig_t *config, struct nccl_comm **comm)
{
    const char *forced = getenv("NCCL_COMM_BLOCKING");
    if (config && config->magic != PLAIT_NCCL_CONFIG_MAGIC)
        return fail(ERR_ARG, "the config was not set to NCCL_CONFIG_INITIALIZER");
    int blocking = config ? config->blocking : !parent || parent->blocking;
    if (blocking != 0 && blocking != 1 && blocking != NCCL_CONFIG_UNDEF_INT)
        return fail(ERR_ARG, "config.blocking is %d, and must be 0 or 1", blocking);
    bool named = config && config->size > offsetof(ncclConfig_t, commName);
    *comm = nccl_comm_new(context, forced && *forced ? *forced != '0' : blocking != 0,
                          named ? config->commName : NULL);
    return OK;
}

static enum status check_not_aborted(void *comm)
{
    return ((struct nccl_comm *)comm)->aborted
               ? fail(ERR_USAGE, "the communicator has been aborted")
               : OK;
}

/* All that could make a later call wait for other ranks is done now. Releases `members`. */
static enum status equip(struct nccl_comm *comm, uint64_t context, struct roster *members)
{
    nccl_comm_enrol(comm, context, members);
    roster_release(members);
    if (check_not_aborted(comm) != OK) {
        queue_leave(&comm->team, "aborted the communicator");
        return ERR_USAGE;
    }
    GPU_ENTER(comm->context);
    enum status status = queue_prepare(&comm->team);
    if (status != OK) {
        char *why = text_clone(status_message());
        queue_leave(&comm->team, "failed to set up the communicator");
        status_record("%s", why);
        free(why);
    }
    return status;
}

static enum status meet_others(struct chore *chore)
{
    struct nccl_comm *comm = chore->comm;
    struct attendance attendance = {&chore->invitation, comm->rank, comm->size,
                                    .check = check_not_aborted, .subject = comm};
    TRY(meet_attend(&attendance));
    TRY(equip(comm, attendance.context, attendance.members));
    return watch_together(comm, chore->invitation.label);
}

static enum status init_on(int device, ncclComm_t *made, int size, const ncclUniqueId *id, int rank,
                           const ncclConfig_t *config)
{
    struct chore chore = {.work = meet_others, .result = made};
    struct gpu_context *context;
    *made = NULL;
    if (size < 1 || rank < 0 || rank >= size)
        return fail(ERR_ARG, "there is no rank %d among %d", rank, size);
    memcpy(&chore.invitation, id, sizeof chore.invitation);
    TRY(start());
    TRY(meet_check(&chore.invitation));
    TRY(nccl_find_context(device, &context));
    TRY(watch_begin(chore.invitation.label, rank, size));
    TRY(new_comm(context, NULL, config, &chore.comm));
    chore.made = chore.comm;
    chore.comm->rank = rank;
    chore.comm->size = size;
    *made = (ncclComm_t)chore.comm->handle;
    return group_add_chore(chore);
}

enum status nccl_comm_init_rank(ncclComm_t *made, int size, ncclUniqueId id, int rank)
{
    return init_on(-1, made, size, &id, rank, NULL);
}

enum status nccl_comm_init_rank_config(ncclComm_t *made, int size, ncclUniqueId id, int rank,
                                       ncclConfig_t *config)
{
    return init_on(-1, made, size, &id, rank, config);
}

/* One meeting serves all. */
enum status nccl_comm_init_rank_scalable(ncclComm_t *made, int size, int rank, int id_count,
                                         ncclUniqueId *ids, ncclConfig_t *config)
{
    if (id_count < 1 || id_count > size)
        return fail(ERR_ARG, "there are %d ids for %d ranks", id_count, size);
    return init_on(-1, made, size, ids, rank, config);
}

enum status nccl_comm_init_all(ncclComm_t *made, int size, const int *devices)
{
    ncclUniqueId id;
    if (size < 1)
        return fail(ERR_ARG, "the number of GPUs is %d", size);
    for (int rank = 0; rank < size; rank++) { /* none may wait for one that cannot come */
        if (devices && devices[rank] < 0)
            return fail(ERR_ARG, "there is no GPU %d", devices[rank]);
        TRY(nccl_find_context(devices ? devices[rank] : rank, &(struct gpu_context *){NULL}));
    }
    TRY(nccl_get_unique_id(&id));
    TRY(nccl_group_start());
    for (int rank = 0; rank < size; rank++)
        group_spoil(init_on(devices ? devices[rank] : rank, &made[rank], size, &id, rank, NULL));
    return nccl_group_end();
}

/* From a parent */

static enum status check_parent(const struct nccl_comm *comm)
{
    return comm->team.members ? OK : fail(comm->error, "%s", comm->why);
}

static enum status split(struct chore *chore)
{
    struct nccl_comm *parent = chore->comm, *comm = chore->made;
    TRY(check_parent(parent));
    struct wish {
        uint64_t context;
        int color, key;
    } mine = {team_draw_context(), chore->color, chore->key},
      *wishes = memory_new(parent->size, sizeof mine);
    enum status status =
        coll_run_on_host(&(struct coll_call){.kind = COLL_ALLGATHER,
                                             .team = parent->control,
                                             .send.first = buffer_of_bytes(&mine, sizeof mine),
                                             .recv.first = buffer_of_bytes(wishes, sizeof mine)});
    if (status != OK || !comm) {
        free(wishes);
        return status;
    }

    uint64_t *order = memory_new(parent->size, sizeof *order);
    int *members = memory_new(parent->size, sizeof *members), size = 0;
    for (int rank = 0; rank < parent->size; rank++)
        if (wishes[rank].color == mine.color)
            order[size++] = pair_of(wishes[rank].key, rank);
    pairs_sort(order, size);
    for (int rank = 0; rank < size; rank++) {
        members[rank] = roster_peer(parent->team.members, pair_second(order[rank]));
        comm->rank = pair_second(order[rank]) == parent->rank ? rank : comm->rank;
    }
    status = equip(comm, wishes[pair_second(*order)].context, roster_new(size, members));
    free(members);
    free(order);
    free(wishes);
    return status;
}

enum status nccl_comm_split(struct nccl_comm *comm, int color, int key, ncclComm_t *made,
                            ncclConfig_t *config)
{
    struct chore chore = {split, comm, .result = made, .color = color, .key = key};
    *made = NULL;
    if (color != NCCL_SPLIT_NOCOLOR) {
        TRY(new_comm(comm->context, comm, config, &chore.made));
        *made = (ncclComm_t)chore.made->handle;
    }
    return group_add_chore(chore);
}

/* Those who are left out take no part, and may be dead. */
static enum status shrink(struct chore *chore)
{
    struct nccl_comm *parent = chore->comm, *comm = chore->made;
    TRY(check_parent(parent));
    if (chore->key == NCCL_SHRINK_ABORT) {
        parent->ending = "revoked";
        queue_leave(&parent->team, "shrunk the communicator");
    }
    int *kept = memory_new(parent->size, sizeof *kept), size = 0;
    uint64_t who = parent->team.context, context;
    for (int rank = 0; rank < parent->size; rank++) {
        comm->rank = rank == parent->rank ? size : comm->rank;
        if (chore->excluded[rank])
            who = context_mix(who, rank);
        else
            kept[size++] = roster_peer(parent->team.members, rank);
    }
    struct roster *members = roster_new(size, kept);
    free(kept);
    char name[32];
    snprintf(name, sizeof name, "rest of %" PRIx64, who);
    enum status status = agree_by_name(members, comm->rank, name, &context);
    if (status == OK)
        return equip(comm, context, members);
    roster_release(members);
    return status;
}

enum status nccl_comm_shrink(struct nccl_comm *comm, int *excluded, int count, ncclComm_t *made,
                             ncclConfig_t *config, int flags)
{
    struct chore chore = {shrink, comm, .result = made, .key = flags};
    *made = NULL;
    if (flags != NCCL_SHRINK_DEFAULT && flags != NCCL_SHRINK_ABORT)
        return fail(ERR_ARG, "the flags are %d, which is no NCCL_SHRINK_ constant", flags);
    if (count < 1 || !excluded)
        return fail(ERR_ARG, "no rank is excluded");
    TRY(comm->size ? OK : nccl_comm_settle(comm));
    for (int i = 0; i < count; i++)
        if (excluded[i] < 0 || excluded[i] >= comm->size || excluded[i] == comm->rank)
            return fail(ERR_ARG, "rank %d of %d cannot exclude rank %d", comm->rank, comm->size,
                        excluded[i]);
    TRY(new_comm(comm->context, comm, config, &chore.made));
    *made = (ncclComm_t)chore.made->handle;
    chore.excluded = memory_new(comm->size, sizeof *chore.excluded);
    for (int i = 0; i < count; i++)
        chore.excluded[excluded[i]] = true;
    return group_add_chore(chore);
}
