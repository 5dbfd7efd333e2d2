/* Running the kernel on a station that is ready. */
#include "coll/cuda/station.h"

/* A kernel under way. */
struct flight {
    struct station *station;
    struct launch_shape shape;
    int proxy_count;
    struct proxy *proxies[KERNEL_MAX_LINKS];
};

static enum status bind_links(struct flight *flight, const struct team *team,
                              struct program *program)
{
    struct kernel_work *work = &program->work;
    work->proxied_links = 0;
    for (unsigned i = 0; i < program->work.link_count; i++) {
        const struct link *link =
            station_link(flight->station, roster_peer(team->members, program->neighbours[i]));
        TRY(link_ends(link, &work->links[i]));
        if (link->proxy) {
            work->proxied_links |= 1U << i;
            flight->proxies[flight->proxy_count++] = link->proxy;
        }
    }
    return OK;
}

static enum status launch(struct flight *flight, const struct team *team, struct program *program,
                          size_t bytes, const struct device_plan *plan)
{
    const struct station *station = flight->station;
    program->work.abort_flag = station->abort_flag_on_device;
    program->work.scratch = station->scratch;
    TRY(bind_links(flight, team, program));
    flight->shape = program_cut(program, bytes, plan);
    CUdeviceptr several = 0;
    void *arguments[] = {&program->work, &several};
    TRY(gpu_follow_default_stream(station->context, station->stream));
    return DRIVER(cuLaunchKernel, station->kernel, flight->shape.blocks, 1, 1,
                  flight->shape.threads, 1, 1, 0, station->stream, arguments, NULL);
}

static CUresult query(const struct station *station)
{
    CUresult result = driver.cuCtxPushCurrent(station->context->handle);
    if (result != CUDA_SUCCESS)
        return result;
    result = driver.cuStreamQuery(station->stream);
    gpu_leave();
    return result;
}

/* Nothing would wake a sleeping process when the kernel ends. */
static void stay_awake(struct task *task)
{
    progress_schedule(task);
}

static enum status pump(const struct flight *flight, bool *sending)
{
    *sending = false;
    for (int i = 0; i < flight->proxy_count; i++)
        TRY(proxy_pump(flight->proxies[i], flight->shape.blocks, sending));
    return OK;
}

static enum status await_end(const struct flight *flight, const struct ballot *ballot)
{
    struct task awake = {LIST_INIT(awake.link), stay_awake};
    progress_schedule(&awake);
    enum status status = OK;
    CUresult result = CUDA_ERROR_NOT_READY;
    for (struct waiter waiter = {0};; progress_wait(&waiter)) {
        /* In this order, the last pump sees all that the kernel has filled. */
        if (result == CUDA_ERROR_NOT_READY)
            result = query(flight->station);
        bool sending = false;
        if (status == OK)
            status = pump(flight, &sending);
        bool gives_up = status != OK || ballot->aborted_by != NOBODY;
        if (gives_up)
            *flight->station->abort_flag = 1;
        if (result != CUDA_ERROR_NOT_READY && (result != CUDA_SUCCESS || gives_up || !sending))
            break;
    }
    list_remove(&awake.link);
    return status != OK ? status : driver_status("the kernel", result);
}

enum status station_run(struct station *station, struct ballot *ballot, struct program *program,
                        size_t bytes, const struct device_plan *plan)
{
    struct flight flight = {.station = station};
    enum status status = gpu_enter(station->context);
    if (status == OK) {
        status = launch(&flight, ballot->team, program, bytes, plan);
        gpu_leave();
    }
    if (status == OK)
        status = await_end(&flight, ballot);
    if (status != OK)
        ballot_abort(ballot);
    else if (ballot->aborted_by != NOBODY)
        status = fail(ERR_OTHER, "the kernel failed on the GPU of rank %d", ballot->aborted_by);
    station->broken = status != OK;
    return status;
}
