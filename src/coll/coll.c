/* Sends each call to its executor: the device's, the direct path or the host's. */
#include "coll/coll.h"

#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "boot/strangers.h"
#include "coll/check.h"
#include "coll/direct/direct.h"
#include "coll/executor.h"
#include "coll/host.h"
#include "coll/run.h"
#include "coll/scratch.h"
#include "coll/staging.h"
#include "pml/failure.h"
#include "pml/meter.h"
#include "pml/pml.h"

/* Each form counts its calls apart, so a persistent request never shares a ticket with the calls
 * that come and go while it lives. */
enum series {
    SERIES_BLOCKING,
    SERIES_NONBLOCKING,
    SERIES_PERSISTENT,
    SERIES_QUEUED,
    SERIES_CHECK, /* from here on, the calls are not the program's */
    SERIES_INTERNAL,
    SERIES = 8 /* a power of two, so that they stay apart when tickets wrap round */
};

struct coll_state {
    struct circle *circle;
    unsigned direct_kinds; /* a bit for each kind that has gone through the circle */
    bool may_join, had_root;
    uint64_t calls[SERIES_INTERNAL + 1];
    uint64_t accounts; /* how many calls the program has made, in all forms */
    struct queue *queue;
    struct shape *shape;
    struct team *own_group; /* between two groups */
    struct team *team;
    struct list link;
};

const struct executor *device_executor;
int executor_questions;

static const char DIRECT[] = "direct";

static struct list states = LIST_INIT(states);
static struct pool state_pool = {.size = sizeof(struct coll_state)};
static bool running;
static char *announced; /* the lines so far */

static void destroy_state(struct coll_state *state)
{
    if (device_executor && state->had_root)
        device_executor->retire(state->team->context);
    if (device_executor && state->queue)
        device_executor->retire_queue(state->queue);
    mismatch_retire(state->team, state->accounts);
    host_forget(state->team);
    if (state->circle)
        direct_leave(state->circle);
    if (state->own_group) {
        team_release(state->own_group);
        free(state->own_group);
    }
    shape_release(state->shape);
    list_remove(&state->link);
    pool_give(&state_pool, state);
}

static __attribute__((noinline)) struct coll_state *new_state(struct team *team)
{
    struct coll_state *state = pool_take(&state_pool);
    *state = (struct coll_state){.shape = shape_of(team), .team = team};
    state->may_join = team->size > 1 && shape_on_one_host(state->shape) &&
                      pml_uses_shared_memory() && !roster_has_strangers(team->members);
    if (team_is_inter(team)) {
        state->own_group = memory_new(1, sizeof *team);
        team_init(state->own_group, team->context, team->rank, team->members, NULL, NULL);
        state->own_group->origin = team;
    }
    list_append(&states, &state->link);
    team->coll_destroy = destroy_state;
    return team->coll = state;
}

static struct coll_state *state_of(struct team *team)
{
    return likely(team->coll) ? team->coll : new_state(team);
}

bool coll_has_begun(uint64_t context, int rank, uint64_t number)
{
    for (struct list *link = states.previous; link != &states; link = link->previous) {
        struct coll_state *state = CONTAINER_OF(link, struct coll_state, link);
        if (state->team->context == context && state->team->rank == rank) {
            list_remove(link); /* the next question is likely about the same team */
            list_append(&states, link);
            return number < state->calls[SERIES_BLOCKING];
        }
    }
    return false;
}

struct team *coll_find_team(uint64_t context, int rank)
{
    for (struct list *link = states.previous; link != &states; link = link->previous) {
        struct team *team = CONTAINER_OF(link, struct coll_state, link)->team;
        if (team->context == context && team->rank == rank)
            return team;
    }
    return NULL;
}

uint64_t coll_calls_made(const struct team *team)
{
    return team->coll->accounts;
}

/* Adds `item` to a list of the form " a, b," unless it is there, and returns whether it was new. */
static bool add_to_list(char **list, const char *item)
{
    char *entry = text_format(" %s,", item);
    bool is_new = !*list || !strstr(*list, entry);
    if (is_new)
        text_append(list, "%s", entry);
    free(entry);
    return is_new;
}

void coll_announce(enum coll_kind kind, const char *algorithm, const char *executor)
{
    if (!log_enabled(LOG_INFO))
        return;
    char *line = text_format("%s: algorithm %s, executor %s", coll_name(kind), algorithm, executor);
    if (add_to_list(&announced, line))
        log_info("%s", line);
    free(line);
}

static bool on_device(const struct coll_call *call)
{
    return (call->send.first.memory | call->recv.first.memory) != MEMORY_HOST;
}

static const char *host_executor_name(const struct coll_call *call, enum series series)
{
    if (series >= SERIES_CHECK)
        return NULL;
    if (series == SERIES_QUEUED)
        return "host (staged from a stream)";
    if (!on_device(call))
        return "host";
    return series == SERIES_BLOCKING ? "host (staged)"
                                     : "host (staged: calls with a request never run in kernels)";
}

