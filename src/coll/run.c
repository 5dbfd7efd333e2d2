#include "coll/run.h"

#include <stdio.h>

#include "base/memory.h"
#include "coll/scratch.h"
#include "pml/pml.h"
#include "pml/waits.h"

/* A tag has room for so many tickets. No more calls than this may be in flight on one team. */
enum { TICKETS = 1 << 25 };

static void enqueue(struct run *run, struct action *action)
{
    action->next = NULL;
    *run->queue_end = action;
    run->queue_end = &action->next;
}

static void release(struct run *run, struct action *action)
{
    if (--action->waits == 0)
        enqueue(run, action);
}

/* 0 where the ranks of a correct call may count differently. */
static int64_t shared_segments(const struct run *run)
{
    return run->call.irregular && run->call.kind == COLL_ALLTOALL ? 0 : run->binding.segments;
}

/* A tag holds the ticket; the track; whether the segment is the last, so that ranks that count
 * differently do not part as if all were well; the channel; and which group the peer is in. */
static int segment_tag(const struct run *run, uint64_t segment)
{
    _Static_assert((int64_t)TICKETS * MOST_TRACKS * 2 * CHANNELS * 2 - 1 <= INT32_MAX, "");
    uint64_t tag = run->ticket % TICKETS * MOST_TRACKS + segment % MOST_TRACKS;
    return (int)(tag * 2 + (segment + 1 == (uint64_t)shared_segments(run))) * CHANNELS * 2;
}

static inline struct envelope envelope_of(const struct run *run, const struct action *action)
{
    struct team *team = run->call.team;
    int peer = action->step->peer, tag = action->track->tag + action->step->channel * 2;
    if (unlikely(peer >= team->size))
        return (struct envelope){team, LANE_COLLECTIVE, peer - team->size, tag + 1};
    return (struct envelope){run->own_group, LANE_COLLECTIVE, peer, tag};
}

static inline void begin_segment(struct run *run, struct track *track, int64_t segment)
{
    track->segment = segment;
    track->tag = segment_tag(run, segment);
    track->unfinished = run->schedule->step_count;
    struct action *end = track->actions + track->unfinished;
    for (struct action *action = track->actions; action < end; action++) {
        action->waits = action->step->waits;
        if (action->waits == 0)
            enqueue(run, action);
    }
}

static inline void end_action(struct run *run, struct action *action)
{
    struct track *track = action->track;
    for (const int *next = &run->schedule->edges[action->step->successors]; *next != NO_STEP;
         next++)
        release(run, &track->actions[*next]);
    if (--track->unfinished > 0)
        return;
    if (track->segment + run->track_count < run->binding.segments)
        begin_segment(run, track, track->segment + run->track_count);
    else
        run->busy_tracks--;
}

static bool failed(const struct run *run)
{
    return unlikely(run->request.outcome.status != OK);
}

/* A v form may bring less than there is room for, as it may in other MPIs; but not nothing, which
 * is what a rank that has failed sends on. */
static bool size_fits(const struct run *run, size_t bytes, size_t expected)
{
    return likely(bytes == expected) ||
           (bytes > 0 && bytes < expected && run->call.irregular && !run->binding.element);
}

static COLD void report_size(struct run *run, int peer, bool longer, size_t bytes, size_t expected)
{
    if (failed(run))
        return;
    int size = run->call.team->size;
    char *what = longer ? text_format("more than the %zu bytes", expected)
                        : text_format("%zu bytes instead of the %zu", bytes, expected);
    request_set_failure(
        &run->request,
        fail(ERR_TRUNCATE,
             "%s: rank %d%s sent %s that rank %d expects%s; all ranks must give counts "
             "and datatypes that match",
             coll_name(run->call.kind), peer < size ? peer : peer - size,
             peer < size ? "" : " of the other group", what, run->call.team->rank,
             !longer && !bytes ? ", or met a mismatch itself" : ""));
    free(what);
}

static void end_message(struct run *run, struct action *action)
{
    const struct outcome *outcome = &action->message->outcome;
    size_t expected = buffer_bytes(&action->result);
    bool truncated = outcome->status == ERR_TRUNCATE;
    if (unlikely(outcome->status != OK && !truncated)) {
        if (!failed(run))
            request_set_failure(&run->request, request_status(action->message));
    } else if (action->step->verb == STEP_RECV &&
               (truncated || !size_fits(run, outcome->bytes, expected))) {
        report_size(run, action->step->peer, truncated, outcome->bytes, expected);
    }
    request_free(action->message);
    action->message = NULL;
    end_action(run, action);
}

