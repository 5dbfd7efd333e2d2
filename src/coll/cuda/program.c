#include "coll/cuda/program.h"

#include <assert.h>

#include "base/param.h"
#include "coll/pass.h"
#include "gpu/driver.h"

enum {
    /* The most data in a flagged slot: a vector for each mover of a full block. */
    FLAGGED_SLICE = KERNEL_MAX_MOVERS * VECTOR_BYTES,
    /* Scratch has room for so many cells if slices fill their slots. */
    FULL_CELLS = FIFO_SLOTS / SLICES_PER_PASS,
};

/* A message of the schedule is SLICES_PER_PASS slots. */
static_assert(FIFO_SLOTS >= FIFO_DEPTH * SLICES_PER_PASS, "the FIFOs are too short for schedules");
static_assert((int)PASS_MAX_ENDS <= KERNEL_MAX_ENDS, "the kernel has too few threads for a pass");

/* In the order of PLAIT_GPU_PROTOCOL's choices, the rest of which are those of enum protocol. */
enum { ANY_PROTOCOL, FIRST_PROTOCOL };

/* The chunks of the schedule's own areas that passes store, in the order of their cells. */
struct cells {
    int count;
    struct span spans[PROGRAM_MAX_RANKS];
};

/* Each block of an alltoall in place is set aside first. */
static int most_cells(const struct problem *problem)
{
    return problem->kind == COLL_ALLTOALL && problem->in_place ? problem->size : FULL_CELLS;
}

static size_t cell_bytes(int cells)
{
    return FULL_CELLS * params.gpu_slot_size / cells / GPU_LINE * GPU_LINE;
}

bool program_can_run(const struct algorithm *algorithm, enum protocol protocol,
                     const struct problem *problem)
{
    int most_ranks =
        algorithm->traits & ALGORITHM_ALL_PAIRS ? KERNEL_MAX_LINKS + 1 : PROGRAM_MAX_RANKS;
    return algorithm->traits & ALGORITHM_STREAMS && problem->size <= most_ranks &&
           cell_bytes(most_cells(problem)) > 0 &&
           (params.gpu_protocol == ANY_PROTOCOL ||
            params.gpu_protocol == FIRST_PROTOCOL + (int)protocol);
}

static void need_room(const struct program *program, bool has_room, const char *what)
{
    if (!has_room)
        die("the kernel has too few %s for the %s schedule of %s", what, program->algorithm->name,
            coll_name(program->kind));
}

static uint8_t link_to(struct program *program, int rank)
{
    for (unsigned link = 0; link < program->work.link_count; link++)
        if (program->neighbours[link] == rank)
            return link;
    need_room(program, program->work.link_count < KERNEL_MAX_LINKS, "links");
    program->neighbours[program->work.link_count] = rank;
    return program->work.link_count++;
}

static uint8_t cell_of(struct program *program, struct cells *cells, struct span span)
{
    for (int cell = 0; cell < cells->count; cell++)
        if (span_equal(cells->spans[cell], span))
            return cell;
    need_room(program, cells->count < program->most_cells, "cells of scratch");
    program->uses_scratch = true;
    cells->spans[cells->count] = span;
    return cells->count++;
}

static void add_place(struct program *program, struct cells *cells, struct pass_end end)
{
    struct kernel_work *work = &program->work;
    need_room(program, work->place_count < KERNEL_MAX_PLACES, "places");
    struct kernel_place *place = &work->places[work->place_count++];
    if (end.peer != NOBODY)
        *place = (struct kernel_place){AREA_LINK, .index = link_to(program, end.peer)};
    else if (end.span.area >= SCRATCH)
        *place = (struct kernel_place){AREA_SCRATCH, .index = cell_of(program, cells, end.span)};
    else
        *place = (struct kernel_place){end.span.area == INPUT ? AREA_INPUT : AREA_OUTPUT,
                                       .index = end.span.first};
}

/* The operators commute, and a load from memory can be in flight while a link is polled. */
static void put_memory_first(struct pass *pass)
{
    struct pass_end first = pass->sources[0];
    if (pass->source_count > 1 && first.peer != NOBODY && pass->sources[1].peer == NOBODY) {
        pass->sources[0] = pass->sources[1];
        pass->sources[1] = first;
    }
}

static struct kernel_pass *add_pass(struct program *program, struct cells *cells, struct pass *pass,
                                    int strand)
{
    struct kernel_work *work = &program->work;
    need_room(program, work->pass_count < KERNEL_MAX_PASSES, "passes");
    struct kernel_pass *added = &work->passes[work->pass_count++];
    *added = (struct kernel_pass){.first_place = work->place_count,
                                  .sources = pass->source_count,
                                  .destinations = pass->destination_count,
                                  .chunk = pass->sources[0].span.first,
                                  .strand = strand};
    put_memory_first(pass);
    for (int i = 0; i < pass->source_count; i++)
        add_place(program, cells, pass->sources[i]);
    for (int i = 0; i < pass->destination_count; i++)
        add_place(program, cells, pass->destinations[i]);
    return added;
}

