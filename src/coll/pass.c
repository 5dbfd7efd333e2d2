#include "coll/pass.h"

/* A pass in the making. */
struct fusion {
    struct pass *pass;
    const struct step *step, *end; /* those that are left */
    struct span held;              /* the name of the pass's value */
    bool must_store;
};

static bool is_read_from(const struct step *step, const struct step *end, struct span span)
{
    for (; step < end; step++) {
        if (span_equal(step->left, span) || span_equal(step->right, span))
            return true;
        if (span_equal(step->result, span))
            return false;
    }
    return false;
}

/* Whether `step` is the last that needs the held value. */
static bool uses_up(const struct fusion *fusion, const struct step *step)
{
    return span_equal(step->result, fusion->held) ||
           (fusion->held.area >= SCRATCH && !is_read_from(step + 1, fusion->end, fusion->held));
}

static bool has_room(const struct pass_end *ends, int count, int peer)
{
    for (int i = 0; peer != NOBODY && i < count; i++)
        if (ends[i].peer == peer)
            return false;
    return count < PASS_MAX_ENDS - 1; /* the last destination is for the value itself */
}

static void add_source(struct pass *pass, int peer, struct span span)
{
    pass->sources[pass->source_count++] = (struct pass_end){peer, span};
}

static void hold_result(struct fusion *fusion, const struct step *step)
{
    fusion->held = step->result;
    fusion->must_store = true;
    fusion->step = step + 1;
}

/* Takes in a reduction of the held value with a span, or with a message. */
static bool fuse_reduction(struct fusion *fusion)
{
    const struct step *step = fusion->step;
    int peer = NOBODY;
    if (step->verb == STEP_RECV && step + 1 < fusion->end && step[1].fused &&
        !span_equal(step->result, fusion->held))
        peer = step++->peer;
    bool on_left = span_equal(step->left, fusion->held);
    if (step->verb != STEP_REDUCE || on_left == span_equal(step->right, fusion->held) ||
        !has_room(fusion->pass->sources, fusion->pass->source_count, peer))
        return false;
    if (!(step->fused && peer == NOBODY) && !uses_up(fusion, step))
        return false;
    add_source(fusion->pass, peer, on_left ? step->right : step->left);
    hold_result(fusion, step);
    return true;
}

static bool fuse_copy(struct fusion *fusion)
{
    const struct step *step = fusion->step;
    if (step->verb != STEP_COPY || !span_equal(step->left, fusion->held) || !uses_up(fusion, step))
        return false;
    hold_result(fusion, step);
    return true;
}

static bool fuse_send(struct fusion *fusion)
{
    const struct step *step = fusion->step;
    struct pass *pass = fusion->pass;
    if (step->verb != STEP_SEND || !span_equal(step->left, fusion->held) ||
        !has_room(pass->destinations, pass->destination_count, step->peer))
        return false;
    pass->destinations[pass->destination_count++] = (struct pass_end){step->peer, step->left};
    fusion->must_store &= !step->last_use;
    fusion->step++;
    return true;
}

/* To run in order keeps every fence. */
static bool has_step(struct fusion *fusion)
{
    while (fusion->step < fusion->end && fusion->step->verb == STEP_FENCE)
        fusion->step++;
    return fusion->step < fusion->end;
}

static bool goes_on(struct fusion *fusion)
{
    return has_step(fusion) && fusion->step->channel == fusion->pass->channel;
}

static void begin(struct fusion *fusion)
{
    const struct step *step = fusion->step;
    struct pass *pass = fusion->pass;
    pass->channel = step->channel;
    pass->source_count = pass->destination_count = 0;
    if (step->verb == STEP_RECV)
        add_source(pass, step->peer, step->result);
    else
        add_source(pass, NOBODY, step->left);
    if (step->verb == STEP_REDUCE)
        add_source(pass, NOBODY, step->right);
    if (step->verb == STEP_SEND)
        fusion->held = step->left;
    else
        hold_result(fusion, step);
}

bool schedule_next_pass(const struct schedule *schedule, int *next, struct pass *pass)
{
    if (*next == schedule->step_count)
        return false;
    struct fusion fusion = {pass, schedule->steps + *next,
                            .end = schedule->steps + schedule->step_count};
    if (!has_step(&fusion))
        return false;
    begin(&fusion);
    while (goes_on(&fusion) && (fuse_reduction(&fusion) || fuse_copy(&fusion)))
        continue;
    while (goes_on(&fusion) && fuse_send(&fusion))
        continue;
    if (fusion.must_store)
        pass->destinations[pass->destination_count++] = (struct pass_end){NOBODY, fusion.held};
    *next = (int)(fusion.step - schedule->steps);
    return true;
}
