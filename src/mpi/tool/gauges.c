/* Sessions, and their handles of performance variables. Each handle is a gauge: it keeps its own
 * distance from the runtime's count, so that to start, stop or reset it disturbs no other. */
#include "base/clock.h"
#include "base/list.h"
#include "base/memory.h"
#include "mpi/bodies.h"
#include "mpi/tool/counters.h"
#include "mpi/tool/tool.h"
#include "mpi/tool/watch.h"

struct gauge {
    struct list link; /* in its session, which is just that list */
    const struct list *session;
    uintptr_t handle;
    const struct counter *counter;
    struct roster *ranks; /* retained, if the counter has a value for each */
    bool running;
    int count;
    uint64_t offsets[]; /* to add to the counter while running; otherwise the values themselves */
};

/* Whether the counter is there to be read. */
static bool is_accessible(const struct gauge *gauge)
{
    return !gauge->ranks || mpi_phase == PHASE_RUNNING;
}

static uint64_t moving_part(const struct gauge *gauge, int index)
{
    if (!gauge->running || !is_accessible(gauge))
        return 0;
    return gauge->ranks ? gauge->counter->read_peer(roster_peer(gauge->ranks, index))
                        : gauge->counter->read();
}

static void set_value(struct gauge *gauge, int index, uint64_t value)
{
    gauge->offsets[index] = value - moving_part(gauge, index);
}

static void set_running(struct gauge *gauge, bool running)
{
    if (gauge->running == running)
        return;
    if (gauge->counter->var_class == MPI_T_PVAR_CLASS_TIMER)
        watch_count_user(running ? 1 : -1);
    gauge->running = true;
    for (int i = 0; i < gauge->count; i++)
        gauge->offsets[i] += running ? -moving_part(gauge, i) : moving_part(gauge, i);
    gauge->running = running;
}

static void release_gauge(struct gauge *gauge)
{
    set_running(gauge, false);
    list_remove(&gauge->link);
    handle_free(gauge->handle);
    if (gauge->ranks)
        roster_release(gauge->ranks);
    free(gauge);
}

static void release_session(uintptr_t handle)
{
    struct list *session = handle_find(HANDLE_GAUGES, handle);
    LIST_FOR_EACH (link, session)
        release_gauge(CONTAINER_OF(link, struct gauge, link));
    free(session);
    handle_free(handle);
}

void gauges_close(void)
{
    tool_release_all(HANDLE_GAUGES, release_session);
}

int mpi_t_pvar_session_create(MPI_T_pvar_session *session)
{
    if (!session)
        return MPI_T_ERR_INVALID;
    struct list *gauges = memory_new(1, sizeof *gauges);
    list_init(gauges);
    *session = (MPI_T_pvar_session)handle_new(HANDLE_GAUGES, gauges);
    return MPI_SUCCESS;
}

int mpi_t_pvar_session_free(MPI_T_pvar_session *session)
{
    if (!session || !handle_find(HANDLE_GAUGES, (uintptr_t)*session))
        return MPI_T_ERR_INVALID_SESSION;
    release_session((uintptr_t)*session);
    *session = MPI_T_PVAR_SESSION_NULL;
    return MPI_SUCCESS;
}

int mpi_t_pvar_handle_alloc(MPI_T_pvar_session session, int pvar_index, void *obj_handle,
                            MPI_T_pvar_handle *handle, int *count)
{
    struct list *gauges = handle_find(HANDLE_GAUGES, (uintptr_t)session);
    const struct counter *counter = counter_at(pvar_index);
    if (!gauges)
        return MPI_T_ERR_INVALID_SESSION;
    if (!counter)
        return MPI_T_ERR_INVALID_INDEX;
    const struct comm *comm = counter->read_peer ? tool_find_comm(obj_handle) : NULL;
    if (!handle || !count || (counter->read_peer && !comm))
        return MPI_T_ERR_INVALID;

    *count = comm ? comm->team.partners->size : 1;
    struct gauge *gauge = memory_new(1, sizeof *gauge + *count * sizeof *gauge->offsets);
    *gauge = (struct gauge){.session = gauges,
                            .handle = handle_new(HANDLE_GAUGE, gauge),
                            .counter = counter,
                            .ranks = comm ? roster_retain(comm->team.partners) : NULL,
                            .running = !counter_accumulates(counter),
                            .count = *count};
    list_append(gauges, &gauge->link);
    *handle = (MPI_T_pvar_handle)gauge->handle;
    return MPI_SUCCESS;
}

