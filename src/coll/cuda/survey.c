#include "coll/cuda/survey.h"

#include <string.h>

#include "base/memory.h"
#include "base/param.h"
#include "boot/boot.h"
#include "coll/executor.h"
#include "topo/devices.h"

enum { KEPT_SURVEYS = 16 };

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

struct survey *survey_find(const struct team *team)
{
    for (int i = 0; i < KEPT_SURVEYS; i++)
        if (kept[i] && is_of(kept[i], team))
            return kept[i];
    return NULL;
}

static void forget(struct survey **survey)
{
    if (*survey)
        free((*survey)->placement);
    free(*survey);
    *survey = NULL;
}

/* Hosts are taken last to first, so that the survey keeps the rings of the first. */
static void find_rings(struct survey *survey)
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
    survey->fabric = model_fabric(cards, count, 1);
    free(cards);
}

static struct survey *add_survey(const struct team *team, const struct gpu_card *cards)
{
    struct survey **place = &kept[oldest++ % KEPT_SURVEYS];
    forget(place);
    struct survey *survey = *place = memory_new(1, sizeof *survey);
    survey->rank = team->rank;
    survey->size = team->size;
    memcpy(survey->cards, cards, team->size * sizeof *cards);
    int hosts[PROGRAM_MAX_RANKS];
    for (int rank = 0; rank < team->size; rank++) {
        survey->peers[rank] = roster_peer(team->members, rank);
        hosts[rank] = boot_host_leader(survey->peers[rank]);
    }
    survey->placement = placement_new(team->size, hosts);
    find_rings(survey);
    return survey;
}

enum status survey_take(struct team *team, const struct gpu_context *context,
                        struct survey **survey)
{
    struct gpu_card mine = devices_card((const uint8_t *)context->gpu.bytes);
    struct gpu_card *cards = memory_new(team->size, sizeof *cards);
    enum status status =
        coll_run_on_host(&(struct coll_call){.kind = COLL_ALLGATHER,
                                             .team = team,
                                             .send.first = buffer_of_bytes(&mine, sizeof mine),
                                             .recv.first = buffer_of_bytes(cards, sizeof mine)});
    *survey = survey_find(team);
    if (status == OK && !*survey)
        *survey = add_survey(team, cards);
    free(cards);
    return status;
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

enum status survey_plan(struct survey *survey, const struct coll_call *call, size_t bytes,
                        struct device_plan *plan, struct program **program)
{
    bool folds = params.reproducible && coll_reduces(call->kind);
    struct problem problem = {.kind = call->kind,
                              .rank = survey->rank,
                              .size = survey->size,
                              .root = coll_has_root(call->kind) ? call->root : 0,
                              .order = folds ? ORDER_LEFT_FOLD : ORDER_ANY,
                              .in_place = call->in_place,
                              .placement = survey->placement->hosts > 1 ? survey->placement : NULL};
    const struct algorithm *forced = algorithm_find(params.coll_algorithm, &problem);
    *plan = model_choose_device(&problem, (int64_t)bytes, &survey->fabric, program_can_run);
    if (forced && plan->algorithm != forced)
        return fail(ERR_UNSUPPORTED_OPERATION,
                    "the kernel cannot run the %s algorithm of %s on %d ranks", forced->name,
                    coll_name(call->kind), survey->size);
    if (!plan->algorithm)
        return fail(ERR_UNSUPPORTED_OPERATION, "the kernel has no algorithm for %s on %d ranks%s",
                    coll_name(call->kind), survey->size,
                    folds ? " in the order of PLAIT_REPRODUCIBLE" : "");
    *program = find_program(survey, plan->algorithm, problem);
    return OK;
}

void surveys_forget(void)
{
    for (int i = 0; i < KEPT_SURVEYS; i++)
        forget(&kept[i]);
}
