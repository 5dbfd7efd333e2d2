/* Registrations for events. Where the runtime's lock is in use, a callback runs under it: so events
 * stay in order, but the callback may call only MPI_T. Elsewhere it may call anything. */
#include "base/callers.h"
#include "base/list.h"
#include "base/memory.h"
#include "mpi/bodies.h"
#include "mpi/tool/events.h"
#include "mpi/tool/tool.h"
#include "mpi/tool/watch.h"

static const MPI_T_cb_safety safeties[] = {MPI_T_CB_REQUIRE_NONE, MPI_T_CB_REQUIRE_MPI_RESTRICTED,
                                           MPI_T_CB_REQUIRE_THREAD_SAFE,
                                           MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE};

struct listener {
    struct list link;
    MPI_T_event_registration handle;
    const struct event_type *type;
    uint64_t context;
    struct callback {
        MPI_T_event_cb_function *function;
        void *user_data;
    } callbacks[COUNT_OF(safeties)];
    MPI_T_event_dropped_cb_function *on_dropped;
    MPI_Count dropped;

    bool freed; /* it stays in the list while callbacks run */
    MPI_T_event_free_cb_function *on_free;
    void *free_data;
};

static struct list listeners = LIST_INIT(listeners);
static bool calling_back;
static _Thread_local const struct event *current;

static struct listener *find(MPI_T_event_registration handle)
{
    return handle_find(HANDLE_LISTENER, (uintptr_t)handle);
}

/* The least demanding callback that is safe enough, or NULL. */
static const struct callback *choose(const struct listener *listener, MPI_T_cb_safety needed)
{
    for (size_t i = 0; i < COUNT_OF(safeties); i++)
        if (safeties[i] >= needed && listener->callbacks[i].function)
            return &listener->callbacks[i];
    return NULL;
}

static void report_dropped(struct listener *listener, MPI_T_cb_safety safety)
{
    const struct callback *callback = choose(listener, safety);
    if (!callback)
        callback = choose(listener, MPI_T_CB_REQUIRE_NONE);
    MPI_Count count = listener->dropped;
    listener->dropped = 0;
    if (count && listener->on_dropped)
        listener->on_dropped(count, listener->handle, SOURCE_CALLS, callers.safety(safety),
                             callback ? callback->user_data : NULL);
}

static struct listener *first_freed(void)
{
    LIST_FOR_EACH (link, &listeners)
        if (CONTAINER_OF(link, struct listener, link)->freed)
            return CONTAINER_OF(link, struct listener, link);
    return NULL;
}

/* A callback for one may free another. */
static void sweep(MPI_T_cb_safety safety)
{
    for (struct listener *listener; (listener = first_freed()); free(listener)) {
        list_remove(&listener->link);
        watch_count_user(-1);
        report_dropped(listener, safety);
        if (listener->on_free)
            listener->on_free(listener->handle, callers.safety(safety), listener->free_data);
    }
}

static bool wants(const struct listener *listener, const struct event *event)
{
    const struct event_type *type = listener->type;
    return !listener->freed && choose(listener, MPI_T_CB_REQUIRE_NONE) &&
           type->returned == event->returned &&
           (!type->on_comm || (event->on_comm && event->data.context == listener->context));
}

static void deliver(struct listener *listener, const struct event *event, MPI_T_cb_safety safety)
{
    if (choose(listener, safety))
        report_dropped(listener, safety);
    const struct callback *callback = choose(listener, safety);
    if (callback && !listener->freed)
        callback->function((MPI_T_event_instance)event, listener->handle, callers.safety(safety),
                           callback->user_data);
    else
        listener->dropped++;
}

/* The calls that a callback makes are not events: they would never end. */
void listeners_tell(const struct event *event)
{
    if (calling_back || !event->data.function)
        return;
    bool locked = lock_enabled;
    MPI_T_cb_safety safety = locked ? MPI_T_CB_REQUIRE_MPI_RESTRICTED : MPI_T_CB_REQUIRE_NONE;
    if (locked)
        tool_borrow_lock();
    calling_back = true;
    current = event;
    LIST_FOR_EACH (link, &listeners) {
        struct listener *listener = CONTAINER_OF(link, struct listener, link);
        if (wants(listener, event))
            deliver(listener, event, safety);
    }
    current = NULL;
    sweep(safety);
    calling_back = false;
    if (locked)
        tool_return_lock();
    else
        runtime_lock(); /* in case a callback's call has turned it on */
}

