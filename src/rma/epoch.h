/* Synchronisation. A call that does not fit the epochs that are open fails with ERR_RMA_SYNC, and
 * changes nothing. Ranks are members, and never RANK_NULL unless it says so. */
#pragma once

#include "comm/group.h"
#include "rma/window.h"

/* Whether an epoch covers an access, and then what must come before it. Both take RANK_NULL. */
enum status epoch_check_access(const struct win *win, int rank);
enum status epoch_admit(struct win *win, int rank);

/* Active targets. `opens` is false if no access follows. */
enum status epoch_fence(struct win *win, bool opens);
enum status epoch_post(struct win *win, const struct group *group);
enum status epoch_start(struct win *win, const struct group *group);
enum status epoch_complete(struct win *win);
enum status epoch_wait(struct win *win);
enum status epoch_test(struct win *win, bool *ended);

/* Passive targets. Unless it `checks`, the caller vouches that no lock conflicts. */
enum status epoch_lock(struct win *win, int rank, enum lock_kind kind, bool checks);
enum status epoch_unlock(struct win *win, int rank);
enum status epoch_lock_all(struct win *win, bool checks);
enum status epoch_unlock_all(struct win *win);

/* A `local` flush only frees the origin's buffers. */
enum { ALL_TARGETS = -1 };
enum status epoch_flush(struct win *win, int rank, bool local);

/* For window_free. */
enum status epoch_check_closed(const struct win *win);
enum status epoch_barrier(struct win *win);
void epoch_abandon(struct win *win);

/* Orders this rank's loads and stores. ThreadSanitizer knows no fences. */
static inline void epoch_fence_memory(struct win *win)
{
    win->stored = false;
#ifdef __SANITIZE_THREAD__
    atomic_fetch_add(&(atomic_int){0}, 0);
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

/* All that a flush of a direct window takes. False if it is another, or the call is at fault. */
static inline bool epoch_try_flush(struct win *win, int rank)
{
    if (unlikely((unsigned)rank >= (unsigned)win->size || !win->direct ||
                 (!win->locked_all && win->targets[rank].permit != PERMIT_LOCKED)))
        return false;
    if (win->stored)
        epoch_fence_memory(win);
    window_serve();
    return true;
}