static int find(MPI_T_pvar_session session, MPI_T_pvar_handle handle, struct gauge **gauge)
{
    const struct list *gauges = handle_find(HANDLE_GAUGES, (uintptr_t)session);
    if (!gauges)
        return MPI_T_ERR_INVALID_SESSION;
    *gauge = handle_find(HANDLE_GAUGE, (uintptr_t)handle);
    return *gauge && (*gauge)->session == gauges ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE;
}

static int find_accessible(MPI_T_pvar_session session, MPI_T_pvar_handle handle,
                           struct gauge **gauge)
{
    int code = find(session, handle, gauge);
    return code || is_accessible(*gauge) ? code : MPI_T_ERR_NOT_ACCESSIBLE;
}

int mpi_t_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle *handle)
{
    struct gauge *gauge;
    int code = handle ? find(session, *handle, &gauge) : MPI_T_ERR_INVALID_HANDLE;
    if (code)
        return code;
    release_gauge(gauge);
    *handle = MPI_T_PVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

/* Acts on one gauge that accumulates, or on all such. For another gauge, returns `refusal`. */
static int apply(MPI_T_pvar_session session, MPI_T_pvar_handle handle,
                 void (*act)(struct gauge *gauge), int refusal)
{
    struct list *gauges = handle_find(HANDLE_GAUGES, (uintptr_t)session);
    struct gauge *gauge;
    if (gauges && handle == MPI_T_PVAR_ALL_HANDLES) {
        LIST_FOR_EACH (link, gauges) {
            gauge = CONTAINER_OF(link, struct gauge, link);
            if (counter_accumulates(gauge->counter))
                act(gauge);
        }
        return MPI_SUCCESS;
    }
    int code = find_accessible(session, handle, &gauge);
    if (code)
        return code;
    if (!counter_accumulates(gauge->counter))
        return refusal;
    act(gauge);
    return MPI_SUCCESS;
}

static void start(struct gauge *gauge)
{
    set_running(gauge, true);
}

static void stop(struct gauge *gauge)
{
    set_running(gauge, false);
}

static void reset(struct gauge *gauge)
{
    for (int i = 0; i < gauge->count; i++)
        set_value(gauge, i, 0);
}

int mpi_t_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return apply(session, handle, start, MPI_T_ERR_PVAR_NO_STARTSTOP);
}

int mpi_t_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return apply(session, handle, stop, MPI_T_ERR_PVAR_NO_STARTSTOP);
}

int mpi_t_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return apply(session, handle, reset, MPI_T_ERR_PVAR_NO_WRITE);
}

static int read_values(const struct gauge *gauge, void *buf)
{
    if (!buf)
        return MPI_T_ERR_INVALID;
    for (int i = 0; i < gauge->count; i++) {
        uint64_t value = gauge->offsets[i] + moving_part(gauge, i);
        if (gauge->counter->datatype == MPI_DOUBLE)
            ((double *)buf)[i] = (double)value / SECOND;
        else if (gauge->counter->datatype == MPI_UNSIGNED_LONG_LONG)
            ((unsigned long long *)buf)[i] = value;
        else
            ((unsigned *)buf)[i] = (unsigned)value;
    }
    return MPI_SUCCESS;
}

int mpi_t_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
{
    struct gauge *gauge;
    int code = find_accessible(session, handle, &gauge);
    return code ? code : read_values(gauge, buf);
}

int mpi_t_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf)
{
    struct gauge *gauge;
    int code = find_accessible(session, handle, &gauge);
    if (code)
        return code;
    if (!counter_accumulates(gauge->counter))
        return MPI_T_ERR_PVAR_NO_WRITE;
    code = read_values(gauge, buf);
    if (!code)
        reset(gauge);
    return code;
}

int mpi_t_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *buf)
{
    struct gauge *gauge;
    int code = find_accessible(session, handle, &gauge);
    if (code)
        return code;
    if (!counter_accumulates(gauge->counter))
        return MPI_T_ERR_PVAR_NO_WRITE;
    if (!buf)
        return MPI_T_ERR_INVALID;
    for (int i = 0; i < gauge->count; i++) {
        if (gauge->counter->datatype == MPI_DOUBLE) {
            double nanoseconds = ((const double *)buf)[i] * SECOND;
            if (!(nanoseconds >= 0 && nanoseconds < 0x1p63))
                return MPI_T_ERR_INVALID;
            set_value(gauge, i, (uint64_t)nanoseconds);
        } else if (gauge->counter->datatype == MPI_UNSIGNED_LONG_LONG) {
            set_value(gauge, i, ((const unsigned long long *)buf)[i]);
        } else {
            set_value(gauge, i, ((const unsigned *)buf)[i]);
        }
    }
    return MPI_SUCCESS;
}
