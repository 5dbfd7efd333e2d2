#include "rma/locks.h"

#include "pml/failure.h"
#include "pml/progress.h"

/* Nobody wakes a rank that waits here, so each of its sleeps is the shortest kind. */
static enum status wait_a_turn(struct waiter *waiter, struct team *team)
{
    if (!waiter->armed)
        waiter->nap = 0;
    progress_wait(waiter);
    return team_check(team);
}

/* A waiting writer holds no reader back: readers may depend on one another. */
enum status locks_take(struct locks *locks, enum lock_kind kind, struct team *team)
{
    int seen = 0;
    for (struct waiter waiter = {0};;) {
        while (kind == LOCK_SHARED ? seen >= 0 : seen == 0)
            if (atomic_compare_exchange_weak(&locks->holders, &seen,
                                             kind == LOCK_SHARED ? seen + 1 : -1))
                return OK;
        TRY(wait_a_turn(&waiter, team));
        seen = atomic_load_explicit(&locks->holders, memory_order_relaxed);
    }
}

void locks_give(struct locks *locks, enum lock_kind kind)
{
    atomic_fetch_add(&locks->holders, kind == LOCK_SHARED ? -1 : 1);
}

enum status latch_take(struct locks *locks, struct team *team)
{
    for (struct waiter waiter = {0}; !latch_try(locks);)
        do
            TRY(wait_a_turn(&waiter, team));
        while (atomic_load_explicit(&locks->latch, memory_order_relaxed));
    return OK;
}