/* In a tree, a rank has two passes on a channel: one sends to its parent, and the other takes the
 * answer. The root has one. */
static int find_parent(const struct schedule *schedule, int channel)
{
    struct pass pass;
    int count = 0, parent = NOBODY;
    for (int next = 0; schedule_next_pass(schedule, &next, &pass);)
        if (pass.channel != channel)
            continue;
        else if (++count == 1)
            parent = pass.destinations[0].peer;
        else if (pass.source_count != 1 || pass.sources[0].peer != parent)
            return NOBODY;
    return count == 2 ? parent : NOBODY;
}

static int depth_in_tree(const struct algorithm *algorithm, struct problem problem, int channel)
{
    struct schedule *schedule = schedule_build(algorithm, &problem);
    problem.rank = find_parent(schedule, channel);
    schedule_release(schedule);
    return problem.rank == NOBODY ? 0 : 1 + depth_in_tree(algorithm, problem, channel);
}

/* A rank that waited for each round to come back from the root would leave the tree half idle. So
 * the way down lags a round more at each level, which is what a FIFO has room for. */
static void let_answers_lag(struct program *program, const struct problem *problem)
{
    struct kernel_work *work = &program->work;
    bool seen[CHANNELS] = {0};
    for (struct kernel_pass *pass = work->passes; pass < work->passes + work->pass_count; pass++) {
        if (seen[pass->strand])
            pass->lag = depth_in_tree(program->algorithm, *problem, pass->strand);
        seen[pass->strand] = true;
        work->most_lag = MAX(work->most_lag, pass->lag);
    }
}

static void mark_inputs(struct kernel_work *work, const struct kernel_pass *pass,
                        struct kernel_pass *const *last_writers)
{
    struct kernel_place *sources = &work->places[pass->first_place];
    for (struct kernel_place *place = sources; place < sources + pass->sources; place++)
        place->is_input = place->area == AREA_INPUT ||
                          (place->area == AREA_OUTPUT && !last_writers[place->index]);
}

static void add_schedule(struct program *program, const struct problem *problem)
{
    struct kernel_work *work = &program->work;
    struct schedule *schedule = schedule_build(program->algorithm, problem);
    struct kernel_pass *last_writers[PROGRAM_MAX_RANKS] = {0}; /* by chunk of the output */
    struct cells cells = {0};
    struct pass pass;
    for (int next = 0; schedule_next_pass(schedule, &next, &pass);) {
        struct kernel_pass *added = add_pass(program, &cells, &pass, work->strands + pass.channel);
        mark_inputs(work, added, last_writers);
        /* Every rank has a part in every channel, so all count alike. */
        work->splits = MAX(work->splits, pass.channel + 1U);
        struct pass_end stored = pass.destinations[pass.destination_count - 1];
        if (stored.peer == NOBODY && stored.span.area == OUTPUT)
            last_writers[stored.span.first] = added;
    }
    for (int chunk = 0; chunk < PROGRAM_MAX_RANKS; chunk++)
        if (last_writers[chunk])
            last_writers[chunk]->completes = last_writers[chunk]->sources > 1;
    work->strands += work->splits;
    program->chunks = schedule->chunks;
    schedule_release(schedule);
}

void program_build(struct program *program, const struct algorithm *algorithm,
                   const struct problem *problem)
{
    *program = (struct program){.algorithm = algorithm,
                                .kind = problem->kind,
                                .root = problem->root,
                                .in_place = problem->in_place,
                                .most_cells = most_cells(problem),
                                .work.layout = program_layout()};
    add_schedule(program, problem);
    if (problem->kind == COLL_ALLREDUCE && program->work.pass_count <= 2 * program->work.strands)
        let_answers_lag(program, problem);
}

/* A ring has at most two links, and two passes for each rank. */
bool program_add_ring(struct program *program, const struct problem *problem)
{
    int rings = (int)program->work.strands + 1;
    if (2 * rings > KERNEL_MAX_LINKS || 2 * rings * problem->size > KERNEL_MAX_PASSES)
        return false;
    add_schedule(program, problem);
    return true;
}

uint64_t program_neighbours(const struct program *program)
{
    uint64_t ranks = 0;
    for (unsigned link = 0; link < program->work.link_count; link++)
        ranks |= UINT64_C(1) << program->neighbours[link];
    return ranks;
}