static void on_message_done(struct request *message)
{
    struct action *action = message->owner;
    struct run *run = action->track->run;
    enqueue(run, action);
    if (!run->advancing)
        progress_schedule(&run->task);
}

static struct buffer locate(const struct run *run, const struct track *track, struct span span)
{
    if (span.count == 0)
        return buffer_of_bytes(NULL, 0);
    char *origin =
        span.area >= SCRATCH ? address_plus(track->scratch, run->origins[span.area]) : NULL;
    return binding_locate(&run->binding, span, track->segment, origin);
}

static void locate_data(const struct run *run, struct action *action)
{
    action->result = locate(run, action->track, action->step->result);
    action->left = locate(run, action->track, action->step->left);
    action->right = locate(run, action->track, action->step->right).address;
    action->located = action->track->segment;
}

/* Returns NULL if the step is already done. */
static struct request *post(struct run *run, struct action *action)
{
    bool sends = action->step->verb == STEP_SEND;
    const struct buffer *buffer = sends ? &action->left : &action->result;

    /* Both ends leave out an empty message where many are: past the end of a short block, and in an
     * alltoallv. Elsewhere it is sent, so that ranks that disagree on a count find out. */
    if (unlikely(buffer->count == 0) &&
        (action->track->segment > 0 || (run->call.irregular && run->call.kind == COLL_ALLTOALL)))
        return NULL;

    struct envelope envelope = envelope_of(run, action);
    if (failed(run) && run->watch.account.given_up)
        return NULL;
    if (!sends)
        return pml_irecv(buffer, &envelope);
    /* After a failure all steps still run, so that no rank hangs. What may be wrong is not sent. */
    if (failed(run) && action->step->left.area != INPUT)
        return pml_isend(&(struct buffer){.type = datatype_byte}, &envelope, SEND_STANDARD);
    return pml_isend(buffer, &envelope, SEND_STANDARD);
}

static void copy(struct run *run, const struct action *action)
{
    size_t bytes = buffer_bytes(&action->left), room = buffer_bytes(&action->result);
    if (!size_fits(run, bytes, room))
        report_size(run, run->call.team->rank, bytes > room, bytes, room);
    if (MIN(bytes, room) > 0)
        buffer_copy(&action->result, &action->left, MIN(bytes, room));
}

static void reduce(struct run *run, const struct action *action)
{
    const struct buffer *result = &action->result;
    if (result->count > 0 && !failed(run))
        op_reduce(run->call.op, result->type, result->address, action->left.address, action->right,
                  result->count);
}

static void begin_action(struct run *run, struct action *action)
{
    const struct step *step = action->step;
    if (action->located != action->track->segment)
        locate_data(run, action);
    if (step->verb == STEP_SEND || step->verb == STEP_RECV)
        action->message = post(run, action);
    else if (step->verb == STEP_REDUCE)
        reduce(run, action);
    else if (step->verb == STEP_COPY)
        copy(run, action);

    if (step->follower != NO_STEP)
        release(run, &action->track->actions[step->follower]);
    if (!action->message) {
        end_action(run, action);
    } else if (action->message->done) {
        end_message(run, action);
    } else {
        action->message->owner = action;
        action->message->on_done = on_message_done;
    }
}

/* Does all that can be done now. While a user's operator runs, other threads may add to the queue,
 * but leave it to this one. */
static void advance(struct task *task)
{
    struct run *run = CONTAINER_OF(task, struct run, task);
    run->advancing = true;
    while (run->queue) {
        struct action *action = run->queue;
        run->queue = action->next;
        if (!run->queue)
            run->queue_end = &run->queue;
        if (action->message)
            end_message(run, action);
        else
            begin_action(run, action);
    }
    run->advancing = false;
    if (run->busy_tracks == 0) {
        if (failed(run))
            account_give_up(&run->watch.account, run->request.outcome.status);
        if (!run->request.kind->start)
            mismatch_unwatch(&run->watch);
        coll_finish_average(&run->call, &run->binding.sides[OUTPUT].first);
        binding_store(&run->binding);
        request_complete(&run->request);
    }
}

