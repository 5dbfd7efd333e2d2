#include "mpi/tool/watch.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "mpi/bodies.h"
#include "mpi/tool/events.h"
#include "mpi/tool/tool.h"

/* A call that has not returned. */
struct stay {
    struct stay *outer;
    struct event_data data;
    bool on_comm;
    int64_t began;
};

static _Thread_local struct stay *innermost;
static int users, stays; /* of all threads */
static uint64_t time_in_calls;

static int compare_names(const void *name, const void *function)
{
    return strncmp(name, function, sizeof((struct call *)0)->name);
}

int watch_function_of(const struct call *call)
{
    const char *found = bsearch(call->name, tool_function_names, tool_function_count,
                                FUNCTION_NAME_BYTES, compare_names);
    return found ? (int)((found - (const char *)tool_function_names) / FUNCTION_NAME_BYTES) : 0;
}

uint64_t watch_time_in_calls(void)
{
    return time_in_calls;
}

static MPI_Count bytes_of(const struct call *call)
{
    if (!(call->traits & CALL_COUNTED))
        return MPI_UNDEFINED;
    const struct datatype *type = handle_find(HANDLE_DATATYPE, handle_from_index(call->type));
    MPI_Count bytes;
    if (!type || call->count < 0 || __builtin_mul_overflow(call->count, type->size, &bytes))
        return MPI_UNDEFINED;
    return bytes;
}

static void enter(const struct call *call);
static void leave(void);
static struct call_observer observer = {.enter = enter, .leave = leave};

/* It goes on until the calls that it saw begin have ended. */
static void watch_as_needed(void)
{
    static bool watching;
    bool needed = users || stays;
    if (needed && !watching)
        call_observe(&observer);
    else if (watching && !needed)
        call_stop_observing(&observer);
    watching = needed;
}

void watch_count_user(int change)
{
    users += change;
    watch_as_needed();
}

static void enter(const struct call *call)
{
    struct stay *stay = memory_new(1, sizeof *stay);
    stay->outer = innermost;
    stay->on_comm = call->traits & CALL_ON_TEAM;
    stay->data = (struct event_data){
        .context = stay->on_comm ? call->context : ULLONG_MAX,
        .bytes = bytes_of(call),
        .function = watch_function_of(call),
        .peer = call->traits & (CALL_TO | CALL_FROM | CALL_ROOT) ? call->peer : MPI_UNDEFINED,
        .tag = call->traits & CALL_TAGGED ? call->tag : MPI_UNDEFINED};
    innermost = stay;
    stays++;
    listeners_tell(&(struct event){stay->data, clock_now(), stay->on_comm, .returned = false});
    stay->began = clock_now();
}

static void leave(void)
{
    struct stay *stay = innermost;
    if (!stay)
        return;
    int64_t now = clock_now();
    if (!stay->outer)
        time_in_calls += now - stay->began;
    listeners_tell(&(struct event){stay->data, now, stay->on_comm, .returned = true});
    innermost = stay->outer;
    free(stay);
    stays--;
    watch_as_needed();
}
