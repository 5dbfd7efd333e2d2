#include "base/memory.h"
#include "coll/verifier/parts.h"

struct inspection {
    const struct trial *trial;
    struct problem problem;
    const struct schedule *schedule;
    int *chunk_numbers;
    int *writers; /* by chunk: the nearest step so far that writes it */
    int *marks;   /* by step */
    int searches;
};

static const int *successors(const struct schedule *schedule, int step)
{
    return &schedule->edges[schedule->steps[step].successors];
}

static enum status check_span(const struct inspection *in, struct span span, bool writes)
{
    if (span.count <= 0 || span.area < 0 || span.area >= in->schedule->area_count)
        return fail(ERR_INTERN, "it names no chunks");
    const struct area *area = &in->schedule->areas[span.area];
    if (span.first < area->first || span.first + span.count > area->first + area->count ||
        !area->used || (span.count > 1 && !area->wide))
        return fail(ERR_INTERN, "it reaches outside area %d", span.area);
    if (!has_side(&in->problem, area->like))
        return fail(ERR_INTERN, "it needs a buffer that this rank does not have");
    if (writes && span.area < SCRATCH && !may_write(&in->problem, span.area))
        return fail(ERR_INTERN, "it writes to a buffer that may only be read");
    if (span.count > 1 && in->trial->traits & ALGORITHM_SEGMENTS &&
        !coll_has_vector(in->problem.kind))
        return fail(ERR_INTERN, "it takes several blocks as one, which segments would part");
    return OK;
}

static enum status check_operand(const struct inspection *in, struct span operand,
                                 struct span result)
{
    TRY(check_span(in, operand, false));
    if (operand.count != result.count)
        return fail(ERR_INTERN, "its operand and its result differ in length");
    if (operand.area == result.area && operand.first != result.first &&
        abs(operand.first - result.first) < result.count)
        return fail(ERR_INTERN, "its operand and its result overlap");
    return OK;
}

static enum status check_form(const struct inspection *in, const struct step *step)
{
    bool message = step->verb == STEP_SEND || step->verb == STEP_RECV;
    if (message &&
        (step->peer < 0 || step->peer >= trial_ranks(in->trial) || step->channel >= CHANNELS))
        return fail(ERR_INTERN, "there is no peer %d on channel %d", step->peer, step->channel);
    if (step->verb == STEP_FENCE)
        return OK;
    if (step->verb == STEP_SEND)
        return check_span(in, step->left, false);
    TRY(check_span(in, step->result, true));
    if (step->verb != STEP_RECV)
        TRY(check_operand(in, step->left, step->result));
    return step->verb == STEP_REDUCE ? check_operand(in, step->right, step->result) : OK;
}

static enum status check_waits(const struct schedule *schedule, int *counts)
{
    for (int i = 0; i < schedule->step_count; i++) {
        if (counts[i] != schedule->steps[i].waits)
            return fail(ERR_INTERN, "step %d miscounts what it waits for", i);
        counts[i] = 0;
        if (schedule->steps[i].follower != NO_STEP)
            counts[schedule->steps[i].follower]++;
        for (const int *next = successors(schedule, i); *next != NO_STEP; next++) {
            if (*next <= i || *next >= schedule->step_count)
                return fail(ERR_INTERN, "step %d has a successor that does not come after it", i);
            counts[*next]++;
        }
    }
    return OK;
}

/* Whether `goal` cannot begin before `step` has. */
static bool begins_before(struct inspection *in, int step, int goal)
{
    if (step == goal)
        return true;
    if (step == NO_STEP || step > goal || in->marks[step] == in->searches)
        return false;
    in->marks[step] = in->searches;
    for (const int *next = successors(in->schedule, step); *next != NO_STEP; next++)
        if (begins_before(in, *next, goal))
            return true;
    return begins_before(in, in->schedule->steps[step].follower, goal);
}

static int compare_steps(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static bool ends_before(struct inspection *in, int step, int goal)
{
    /* Nearly always there is a direct edge. */
    const int *next = successors(in->schedule, step);
    size_t count = successors(in->schedule, step + 1) - next - 1;
    if (bsearch(&goal, next, count, sizeof goal, compare_steps))
        return true;
    for (in->searches++; *next != NO_STEP; next++)
        if (begins_before(in, *next, goal))
            return true;
    return false;
}

static enum status check_access(struct inspection *in, int step, struct span span, bool writes)
{
    int *writer = span.count ? &in->writers[in->chunk_numbers[span.area] + span.first] : NULL;
    for (int i = 0, checked = NO_STEP; i < span.count; i++, writer++) {
        if (*writer != NO_STEP && *writer != checked && *writer != step) {
            int earlier = MIN(*writer, step), later = MAX(*writer, step);
            if (!ends_before(in, earlier, later) ||
                in->schedule->steps[earlier].channel != in->schedule->steps[later].channel)
                return fail(ERR_INTERN, "steps %d and %d race for chunk %d of area %d", earlier,
                            later, span.first + i, span.area);
            checked = *writer;
        }
        if (writes)
            *writer = step;
    }
    return OK;
}

/* Orders each access against the write before it, or the one after. */
static enum status check_races(struct inspection *in, bool forward)
{
    const struct schedule *schedule = in->schedule;
    for (int i = 0; i < in->chunk_numbers[schedule->area_count]; i++)
        in->writers[i] = NO_STEP;
    bool output_on_input = in->problem.kind == COLL_REDUCE_SCATTER && in->problem.in_place;
    for (int i = 0; i < schedule->step_count; i++) {
        int index = forward ? i : schedule->step_count - 1 - i;
        const struct step *step = &schedule->steps[index];
        TRY(check_access(in, index, step->left, false));
        TRY(check_access(in, index, step->right, false));
        TRY(check_access(in, index, step->result, true));
        if (output_on_input && step->result.count && step->result.area == OUTPUT)
            TRY(check_access(in, index, (struct span){INPUT, 0, in->problem.size}, true));
    }
    return OK;
}

static enum status inspect(struct inspection *in)
{
    for (int i = 0; i < in->schedule->step_count; i++)
        if (check_form(in, &in->schedule->steps[i]) != OK)
            return fail(ERR_INTERN, "step %d: %s", i, status_message());
    TRY(check_waits(in->schedule, in->marks));
    TRY(check_races(in, true));
    return check_races(in, false);
}

int *number_chunks(const struct schedule *schedule)
{
    int *numbers = memory_new(schedule->area_count + 1, sizeof *numbers), total = 0;
    for (int area = 0; area < schedule->area_count; area++) {
        numbers[area] = total - schedule->areas[area].first;
        total += schedule->areas[area].count;
    }
    numbers[schedule->area_count] = total;
    return numbers;
}

enum status check_steps(const struct trial *trial, int rank)
{
    const struct schedule *schedule = trial->schedules[rank];
    struct inspection in = {.trial = trial,
                            .problem = trial_problem(trial, rank),
                            .schedule = schedule,
                            .chunk_numbers = number_chunks(schedule),
                            .marks = memory_new(schedule->step_count, sizeof(int))};
    in.writers = memory_new(in.chunk_numbers[schedule->area_count], sizeof(int));
    enum status status = inspect(&in);
    free(in.chunk_numbers);
    free(in.writers);
    free(in.marks);
    return status == OK ? OK : fail(status, "rank %d: %s", rank, status_message());
}
