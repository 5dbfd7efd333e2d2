/* The device executor: decides whether a call runs in the kernel, and says why if it does not. */
#include "coll/executor.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "coll/cuda/station.h"

enum {
    MAX_CHANNELS = 64,
    MAX_SLOT_BYTES = 4 * MiB,
    MAX_REASONS = 64,
};

/* In the order of PLAIT_GPU_KERNELS's choices. */
enum { KERNELS_AUTO, KERNELS_NEVER, KERNELS_ALWAYS };

/* A call that this rank could run in the kernel. */
struct attempt {
    const struct coll_call *call;
    struct gpu_context *context;
    struct intent intent;
    struct survey *survey; /* NULL until it is taken; and so are the next two */
    struct device_plan plan;
    struct program *program;
};

static struct station station;

static char *reasons_given[MAX_REASONS];

/* Logs the recorded message, the first time that it comes up. */
static void explain_staging(void)
{
    for (int i = 0; log_enabled(LOG_INFO) && i < MAX_REASONS; i++) {
        if (!reasons_given[i]) {
            reasons_given[i] = text_clone(status_message());
            log_info("a collective on device memory is staged through the host: %s",
                     reasons_given[i]);
            return;
        }
        if (!strcmp(reasons_given[i], status_message()))
            return;
    }
}

#define decline(...) fail(ERR_UNSUPPORTED_OPERATION, __VA_ARGS__)

/* The buffer that tells the call's size: that of the vector, or of one block. */
static const struct buffer *main_buffer(const struct coll_call *call)
{
    return call->kind == COLL_REDUCE ? &call->send.first : &call->recv.first;
}

static bool has_kernel(enum coll_kind kind)
{
    for (const struct algorithm *each = algorithms_for(kind); each->name; each++)
        if (each->traits & ALGORITHM_STREAMS)
            return true;
    return false;
}

static enum status check_call(const struct coll_call *call, struct intent *intent)
{
    if (params.gpu_kernels == KERNELS_NEVER)
        return decline("PLAIT_GPU_KERNELS is never");
    if (!has_kernel(call->kind) || call->irregular)
        return decline("%s%s has no kernel", call->irregular ? "an irregular " : "",
                       coll_name(call->kind));
    if (team_is_inter(call->team))
        return decline("the kernel does not run between two groups");
    if (call->team->size > PROGRAM_MAX_RANKS)
        return decline("the kernel serves at most %d ranks", PROGRAM_MAX_RANKS);
    const struct datatype *type = main_buffer(call)->type;
    if (coll_reduces(call->kind) &&
        !program_reduction(call->op, type, &intent->number, &intent->operation))
        return decline("the kernel lacks %s on %s",
                       call->op->predefined ? call->op->name : "user-defined operators",
                       type->basic && type->basic->name ? type->basic->name : "derived datatypes");
    intent->divisor = coll_averages(call) ? call->team->size : 0;
    intent->kind = call->kind;
    intent->root = coll_has_root(call->kind) ? call->root : 0;
    intent->bytes = buffer_bytes(main_buffer(call));
    return OK;
}

/* A side that means nothing on this rank has no type. */
static enum status check_buffer(const struct buffer *buffer, struct attempt *attempt)
{
    if (!buffer->type)
        return OK;
    if (!buffer->type->contiguous)
        return decline("the datatype is not contiguous");
    struct gpu_pointer pointer = gpu_describe(buffer_start(buffer));
    if (!pointer.on_device)
        return decline("one of this rank's buffers is in host memory");
    struct gpu_context *context;
    TRY(gpu_context_of(&pointer, &context));
    if (attempt->context && attempt->context != context)
        return decline("its two buffers belong to different CUDA contexts");
    attempt->context = context;
    attempt->intent.gpu = context->gpu;
    return OK;
}

static enum status check_station(const struct attempt *attempt)
{
    if (ballot_is_open())
        return decline("another thread is in a collective on device memory");
    if (station.broken)
        return decline("an earlier kernel failed");
    if (station.context && station.context != attempt->context)
        return decline("the kernel is set up in another CUDA context than that of the buffers");
    return OK;
}

static enum status make_plan(struct attempt *attempt)
{
    return survey_plan(attempt->survey, attempt->call, attempt->intent.bytes, &attempt->plan,
                       &attempt->program);
}

/* Fails, with the reason, if this rank cannot run the call in the kernel. */
static enum status prepare(struct attempt *attempt)
{
    const struct coll_call *call = attempt->call;
    TRY(check_call(call, &attempt->intent));
    TRY(check_buffer(&call->send.first, attempt));
    TRY(check_buffer(&call->recv.first, attempt));
    TRY(check_station(attempt));
    if (call->send.first.type && buffer_bytes(&call->send.first) != attempt->intent.bytes)
        return decline("this rank sends blocks of another size than it receives");
    attempt->survey = survey_find(call->team);
    if (!attempt->survey)
        return OK;
    TRY(make_plan(attempt));
    attempt->intent.surveyed = true;
    attempt->intent.ready = station_is_ready(&station, attempt->survey, attempt->program);
    return OK;
}

static enum status check_objection(const struct ballot *ballot, int objector)
{
    if (objector == NOBODY)
        return OK;
    return decline("rank %d declined: %s", objector, ballot->votes[objector].reason);
}

