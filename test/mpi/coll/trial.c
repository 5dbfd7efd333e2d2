#include "trial.h"

#include <string.h>

#include "support/random.h"

enum { UNTOUCHED = 0x5a5a5a5a };

/* How the arguments describe a side's blocks. */
enum shape { EVEN, V, W, PACKED };

static const struct {
    const char *name;
    enum shape send, recv;
} table[COLLECTIVES] = {
    {"Barrier", EVEN, EVEN},
    {"Bcast", EVEN, EVEN},
    {"Gather", EVEN, EVEN},
    {"Gatherv", EVEN, V},
    {"Scatter", EVEN, EVEN},
    {"Scatterv", V, EVEN},
    {"Allgather", EVEN, EVEN},
    {"Allgatherv", EVEN, V},
    {"Alltoall", EVEN, EVEN},
    {"Alltoallv", V, V},
    {"Alltoallw", W, W},
    {"Reduce", EVEN, EVEN},
    {"Allreduce", EVEN, EVEN},
    {"Reduce_scatter_block", EVEN, EVEN},
    {"Reduce_scatter", PACKED, EVEN},
    {"Scan", EVEN, EVEN},
    {"Exscan", EVEN, EVEN},
    {"Neighbor_allgather", EVEN, EVEN},
    {"Neighbor_allgatherv", EVEN, V},
    {"Neighbor_alltoall", EVEN, EVEN},
    {"Neighbor_alltoallv", V, V},
    {"Neighbor_alltoallw", W, W},
};

static bool is(const struct trial *trial, enum collective first, enum collective last)
{
    return trial->collective >= first && trial->collective <= last;
}

static bool scatters_reduction(const struct trial *trial)
{
    return is(trial, REDUCE_SCATTER_BLOCK, REDUCE_SCATTER);
}

bool trial_fits(const struct arena *arena, enum collective collective)
{
    if (collective >= NEIGHBOR_ALLGATHER)
        return arena->kind >= ARENA_GRID;
    return !arena->inter || (collective != SCAN && collective != EXSCAN);
}

static int remote_side(const struct trial *trial)
{
    return trial->arena->side ^ trial->arena->inter;
}

/* The length of block `slot` of rank `from` in group `side`. It is symmetric in the two numbers,
 * as an all-to-all in place needs. Between two groups, each direction has a length of its own. */
static int64_t length_of(const struct trial *trial, int side, int from, int slot)
{
    int unit = trial->words % 6 ? 1 : 6;
    if (table[trial->collective].send == EVEN && table[trial->collective].recv == EVEN)
        return side && !is(trial, REDUCE, EXSCAN) ? trial->words / unit / 2 * unit : trial->words;
    uint64_t state = mix(trial->seed + side, from + slot, from * slot);
    if (!trial->in_place)
        state += from;
    int64_t units = trial->words / unit;
    int64_t choices[] = {0, units, units / 64, random_between(&state, 0, units)};
    return choices[random_between(&state, 0, 3)] * unit;
}

static void give(struct trial *trial, int slots)
{
    const struct arena *arena = trial->arena;
    for (int slot = 0; slot < slots; slot++)
        trial->send.blocks[trial->send.count++] =
            (struct block){arena->rank, arena->rank, slot,
                           .words = length_of(trial, arena->side, arena->rank, slot)};
}

static void get(struct trial *trial, int first, int last, int slot)
{
    trial->recv.blocks[trial->recv.count++] = (struct block){
        first, last, slot, .words = length_of(trial, remote_side(trial), first, slot)};
}

static void get_from_each(struct trial *trial, int slot)
{
    for (int from = 0; from < trial->arena->partners; from++)
        get(trial, from, from, slot);
}

/* Both groups give one vector of the same length, and each cuts the result its own way. Here a
 * block's `slot` is where it starts in the vector. */