enum status run_equip(struct run *run)
{
    const struct schedule *schedule = run->schedule;
    size_t actions = round_up(schedule->step_count * sizeof(struct action), CACHE_LINE);
    size_t each = actions + binding_lay_out(&run->binding, run->origins);
    /* The count divides MOST_TRACKS, so segments with one tag never run at once, on any rank. */
    int count = MOST_TRACKS;
    while (count > FEWEST_TRACKS && count * each > TRACKS_SCRATCH)
        count /= 2;
    run->track_count = (int)MIN(count, run->binding.segments);
    run->workspace_bytes = run->track_count * each;
    run->workspace = scratch_take(run->workspace_bytes);
    if (unlikely(!run->workspace))
        return ERR_NO_MEM;

    for (int i = 0; i < run->track_count; i++) {
        char *own = run->workspace + i * each;
        struct track *track = &run->tracks[i];
        *track = (struct track){.run = run, .actions = (void *)own, .scratch = own + actions};
        for (int step = 0; step < schedule->step_count; step++) {
            struct action *action = &track->actions[step];
            action->track = track;
            action->step = &schedule->steps[step];
            action->message = NULL;
            action->located = -1;
        }
    }
    list_init(&run->task.link);
    run->task.run = advance;
    run->queue = NULL;
    run->queue_end = &run->queue;
    return OK;
}

enum status run_start(struct request *request)
{
    struct run *run = CONTAINER_OF(request, struct run, request);
    run->watch.account.given_up = OK;
    mismatch_rewind(&run->watch);
    binding_load(&run->binding);
    run->busy_tracks = run->schedule->step_count ? run->track_count : 0;
    for (int i = 0; i < run->busy_tracks; i++)
        begin_segment(run, &run->tracks[i], i);
    advance(&run->task);
    return OK;
}

/* The actions whose messages are under way, one after another; `*next` starts at 0. */
static struct action *next_pending(const struct run *run, int *next)
{
    for (int steps = run->schedule->step_count; *next < run->track_count * steps;) {
        struct action *action = &run->tracks[*next / steps].actions[*next % steps];
        ++*next;
        if (action->message && !action->message->done)
            return action;
    }
    return NULL;
}

void run_describe(const struct request *request, struct wait *wait)
{
    const struct run *run = CONTAINER_OF(request, struct run, request);
    if (!*wait->request.name) {
        wait->request = (struct call){.context = request->team->context, .traits = CALL_ON_TEAM};
        snprintf(wait->request.name, sizeof wait->request.name, "%s", coll_name(run->call.kind));
    }
    int next = 0;
    for (const struct action *action; (action = next_pending(run, &next));)
        wait_for_request(wait, action->message);
}

static int next_awaited(const struct watch *watch, int *next)
{
    const struct run *run = CONTAINER_OF(watch, struct run, watch);
    const struct action *action = run->request.done ? NULL : next_pending(run, next);
    return action ? action->step->peer : NOBODY;
}

/* Elsewhere, what one rank has for another follows from the account, or is checked on arrival. */
static struct statement state(const struct watch *watch, int peer)
{
    const struct run *run = CONTAINER_OF(watch, struct run, watch);
    const struct coll_call *call = &run->call;
    bool inter = team_is_inter(call->team);
    bool by_pairs =
        (call->kind == COLL_ALLTOALL && call->irregular) || (inter && coll_has_root(call->kind));
    int partner = inter ? peer - call->team->size : peer;
    struct statement statement =
        account_state(&watch->account, call, by_pairs && partner >= 0 ? partner : NOBODY);
    statement.algorithm = run->algorithm + 1;
    statement.segments = shared_segments(run);
    return statement;
}

/* A message that has been matched is not cancelled, but ends by itself. */
static void give_up(struct watch *watch)
{
    struct run *run = CONTAINER_OF(watch, struct run, watch);
    request_set_failure(&run->request, watch->account.given_up);
    int next = 0;
    for (const struct action *action; (action = next_pending(run, &next));)
        action->message->kind->cancel(action->message);
}

void run_init(void)
{
    static const struct watch_hooks hooks = {state, next_awaited, give_up};
    mismatch_init(&hooks);
}
