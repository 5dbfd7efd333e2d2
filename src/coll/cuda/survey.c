#include "coll/cuda/survey.h"

#include <string.h>

#include "base/memory.h"
#include "base/param.h"
#include "boot/boot.h"
#include "coll/cuda/intent.h"
#include "coll/executor.h"
#include "pml/passage.h"
#include "topo/devices.h"

enum { KEPT_SURVEYS = 16 };

/* What each rank tells. */
struct reply {
    struct gpu_card gpu;
    int rails;
};

static struct survey *kept[KEPT_SURVEYS];
static unsigned oldest;

static bool is_of(const struct survey *survey, const struct team *team)
{
    if (survey->size != team->size || survey->rank != team->rank)
        return false;
    for (int rank = 0; rank < team->size; rank++)
        if (survey->peers[rank] != roster_peer(team->members, rank))
            return false;
    return true;
}

static struct survey **place_of(const struct team *team)
{
    for (int i = 0; i < KEPT_SURVEYS; i++)
        if (kept[i] && is_of(kept[i], team))
            return &kept[i];
    return NULL;
}

struct survey *survey_find(const struct team *team, const struct gpu_context *context)
{
    struct survey **place = place_of(team);
    if (!place || memcmp((*place)->cards[team->rank].uuid, &context->gpu, UUID_BYTES) != 0)
        return NULL;
    (*place)->references++;
    return *place;
}

void survey_release(struct survey *survey)
{
    if (!survey || --survey->references > 0)
        return;
    free(survey->placement);
    free(survey);
}

/* Hosts are taken last to first, so that the survey keeps the rings of the first. */
static void find_rings(struct survey *survey, int rails)
{
    struct placement *placement = survey->placement;
    struct gpu_card *cards = memory_new(placement->most, sizeof *cards);
    int count = 0;
    for (int host = placement->hosts - 1; host >= 0; host--) {
        int *ranks = placement->ranks + placement->starts[host], ascending[PROGRAM_MAX_RANKS];
        count = placement->starts[host + 1] - placement->starts[host];
        memcpy(ascending, ranks, count * sizeof *ranks);
        for (int i = 0; i < count; i++)
            cards[i] = survey->cards[ranks[i]];
        rings_find(cards, count, (int)params.gpu_channels, &survey->rings);
        for (int i = 0; i < count; i++)
            ranks[i] = ascending[survey->rings.order[0][i]];
    }
    survey->fabric = model_fabric(cards, count, rails);
    free(cards);
}

static struct survey *new_survey(const struct team *team, const struct reply *replies)
{
    struct survey *survey = memory_new(1, sizeof *survey);
    survey->rank = team->rank;
    survey->size = team->size;
    int hosts[PROGRAM_MAX_RANKS], rails = BTL_MAX_RAILS;
    for (int rank = team->size - 1; rank >= 0; rank--) {
        survey->cards[rank] = replies[rank].gpu;
        survey->peers[rank] = roster_peer(team->members, rank);
        hosts[rank] = boot_host_label(survey->peers[rank], roster_has_strangers(team->members));
        rails = MIN(rails, replies[rank].rails);
        for (int other = team->size - 1; other > rank; other--)
            if (hosts[other] == hosts[rank] &&
                !memcmp(survey->cards[rank].uuid, survey->cards[other].uuid, UUID_BYTES)) {
                survey->sharers[0] = rank;
                survey->sharers[1] = other;
            }
    }
    survey->placement = placement_new(team->size, hosts);
    find_rings(survey, MAX(rails, 1));
    return survey;
}

/* To the next rank that is on another host. */
static int count_rails(const struct team *team, const struct gpu_context *context)
{
    for (int hop = 1; hop < team->size; hop++) {
        int peer = roster_peer(team->members, (team->rank + hop) % team->size);
        if (!boot_shares_host(peer))
            return passage_exits(peer_get(peer), context).all;
    }
    return 0;
}

