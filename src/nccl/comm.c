/* A communicator's state, and its end. */
#include "nccl/comm.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/memory.h"
#include "coll/cuda/queue.h"
#include "comm/agree.h"
#include "gpu/driver.h"
#include "gpu/probe.h"
#include "meet/meet.h"
#include "nccl/bodies.h"
#include "nccl/group.h"
#include "pml/failure.h"
#include "pml/farewell.h"
#include "pml/progress.h"

struct list nccl_comms = LIST_INIT(nccl_comms);

enum status nccl_find_context(int device, struct gpu_context **context)
{
    static struct gpu_support support;
    if (!support.count)
        support = gpu_probe();
    if (!support.count || !driver_present())
        return fail(ERR_OTHER, "CUDA has no GPU to offer: %s", support.why_not);
    if (device >= support.count)
        return fail(ERR_ARG, "there is no GPU %d among %d", device, support.count);
    CUcontext current = NULL;
    TRY(device < 0 ? DRIVER(cuCtxGetCurrent, &current) : OK);
    return current ? gpu_context_of_stream(NULL, context)
                   : gpu_primary_context(MAX(device, 0), context);
}

struct nccl_comm *nccl_comm_new(struct gpu_context *context, bool blocking, const char *name)
{
    struct nccl_comm *comm = memory_new(1, sizeof *comm);
    *comm = (struct nccl_comm){.context = context, .blocking = blocking, .references = 1};
    snprintf(comm->name, sizeof comm->name, "%s", name ? name : "");
    comm->handle = handle_new(HANDLE_NCCL_COMM, comm);
    list_append(&nccl_comms, &comm->link);
    meet_retain();
    farewell_outlasting++;
    return comm;
}

static void destroy(struct team *team)
{
    struct nccl_comm *comm = CONTAINER_OF(team, struct nccl_comm, team);
    free(comm->why);
    free(comm);
}

void nccl_comm_enrol(struct nccl_comm *comm, uint64_t context, struct roster *members)
{
    char name[32];
    snprintf(name, sizeof name, "control of %" PRIx64, context);
    comm->size = members->size;
    team_init(&comm->team, context, comm->rank, members, NULL, destroy);
    comm->control = agree_team(members, comm->rank, name);
    if (*comm->name)
        call_name_team(context, comm->name);
}

void nccl_comm_release(struct nccl_comm *comm)
{
    if (--comm->references > 0)
        return;
    if (comm->team.members) {
        team_release(comm->control);
        team_release(&comm->team);
    } else {
        destroy(&comm->team);
    }
    farewell_outlasting--;
    meet_release();
}

void nccl_comm_drop_handle(struct nccl_comm *comm)
{
    handle_free(comm->handle);
    list_remove(&comm->link);
    nccl_comm_release(comm);
}

enum status nccl_find_comm(ncclComm_t handle, struct nccl_comm **comm)
{
    *comm = handle_find(HANDLE_NCCL_COMM, (uintptr_t)handle);
    return *comm
               ? OK
               : fail(ERR_ARG, "the communicator is %s", handle ? "destroyed, or garbage" : "NULL");
}

static bool has_chores(const struct nccl_comm *comm)
{
    return comm->chores_ended != comm->chores_begun;
}

enum status nccl_comm_settle(struct nccl_comm *comm)
{
    if (has_chores(comm) && group_holds_chore_of(comm))
        return fail(ERR_USAGE, "the communicator is not ready before the group's end");
    comm->references++;
    for (struct waiter waiter = {.patient = true}; has_chores(comm) && !comm->aborted;)
        progress_wait(&waiter);
    enum status status = comm->error == OK ? OK : fail(comm->error, "%s", comm->why);
    if (comm->aborted)
        status = fail(ERR_USAGE, "the communicator has been aborted");
    nccl_comm_release(comm);
    return status;
}

