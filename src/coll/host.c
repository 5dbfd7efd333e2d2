#include "coll/host.h"

#include "base/log.h"
#include "coll/executor.h"
#include "coll/run.h"
#include "coll/scratch.h"

/* Programs repeat small calls with the same arguments, and setting a run up costs more than its
 * messages. So runs that are done are kept in a hash table, where a later one ousts an earlier. */
enum { KEPT_BITS = 5, LARGEST_KEPT = 64 * KiB };
static struct run *kept[1 << KEPT_BITS];

static void for_each_type(const struct run *run, void (*visit)(struct datatype *type))
{
    for (int which = INPUT; which <= OUTPUT; which++) {
        const struct coll_side *side = which == INPUT ? &run->call.send : &run->call.recv;
        if (side->first.type)
            visit(side->first.type);
        for (int i = 0; side->blocks && i < run->schedule->areas[which].count; i++)
            visit(side->blocks[i].type);
    }
}

static void free_run(struct run *run)
{
    binding_close(&run->binding);
    for_each_type(run, datatype_release);
    if (run->call.op)
        op_release(run->call.op);
    schedule_release(run->schedule);
    if (run->workspace)
        scratch_give(run->workspace, run->workspace_bytes);
    scratch_give(run, run->bytes);
}

/* It holds nothing of the user's but addresses, and little memory. */
static bool is_worth_keeping(const struct run *run)
{
    const struct coll_call *call = &run->call;
    const struct datatype *sent = call->send.first.type, *received = call->recv.first.type;
    return !call->irregular && !call->neighbors && (!call->op || call->op->predefined) &&
           (!sent || sent->predefined) && (!received || received->predefined) &&
           !run->binding.stagings[INPUT] && !run->binding.stagings[OUTPUT] &&
           run->workspace_bytes <= LARGEST_KEPT;
}

static struct run **place_of(const struct coll_call *call)
{
    uint64_t key =
        (uintptr_t)call->send.first.address + 2 * (uintptr_t)call->recv.first.address + call->kind;
    return &kept[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - KEPT_BITS)];
}

static bool same_buffer(const struct buffer *a, const struct buffer *b)
{
    return a->address == b->address && a->count == b->count && a->type == b->type &&
           a->memory == b->memory;
}

static bool repeats(const struct run *run, const struct coll_call *call)
{
    const struct coll_call *old = &run->call;
    return old->team == call->team && old->kind == call->kind && old->root == call->root &&
           old->op == call->op && old->in_place == call->in_place && !call->irregular &&
           same_buffer(&old->send.first, &call->send.first) &&
           same_buffer(&old->recv.first, &call->recv.first);
}

static void destroy(struct request *request)
{
    struct run *run = CONTAINER_OF(request, struct run, request), *dropped = run;
    if (likely(run->worth_keeping)) {
        struct run **place = place_of(&run->call);
        dropped = *place;
        *place = run;
    }
    if (dropped)
        free_run(dropped);
}

static enum status start_again(struct request *request)
{
    const struct binding *binding = &CONTAINER_OF(request, struct run, request)->binding;
    staging_bring_again(binding->stagings[INPUT]);
    staging_bring_again(binding->stagings[OUTPUT]);
    return run_start(request);
}

static void destroy_persistent(struct request *request)
{
    mismatch_unwatch(&CONTAINER_OF(request, struct run, request)->watch);
    destroy(request);
}

static const struct request_kind once = {.destroy = destroy, .describe = run_describe};
static const struct request_kind repeated = {
    .destroy = destroy_persistent, .start = start_again, .describe = run_describe};

/* Moves a side's blocks to `room`, and returns the end of them. */
static struct buffer *keep_blocks(struct coll_side *side, int count, struct buffer *room)
{
    if (count > 0)
        side->blocks = memcpy(room, side->blocks, count * sizeof *room);
    return room + count;
}

/* Copies or retains all of the call but its neighbours, which the schedule already knows. */
static struct run *new_run(const struct coll_call *call, struct schedule *schedule)
{
    int sent = call->send.blocks ? schedule->areas[INPUT].count : 0;
    int received = call->recv.blocks ? schedule->areas[OUTPUT].count : 0;
    size_t bytes = sizeof(struct run) + ((size_t)sent + received) * sizeof(struct buffer) +
                   schedule->area_count * sizeof(int64_t);
    struct run *run = scratch_take(bytes);
    if (unlikely(!run))
        return NULL;

    run->call = *call;
    run->schedule = schedule;
    run->bytes = bytes;
    run->workspace = NULL;
    struct buffer *room = keep_blocks(&run->call.send, sent, (struct buffer *)(run + 1));
    run->origins = (int64_t *)keep_blocks(&run->call.recv, received, room);

    schedule->references++;
    for_each_type(run, datatype_retain);
    if (call->op)
        op_retain(call->op);
    return run;
}

/* NULL if there is no memory for it. */
static __attribute__((noinline)) struct run *make_run(const struct host_call *host_call)
{
    const struct coll_call *call = host_call->call;
    const struct plan *plan = plan_for(host_call->shape, call);
    if (log_enabled(LOG_INFO) && host_call->executor)
        coll_announce(call->kind, algorithms_for(call->kind)[plan->algorithm].name,
                      host_call->executor);
    struct run *run = new_run(call, plan->schedule);
    if (unlikely(!run))
        return NULL;
    run->own_group = host_call->own_group;
    enum status status = binding_open(&run->binding, &run->call, run->schedule, plan->slice);
    run->algorithm = plan->algorithm;
    if (likely(status == OK && run_equip(run) == OK)) {
        run->worth_keeping = is_worth_keeping(run);
        return run;
    }
    free_run(run);
    return NULL;
}

enum status host_request(const struct host_call *host_call, bool persistent,
                         struct request **request)
{
    struct run **place = place_of(host_call->call), *run = *place;
    if (run && repeats(run, host_call->call)) {
        *place = NULL;
    } else {
        run = make_run(host_call);
        if (unlikely(!run)) {
            account_give_up(host_call->account, ERR_NO_MEM); /* lest the others wait for ever */
            return ERR_NO_MEM;
        }
    }
    run->ticket = host_call->ticket;
    run->watch.team = host_call->call->team;
    run->watch.account = *host_call->account;
    run->watch.role = host_call->role;
    mismatch_watch(&run->watch);
    request_init(&run->request, persistent ? &repeated : &once, host_call->call->team);
    *request = &run->request;
    return persistent ? OK : run_start(&run->request);
}

void host_forget(const struct team *team)
{
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        if (kept[i] && (!team || kept[i]->call.team == team)) {
            free_run(kept[i]);
            kept[i] = NULL;
        }
    }
}