bool program_reduction(const struct op *op, const struct datatype *type, uint32_t *number,
                       uint32_t *operation)
{
    static const enum element elements[] = {[NUMBER_INT8] = ELEMENT_INT8,
                                            [NUMBER_UINT8] = ELEMENT_UINT8,
                                            [NUMBER_INT16] = ELEMENT_INT16,
                                            [NUMBER_UINT16] = ELEMENT_UINT16,
                                            [NUMBER_INT32] = ELEMENT_INT32,
                                            [NUMBER_UINT32] = ELEMENT_UINT32,
                                            [NUMBER_INT64] = ELEMENT_INT64,
                                            [NUMBER_UINT64] = ELEMENT_UINT64,
                                            [NUMBER_FLOAT8_E4M3] = ELEMENT_FLOAT8_E4M3,
                                            [NUMBER_FLOAT8_E5M2] = ELEMENT_FLOAT8_E5M2,
                                            [NUMBER_FLOAT16] = ELEMENT_FLOAT16,
                                            [NUMBER_BFLOAT16] = ELEMENT_BFLOAT16,
                                            [NUMBER_FLOAT32] = ELEMENT_FLOAT32,
                                            [NUMBER_FLOAT64] = ELEMENT_FLOAT64};
    static const enum op_kind kinds[] = {[OPERATOR_SUM] = OP_SUM,
                                         [OPERATOR_PRODUCT] = OP_PROD,
                                         [OPERATOR_MIN] = OP_MIN,
                                         [OPERATOR_MAX] = OP_MAX};
    for (size_t n = 0; n < COUNT_OF(elements); n++)
        for (size_t k = 0; elements[n] == type->element && k < COUNT_OF(kinds); k++)
            if (kinds[k] == op->kind) {
                *number = n;
                *operation = k;
                return true;
            }
    return false;
}

void program_scale(struct kernel_work *work, const struct op *op)
{
    work->scaling = SCALING_NONE;
    if (!op || !op->factor_bytes)
        return;
    work->scaling = op->factor_on_device ? SCALING_BY_ADDRESS : SCALING_BY_VALUE;
    work->factor = op->factor_on_device ? (uintptr_t)op->factor_on_device : op->factor;
    work->factor_bytes = op->factor_bytes;
}

static size_t divide_up(size_t value, size_t divisor)
{
    return (value + divisor - 1) / divisor;
}

struct launch_shape program_cut(const struct program *program, struct kernel_work *work,
                                size_t bytes, const struct device_plan *plan)
{
    bool vector = coll_has_vector(program->kind), flagged = plan->protocol == PROTOCOL_FLAGGED;
    work->bytes = vector ? bytes : UINT64_MAX;
    work->chunk_bytes = vector ? round_up(divide_up(bytes, program->chunks), GPU_LINE) : bytes;
    work->flagged_links = flagged ? ~work->proxied_links : 0;

    /* Equal slices, as many for one block as for another. */
    size_t room = flagged ? work->layout.flagged_slot_bytes / 2 : work->layout.slot_bytes;
    room = MIN(MIN(room, (size_t)plan->slice), cell_bytes(program->most_cells));
    size_t blocks = MAX(plan->channels / work->splits, 1);
    blocks = MIN(blocks, divide_up(work->chunk_bytes, GPU_LINE));
    size_t slices = blocks * divide_up(work->chunk_bytes, blocks * room);
    work->slice_bytes = round_up(divide_up(work->chunk_bytes, slices), GPU_LINE);

    /* A mover polls its flagged vectors one after another, so it gets only one. */
    size_t per_mover = VECTOR_BYTES * (flagged ? 1 : VECTORS_PER_THREAD);
    size_t movers = round_up(divide_up(work->slice_bytes, per_mover), KERNEL_WARP);
    return (struct launch_shape){blocks * work->splits,
                                 KERNEL_WATCHERS + MIN(movers, KERNEL_MAX_MOVERS)};
}

struct end_layout program_layout(void)
{
    struct end_layout layout = {params.gpu_channels, params.gpu_slot_size,
                                .flagged_slot_bytes = 2 * MIN(params.gpu_slot_size, FLAGGED_SLICE)};
    layout.flagged_slots_at = FIFO_KINDS * layout.channels * sizeof(struct fifo_counters);
    layout.bulk_slots_at =
        layout.flagged_slots_at + layout.channels * FIFO_SLOTS * layout.flagged_slot_bytes;
    return layout;
}

size_t program_scratch_bytes(void)
{
    return params.gpu_channels * FIFO_SLOTS * params.gpu_slot_size;
}

size_t program_end_bytes(void)
{
    return program_layout().bulk_slots_at + program_scratch_bytes();
}

struct kernel_link program_link(uint64_t near, uint64_t far)
{
    uint32_t slots_at = program_layout().bulk_slots_at;
    return (struct kernel_link){near, far, near + slots_at, far + slots_at};
}

EMBED_FATBIN(kernel_fatbin, "src/coll/cuda/kernel.fatbin");
