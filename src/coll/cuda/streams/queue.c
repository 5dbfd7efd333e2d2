/* A queue's life: opening, connecting, failing and closing. */
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "coll/cuda/streams/parts.h"
#include "coll/executor.h"
#include "gpu/kit.h"
#include "pml/failure.h"
#include "pml/farewell.h"
#include "pml/helper.h"

#define QUEUE(member) CONTAINER_OF(member, struct queue, link)

static struct list queues = LIST_INIT(queues), retired = LIST_INIT(retired);
static int revocations_due;

/* Failing */

/* A program that only synchronises its streams would never hear of it, hence the warning. */
void queue_fail(struct queue *queue, enum status status)
{
    if (status == OK || queue->error != OK)
        return;
    queue->error = status;
    queue->why = text_clone(status_message());
    station_abort(&queue->station);
    courier_wake();
    bool came_from_team = team_check(queue->team) != OK;
    bool spoils = !queue->caller_hears && (errands_are_running(queue) || !came_from_team);
    if (spoils && queue->fatal)
        die("a stream-ordered call failed: %s", queue->why);
    if (spoils)
        log_warn("stream-ordered calls have failed, and their results are undefined: %s.",
                 queue->why);
    if (!came_from_team) {
        team_retain(queue->team);
        revocations_due++;
        progress_schedule(&queue->revoking);
    }
    status_record("%s", queue->why);
}

/* Not at once, since the failure may have come up in the middle of a message's end. */
static void revoke_team(struct task *task)
{
    struct queue *queue = CONTAINER_OF(task, struct queue, revoking);
    team_revoke(queue->team, queue->why);
    team_release(queue->team);
    revocations_due--;
}

void queues_fail_in(const struct depot *depot, enum status status)
{
    char *why = status == OK ? NULL : text_clone(status_message());
    for (struct list *link = queues.next; why && link != &queues; link = link->next)
        if (QUEUE(link)->depot == depot)
            queue_fail(QUEUE(link), fail(status, "%s", why));
    free(why);
}

static void on_failure(struct listener *listener UNUSED)
{
    errands_sweep();
    LIST_FOR_EACH (link, &queues)
        queue_fail(QUEUE(link), team_check(QUEUE(link)->team));
}

static struct listener listener = {LIST_INIT(listener.link), on_failure};

static enum status report(const struct queue *queue)
{
    if (queue->error == OK)
        return OK;
    return fail(queue->error, "a stream-ordered call failed: %s", queue->why);
}

/* The context's stream is idle, and so tells only of a fault on the GPU. */
static enum status check_gpu(const struct gpu_context *context)
{
    if (!kit_is_alive(context))
        return OK;
    GPU_ENTER(context);
    CUresult result = driver.cuStreamQuery(context->loner);
    return result == CUDA_ERROR_NOT_READY ? OK : driver_status("the GPU's work", result);
}

enum status queue_check(struct team *team)
{
    struct queue *queue = *coll_queue_of(team);
    if (!queue)
        return OK;
    queues_fail_in(queue->depot, check_gpu(queue->depot->context));
    return report(queue);
}

/* Closing */

void queue_retire(struct queue *queue)
{
    queue->team = NULL;
    list_remove(&queue->link);
    list_append(&retired, &queue->link);
}

static void free_retired(void)
{
    while (!list_empty(&retired)) {
        struct queue *queue = QUEUE(list_pop(&retired));
        bool alive = kit_is_alive(queue->depot->context);
        if (alive && queue->order)
            driver.cuEventDestroy(queue->order);
        if (alive && queue->captured_order)
            driver.cuEventDestroy(queue->captured_order);
        station_close(&queue->station);
        survey_release(queue->survey);
        free(queue->no_kernels);
        free(queue->why);
        free(queue);
    }
}

void queues_tidy(void)
{
    errands_sweep();
    if (errands_are_pending())
        return;
    free_retired();
    gpu_links_reap(false);
}

bool queue_is_busy(struct team *team)
{
    const struct queue *queue = *coll_queue_of(team);
    return queue &&
           (errands_are_running(queue) || queue->trips || !list_empty(&queue->comparisons));
}

/* A revocation would also fail a call that has ended here and not yet on all ranks. */
void queue_leave(struct team *team, const char *deed)
{
    struct queue *queue = *coll_queue_of(team);
    if (queue && queue->left)
        return;
    if (queue)
        queue->left = queue->caller_hears = true;
    if (queue && queue->connected && !queue_is_busy(team)) {
        claims_leave(queue, deed);
        return;
    }
    char *why = text_format("rank %d has %s", team->rank, deed);
    team_revoke(team, why);
    free(why);
}

