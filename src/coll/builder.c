#include "coll/builder.h"

#include "base/memory.h"

/* Makes `array` hold one more than `count` items. Capacities are powers of two. */
#define MAKE_ROOM(array, count)                                                           \
    do {                                                                                  \
        if (!(count) || ((count) >= 8 && !((count) & ((count)-1))))                       \
            (array) = memory_resize(array, MAX(2 * (size_t)(count), 8), sizeof *(array)); \
    } while (0)

/* A node in a list of steps. Lists are named by the index of their first node. */
struct node {
    int step, next;
};

/* The accesses to a chunk that a later one may have to wait for. */
struct history {
    int writer;
    int readers; /* a list: those since the write */
};

struct draft {
    struct builder builder;
    struct schedule schedule; /* until the end, a step's `successors` is a list of nodes */
    struct history **history; /* by area and chunk; NULL until the area is used */
    int *last_on_link;        /* by peer, channel and direction: a step + 1 */
    struct node *nodes;
    int node_count, edge_count;
    int last_fence;
    struct placement *one_host;
};

static struct draft *draft_of(struct builder *b)
{
    return CONTAINER_OF(b, struct draft, builder);
}

static void push(struct draft *draft, int *list, int step)
{
    MAKE_ROOM(draft->nodes, draft->node_count);
    draft->nodes[draft->node_count] = (struct node){step, *list};
    *list = draft->node_count++;
}

/* Makes the newest step wait for the end of `earlier`. */
static void wait_for(struct draft *draft, int earlier)
{
    int newest = draft->schedule.step_count - 1;
    if (earlier == NO_STEP || earlier == newest)
        return;
    int *successors = &draft->schedule.steps[earlier].successors;
    if (*successors != NO_STEP && draft->nodes[*successors].step == newest)
        return;
    push(draft, successors, newest);
    draft->edge_count++;
    draft->schedule.steps[newest].waits++;
}

static struct history *history_of(struct draft *draft, struct span span)
{
    const struct area *area = &draft->schedule.areas[span.area];
    if (!draft->history[span.area]) {
        draft->history[span.area] = memory_new(area->count, sizeof(struct history));
        for (int i = 0; i < area->count; i++)
            draft->history[span.area][i] = (struct history){NO_STEP, NO_STEP};
    }
    return draft->history[span.area] + (span.first - area->first);
}

static void record_access(struct draft *draft, struct span span, bool writes)
{
    if (!span.count)
        return;
    draft->schedule.areas[span.area].used = true;
    draft->schedule.areas[span.area].wide |= span.count > 1;
    if (span.area == INPUT) /* never written */
        return;
    int newest = draft->schedule.step_count - 1;
    struct history *chunk = history_of(draft, span);
    for (int i = 0; i < span.count; i++, chunk++) {
        wait_for(draft, chunk->writer);
        if (!writes) {
            push(draft, &chunk->readers, newest);
            continue;
        }
        for (int node = chunk->readers; node != NO_STEP; node = draft->nodes[node].next)
            wait_for(draft, draft->nodes[node].step);
        *chunk = (struct history){newest, NO_STEP};
    }
}

/* Returns the step, which stays where it is until the next is added. */
static struct step *add_step(struct builder *b, struct step step)
{
    struct draft *draft = draft_of(b);
    struct schedule *schedule = &draft->schedule;
    step.channel = b->channel;
    step.follower = step.successors = NO_STEP;
    MAKE_ROOM(schedule->steps, schedule->step_count);
    int index = schedule->step_count++;
    schedule->steps[index] = step;

    wait_for(draft, draft->last_fence);
    record_access(draft, step.left, false);
    record_access(draft, step.right, false);
    record_access(draft, step.result, true);
    if (step.peer != NOBODY) {
        int *last = &draft->last_on_link[(step.peer * CHANNELS + step.channel) * 2 + step.verb];
        if (*last) {
            schedule->steps[*last - 1].follower = index;
            schedule->steps[index].waits++;
        }
        *last = index + 1;
    }
    return &schedule->steps[index];
}

static struct span add_area(struct draft *draft, struct area area)
{
    struct schedule *schedule = &draft->schedule;
    MAKE_ROOM(schedule->areas, schedule->area_count);
    MAKE_ROOM(draft->history, schedule->area_count);
    schedule->areas[schedule->area_count] = area;
    draft->history[schedule->area_count] = NULL;
    return (struct span){schedule->area_count++, area.first, area.count};
}

struct span sched_scratch(struct builder *b, struct span like)
{
    struct draft *draft = draft_of(b);
    int sizes = draft->schedule.areas[like.area].like;
    return add_area(draft, (struct area){.like = sizes, .first = like.first, .count = like.count});
}

struct span sched_blocks(struct builder *b, int count)
{
    int known_here = b->problem->kind == COLL_SCATTER ? OUTPUT : INPUT;
    return add_area(draft_of(b), (struct area){.like = known_here, .count = count});
}

void sched_cut(struct builder *b, int chunks)
{
    struct schedule *schedule = &draft_of(b)->schedule;
    schedule->chunks = b->input.count = b->output.count = chunks;
    for (int area = 0; area < schedule->area_count; area++)
        schedule->areas[area].count = chunks;
}

const struct placement *sched_placement(struct builder *b)
{
    struct draft *draft = draft_of(b);
    if (b->problem->placement)
        return b->problem->placement;
    if (!draft->one_host) {
        int *labels = memory_new(b->size, sizeof *labels);
        draft->one_host = placement_new(b->size, labels);
        free(labels);
    }
    return draft->one_host;
}

static struct step *add_send(struct builder *b, int peer, struct span data)
{
    struct step *step = add_step(b, (struct step){.verb = STEP_SEND, .peer = peer, .left = data});
    step->fused = step > draft_of(b)->schedule.steps && span_equal(step[-1].result, data);
    return step;
}

