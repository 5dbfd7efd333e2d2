/* The constructors that keep the groups, and are one broadcast. */
#include "base/memory.h"
#include "comm/agree.h"
#include "comm/attribute.h"
#include "comm/create.h"
#include "comm/topology.h"

static struct coll_call propose(struct comm *parent, uint64_t contexts[2])
{
    int count = team_is_inter(&parent->team) ? 2 : 1;
    for (int i = 0; parent->whole->rank == 0 && i < count; i++)
        contexts[i] = team_draw_context();
    return broadcast_call(parent->whole, 0, contexts, count * sizeof *contexts);
}

enum status comm_clone(struct comm *parent, struct comm **result)
{
    uint64_t contexts[2];
    struct coll_call call = propose(parent, contexts);
    TRY(coll_run(&call));
    *result = comm_new_like(parent, contexts);
    return OK;
}

static enum status inherit(struct comm *comm, const struct comm *parent)
{
    comm->topology = topology_retain(parent->topology);
    return attributes_copy(&parent->dressing, &comm->dressing);
}

enum status comm_dup(struct comm *parent, struct comm **result)
{
    struct comm *comm;
    TRY(comm_clone(parent, &comm));
    enum status status = inherit(comm, parent);
    if (status == OK)
        *result = comm;
    else
        comm_free(comm);
    return status;
}

/* The communicator is made at once, since it must have the attributes of this moment. Only its
 * contexts come later. */
struct pending_dup {
    struct request request;
    struct comm *comm; /* NULL if it could not be made */
    struct request *broadcast;
    uint64_t contexts[2];
};

static void destroy_pending(struct request *request)
{
    free(CONTAINER_OF(request, struct pending_dup, request));
}

static void describe_pending(const struct request *request, struct wait *wait)
{
    request_describe(CONTAINER_OF(request, struct pending_dup, request)->broadcast, wait);
}

static const struct request_kind pending_dup_kind = {.destroy = destroy_pending,
                                                     .describe = describe_pending};

static void set_pending(struct comm *comm, bool pending)
{
    handle_table.slots[(uint32_t)comm->dressing.handle].kind =
        pending ? HANDLE_PENDING_COMM : HANDLE_COMM;
}

static void contexts_arrived(struct request *broadcast)
{
    struct pending_dup *pending = broadcast->owner;
    struct comm *comm = pending->comm;
    enum status status = request_status(broadcast);
    if (status != OK) {
        request_set_failure(&pending->request, status);
        pending->contexts[0] = team_draw_context();
        pending->contexts[1] = team_draw_context();
    }
    if (comm) {
        comm->team.fate.revoked = status != OK; /* so all that it is good for is to be freed */
        comm->whole->context = pending->contexts[1];
        comm->team.context = pending->contexts[0];
        set_pending(comm, false);
    }
    request_free(broadcast);
    request_complete(&pending->request);
}

enum status comm_start_dup(struct comm *parent, struct comm **result, struct request **request)
{
    struct pending_dup *pending = memory_new(1, sizeof *pending);
    struct coll_call call = propose(parent, pending->contexts);
    enum status status = coll_start(&call, &pending->broadcast);
    if (status != OK) {
        free(pending);
        return status;
    }
    request_init(&pending->request, &pending_dup_kind, &parent->team);

    /* The broadcast goes on even if a copy function fails here: other ranks depend on it. */
    struct comm *comm = comm_new_like(parent, (uint64_t[2]){0});
    status = inherit(comm, parent);
    if (status == OK) {
        set_pending(comm, true);
        *result = pending->comm = comm;
        *request = &pending->request;
    } else {
        comm_free(comm);
        request_free(&pending->request);
    }
    request_then(pending->broadcast, contexts_arrived, pending);
    return status;
}