static void plan_reduce_scatter(struct trial *trial)
{
    const struct arena *arena = trial->arena;
    int unit = trial->reduced->words;
    int64_t each = trial->words / unit;
    if (arena->inter)
        each = (each + 3) / 4 * arena->partners;
    uint64_t state = mix(trial->seed, arena->side, 0);
    for (int64_t i = 0, start = 0, total = each * arena->size; i < arena->size; i++) {
        int64_t count = each;
        if (trial->collective == REDUCE_SCATTER)
            count = random_between(&state, 0, 2) ? random_between(&state, 0, 2 * each) : 0;
        if (count > total - start || i == arena->size - 1)
            count = total - start;
        struct block block = {arena->rank, arena->rank, (int)(start * unit), .words = count * unit};
        trial->send.blocks[trial->send.count++] = block;
        block.first = 0;
        block.last = arena->partners - 1;
        if (i == arena->rank)
            trial->recv.blocks[trial->recv.count++] = block;
        start += count;
    }
}

static void plan_rooted(struct trial *trial)
{
    const struct arena *arena = trial->arena;
    bool roots_group = arena->side == trial->root_side, leaf = !arena->inter || !roots_group;
    trial->root %= roots_group ? arena->size : arena->partners;
    bool root = roots_group && arena->rank == trial->root;
    trial->root_argument = leaf ? trial->root : root ? MPI_ROOT : MPI_PROC_NULL;
    if (trial->collective == BCAST) {
        give(trial, root);
        if (leaf && !root)
            get(trial, trial->root, trial->root, 0);
    } else if (is(trial, SCATTER, SCATTERV)) {
        give(trial, root ? arena->partners : 0);
        if (leaf)
            get(trial, trial->root, trial->root, arena->rank);
    } else {
        give(trial, leaf);
        if (root && trial->collective == REDUCE)
            get(trial, 0, arena->partners - 1, 0);
        else if (root)
            get_from_each(trial, 0);
    }
    trial->in_place &= root && trial->collective != BCAST;
}

static void plan_neighbors(struct trial *trial)
{
    const struct arena *arena = trial->arena;
    bool gathers = is(trial, NEIGHBOR_ALLGATHER, NEIGHBOR_ALLGATHERV);
    give(trial, gathers ? 1 : arena->out_degree);
    for (int i = 0; i < arena->in_degree; i++) {
        int from = arena->sources[i];
        get(trial, from, from - (from == MPI_PROC_NULL), gathers ? 0 : arena->source_slots[i]);
    }
}

/* The model: which blocks this rank sends, and what it receives. */
static void plan(struct trial *trial)
{
    const struct arena *arena = trial->arena;
    if (is(trial, BCAST, SCATTERV) || trial->collective == REDUCE) {
        plan_rooted(trial);
    } else if (is(trial, ALLGATHER, ALLTOALLW)) {
        bool gathers = is(trial, ALLGATHER, ALLGATHERV);
        give(trial, gathers ? 1 : arena->partners);
        get_from_each(trial, gathers ? 0 : arena->rank);
    } else if (scatters_reduction(trial)) {
        plan_reduce_scatter(trial);
    } else if (is(trial, ALLREDUCE, EXSCAN)) {
        int last = trial->collective == SCAN ? arena->rank : arena->rank - 1;
        give(trial, 1);
        get(trial, 0, trial->collective == ALLREDUCE ? arena->partners - 1 : last, 0);
    } else if (trial->collective != BARRIER) {
        plan_neighbors(trial);
    }
}

/* Half are plain. The others are any that fits the block. */
static const struct layout *choose_layout(int64_t words, uint64_t *state)
{
    const struct layout *layout = &layouts[random_between(state, 0, LAYOUTS - 1)];
    return random_between(state, 0, 1) || words % layout->words ? layouts : layout;
}

static int64_t span_of(const struct block *block)
{
    return block->words / block->layout->words * block->layout->extent;
}

static void describe(struct side *side, int i)
{
    const struct block *block = &side->blocks[i];
    side->narrow.counts[i] = side->wide.counts[i] = block->words / block->layout->words;
    side->narrow.displacements[i] = side->wide.displacements[i] = block->at / block->layout->extent;
    side->narrow.bytes[i] = side->wide.bytes[i] = block->at * 4;
    side->narrow.count = side->wide.count = side->wide.counts[i];
    side->type = side->types[i] = layout_type(block->layout);
}

