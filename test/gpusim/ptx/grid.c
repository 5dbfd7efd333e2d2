/* Runs the blocks of a launch on one host thread. Threads and resident blocks take turns at random,
 * so that a missing barrier shows. */
#include <sched.h>
#include <time.h>

#include "base/clock.h"
#include "gpusim/ptx/thread.h"
#include "support/random.h"

/* Rounds in which every thread only polled, before the host's CPU is yielded, and then slept. */
enum { ROUNDS_TO_YIELD = 3, ROUNDS_TO_SLEEP = 16, NAP = 100 * MICROSECOND };

static void set_coordinates(uint64_t *coordinates, uint64_t index, const unsigned *extents)
{
    for (int axis = 0; axis < 3; index /= extents[axis++])
        coordinates[axis] = index % extents[axis];
}

static void start_block(struct block *block, struct grid *grid, uint64_t index)
{
    const struct launch *launch = grid->launch;
    size_t per_thread = launch->kernel->register_count;
    if (!block->threads) {
        block->size = launch->block[0] * launch->block[1] * launch->block[2];
        block->threads = sim_new(block->size, sizeof *block->threads);
        block->registers = sim_new(block->size * per_thread, sizeof *block->registers);
        block->locals = sim_new(block->size, round_up(launch->kernel->local_bytes, 16));
        block->held = held_new(grid->held);
        block->grid = grid;
        block->shared =
            (struct window){.bytes = launch->shared_bytes, sim_new(launch->shared_bytes, 1)};
    }
    free(block->shared.history);
    block->shared.history = NULL;
    block->index = index;
    memset(block->warps, 0, sizeof block->warps);
    block->time = block->last_barrier = 1;
    block->acquired = NULL;
    memset(block->shared.data, POISON, block->shared.bytes);
    for (unsigned i = 0; i < block->size; i++) {
        uint64_t *registers = block->registers + i * per_thread;
        set_coordinates(&registers[REGISTER_THREAD], i, launch->block);
        set_coordinates(&registers[REGISTER_BLOCK], index, launch->grid);
        for (int axis = 0; axis < 3; axis++) {
            registers[REGISTER_BLOCK_SIZE + axis] = launch->block[axis];
            registers[REGISTER_GRID_SIZE + axis] = launch->grid[axis];
        }
        block->threads[i] =
            (struct thread){launch->kernel->code, registers, grid, block, .index = i};
    }
    block->runnable = block->alive = block->size;
}

static void open_barrier(struct block *block)
{
    const struct instruction *barrier = block->threads[0].next - 1;
    unsigned votes = 0;
    for (unsigned i = 0; i < block->alive; i++) {
        struct thread *thread = &block->threads[i];
        if (thread->next - 1 != barrier) {
            thread_fault(thread, thread->next - 1, CUDA_ERROR_LAUNCH_FAILED,
                         "waits at another barrier than the one on line %u", barrier->line);
            return;
        }
        votes += operand_value(thread->registers, barrier, 1) & 1;
    }
    unsigned results[] = {
        [BARRIER_AND] = votes == block->alive, [BARRIER_OR] = votes > 0, [BARRIER_COUNT] = votes};
    for (unsigned i = 0; barrier->mode != BARRIER_SYNC && i < block->alive; i++)
        block->threads[i].registers[barrier->operands[0].reg] = results[barrier->mode];
    block->runnable = block->alive;
    if (block->grid->finds_races)
        races_barrier(block);
}

static void swap(struct thread *one, struct thread *other)
{
    struct thread kept = *one;
    *one = *other;
    *other = kept;
}

static void give_turn(struct block *block, struct grid *grid, uint64_t *random)
{
    struct thread *threads = block->threads;
    for (int64_t turns = random_between(random, 1, block->runnable + 1);
         turns > 0 && block->runnable > 0 && !grid->fault; turns--) {
        unsigned chosen = random_next(random) % block->runnable;
        enum stop stop = thread_run(&threads[chosen]);
        if (stop == STOP_PAUSE || stop == STOP_FAULT)
            continue;
        grid->advanced = true;
        swap(&threads[chosen], &threads[--block->runnable]);
        if (stop == STOP_EXIT)
            swap(&threads[block->runnable], &threads[--block->alive]);
        if (block->runnable == 0 && block->alive > 0)
            open_barrier(block);
        if (block->alive == 0)
            held_release(block->held);
    }
}

static void rest(unsigned idle_rounds)
{
    if (idle_rounds >= ROUNDS_TO_SLEEP)
        nanosleep(&(struct timespec){.tv_nsec = NAP}, NULL);
    else if (idle_rounds >= ROUNDS_TO_YIELD)
        sched_yield();
}

static void finish(struct grid *grid, struct block *blocks)
{
    held_release(grid->held);
    for (int home = 0; home <= HOST; home++) {
        traffic_add(home, grid->home, grid->loaded[home]);
        traffic_add(grid->home, home, grid->stored[home]);
    }
    for (unsigned i = 0; i < grid->launch->resident; i++) {
        free(blocks[i].threads);
        free(blocks[i].registers);
        free(blocks[i].locals);
        free(blocks[i].shared.data);
        free(blocks[i].shared.history);
        free(blocks[i].held);
    }
    for (unsigned i = 0; i < KNOWN_WINDOWS; i++)
        free(grid->known[i].history);
    races_forget(grid);
    free(grid->held);
}

CUresult ptx_run(struct operation *operation)
{
    struct launch *launch = (struct launch *)operation;
    struct grid grid = {
        launch, .parameters = {.bytes = launch->kernel->parameter_bytes, launch->parameters},
        .home = machine.physical[operation->context->device]};
    struct block blocks[MULTIPROCESSORS] = {0};
    uint64_t total = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2], started = 0;
    grid.blocks = total;
    grid.held = held_new(NULL);
    grid.finds_races = machine.finds_races && total <= UINT16_MAX;
    uint64_t random = machine.seed << 32 ^ operation->serial;
    for (unsigned running = 1, idle_rounds = 0; running > 0 && !grid.fault;) {
        grid.advanced = false;
        running = 0;
        for (unsigned i = 0, first = random_next(&random) % launch->resident; i < launch->resident;
             i++) {
            struct block *block = &blocks[(first + i) % launch->resident];
            if (block->alive == 0 && started < total)
                start_block(block, &grid, started++);
            running += block->alive > 0;
            give_turn(block, &grid, &random);
        }
        idle_rounds = grid.advanced ? 0 : idle_rounds + 1;
        rest(idle_rounds);
    }
    finish(&grid, blocks);
    return grid.fault;
}