/* Blocking calls send in order, so two of them may share a ticket. That leaves room to mix in the
 * call's terms, and then the messages of ranks that disagree on those never meet. */
static uint64_t ticket_of(const struct account *account, enum series series, uint64_t number)
{
    if (series == SERIES_BLOCKING)
        number += (account_terms(account) << 1 | account->irregular) * UINT64_C(0x9e3779b1);
    return number * SERIES + series;
}

static inline enum status request_on_host(const struct coll_call *call, enum series series,
                                          uint64_t number, const struct account *account,
                                          bool started, struct request **request)
{
    static const struct account none = {.number = UINT64_MAX};
    struct coll_state *state = call->team->coll;
    struct host_call host_call = {.call = call,
                                  .shape = state->shape,
                                  .own_group = state->own_group ? state->own_group : call->team,
                                  .ticket = ticket_of(account ? account : &none, series, number),
                                  .account = account ? account : &none,
                                  .role = !account                ? WATCH_SILENT
                                          : series < SERIES_CHECK ? WATCH_RUN
                                                                  : WATCH_PRELUDE,
                                  .executor = host_executor_name(call, series)};
    return host_request(&host_call, !started, request);
}

static enum status run_on_host(const struct coll_call *call, enum series series, uint64_t number,
                               const struct account *account)
{
    struct request *request;
    TRY(request_on_host(call, series, number, account, true, &request));
    return request_finish(request);
}

/* Starts a call that prepares the program's latest. */
static enum status start_prelude(const struct coll_call *call, enum series series,
                                 struct request **request)
{
    struct coll_state *state = state_of(call->team);
    return request_on_host(call, series, state->calls[series]++,
                           account_find(call->team->context, state->accounts - 1), true, request);
}

static enum status exchange_statements(const struct coll_call *call, struct request **request)
{
    return start_prelude(call, SERIES_CHECK, request);
}

enum status coll_run_on_host(const struct coll_call *call)
{
    struct request *request;
    TRY(start_prelude(call, SERIES_INTERNAL, &request));
    return request_finish(request);
}

uint64_t coll_count_blocking_call(struct team *team)
{
    return state_of(team)->calls[SERIES_BLOCKING]++;
}

struct queue **coll_queue_of(struct team *team)
{
    return &state_of(team)->queue;
}

struct account coll_count_queued(const struct coll_call *call)
{
    return account_open(call, COLL_QUEUED, state_of(call->team)->accounts++, BY_SCHEDULE);
}

enum status coll_start_queued(const struct coll_call *call, uint64_t number,
                              struct request **request)
{
    return request_on_host(call, SERIES_QUEUED, number, NULL, true, request);
}

static COLD enum status check_now(const struct coll_call *call, const struct account *account)
{
    struct request *request;
    TRY(check_start(call, account, exchange_statements, NULL, &request));
    return request_finish(request);
}

enum status coll_start(const struct coll_call *call, struct request **request)
{
    struct coll_state *state = state_of(call->team);
    uint64_t number = state->calls[SERIES_NONBLOCKING]++;
    struct account account = account_open(call, COLL_NONBLOCKING, state->accounts++, BY_SCHEDULE);
    TRY(request_on_host(call, SERIES_NONBLOCKING, number, &account, !params.check, request));
    return params.check ? check_start(call, &account, exchange_statements, *request, request) : OK;
}

enum status coll_prepare(const struct coll_call *call, struct request **request)
{
    struct coll_state *state = state_of(call->team);
    uint64_t number = state->calls[SERIES_PERSISTENT]++;
    struct account account = account_open(call, COLL_PERSISTENT, state->accounts++, BY_SCHEDULE);
    TRY(request_on_host(call, SERIES_PERSISTENT, number, &account, false, request));
    enum status status = params.check ? check_now(call, &account) : OK;
    if (status != OK)
        request_free(*request);
    return status;
}

/* The direct path */

static enum status gather_bytes(struct team *team, const void *mine, void *all, size_t bytes)
{
    return coll_run_on_host(&(struct coll_call){.kind = COLL_ALLGATHER,
                                                .team = team,
                                                .send.first = buffer_of_bytes(mine, bytes),
                                                .recv.first = buffer_of_bytes(all, bytes)});
}

static bool has_algorithm(enum coll_kind kind, const char *name)
{
    for (const struct algorithm *each = algorithms_for(kind); each->name; each++)
        if (!(each->traits & ALGORITHM_INTER) && !strcmp(each->name, name))
            return true;
    return false;
}

static bool is_for_direct(const struct coll_state *state, const struct coll_call *call)
{
    return (state->circle || state->may_join) && direct_serves(call) &&
           !(*params.coll_algorithm && has_algorithm(call->kind, params.coll_algorithm));
}