static enum status find_failure(struct nccl_comm *comm)
{
    if (comm->error != OK)
        return fail(comm->error, "%s", comm->why);
    if (comm->ending)
        return OK;
    TRY(queue_check(&comm->team));
    return team_check(&comm->team);
}

enum status nccl_comm_get_async_error(struct nccl_comm *comm, ncclResult_t *error)
{
    *error = nccl_result(has_chores(comm) ? IN_PROGRESS : find_failure(comm));
    return OK;
}

enum status nccl_comm_count(struct nccl_comm *comm, int *size)
{
    TRY(comm->size ? OK : nccl_comm_settle(comm));
    *size = comm->size;
    return OK;
}

enum status nccl_comm_user_rank(struct nccl_comm *comm, int *rank)
{
    TRY(comm->size ? OK : nccl_comm_settle(comm));
    *rank = comm->rank; /* NOLINT(clang-analyzer-unix.Malloc): only an abort, which fails, frees */
    return OK;
}

enum status nccl_comm_cu_device(struct nccl_comm *comm, int *device)
{
    *device = comm->context->ordinal;
    return OK;
}

/* The end */

/* Calls that have failed end without their peers, but only as their streams reach them. */
static enum status await_calls(struct nccl_comm *comm)
{
    enum { SECONDS_AFTER_FAILURE = 2 };
    int64_t failed_at = 0;
    for (struct waiter waiter = {0}; queue_is_busy(&comm->team) && !comm->aborted;
         progress_wait(&waiter)) {
        waiter.nap = MIN(waiter.nap, MILLISECOND); /* nothing wakes us when a kernel ends */
        if (!failed_at && queue_check(&comm->team) != OK)
            failed_at = clock_now();
        if (failed_at && (clock_now() - failed_at) / SECOND >= SECONDS_AFTER_FAILURE)
            break;
    }
    return OK;
}

static enum status finish(struct chore *chore)
{
    struct nccl_comm *comm = chore->comm;
    if (!comm->team.members || comm->ending)
        return OK;
    TRY(await_calls(comm));
    enum status status = queue_check(&comm->team);
    comm->ending = "finalized";
    queue_leave(&comm->team, "ended the communicator");
    return status;
}

enum status nccl_comm_finalize(struct nccl_comm *comm)
{
    if (comm->ending)
        return fail(ERR_USAGE, "the communicator is %s already", comm->ending);
    return group_add_chore((struct chore){.comm = comm, .work = finish});
}

/* Whatever has failed, the communicator goes. */
static enum status finish_for_good(struct chore *chore)
{
    (void)finish(chore);
    chore->drops_handle = !chore->comm->aborted;
    return OK;
}

enum status nccl_comm_destroy(struct nccl_comm *comm)
{
    comm->blocking = true;
    enum status status = group_add_chore((struct chore){.comm = comm, .work = finish_for_good});
    queues_tidy();
    return status;
}

static enum status revoke_calls(struct chore *chore)
{
    struct nccl_comm *comm = chore->comm;
    if (!comm->team.members)
        return OK;
    comm->ending = "revoked";
    queue_leave(&comm->team, "revoked the communicator");
    return await_calls(comm);
}

enum status nccl_comm_revoke(struct nccl_comm *comm, int flags)
{
    if (flags != NCCL_REVOKE_DEFAULT)
        return fail(ERR_ARG, "the flags are %d, and must be NCCL_REVOKE_DEFAULT", flags);
    return group_add_chore((struct chore){.comm = comm, .work = revoke_calls});
}

/* Waits for no rank and no stream. Chores end by themselves, and hold the communicator until then.
 */
enum status nccl_comm_abort(struct nccl_comm *comm)
{
    comm->aborted = true;
    if (comm->team.members) {
        queue_leave(&comm->team, "aborted the communicator");
        if (has_chores(comm))
            team_revoke(comm->control, "a rank has aborted it");
    }
    progress_wake();
    nccl_comm_drop_handle(comm);
    return OK;
}