/* Kernels that disagreed would wait for each other for ever. */
static enum status check_intents_match(const struct ballot *ballot)
{
    const struct intent *first = &ballot->votes[0].intent;
    for (int rank = 1; rank < ballot->team->size; rank++) {
        const struct intent *other = &ballot->votes[rank].intent;
        if (other->kind != first->kind)
            return fail(ERR_OTHER, "rank 0 calls %s, but rank %d calls %s", coll_name(first->kind),
                        rank, coll_name(other->kind));
        if (other->root != first->root)
            return fail(ERR_ROOT, "rank 0 names root %d, but rank %d names root %d", first->root,
                        rank, other->root);
        if (other->bytes != first->bytes)
            return fail(ERR_COUNT, "rank 0 gives %" PRIu64 " bytes, but rank %d gives %" PRIu64,
                        first->bytes, rank, other->bytes);
        if (other->number != first->number)
            return fail(ERR_TYPE, "ranks 0 and %d reduce different datatypes", rank);
        if (other->operation != first->operation || other->divisor != first->divisor)
            return fail(ERR_OP, "ranks 0 and %d use different operators", rank);
    }
    return OK;
}

/* Processes on one GPU take turns, so their kernels must not spin on each other. */
static enum status check_gpus_differ(const struct ballot *ballot)
{
    const struct roster *members = ballot->team->members;
    for (int rank = 1; rank < ballot->team->size; rank++)
        for (int other = 0; other < rank; other++)
            if (!memcmp(&ballot->votes[rank].intent.gpu, &ballot->votes[other].intent.gpu,
                        sizeof(CUuuid)) &&
                boot_host_leader(roster_peer(members, rank)) ==
                    boot_host_leader(roster_peer(members, other)))
                return decline("ranks %d and %d share a GPU", other, rank);
    return OK;
}

/* All ranks with a ballot come to the same answer. */
static enum status agree(struct attempt *attempt, struct ballot *ballot)
{
    for (int rank = 0; rank < ballot->team->size; rank++)
        ballot->votes[rank] = (struct vote){.yes = true, .intent = attempt->intent};
    TRY(check_objection(ballot, ballot_round(ballot)));
    TRY(check_intents_match(ballot));
    if (params.gpu_kernels != KERNELS_ALWAYS)
        TRY(check_gpus_differ(ballot));
    bool surveyed = true, ready = true;
    for (int rank = 0; rank < ballot->team->size; rank++) {
        surveyed &= ballot->votes[rank].intent.surveyed;
        ready &= ballot->votes[rank].intent.ready;
    }
    if (!surveyed) {
        TRY(survey_take(ballot->team, attempt->context, &attempt->survey));
        TRY(make_plan(attempt));
    }
    if (ready)
        return OK;
    return check_objection(ballot, station_connect(&station, attempt->context, ballot,
                                                   attempt->survey, attempt->program));
}

static uint64_t address_of(const struct buffer *buffer)
{
    return buffer->type ? (uintptr_t)buffer_start(buffer) : 0;
}

static enum status run_kernel(const struct attempt *attempt, struct ballot *ballot)
{
    const struct device_plan *plan = &attempt->plan;
    coll_announce(attempt->call->kind, plan->algorithm->name,
                  plan->protocol == PROTOCOL_BULK ? "cuda (bulk)" : "cuda (flagged)");
    struct kernel_work *work = &attempt->program->work;
    work->input = address_of(&attempt->call->send.first);
    work->output = address_of(&attempt->call->recv.first);
    work->number = attempt->intent.number;
    work->operation = attempt->intent.operation;
    work->divisor = attempt->intent.divisor;
    return station_run(&station, ballot, attempt->program, attempt->intent.bytes, plan);
}

static enum status try_kernel(const struct coll_call *call, uint64_t number)
{
    struct attempt attempt = {.call = call};
    if (prepare(&attempt) != OK)
        return ERR_UNSUPPORTED_OPERATION;
    struct ballot ballot;
    ballot_open(&ballot, call->team, number);
    enum status status = agree(&attempt, &ballot);
    if (status == OK)
        status = run_kernel(&attempt, &ballot);
    ballot_close();
    return status;
}

static bool is_empty(const struct coll_call *call)
{
    const struct buffer *buffer = main_buffer(call);
    return !call->irregular && buffer->type && buffer_bytes(buffer) == 0;
}

static enum status run(const struct coll_call *call, uint64_t number, bool *served)
{
    bool alone = call->team->size == 1 && !team_is_inter(call->team);
    if (alone || is_empty(call))
        return OK;
    enum status status = try_kernel(call, number);
    if (status == ERR_UNSUPPORTED_OPERATION) {
        explain_staging();
        return OK;
    }
    *served = true;
    return status;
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
    ballot_init();
    return OK;
}

static void finalize(void)
{
    station_close(&station);
    surveys_forget();
    ballot_finalize();
    for (int i = 0; i < MAX_REASONS; i++) {
        free(reasons_given[i]);
        reasons_given[i] = NULL;
    }
}

__attribute__((constructor)) static void register_executor(void)
{
    static const struct executor executor = {init, finalize, run, ballot_refuse_waiting,
                                             ballot_retire};
    device_executor = &executor;
}