/* In the v and w forms, blocks lie out of order, with gaps, on both sides of the address. */
static void lay_out(struct trial *trial, struct side *side, enum shape shape, uint64_t *state)
{
    const struct layout *layout = choose_layout(trial->words % 6 ? 1 : 6, state);
    if (is(trial, REDUCE, EXSCAN))
        layout = trial->reduced;
    bool loose = shape == V || shape == W;
    int64_t start = loose ? -random_between(state, 0, 20) * layout->extent : 0, at = start;
    int turn = loose ? (int)random_between(state, 0, MAX_BLOCKS) : 0;
    for (int step = 0; step < side->count; step++) {
        int i = (step + turn) % side->count;
        struct block *block = &side->blocks[i];
        block->layout = shape == W ? choose_layout(block->words, state) : layout;
        block->at = at;
        at += span_of(block) + (loose ? random_between(state, 0, 2) * layout->extent : 0);
        at += shape == W ? 2 * MARGIN : 0;
        describe(side, i);
    }
    int64_t before = MARGIN + random_between(state, 0, 15) - start; /* any alignment */
    side->length = before + (at > 0 ? at : 0) + MARGIN;
    side->memory = malloc(side->length * sizeof *side->memory);
    side->address = side->memory + before;
    if (side->count == 0)
        side->type = MPI_UINT32_T;
}

static void spoil(struct side *side, void *address)
{
    side->address = address;
    side->type = MPI_DATATYPE_NULL;
    side->narrow.count = side->wide.count = -1;
    for (int i = 0; i < MAX_BLOCKS; i++) {
        side->narrow.counts[i] = side->wide.counts[i] = -1;
        side->types[i] = MPI_DATATYPE_NULL;
    }
}

/* In place, the blocks of the side that is left out lie inside the other one. */
static void move_in_place(struct trial *trial)
{
    struct side *send = &trial->send, *recv = &trial->recv;
    if (is(trial, SCATTER, SCATTERV)) {
        recv->count = 0;
        spoil(recv, MPI_IN_PLACE);
    } else if (is(trial, REDUCE, EXSCAN)) {
        free(recv->memory);
        recv->memory = send->memory;
        recv->length = send->length;
        recv->address = send->address;
        send->memory = NULL;
        send->length = 0;
        send->address = MPI_IN_PLACE;
    } else {
        for (int i = 0; i < send->count; i++) {
            int home = is(trial, ALLTOALL, ALLTOALLW) ? i : trial->arena->rank;
            send->blocks[i].at = recv->blocks[home].at;
            send->blocks[i].layout = recv->blocks[home].layout;
        }
        spoil(send, MPI_IN_PLACE);
    }
}

struct trial *trial_new(const struct arena *arena, enum collective collective, enum form form,
                        int64_t words, uint64_t seed)
{
    struct trial *trial = calloc(1, sizeof *trial);
    uint64_t state = seed;
    *trial = (struct trial){arena, collective, form, seed, words, .request = MPI_REQUEST_NULL};
    if (random_between(&state, 0, 1))
        trial->words = (words + 5) / 6 * 6;
    trial->large = random_between(&state, 0, 3) == 0;
    trial->in_place =
        random_between(&state, 0, 2) == 0 && !arena->inter && is(trial, GATHER, EXSCAN);
    trial->root = (int)random_between(&state, 0, 1000);
    trial->root_side = random_between(&state, 0, 1) && arena->inter;
    trial->op = random_between(&state, 0, WORD_OPS - 1);
    trial->reduced = choose_layout(trial->words, &state);
    plan(trial);

    state = mix(seed, world_rank, 0); /* from here on, ranks choose differently */
    lay_out(trial, &trial->send, table[collective].send, &state);
    lay_out(trial, &trial->recv, table[collective].recv, &state);
    if (trial->in_place)
        move_in_place(trial);
    else if (collective == EXSCAN && arena->rank == 0)
        trial->recv.count = 0;
    if (collective < NEIGHBOR_ALLGATHER && !trial->send.count)
        spoil(&trial->send, NULL);
    if (collective < NEIGHBOR_ALLGATHER && !trial->recv.count && !trial->in_place)
        spoil(&trial->recv, NULL);
    if (form == PERSISTENT)
        CHECK_OK(trial_call(trial));
    return trial;
}

