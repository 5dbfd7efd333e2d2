/* Finds data races within a launch: two accesses to a byte, one of them a store and one of them
 * plain, that no barrier and no chain of releases and acquires puts in order. This needs no luck
 * with timing, and also finds a missing acquire, or a release that had only loads to order.
 *
 * Each block has a clock, which its barriers and releases advance. A view holds, for each block,
 * how much of that block's past is in order before whoever has the view. */
#include <inttypes.h>

#include "gpusim/ptx/thread.h"

enum { SEVERAL_THREADS = MAX_BLOCK_THREADS };

struct stamp {
    uint32_t time; /* 0 if there was no access */
    uint16_t block, thread : 15, strong : 1;
};

/* Of one byte. Only its last load is remembered. */
struct history {
    struct stamp store, load;
    struct view *released; /* to whoever acquires the word that begins here */
};

struct horizon {
    uint32_t all; /* every thread's accesses before this time */
    uint32_t own; /* those of `thread` */
    uint32_t thread;
};

struct view {
    struct view *older;
    struct horizon of[];
};

static struct view *need_view(struct grid *grid, struct view **view)
{
    if (!*view) {
        *view = sim_new(1, sizeof **view + grid->blocks * sizeof(struct horizon));
        (*view)->older = grid->views;
        grid->views = *view;
    }
    return *view;
}

/* Where a horizon cannot be exact it says too much, so that no race is reported falsely. */
static void widen(struct horizon *to, struct horizon from)
{
    to->all = MAX(to->all, from.all);
    if (from.own <= to->all)
        return;
    to->thread = to->own > to->all && to->thread != from.thread ? SEVERAL_THREADS : from.thread;
    to->own = MAX(to->own, from.own);
}

static void merge(const struct block *block, struct view **to, const struct view *from,
                  enum scope scope)
{
    if (!from)
        return;
    struct horizon *horizons = need_view(block->grid, to)->of;
    for (uint64_t i = 0; i < block->grid->blocks; i++)
        if (scope != SCOPE_BLOCK || i == block->index)
            widen(&horizons[i], from->of[i]);
}

static void release(struct thread *thread, struct view **to)
{
    struct block *block = thread->block;
    merge(block, to, block->acquired, SCOPE_SYSTEM);
    merge(block, to, thread->acquired, SCOPE_SYSTEM);
    widen(&need_view(block->grid, to)->of[block->index],
          (struct horizon){block->last_barrier, ++block->time, thread->index});
}

static bool is_in_view(const struct view *view, struct stamp stamp)
{
    const struct horizon *horizon = view ? &view->of[stamp.block] : &(struct horizon){0};
    return stamp.time < horizon->all ||
           (stamp.time < horizon->own &&
            (horizon->thread == stamp.thread || horizon->thread == SEVERAL_THREADS));
}

static bool races_with(const struct thread *thread, struct stamp now, struct stamp earlier)
{
    if (earlier.time == 0 || (earlier.strong && now.strong))
        return false;
    if (earlier.block == now.block &&
        (earlier.thread == now.thread || earlier.time < thread->block->last_barrier))
        return false;
    return !is_in_view(thread->block->acquired, earlier) && !is_in_view(thread->acquired, earlier);
}

static void synchronise(struct thread *thread, const struct instruction *instruction,
                        struct history *word)
{
    if (instruction->opcode != OP_STORE)
        merge(thread->block, instruction->acquires ? &thread->acquired : &thread->observed,
              word->released, instruction->scope);
    if (instruction->opcode == OP_LOAD)
        return;
    if (instruction->releases)
        release(thread, &word->released);
    merge(thread->block, &word->released, thread->fenced, SCOPE_SYSTEM);
}

bool races_access(struct thread *thread, const struct instruction *instruction,
                  struct window *window, uint64_t offset, unsigned bytes)
{
    if (!window->history)
        window->history = sim_new(window->bytes, sizeof *window->history);
    struct history *first = &window->history[offset];
    struct stamp now = {thread->block->time, thread->block->index, thread->index,
                        instruction->strong};
    bool stores = instruction->opcode != OP_LOAD;
    if (!stores && instruction->strong)
        synchronise(thread, instruction, first);
    for (struct history *byte = first; byte < first + bytes; byte++) {
        bool with_store = races_with(thread, now, byte->store);
        if (with_store || (stores && races_with(thread, now, byte->load))) {
            struct stamp other = with_store ? byte->store : byte->load;
            thread_fault(thread, instruction, CUDA_ERROR_LAUNCH_FAILED,
                         "races with a %s by thread %u of block %u, at %#" PRIx64,
                         with_store ? "store" : "load", (unsigned)other.thread, other.block,
                         window->address + offset);
            return false;
        }
        *(stores ? &byte->store : &byte->load) = now;
    }
    if (stores && instruction->strong)
        synchronise(thread, instruction, first);
    return true;
}

void races_fence(struct thread *thread, const struct instruction *instruction)
{
    if (instruction->acquires)
        merge(thread->block, &thread->acquired, thread->observed, instruction->scope);
    if (instruction->releases)
        release(thread, &thread->fenced);
}

void races_barrier(struct block *block)
{
    for (unsigned i = 0; i < block->alive; i++)
        merge(block, &block->acquired, block->threads[i].acquired, SCOPE_SYSTEM);
    block->last_barrier = ++block->time;
}

void races_forget(struct grid *grid)
{
    for (struct view *view; (view = grid->views); free(view))
        grid->views = view->older;
}
