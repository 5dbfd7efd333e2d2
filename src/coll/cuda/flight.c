/* Running the kernel on a station that is ready. */
#include "base/memory.h"
#include "coll/cuda/station.h"
#include "coll/executor.h"
#include "gpu/kit.h"
#include "pml/failure.h"

static uint64_t address_of(const struct buffer *buffer)
{
    return buffer->type ? (uintptr_t)buffer_start(buffer) : 0;
}

void flight_plan(struct flight *flight, const struct station *station, const struct coll_call *call,
                 const struct intent *intent, const struct program *program,
                 const struct device_plan *plan)
{
    coll_announce(call->kind, plan->algorithm->name,
                  plan->protocol == PROTOCOL_BULK ? "cuda (bulk)" : "cuda (flagged)");
    struct kernel_work *work = &flight->work;
    *work = program->work;
    work->input = address_of(&call->send.first);
    work->output = address_of(&call->recv.first);
    work->number = intent->number;
    work->operation = intent->operation;
    work->divisor = intent->divisor;
    work->abort_flag = station->abort_flag.device;
    work->scratch = station->scratch;
    program_scale(work, call->op);
    flight->crew.count = 0;
    for (unsigned i = 0; i < work->link_count; i++) {
        const struct gpu_link *link =
            station_link(station, roster_peer(call->team->members, program->neighbours[i]),
                         program->neighbours[i]);
        work->links[i] = link->ends;
        if (link->proxy) {
            work->proxied_links |= 1U << i;
            flight->crew.proxies[flight->crew.count++] = link->proxy;
        }
    }
    flight->shape = program_cut(program, work, intent->bytes, plan);
    flight->crew.channels = flight->shape.blocks;
}

enum status flight_launch(struct flight *flight, const struct gpu_context *context, CUstream stream)
{
    CUdeviceptr several = 0;
    return DRIVER(cuLaunchKernel, context->kit->run_passes, flight->shape.blocks, 1, 1,
                  flight->shape.threads, 1, 1, 0, stream, (void *[]){&flight->work, &several},
                  NULL);
}

enum status crew_pump(const struct crew *crew, bool *sending)
{
    *sending = false;
    for (int i = 0; i < crew->count; i++)
        TRY(proxy_pump(crew->proxies[i], crew->channels, sending));
    return OK;
}

static enum status launch(struct flight *flight, const struct station *station)
{
    GPU_ENTER(station->context);
    TRY(gpu_follow_default_stream(station->context, station->stream));
    return flight_launch(flight, station->context, station->stream);
}

static enum status query(const struct station *station, bool *ended)
{
    *ended = true;
    GPU_ENTER(station->context);
    CUresult result = driver.cuStreamQuery(station->stream);
    *ended = result != CUDA_ERROR_NOT_READY;
    return *ended ? driver_status("the kernel", result) : OK;
}

/* Nothing would wake a sleeping process when the kernel ends. */
static void stay_awake(struct task *task)
{
    progress_schedule(task);
}

/* In this order, the last pump sees all that the kernel has filled. */
static enum status tend(const struct flight *flight, const struct station *station,
                        struct ballot *ballot, bool *ended, bool *sending)
{
    if (!*ended)
        TRY(query(station, ended));
    TRY(crew_pump(&flight->crew, sending));
    if (ballot->aborted_by != NOBODY)
        return fail(ERR_OTHER, "the kernel failed on the GPU of rank %d", ballot->aborted_by);
    return *ended && !*sending ? OK : team_check(ballot->team);
}

static enum status await_end(const struct flight *flight, struct station *station,
                             struct ballot *ballot)
{
    struct task awake = {LIST_INIT(awake.link), stay_awake};
    progress_schedule(&awake);
    enum status status;
    bool ended = false, sending;
    for (struct waiter waiter = {0};
         (status = tend(flight, station, ballot, &ended, &sending)) == OK && (!ended || sending);)
        progress_wait(&waiter);
    list_remove(&awake.link);
    return status;
}

/* The call may return only when the kernel has let go of the buffers. */
static enum status await_abort(const struct station *station)
{
    GPU_ENTER(station->context);
    return UNLOCKED(DRIVER(cuStreamSynchronize, station->stream));
}

enum status flight_run(struct flight *flight, struct station *station, struct ballot *ballot)
{
    station->flying = true;
    enum status status = launch(flight, station);
    if (status == OK)
        status = await_end(flight, station, ballot);
    if (status != OK) {
        char *cause = text_clone(status_message());
        station_abort(station);
        if (ballot->aborted_by == NOBODY && !status_is_of_failure(status)) /* all hear of that */
            ballot_abort(ballot);
        (void)await_abort(station);
        status_record("%s", cause);
        free(cause);
    }
    station->flying = false;
    return status;
}
