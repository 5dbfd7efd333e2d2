/* The device executor: decides whether a blocking call runs in the kernel. */
#include "coll/executor.h"

#include <inttypes.h>

#include "base/param.h"
#include "coll/cuda/queue.h"
#include "coll/cuda/station.h"
#include "pml/failure.h"

enum { MAX_CHANNELS = 64, MAX_SLOT_BYTES = 4 * MiB };

/* A call that this rank could run in the kernel. */
struct attempt {
    const struct coll_call *call;
    const struct account *account;
    struct gpu_context *context;
    struct proposal proposal;
    struct survey *survey; /* NULL until it is taken; and so are the next two */
    struct device_plan plan;
    struct program *program;
};

/* Two processes make the blocking calls that they share in the same order, so all teams can use the
 * same links. */
static struct station station;
static bool busy;

static enum status check_buffer(const struct buffer *buffer, struct attempt *attempt)
{
    if (!buffer->type)
        return OK;
    if (buffer->memory == MEMORY_HOST)
        return decline("one of this rank's buffers is in host memory");
    struct gpu_context *context;
    TRY(gpu_context_at(buffer_start(buffer), &context));
    if (attempt->context && attempt->context != context)
        return decline("its two buffers belong to different CUDA contexts");
    attempt->context = context;
    return OK;
}

static enum status check_station(const struct attempt *attempt)
{
    if (busy)
        return decline("another thread is in a collective on device memory");
    if (station.broken)
        return decline("an earlier kernel failed");
    if (station.context && station.context != attempt->context)
        return decline("the kernel is set up in another CUDA context than that of the buffers");
    return OK;
}

static enum status make_plan(struct attempt *attempt)
{
    TRY(survey_check_gpus(attempt->survey));
    return survey_plan(attempt->survey, attempt->call, attempt->proposal.intent.bytes,
                       program_can_run, &attempt->plan, &attempt->program);
}

/* Fails, with the reason, if this rank cannot run the call in the kernel. */
static enum status prepare(struct attempt *attempt)
{
    const struct coll_call *call = attempt->call;
    TRY(intent_of(call, attempt->account, &attempt->proposal.intent));
    TRY(check_buffer(&call->send.first, attempt));
    TRY(check_buffer(&call->recv.first, attempt));
    TRY(check_station(attempt));
    attempt->proposal.restarts = station.restarts;
    attempt->survey = survey_find(call->team, attempt->context);
    /* If the plan fails, the vote is still held: another rank may have moved to another GPU. */
    attempt->proposal.surveyed = attempt->survey != NULL;
    if (attempt->survey && make_plan(attempt) == OK)
        attempt->proposal.ready =
            station_is_ready(&station, attempt->survey, station_needs(attempt->program));
    return OK;
}

/* `ballot` holds the proposals. */
static enum status make_links(const struct attempt *attempt, struct ballot *ballot)
{
    const struct survey *survey = attempt->survey;
    unsigned restarts[PROGRAM_MAX_RANKS];
    for (int rank = 0; rank < survey->size; rank++) {
        restarts[rank] = ballot->votes[rank].proposal.restarts;
        station_drop_stale(&station, survey->peers[rank], restarts[rank]);
    }
    gpu_links_reap(false);
    enum status status = station_connect(&station, attempt->context, ballot, survey,
                                         station_needs(attempt->program));
    for (int rank = 0; rank < survey->size; rank++)
        if (station_link(&station, survey->peers[rank], rank))
            station_link(&station, survey->peers[rank], rank)->peer_restarts = restarts[rank];
    if (status == OK)
        gpu_links_reap(false); /* the other ranks let go of ours before they voted */
    return status;
}

/* All ranks with a ballot come to the same answer. */
static enum status agree(struct attempt *attempt, struct ballot *ballot)
{
    for (int rank = 0; rank < ballot->team->size; rank++)
        ballot->votes[rank] = (struct vote){.yes = true, .proposal = attempt->proposal};
    TRY(ballot_round(ballot));
    bool surveyed = true, ready = true;
    for (int rank = 0; rank < ballot->team->size; rank++) {
        const struct proposal *proposal = &ballot->votes[rank].proposal;
        TRY(intents_compare(&ballot->votes[0].proposal.intent, 0, &proposal->intent, rank));
        surveyed &= proposal->surveyed;
        ready &= proposal->ready;
    }
    if (ready)
        return OK;
    if (!surveyed) {
        survey_release(attempt->survey);
        attempt->survey = NULL;
        TRY(survey_take(ballot->team, attempt->context, &attempt->survey));
    }
    TRY(make_plan(attempt));
    return make_links(attempt, ballot);
}

static enum status vote_and_run(struct attempt *attempt, struct ballot *ballot)
{
    TRY(agree(attempt, ballot));
    struct flight flight;
    flight_plan(&flight, &station, attempt->call, &attempt->proposal.intent, attempt->program,
                &attempt->plan);
    return flight_run(&flight, &station, ballot);
}

static enum status try_kernel(const struct coll_call *call, const struct account *account,
                              uint64_t number)
{
    struct attempt attempt = {.call = call, .account = account};
    TRY(team_check(call->team));
    if (prepare(&attempt) != OK)
        return ERR_UNSUPPORTED_OPERATION;
    struct ballot ballot;
    busy = true;
    ballot_open(&ballot, call->team, number);
    enum status status = vote_and_run(&attempt, &ballot);
    ballot_close(&ballot);
    /* Even if our kernel never started, another that had our vote may have filled our FIFOs. */
    if (status_is_of_failure(status))
        station_restart(&station);
    busy = false;
    survey_release(attempt.survey);
    return status;
}

static bool is_empty(const struct coll_call *call)
{
    const struct buffer *block = intent_block(call);
    return !call->irregular && block->type && buffer_bytes(block) == 0;
}

static enum status run(const struct coll_call *call, const struct account *account, uint64_t number,
                       bool *served)
{
    bool alone = call->team->size == 1 && !team_is_inter(call->team);
    if (alone || is_empty(call))
        return OK;
    enum status status = try_kernel(call, account, number);
    if (status == ERR_UNSUPPORTED_OPERATION) {
        intent_explain_staging();
        return OK;
    }
    *served = true;
    return status;
}

static bool awaits_others(void)
{
    return station.flying || queues_have_work();
}

static enum status init(void)
{
    if (params.gpu_channels < CHANNELS || params.gpu_channels > MAX_CHANNELS)
        return fail(ERR_ARG, "PLAIT_GPU_CHANNELS is %" PRId64 ", but must be from %d to %d",
                    params.gpu_channels, CHANNELS, MAX_CHANNELS);
    if (params.gpu_slot_size <= 0 || params.gpu_slot_size > MAX_SLOT_BYTES ||
        params.gpu_slot_size % GPU_LINE != 0)
        return fail(ERR_ARG,
                    "PLAIT_GPU_SLOT_SIZE is %" PRId64 ", but must be a multiple of %d, up to %dM",
                    params.gpu_slot_size, GPU_LINE, MAX_SLOT_BYTES / MiB);
    gpu_awaits_others = awaits_others;
    ballot_init();
    gpu_links_init();
    return OK;
}

static void finalize(void)
{
    ballot_finalize();
    queues_free();
    station_close(&station);
    gpu_links_reap(true);
    surveys_forget();
    intent_forget_reasons();
}

__attribute__((constructor)) static void register_executor(void)
{
    static const struct executor executor = {init,          finalize,    run, ballot_refuse_waiting,
                                             ballot_retire, queue_retire};
    device_executor = &executor;
}
