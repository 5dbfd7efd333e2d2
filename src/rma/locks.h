/* Locks in shared memory, which need nothing from the rank whose memory they guard. */
#pragma once

#include <stdatomic.h>

#include "base/status.h"
#include "pml/team.h"

enum lock_kind { LOCK_NONE, LOCK_SHARED, LOCK_EXCLUSIVE };

/* One target's. Any member changes them: it acquires when it takes, and releases when it gives. */
struct locks {
    /* Of MPI_Win_lock: how many, or -1 for an exclusive one. */
    _Alignas(CACHE_LINE) atomic_int holders;
    /* Held around an accumulate, a few kilobytes at a time, and never across a wait. */
    _Alignas(CACHE_LINE) atomic_bool latch;
};

/* These two fail if the team loses a member, who may have been the holder. */
enum status locks_take(struct locks *locks, enum lock_kind kind, struct team *team);
enum status latch_take(struct locks *locks, struct team *team);

void locks_give(struct locks *locks, enum lock_kind kind);

static inline bool latch_try(struct locks *locks)
{
    return !atomic_exchange_explicit(&locks->latch, true, memory_order_acquire);
}

static inline void latch_give(struct locks *locks)
{
    atomic_store_explicit(&locks->latch, false, memory_order_release);
}
