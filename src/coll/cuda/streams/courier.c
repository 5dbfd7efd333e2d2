/* The host's side of errands that streams have reached. It runs as a task, mostly on the runtime's
 * thread. */
#include "base/memory.h"
#include "coll/cuda/streams/parts.h"
#include "pml/helper.h"

#define TURN(member) CONTAINER_OF(member, struct errand, turn)

/* A stream goes on when its send is in host memory, until its queue's sends hold this much. */
enum { MOST_BUFFERED = 256 * MiB };

static void serve(struct task *task);

static struct task task = {LIST_INIT(task.link), serve};
static struct list active = LIST_INIT(active);

/* The driver's threads come here too. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list arrivals = LIST_INIT(arrivals);
static bool closed;

static void arrive(struct errand *errand)
{
    list_append(&arrivals, &errand->turn);
    helper_summon(&task);
}

void courier_summon(void *argument)
{
    struct errand *errand = argument;
    pthread_mutex_lock(&mutex);
    if (closed || errand->forgotten)
        die("a CUDA graph with MPI calls was launched after MPI_Finalize");
    if (errand->runs++ == 0)
        arrive(errand);
    pthread_mutex_unlock(&mutex);
}

void courier_drop(void *argument)
{
    struct errand *errand = argument;
    pthread_mutex_lock(&mutex);
    errand->dropped = true;
    if (errand->forgotten)
        free(errand);
    else if (!closed && errand->runs == 0)
        arrive(errand);
    pthread_mutex_unlock(&mutex);
}

void courier_wake(void)
{
    if (!list_empty(&active))
        progress_schedule(&task);
}

bool courier_is_idle(void)
{
    pthread_mutex_lock(&mutex);
    bool idle = list_empty(&arrivals) && list_empty(&active);
    pthread_mutex_unlock(&mutex);
    return idle;
}

void courier_close(void)
{
    pthread_mutex_lock(&mutex);
    closed = true;
    list_init(&arrivals);
    pthread_mutex_unlock(&mutex);
    list_init(&active);
    list_remove(&task.link);
    helper_clients = 0;
}

void courier_reopen(void)
{
    pthread_mutex_lock(&mutex);
    closed = false;
    pthread_mutex_unlock(&mutex);
}

void courier_forget(struct errand *errand)
{
    pthread_mutex_lock(&mutex);
    errand->forgotten = true;
    if (!errand->in_graph || errand->dropped)
        free(errand);
    pthread_mutex_unlock(&mutex);
}

/* What an errand waits for next. */
enum need { NEED_NOTHING, NEED_STREAM, NEED_WAKING };

static uint32_t steps_done(const struct errand *errand)
{
    return __atomic_load_n(&errand->signals->done, __ATOMIC_ACQUIRE);
}

static void grant(struct errand *errand, uint32_t steps)
{
    __atomic_store_n(&errand->signals->granted, steps, __ATOMIC_RELEASE);
}

static void move_tray(struct errand *errand)
{
    if (errand->trip)
        trip_move(errand->trip, errand->step, errand->queue->depot->trays.host);
    errand->step++;
}

static bool take_trays(struct errand *errand)
{
    struct depot *depot = errand->queue->depot;
    if (!depot->holder)
        depot->holder = errand;
    return depot->holder == errand;
}

static void give_trays_back(struct errand *errand)
{
    struct depot *depot = errand->queue->depot;
    if (depot->holder != errand)
        return;
    depot->holder = NULL;
    progress_schedule(&task);
}

static enum need begin(struct errand *errand)
{
    bool sends = errand->given.verb == QUEUE_SEND && errand->queue->error == OK;
    if (errand->kind == ERRAND_STAGED &&
        ((sends && !errand->given.urgent && errand->queue->buffered_bytes >= MOST_BUFFERED) ||
         (errand->steps_out && !take_trays(errand))))
        return NEED_WAKING;
    errand->step = 0;
    errand->phase = errand->kind == ERRAND_STAGED ? RUN_COLLECTING : RUN_PUMPING;
    if (errand->kind == ERRAND_STAGED && errand->queue->error == OK)
        trip_new(errand);
    grant(errand, errand->kind == ERRAND_STAGED ? MIN(errand->steps_out, TRAYS) : 1);
    return NEED_STREAM;
}