/* Writes what a block should hold; its ranks belong to group `side`. */
static void paint(const struct trial *trial, const struct block *block, int side, uint32_t *address)
{
    const struct layout *layout = block->layout;
    bool cut = scatters_reduction(trial);
    for (int from = block->first; from <= block->last; from++) {
        uint32_t key = mix(trial->seed + trial->round, 2 * from + side, cut ? 0 : block->slot);
        uint32_t index = cut ? block->slot : 0;
        uint32_t *element = address + block->at;
        for (int64_t left = block->words; left > 0; left -= layout->words) {
            for (int i = 0; i < layout->words; i++) {
                uint32_t word = (key + index++) * 0x9e3779b1, *to = &element[layout->offsets[i]];
                word ^= word >> 15;
                *to = from == block->first ? word : word_combine(trial->op, *to, word);
            }
            element += layout->extent;
        }
    }
}

/* What the memory of `side` holds before the call, or after it. */
static void picture(const struct trial *trial, const struct side *side, bool after,
                    uint32_t *memory)
{
    if (side->length)
        memset(memory, UNTOUCHED & 0xff, side->length * sizeof *memory);
    if (!side->address || side->address == MPI_IN_PLACE)
        return;
    uint32_t *address = memory + ((uint32_t *)side->address - side->memory);
    bool holds_input = side == &trial->send || trial->send.address == MPI_IN_PLACE;
    for (int i = 0; holds_input && i < trial->send.count; i++)
        paint(trial, &trial->send.blocks[i], trial->arena->side, address);
    for (int i = 0; after && side == &trial->recv && i < side->count; i++)
        paint(trial, &side->blocks[i], remote_side(trial), address);
}

void trial_begin(struct trial *trial)
{
    trial->round++;
    picture(trial, &trial->send, false, trial->send.memory);
    picture(trial, &trial->recv, false, trial->recv.memory);
    CHECK_OK(trial->form == PERSISTENT ? MPI_Start(&trial->request) : trial_call(trial));
}

/* After a reduce-scatter in place, the rest of the input is undefined. */
static void forgive_input(const struct trial *trial, uint32_t *expected)
{
    const struct side *recv = &trial->recv;
    const struct layout *layout = trial->reduced;
    const struct block *last = &trial->send.blocks[trial->send.count - 1];
    int64_t base = (uint32_t *)recv->address - recv->memory;
    for (int64_t at = span_of(recv->blocks); at < last->at + span_of(last); at += layout->extent)
        for (int i = 0; i < layout->words; i++)
            expected[base + at + layout->offsets[i]] = recv->memory[base + at + layout->offsets[i]];
}

static void check_side(const struct trial *trial, const struct side *side)
{
    if (!side->memory)
        return;
    uint32_t *expected = malloc(side->length * sizeof *expected);
    picture(trial, side, true, expected);
    if (trial->in_place && scatters_reduction(trial))
        forgive_input(trial, expected);
    if (memcmp(side->memory, expected, side->length * sizeof *expected) != 0) {
        int64_t at = 0;
        while (side->memory[at] == expected[at])
            at++;
        FAIL("%s (form %d, arena %d, rank %d of %d, %lld words, in place %d, root %d, operator %d, "
             "layout %d, round %d, seed %llu): word %lld of the %s buffer is %#x, not %#x",
             table[trial->collective].name, trial->form, trial->arena->kind, trial->arena->rank,
             trial->arena->size, (long long)trial->words, trial->in_place, trial->root_argument,
             trial->op, side->count ? (int)(side->blocks[0].layout - layouts) : -1, trial->round,
             (unsigned long long)trial->seed, (long long)at,
             side == &trial->send ? "send" : "receive", side->memory[at], expected[at]);
    }
    free(expected);
}

void trial_end(struct trial *trial)
{
    CHECK_OK(MPI_Wait(&trial->request, MPI_STATUS_IGNORE));
    check_side(trial, &trial->send);
    check_side(trial, &trial->recv);
}

void trial_free(struct trial *trial)
{
    if (trial->form == PERSISTENT)
        CHECK_OK(MPI_Request_free(&trial->request));
    free(trial->send.memory);
    free(trial->recv.memory);
    free(trial);
}