enum status survey_take(struct team *team, const struct gpu_context *context,
                        struct survey **survey)
{
    struct reply mine = {devices_card((const uint8_t *)context->gpu.bytes),
                         count_rails(team, context)};
    struct reply *replies = memory_new(team->size, sizeof *replies);
    enum status status =
        coll_run_on_host(&(struct coll_call){.kind = COLL_ALLGATHER,
                                             .team = team,
                                             .send.first = buffer_of_bytes(&mine, sizeof mine),
                                             .recv.first = buffer_of_bytes(replies, sizeof mine)});
    if (status == OK) {
        struct survey **place = place_of(team) ?: &kept[oldest++ % KEPT_SURVEYS];
        survey_release(*place);
        *survey = *place = new_survey(team, replies);
        (*survey)->references = 2;
    }
    free(replies);
    return status;
}

enum status survey_check_gpus(const struct survey *survey)
{
    if (survey->sharers[0] == survey->sharers[1] || params.gpu_kernels == WHEN_ALWAYS)
        return OK;
    return decline("ranks %d and %d share a GPU", survey->sharers[0], survey->sharers[1]);
}

/* On a mesh, one ring uses only two of each GPU's links. */
static void add_further_rings(const struct survey *survey, struct program *program,
                              struct problem problem)
{
    int ranks[PROGRAM_MAX_RANKS];
    struct placement placement = *survey->placement;
    placement.ranks = ranks;
    problem.placement = &placement;
    for (int ring = 1; ring < survey->rings.count; ring++) {
        for (int i = 0; i < survey->size; i++)
            ranks[i] = survey->rings.order[ring][i];
        if (!program_add_ring(program, &problem))
            return;
    }
}

static struct program *find_program(struct survey *survey, const struct algorithm *algorithm,
                                    struct problem problem)
{
    for (struct program *each = survey->programs; each < survey->programs + SURVEY_PROGRAMS; each++)
        if (each->algorithm == algorithm && each->root == problem.root &&
            each->in_place == problem.in_place)
            return each;
    struct program *program = &survey->programs[survey->next_program++ % SURVEY_PROGRAMS];
    problem.placement = survey->placement;
    program_build(program, algorithm, &problem);
    if (survey->placement->hosts == 1 && !strcmp(algorithm->name, "ring"))
        add_further_rings(survey, program, problem);
    return program;
}

static struct problem problem_of(const struct survey *survey, const struct coll_call *call)
{
    bool folds = params.reproducible && coll_reduces(call->kind);
    return (struct problem){.kind = call->kind,
                            .rank = survey->rank,
                            .size = survey->size,
                            .root = coll_has_root(call->kind) ? call->root : 0,
                            .order = folds ? ORDER_LEFT_FOLD : ORDER_ANY,
                            .in_place = call->in_place,
                            .placement = survey->placement->hosts > 1 ? survey->placement : NULL};
}

uint64_t survey_allreduce_neighbours(struct survey *survey)
{
    struct problem problem = problem_of(survey, &(struct coll_call){.kind = COLL_ALLREDUCE});
    problem.order = ORDER_ANY;
    uint64_t ranks = 0;
    for (const struct algorithm *each = algorithms_for(COLL_ALLREDUCE); each->name; each++)
        if (algorithm_applies(each, &problem) &&
            (program_can_run(each, PROTOCOL_BULK, &problem) ||
             program_can_run(each, PROTOCOL_FLAGGED, &problem)))
            ranks |= program_neighbours(find_program(survey, each, problem));
    return ranks;
}

enum status survey_plan(struct survey *survey, const struct coll_call *call, size_t bytes,
                        bool (*can_run)(const struct algorithm *, enum protocol,
                                        const struct problem *),
                        struct device_plan *plan, struct program **program)
{
    struct problem problem = problem_of(survey, call);
    const struct algorithm *forced = algorithm_find(params.coll_algorithm, &problem);
    *plan = model_choose_device(&problem, (int64_t)bytes, &survey->fabric, can_run);
    if (forced && plan->algorithm != forced)
        return decline("the kernel cannot run the %s algorithm of %s on %d ranks", forced->name,
                       coll_name(call->kind), survey->size);
    if (!plan->algorithm)
        return decline(
            "the kernel has no algorithm for %s on %d ranks%s", coll_name(call->kind), survey->size,
            problem.order == ORDER_LEFT_FOLD ? " in the order of PLAIT_REPRODUCIBLE" : "");
    *program = find_program(survey, plan->algorithm, problem);
    return OK;
}

void surveys_forget(void)
{
    for (int i = 0; i < KEPT_SURVEYS; i++) {
        survey_release(kept[i]);
        kept[i] = NULL;
    }
}