static enum need collect(struct errand *errand)
{
    while (errand->step < errand->steps_out) {
        if (errand->step >= steps_done(errand))
            return NEED_STREAM;
        move_tray(errand);
        if (errand->step + TRAYS <= errand->steps_out)
            grant(errand, errand->step + TRAYS);
    }
    give_trays_back(errand);
    errand->phase = RUN_TRAVELLING;
    if (errand->trip && errand->queue->error == OK)
        trip_start(errand->trip);
    return errand->step == errand->steps ? NEED_NOTHING : NEED_STREAM;
}

static enum need await_trip(struct errand *errand)
{
    if ((errand->queue->error == OK && !trip_is_over(errand->trip)) || !take_trays(errand))
        return NEED_WAKING;
    errand->phase = RUN_DELIVERING;
    return NEED_STREAM;
}

static enum need deliver(struct errand *errand)
{
    while (errand->step < errand->steps && errand->step < steps_done(errand) + TRAYS) {
        move_tray(errand);
        grant(errand, errand->step);
    }
    return steps_done(errand) == errand->steps ? NEED_NOTHING : NEED_STREAM;
}

/* In this order, the last pump sees all that the kernel has filled. */
static enum need pump(struct errand *errand)
{
    bool ended = steps_done(errand), sending = false;
    if (errand->queue->error == OK)
        queue_fail(errand->queue, crew_pump(&errand->crew, &sending));
    return ended && (!sending || errand->queue->error != OK) ? NEED_NOTHING : NEED_STREAM;
}

static enum need advance(struct errand *errand)
{
    static enum need (*const phases[])(struct errand *) = {[RUN_NEW] = begin,
                                                           [RUN_COLLECTING] = collect,
                                                           [RUN_TRAVELLING] = await_trip,
                                                           [RUN_DELIVERING] = deliver,
                                                           [RUN_PUMPING] = pump};
    if (!errand->wrecked)
        return phases[errand->phase](errand);
    grant(errand, errand->steps);
    return NEED_NOTHING;
}

/* A graph may have been launched again, or destroyed. */
static void end_run(struct errand *errand, bool ran)
{
    if (ran) {
        errand_runs_ended++;
        give_trays_back(errand);
        trip_leave(errand);
        errand->phase = RUN_NEW;
        __atomic_store_n(&errand->signals->done, 0, __ATOMIC_RELAXED);
    }
    pthread_mutex_lock(&mutex);
    errand->runs -= ran;
    bool again = errand->runs > 0, gone = !again && (errand->dropped || !errand->in_graph);
    if (!again)
        list_remove(&errand->turn);
    pthread_mutex_unlock(&mutex);
    if (again)
        progress_schedule(&task);
    else
        helper_clients--;
    if (gone)
        errand_free(errand);
}

static bool has_run(struct errand *errand)
{
    pthread_mutex_lock(&mutex);
    bool has = errand->runs > 0;
    pthread_mutex_unlock(&mutex);
    return has;
}

static void serve(struct task *unused UNUSED)
{
    static bool serving; /* a user's operator drops the lock */
    if (serving)
        return progress_schedule(&task);
    serving = true;
    pthread_mutex_lock(&mutex);
    for (; !list_empty(&arrivals); helper_clients++)
        list_append(&active, list_pop(&arrivals));
    pthread_mutex_unlock(&mutex);
    LIST_FOR_EACH (link, &active) {
        struct errand *errand = TURN(link);
        bool runs = errand->phase != RUN_NEW || has_run(errand);
        enum need need = runs ? advance(errand) : NEED_NOTHING;
        if (need == NEED_STREAM)
            progress_schedule(&task);
        else if (need == NEED_NOTHING && !errand->issuing)
            end_run(errand, runs);
    }
    serving = false;
    progress_wake();
}