bool queues_have_work(void)
{
    return errands_are_pending();
}

/* The streams of a context that has failed will never get on. */
void queues_drain(void)
{
    bool healthy = depots_drain();
    for (struct waiter waiter = {0};
         !farewell_outlasting && ((healthy && !courier_is_idle()) || revocations_due > 0 ||
                                  claims_under_way > 0 || trips_under_way > 0);)
        progress_wait(&waiter);
    if (!strangers_are_welcome())
        errands_abandon();
}

void queues_free(void)
{
    list_remove(&listener.link);
    while (!list_empty(&queues)) {
        *coll_queue_of(QUEUE(queues.next)->team) = NULL;
        queue_retire(QUEUE(queues.next));
    }
    free_retired();
    depots_free();
}

/* Opening */

enum status queue_open(struct team *team, CUstream stream, struct queue **queue)
{
    if (!driver_present())
        return fail(ERR_UNSUPPORTED_OPERATION, "the program has not loaded the CUDA driver");
    struct gpu_context *context;
    struct depot *depot;
    TRY(gpu_context_of_stream(stream, &context));
    TRY(helper_start());
    TRY(depot_of(context, &depot));
    struct queue **place = coll_queue_of(team);
    if (!*place) {
        *place = memory_new(1, sizeof **place);
        **place = (struct queue){.team = team,
                                 .depot = depot,
                                 .comparisons = LIST_INIT((*place)->comparisons),
                                 .station.of_one_team = true,
                                 .revoking = {LIST_INIT((*place)->revoking.link), revoke_team}};
        list_append(&queues, &(*place)->link);
        if (list_empty(&listener.link))
            failures_listen(&listener);
    }
    *queue = *place;
    if ((*queue)->depot != depot)
        return fail(ERR_ARG, "the stream belongs to another CUDA context than that of the "
                             "communicator's first stream-ordered call");
    TRY(report(*queue));
    return team_check(team);
}

/* A large team lacks the links for trees with any root. */
bool queue_can_run(const struct algorithm *algorithm, enum protocol protocol,
                   const struct problem *problem)
{
    return program_can_run(algorithm, protocol, problem) &&
           (problem->size <= KERNEL_MAX_LINKS + 1 || problem->kind == COLL_ALLREDUCE ||
            !strcmp(algorithm->name, "ring"));
}

static struct needs needs_of(struct survey *survey)
{
    if (survey->size > KERNEL_MAX_LINKS + 1)
        return (struct needs){survey_allreduce_neighbours(survey), true};
    return (struct needs){((UINT64_C(1) << survey->size) - 1) ^ UINT64_C(1) << survey->rank, true};
}

static enum status make_events(struct queue *queue)
{
    GPU_ENTER(queue->depot->context);
    TRY(DRIVER(cuEventCreate, &queue->order, CU_EVENT_DISABLE_TIMING));
    return DRIVER(cuEventCreate, &queue->captured_order, CU_EVENT_DISABLE_TIMING);
}

static enum status connect_station(struct queue *queue)
{
    struct team *team = queue->team;
    if (team->size == 1 || team->size > PROGRAM_MAX_RANKS || params.gpu_kernels == WHEN_NEVER)
        return decline("a kernel has nothing to do for this communicator");
    TRY(survey_take(team, queue->depot->context, &queue->survey));
    TRY(survey_check_gpus(queue->survey));
    /* These wait for the GPU's work, as connecting is about to. */
    errands_sweep();
    free_retired();
    gpu_links_reap(false);
    struct ballot ballot;
    ballot_open(&ballot, team, coll_count_blocking_call(team));
    enum status status = station_connect(&queue->station, queue->depot->context, &ballot,
                                         queue->survey, needs_of(queue->survey));
    ballot_close(&ballot);
    gpu_links_reap(false); /* the other ranks let go of ours before they voted */
    TRY(status);
    return make_events(queue);
}

enum status queue_connect(struct queue *queue)
{
    enum status status = connect_station(queue);
    queue->connected = true;
    if (status == OK)
        return OK;
    queue->no_kernels = text_clone(status_message());
    survey_release(queue->survey);
    queue->survey = NULL;
    if (status == ERR_UNSUPPORTED_OPERATION)
        return OK;
    queue->caller_hears = true;
    queue_fail(queue, status);
    return status;
}

enum status queue_prepare(struct team *team)
{
    struct queue *queue;
    TRY(queue_open(team, NULL, &queue));
    return queue_connect(queue);
}