void sched_send(struct builder *b, int peer, struct span data)
{
    add_send(b, peer, data);
}

void sched_pass_on(struct builder *b, int peer, struct span data)
{
    struct step *step = add_send(b, peer, data);
    step->last_use = step->fused;
}

void sched_recv(struct builder *b, int peer, struct span data)
{
    add_step(b, (struct step){.verb = STEP_RECV, .peer = peer, .result = data});
}

void sched_copy(struct builder *b, struct span to, struct span from)
{
    if (!span_equal(to, from))
        add_step(b, (struct step){.verb = STEP_COPY, .peer = NOBODY, .result = to, .left = from});
}

void sched_reduce(struct builder *b, struct span result, struct span left, struct span right)
{
    add_step(
        b,
        (struct step){
            .verb = STEP_REDUCE, .peer = NOBODY, .result = result, .left = left, .right = right});
}

void sched_recv_reduce(struct builder *b, int peer, enum side side, struct span result,
                       struct span mine)
{
    struct span message = span_equal(result, mine) ? sched_scratch(b, mine) : result;
    sched_recv(b, peer, message);
    if (side == MESSAGE_LEFT)
        sched_reduce(b, result, message, mine);
    else
        sched_reduce(b, result, mine, message);
    struct schedule *schedule = &draft_of(b)->schedule;
    schedule->steps[schedule->step_count - 1].fused = true;
}

void sched_fence(struct builder *b)
{
    struct draft *draft = draft_of(b);
    int fence = draft->schedule.step_count;
    add_step(b, (struct step){.verb = STEP_FENCE, .peer = NOBODY});
    for (int step = draft->last_fence + 1; step < fence; step++)
        wait_for(draft, step);
    draft->last_fence = fence;
}

/* How many blocks this rank gives, or gets. */
static int block_count(const struct problem *problem, int area)
{
    int partners = problem->remote_size ? problem->remote_size : problem->size;
    switch (problem->kind) {
    case COLL_GATHER:
    case COLL_ALLGATHER:
        return area == OUTPUT ? partners : 1;
    case COLL_SCATTER:
        return area == INPUT ? partners : 1;
    case COLL_ALLTOALL:
        return partners;
    case COLL_REDUCE_SCATTER:
        return area == INPUT ? problem->size : 1;
    case COLL_NEIGHBOR_ALLGATHER:
        return area == OUTPUT ? problem->neighbors->in_degree : 1;
    case COLL_NEIGHBOR_ALLTOALL:
        return area == OUTPUT ? problem->neighbors->in_degree : problem->neighbors->out_degree;
    default:
        return 1;
    }
}

/* Gives shared data one name, or sets it apart where the algorithms cannot share it. */
static void arrange_in_place(struct builder *b)
{
    switch (b->problem->kind) {
    case COLL_GATHER:
    case COLL_ALLGATHER:
        b->input = span_at(b->output, b->rank);
        break;
    case COLL_SCATTER:
        b->output = span_at(b->input, b->rank);
        break;
    case COLL_ALLTOALL:
        b->input = sched_scratch(b, b->output);
        for (int block = 0; block < b->size; block++)
            sched_copy(b, span_at(b->input, block), span_at(b->output, block));
        break;
    case COLL_REDUCE_SCATTER:
        b->output = sched_scratch(b, b->output);
        break;
    default:
        b->input = b->output;
    }
}

/* Turns the lists of successors into runs of `edges`, in the order of the steps. */
static struct schedule *finish(struct draft *draft)
{
    struct schedule *schedule = memory_clone(&draft->schedule, sizeof *schedule);
    schedule->steps = memory_resize(schedule->steps, schedule->step_count, sizeof(struct step));
    int end = draft->edge_count + schedule->step_count;
    schedule->edges = memory_new(end, sizeof(int));
    for (int step = schedule->step_count - 1; step >= 0; step--) {
        int *successors = &schedule->steps[step].successors;
        schedule->edges[--end] = NO_STEP;
        for (int node = *successors; node != NO_STEP; node = draft->nodes[node].next)
            schedule->edges[--end] = draft->nodes[node].step;
        *successors = end;
    }
    for (int area = 0; area < schedule->area_count; area++)
        free(draft->history[area]);
    free(draft->history);
    free(draft->last_on_link);
    free(draft->nodes);
    free(draft->one_host);
    return schedule;
}

struct schedule *schedule_build(const struct algorithm *algorithm, const struct problem *problem)
{
    size_t links = (size_t)(problem->size + problem->remote_size) * CHANNELS * 2;
    struct draft draft = {
        .builder = {.problem = problem,
                    .rank = problem->rank,
                    .size = problem->size,
                    .root = problem->root},
        .schedule = {.references = 1, .chunks = 1},
        .last_on_link = memory_new(links, sizeof(int)),
        .last_fence = NO_STEP,
    };
    struct builder *b = &draft.builder;
    b->input = add_area(&draft, (struct area){.like = INPUT, .count = block_count(problem, INPUT)});
    b->output =
        add_area(&draft, (struct area){.like = OUTPUT, .count = block_count(problem, OUTPUT)});
    struct span output = b->output;
    if (problem->in_place)
        arrange_in_place(b);
    if (problem->kind == COLL_REDUCE &&
        problem->root != (problem->remote_size ? RANK_ROOT : b->rank))
        b->output = sched_scratch(b, b->input);

    algorithm->build(b);

    if (problem->in_place && problem->kind == COLL_REDUCE_SCATTER) {
        sched_fence(b); /* the output overlaps the input */
        sched_copy(b, output, b->output);
    }
    return finish(&draft);
}
