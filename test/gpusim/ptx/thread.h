/* A running kernel: what its scheduler (grid.c), its instructions (execute.c) and their accesses to
 * memory (access.c, held.c and races.c) share. */
#pragma once

#include "gpusim/ptx/instruction.h"

enum { KNOWN_WINDOWS = 128 };

/* Addresses that lead to consecutive bytes. */
struct window {
    uint64_t address, bytes;
    char *data;
    int home; /* of an allocation */
    struct history *history;
};

struct grid {
    const struct launch *launch;
    struct window parameters;
    struct window known[KNOWN_WINDOWS]; /* allocations that it has touched */
    unsigned known_count;
    int home;
    uint64_t loaded[HOST + 1], stored[HOST + 1]; /* bytes, by their home */
    bool advanced;                               /* some thread did more than poll */
    CUresult fault;
    uint64_t blocks;
    struct held *held; /* stores to other devices' and the host's memory that only this GPU sees */
    bool finds_races;
    struct view *views;
};

enum { WARP = 32 };

/* The words that a warp's threads offer in its latest two shuffles. */
struct warp {
    uint64_t offers; /* so far */
    uint32_t words[2][WARP];
    const struct instruction *shuffles[2];
};

struct block {
    struct warp warps[MAX_BLOCK_THREADS / WARP];
    struct grid *grid;
    uint64_t index;
    struct thread *threads;
    uint64_t *registers;
    char *locals;
    struct window shared;
    /* Threads that can run come first, then those at the barrier, then those that have ended. */
    unsigned size, runnable, alive;
    struct held *held; /* stores that only this block sees */
    uint32_t time, last_barrier;
    struct view *acquired;
};

struct thread {
    const struct instruction *next;
    uint64_t *registers;
    struct grid *grid;
    struct block *block;
    unsigned index;
    uint64_t shuffles; /* that it has ended */
    bool offering;     /* its word, in the next */
    struct view *acquired;
    struct view *observed; /* by relaxed loads; a fence acquires it */
    struct view *fenced;   /* what its strong stores release */
};

enum stop { STOP_PAUSE, STOP_BARRIER, STOP_EXIT, STOP_FAULT };

/* Runs the thread until it must stop, or has polled memory, or has had its share of time. */
enum stop thread_run(struct thread *thread);

/* Says where the thread is and what it did, and ends the kernel with `code`. */
void thread_fault(struct thread *thread, const struct instruction *instruction, CUresult code,
                  const char *format, ...) PRINTF(4, 5);

/* A load, a store or an atomic. False after a fault. */
bool thread_access(struct thread *thread, const struct instruction *instruction);

void thread_fence(struct thread *thread, const struct instruction *instruction);

/* A release sends stores on: remote ones to `outer` if there is one, and the others to memory. */
struct held *held_new(struct held *outer);
void held_store(struct held *held, char *data, const void *value, unsigned bytes, bool remote);
void held_release(struct held *held);

/* Writes out what is held near `data`, which is about to be accessed in memory. */
void held_settle(struct held *held, char *data);

/* False after a race, which is a fault. */
bool races_access(struct thread *thread, const struct instruction *instruction,
                  struct window *window, uint64_t offset, unsigned bytes);
void races_fence(struct thread *thread, const struct instruction *instruction);
void races_barrier(struct block *block);
void races_forget(struct grid *grid);

static inline uint64_t operand_value(const uint64_t *registers,
                                     const struct instruction *instruction, int index)
{
    return registers[instruction->operands[index].reg] + instruction->operands[index].constant;
}