const struct event *listeners_find_event(MPI_T_event_instance instance)
{
    return (const struct event *)instance == current ? current : NULL;
}

int mpi_t_event_handle_alloc(int event_index, void *obj_handle, MPI_Info info,
                             MPI_T_event_registration *event_registration)
{
    const struct event_type *type = event_type_at(event_index);
    if (!type)
        return MPI_T_ERR_INVALID_INDEX;
    const struct comm *comm = type->on_comm ? tool_find_comm(obj_handle) : NULL;
    if (!event_registration || (type->on_comm && !comm) || tool_take_hints(info))
        return MPI_T_ERR_INVALID;
    struct listener *listener = memory_new(1, sizeof *listener);
    listener->handle = (MPI_T_event_registration)handle_new(HANDLE_LISTENER, listener);
    listener->type = type;
    listener->context = comm ? comm->team.context : 0;
    list_append(&listeners, &listener->link);
    watch_count_user(1);
    *event_registration = listener->handle;
    return MPI_SUCCESS;
}

static void release(uintptr_t handle)
{
    find((MPI_T_event_registration)handle)->freed = true;
    handle_free(handle);
    if (!calling_back)
        sweep(MPI_T_CB_REQUIRE_MPI_RESTRICTED);
}

int mpi_t_event_handle_free(MPI_T_event_registration event_registration, void *user_data,
                            MPI_T_event_free_cb_function *free_cb_function)
{
    struct listener *listener = find(event_registration);
    if (!listener)
        return MPI_T_ERR_INVALID_HANDLE;
    listener->on_free = free_cb_function;
    listener->free_data = user_data;
    release((uintptr_t)event_registration);
    return MPI_SUCCESS;
}

void listeners_close(void)
{
    tool_release_all(HANDLE_LISTENER, release);
}

static int find_callback(MPI_T_event_registration handle, MPI_T_cb_safety safety,
                         struct callback **callback)
{
    struct listener *listener = find(handle);
    if (!listener)
        return MPI_T_ERR_INVALID_HANDLE;
    for (size_t i = 0; i < COUNT_OF(safeties); i++) {
        *callback = &listener->callbacks[i];
        if (safeties[i] == safety)
            return MPI_SUCCESS;
    }
    return MPI_T_ERR_INVALID;
}

int mpi_t_event_register_callback(MPI_T_event_registration event_registration,
                                  MPI_T_cb_safety cb_safety, MPI_Info info, void *user_data,
                                  MPI_T_event_cb_function *event_cb_function)
{
    struct callback *callback;
    int code = find_callback(event_registration, cb_safety, &callback);
    if (!code)
        code = tool_take_hints(info);
    if (!code)
        *callback = (struct callback){event_cb_function, user_data};
    return code;
}

int mpi_t_event_set_dropped_handler(MPI_T_event_registration event_registration,
                                    MPI_T_event_dropped_cb_function *dropped_cb_function)
{
    struct listener *listener = find(event_registration);
    if (!listener)
        return MPI_T_ERR_INVALID_HANDLE;
    listener->on_dropped = dropped_cb_function;
    return MPI_SUCCESS;
}

int mpi_t_event_handle_set_info(MPI_T_event_registration event_registration, MPI_Info info)
{
    return find(event_registration) ? tool_take_hints(info) : MPI_T_ERR_INVALID_HANDLE;
}

int mpi_t_event_handle_get_info(MPI_T_event_registration event_registration, MPI_Info *info_used)
{
    return find(event_registration) ? tool_give_hints(info_used) : MPI_T_ERR_INVALID_HANDLE;
}

int mpi_t_event_callback_set_info(MPI_T_event_registration event_registration,
                                  MPI_T_cb_safety cb_safety, MPI_Info info)
{
    struct callback *callback;
    int code = find_callback(event_registration, cb_safety, &callback);
    return code ? code : tool_take_hints(info);
}

int mpi_t_event_callback_get_info(MPI_T_event_registration event_registration,
                                  MPI_T_cb_safety cb_safety, MPI_Info *info_used)
{
    struct callback *callback;
    int code = find_callback(event_registration, cb_safety, &callback);
    return code ? code : tool_give_hints(info_used);
}
