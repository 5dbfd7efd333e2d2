/* Errands, and the depots that they draw on. */
#include "base/memory.h"
#include "coll/cuda/streams/parts.h"
#include "gpu/kit.h"
#include "pml/waits.h"

#define ERRAND(member) CONTAINER_OF(member, struct errand, link)
#define DEPOT(member) CONTAINER_OF(member, struct depot, link)

static struct list depots = LIST_INIT(depots);
static bool making;                              /* some thread is making a depot */
static struct list kernels = LIST_INIT(kernels); /* that run once and need no courier */
static struct list others = LIST_INIT(others);
static uint64_t made_count;
uint64_t errand_runs_ended;

static void tell_work(struct device_work *work);

static struct depot *find_depot(const struct gpu_context *context)
{
    LIST_FOR_EACH (link, &depots)
        if (DEPOT(link)->context == context)
            return DEPOT(link);
    return NULL;
}

static void free_depot(struct depot *depot)
{
    pinned_free(depot->context, &depot->trays);
    pinned_free(depot->context, &depot->signals);
    free(depot);
}

static enum status equip(struct depot *depot)
{
    TRY(kit_make(depot->context));
    TRY(pinned_make(depot->context, &depot->trays, (size_t)TRAYS * TRAY_BYTES));
    TRY(pinned_make(depot->context, &depot->signals, MAX_ERRANDS * sizeof(struct signals)));
    GPU_ENTER(depot->context);
    return gpu_wait_at_entry(depot->context);
}

/* Making one waits for the GPU's work, so no thread may submit any meanwhile. */
enum status depot_of(struct gpu_context *context, struct depot **depot)
{
    for (struct waiter waiter = {0}; making;)
        progress_wait(&waiter);
    if ((*depot = find_depot(context)))
        return OK;
    struct depot *made = memory_new(1, sizeof *made);
    made->context = context;
    making = true;
    enum status status = equip(made);
    making = false;
    progress_wake();
    if (status != OK) {
        status_record("cannot set up stream-ordered calls: %s", status_message());
        free_depot(made);
        return status;
    }
    list_append(&depots, &made->link);
    waits_ask_device(tell_work);
    courier_reopen();
    *depot = made;
    return OK;
}

static enum status drain(const struct gpu_context *context)
{
    if (!kit_is_alive(context))
        return courier_is_idle() ? OK : fail(ERR_OTHER, "its CUDA context was destroyed");
    GPU_ENTER(context);
    return UNLOCKED(driver_status("the GPU's work", driver.cuCtxSynchronize()));
}

bool depots_drain(void)
{
    bool healthy = true;
    LIST_FOR_EACH (link, &depots) {
        enum status status = drain(DEPOT(link)->context);
        queues_fail_in(DEPOT(link), status);
        healthy &= status == OK;
    }
    return healthy;
}

void depots_free(void)
{
    waits_ask_device(NULL);
    while (!list_empty(&depots))
        free_depot(DEPOT(list_pop(&depots)));
}

static void for_each_type(const struct errand *errand, void (*visit)(struct datatype *type))
{
    const struct coll_call *call = &errand->given.call;
    if (call->send.first.type)
        visit(call->send.first.type);
    if (call->recv.first.type)
        visit(call->recv.first.type);
}

enum status errand_new(struct queue *queue, const struct queue_call *given, bool in_graph,
                       struct errand **made)
{
    struct depot *depot = queue->depot;
    errands_sweep();
    if (!depot->spare_count && depot->signals_used == MAX_ERRANDS)
        return fail(ERR_NO_MEM, "at most %d stream-ordered calls can be pending or lie in graphs",
                    MAX_ERRANDS);
    uint32_t index =
        depot->spare_count ? depot->spare[--depot->spare_count] : depot->signals_used++;
    struct errand *errand = *made = memory_new(1, sizeof *errand);
    *errand = (struct errand){.queue = queue,
                              .given = *given,
                              .call = *record_last_call(&record),
                              .serial = ++made_count,
                              .signals = (struct signals *)depot->signals.host + index,
                              .in_graph = in_graph,
                              .issuing = true,
                              .turn = LIST_INIT(errand->turn)};
    *errand->signals = (struct signals){0};
    list_append(&others, &errand->link);
    queue->errands++;
    team_retain(queue->team);
    for_each_type(errand, datatype_retain);
    if (given->call.op)
        op_retain(given->call.op);
    return OK;
}

void errand_issued(struct errand *errand)
{
    errand->issuing = false;
    if (errand->kind != ERRAND_KERNEL || errand->in_graph)
        return courier_wake();
    list_remove(&errand->link);
    list_append(&kernels, &errand->link);
}

/* The signals of one that is wrecked may still be written, and so are not used again. */
static void empty(struct errand *errand)
{
    struct depot *depot = errand->queue->depot;
    if (!errand->wrecked)
        depot->spare[depot->spare_count++] =
            errand->signals - (struct signals *)depot->signals.host;
    list_remove(&errand->link);
    for_each_type(errand, datatype_release);
    if (errand->given.call.op)
        op_release(errand->given.call.op);
    errand->queue->errands--;
    team_release(errand->queue->team);
}

void errand_free(struct errand *errand)
{
    empty(errand);
    free(errand);
}

static bool has_ended(const struct errand *errand)
{
    return __atomic_load_n(&errand->signals->done, __ATOMIC_ACQUIRE);
}

void errands_sweep(void)
{
    while (!list_empty(&kernels) && has_ended(ERRAND(kernels.next)))
        errand_free(ERRAND(list_pop(&kernels)));
}

bool errands_are_pending(void)
{
    LIST_FOR_EACH (link, &kernels)
        if (!has_ended(ERRAND(link)))
            return true;
    return !list_empty(&others);
}

static bool is_due(const struct errand *errand)
{
    return !errand->in_graph || errand->phase != RUN_NEW;
}

bool errands_are_running(const struct queue *queue)
{
    LIST_FOR_EACH (link, &kernels)
        if (ERRAND(link)->queue == queue && !has_ended(ERRAND(link)))
            return true;
    LIST_FOR_EACH (link, &others)
        if (ERRAND(link)->queue == queue && is_due(ERRAND(link)))
            return true;
    return false;
}

static void tell_work(struct device_work *work)
{
    const struct errand *oldest = NULL;
    uint64_t ended = made_count + errand_runs_ended;
    LIST_FOR_EACH (link, &kernels) {
        ended -= !has_ended(ERRAND(link));
        if (!oldest && !has_ended(ERRAND(link)))
            oldest = ERRAND(link);
    }
    LIST_FOR_EACH (link, &others) {
        const struct errand *errand = ERRAND(link);
        if (is_due(errand) && (!oldest || errand->serial < oldest->serial))
            oldest = errand;
    }
    *work = (struct device_work){
        .steps = ended, .pending = errands_are_pending(), .running = oldest != NULL};
    if (oldest)
        work->call = oldest->call;
}

void errands_abandon(void)
{
    courier_close();
    while (!list_empty(&kernels))
        errand_free(ERRAND(list_pop(&kernels)));
    while (!list_empty(&others)) {
        struct errand *errand = ERRAND(list_pop(&others));
        trip_leave(errand);
        empty(errand);
        courier_forget(errand);
    }
}