/* For a call that is_for_direct. Collective, the first time. */
static bool goes_direct(struct coll_state *state, const struct coll_call *call)
{
    if (state->direct_kinds >> call->kind & 1)
        return true;
    if (state->may_join) {
        state->may_join = false;
        state->circle = direct_join(call->team, gather_bytes);
    }
    if (!state->circle) {
        if (team_check(call->team) == OK) /* or else the call is about to fail */
            log_info("a communicator's collectives use messages instead of the direct path: a rank "
                     "has no room for more communicators in its shared memory; free those not in "
                     "use");
        return false;
    }
    if (!params.check && !meter) /* a kind that is set here skips dispatch */
        state->direct_kinds |= 1U << call->kind;
    coll_announce(call->kind, DIRECT, "shared memory");
    return true;
}

static enum status run_direct(struct circle *circle, const struct coll_call *call,
                              uint64_t signature)
{
    METER(meets, call);
    TRY(direct_run(circle, call, signature));
    coll_finish_average(call, &call->recv.first);
    return OK;
}

static enum status reduce_staged(struct circle *circle, struct coll_call call, uint64_t signature)
{
    struct staging *input = NULL, *output = NULL;
    int blocks = call.kind == COLL_REDUCE_SCATTER ? call.team->size : 1;
    enum status status = OK;
    if (call.send.first.memory == MEMORY_DEVICE)
        status = staging_new(&call.send, blocks, false, &input);
    if (status == OK && call.recv.first.memory == MEMORY_DEVICE)
        status = staging_new(&call.recv, 1, false, &output);
    if (status == OK) {
        call.in_place = false;
        staging_load(input);
        status = run_direct(circle, &call, signature);
        staging_store(output);
    }
    staging_free(input);
    staging_free(output);
    return status;
}

static enum status run_blocking(struct coll_state *state, const struct coll_call *call,
                                struct account *account)
{
    /* A vote for the kernel is refused if its call has begun, so that is only after the check. */
    enum status checked = unlikely(params.check) ? check_now(call, account) : OK;
    uint64_t number = state->calls[SERIES_BLOCKING]++;
    state->had_root |= coll_has_root(call->kind);
    TRY(checked);
    METER(joins, call);
    if (device_executor && unlikely(on_device(call))) {
        bool served = false;
        enum status status = device_executor->run(call, account, number, &served);
        if (served)
            METER(ran_kernel, call);
        if (served || status != OK)
            return status;
    }
    if (device_executor && unlikely(executor_questions))
        device_executor->answer();
    if (unlikely(account->tentative))
        account_confirm(account);
    if (!account->direct || !goes_direct(state, call))
        return run_on_host(call, SERIES_BLOCKING, number, account);
    if (on_device(call) && coll_reduces(call->kind))
        return reduce_staged(state->circle, *call, account_signature(account));
    return run_direct(state->circle, call, account_signature(account));
}

static __attribute__((noinline)) enum status dispatch(const struct coll_call *call)
{
    if (call->team->size == 1 && !team_is_inter(call->team))
        TRY(team_check(call->team)); /* it has no message that could find the team revoked */
    struct coll_state *state = state_of(call->team);
    unsigned how = (is_for_direct(state, call) ? BY_DIRECT : BY_SCHEDULE) |
                   (params.check || on_device(call) ? TENTATIVELY : 0);
    struct watch watch = {.team = call->team,
                          .account = account_open(call, COLL_BLOCKING, state->accounts++, how)};
    mismatch_watch(&watch);
    enum status status = run_blocking(state, call, &watch.account);
    mismatch_unwatch(&watch);
    return status;
}

enum status coll_run(const struct coll_call *call)
{
    struct coll_state *state = call->team->coll;
    if (unlikely(!state || !(state->direct_kinds >> call->kind & 1) || executor_questions ||
                 on_device(call) || coll_averages(call) || !direct_serves(call)))
        return dispatch(call);
    state->calls[SERIES_BLOCKING]++;
    return direct_run(state->circle, call, account_open_direct(call, state->accounts++));
}

/* Start-up */

static enum status check_algorithm_name(const char *name)
{
    if (!*name || !strcmp(name, DIRECT))
        return OK;
    for (enum coll_kind kind = 0; kind < COLL_KINDS; kind++)
        if (has_algorithm(kind, name))
            return OK;
    char *names = NULL;
    for (enum coll_kind kind = 0; kind < COLL_KINDS; kind++)
        for (const struct algorithm *each = algorithms_for(kind); each->name; each++)
            add_to_list(&names, each->name);
    status_record("PLAIT_COLL_ALGORITHM is \"%s\", but must be one of%s %s", name, names, DIRECT);
    free(names);
    return ERR_ARG;
}

enum status coll_init(void)
{
    if (running)
        return OK;
    TRY(check_algorithm_name(params.coll_algorithm));
    running = true;
    run_init();
    return device_executor ? device_executor->init() : OK;
}

void coll_finalize(void)
{
    if (strangers_are_welcome())
        return;
    running = false;
    if (device_executor)
        device_executor->finalize();
    host_forget(NULL);
    shapes_empty();
    scratch_empty();
    pool_empty(&state_pool);
    free(announced);
    announced = NULL;
}
