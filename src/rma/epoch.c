#include "rma/epoch.h"

#include "base/memory.h"
#include "coll/coll.h"
#include "pml/failure.h"
#include "pml/waits.h"
#include "rma/origin.h"

/* Checks */

/* Which access epoch is open, or NULL. */
static const char *open_epoch(const struct win *win)
{
    return win->locked_all            ? "MPI_Win_lock_all is open: call MPI_Win_unlock_all"
           : win->locked              ? "MPI_Win_lock is open: call MPI_Win_unlock"
           : win->started             ? "MPI_Win_start is open: call MPI_Win_complete"
           : win->fence == FENCE_USED ? "MPI_Win_fence has accesses: call MPI_Win_fence"
                                      : NULL;
}

static enum status check_no_access(const struct win *win)
{
    const char *epoch = open_epoch(win);
    return epoch ? fail(ERR_RMA_SYNC, "an epoch of %s first", epoch) : OK;
}

static enum status check_not_posted(const struct win *win)
{
    if (win->posted)
        return fail(ERR_RMA_SYNC, "an epoch of MPI_Win_post is open: call MPI_Win_wait first");
    return OK;
}

enum status epoch_check_closed(const struct win *win)
{
    TRY(check_no_access(win));
    return check_not_posted(win);
}

enum status epoch_check_access(const struct win *win, int rank)
{
    bool by_rank = win->locked || win->started;
    if (by_rank && rank != RANK_NULL && win->targets[rank].permit == PERMIT_NONE)
        return fail(ERR_RMA_SYNC, "rank %d is %s", rank,
                    win->locked ? "not locked: call MPI_Win_lock for it first"
                                : "not in the group that MPI_Win_start was given");
    /* Locking MPI_PROC_NULL leaves no trace. */
    if (!by_rank && !win->locked_all && win->fence == FENCE_NONE && rank != RANK_NULL)
        return fail(ERR_RMA_SYNC, "no access epoch is open: call MPI_Win_fence, MPI_Win_start, "
                                  "MPI_Win_lock or MPI_Win_lock_all first");
    return OK;
}

/* Completion. Each of these goes through all its steps, and reports the first failure. */

static enum status finish(struct win *win, int first, int end)
{
    if (win->stored)
        epoch_fence_memory(win);
    for (int rank = first; rank < end && win->open; rank++)
        window_keep_failure(win, origin_wait(win, rank));
    return window_take_failure(win);
}

static enum status flush(struct win *win, int first, int end)
{
    for (int rank = first; rank < end && !win->direct; rank++)
        origin_flush(win, rank);
    return finish(win, first, end);
}

enum status epoch_barrier(struct win *win)
{
    return coll_run(&(struct coll_call){.kind = COLL_BARRIER, .team = window_team(win)});
}

enum status epoch_fence(struct win *win, bool opens)
{
    if (win->fence != FENCE_USED)
        TRY(check_no_access(win));
    TRY(check_not_posted(win));
    window_keep_failure(win, flush(win, 0, win->size));
    window_keep_failure(win, epoch_barrier(win));
    win->fence = opens ? FENCE_OPEN : FENCE_NONE;
    return window_take_failure(win);
}

/* Post, start, complete and wait. The first and third each send an empty message. */

static const struct buffer nothing = {.type = datatype_byte};

/* The caller frees `*ranks`. */
static enum status find_ranks(const struct win *win, const struct group *group, int **ranks)
{
    *ranks = roster_locate(group->members, window_team(win)->members);
    for (int i = 0; i < group->members->size; i++) {
        if ((*ranks)[i] == RANK_UNDEFINED) {
            free(*ranks);
            return fail(ERR_GROUP, "rank %d of the group is not a member of the window", i);
        }
    }
    return OK;
}

/* If the peer is lost, a receive from it or the next access says so. */
static void signal_to(const struct win *win, int rank, enum window_tag tag)
{
    struct envelope to = window_envelope(win, rank, tag);
    struct request *send = pml_isend(&nothing, &to, SEND_STANDARD);
    if (send)
        request_free(send);
}

static struct request *expect(const struct win *win, int rank, enum window_tag tag)
{
    struct envelope from = window_envelope(win, rank, tag);
    return pml_irecv(&nothing, &from);
}

enum status epoch_post(struct win *win, const struct group *group)
{
    int *ranks;
    if (win->fence == FENCE_USED)
        return check_no_access(win);
    TRY(check_not_posted(win));
    TRY(find_ranks(win, group, &ranks));
    win->posted = true;
    win->post_count = group->members->size;
    win->posts = memory_new(win->post_count + 1, sizeof(struct request *));
    for (int i = 0; i < win->post_count; i++) {
        win->posts[i] = expect(win, ranks[i], TAG_COMPLETE);
        signal_to(win, ranks[i], TAG_POST);
    }
    free(ranks);
    return OK;
}

/* A receive that failed has no source, and its target stays as it is. */
static void post_arrived(struct request *receive)
{
    struct win *win = receive->owner;
    if (receive->outcome.status == OK)
        win->targets[receive->outcome.source].permit = PERMIT_STARTED;
    window_keep_failure(win, request_status(receive));
    win->awaited--;
    request_free(receive);
}

enum status epoch_start(struct win *win, const struct group *group)
{
    TRY(check_no_access(win));
    TRY(find_ranks(win, group, &win->started_ranks));
    win->started = true;
    win->fence = FENCE_NONE;
    win->awaited += win->started_count = group->members->size;
    for (int i = 0; i < win->started_count; i++) {
        win->targets[win->started_ranks[i]].permit = PERMIT_AWAITS_POST;
        request_then(expect(win, win->started_ranks[i], TAG_POST), post_arrived, win);
    }
    return OK;
}

static void describe_post(const void *subject, struct wait *wait)
{
    const struct envelope *from = subject;
    wait_for_rank(wait, from->team, from->rank, false);
}

static enum status await_post(const struct win *win, int rank)
{
    struct envelope from = window_envelope(win, rank, TAG_POST);
    for (struct waiter waiter = {.describe = describe_post, .subject = &from};
         win->targets[rank].permit == PERMIT_AWAITS_POST; progress_wait(&waiter))
        TRY(envelope_check(&from));
    return OK;
}

static void close_start(struct win *win)
{
    for (int i = 0; i < win->started_count; i++)
        win->targets[win->started_ranks[i]].permit = PERMIT_NONE;
    free(win->started_ranks);
    win->started = false;
}

enum status epoch_complete(struct win *win)
{
    if (!win->started)
        return fail(ERR_RMA_SYNC, "no epoch of MPI_Win_start is open");
    for (int i = 0; i < win->started_count; i++)
        origin_flush(win, win->started_ranks[i]);
    for (int i = 0; i < win->started_count; i++) {
        int rank = win->started_ranks[i];
        window_keep_failure(win, await_post(win, rank));
        window_keep_failure(win, finish(win, rank, rank + 1));
        signal_to(win, rank, TAG_COMPLETE);
    }
    close_start(win);
    return window_take_failure(win);
}

static enum status check_posted(const struct win *win)
{
    return win->posted ? OK : fail(ERR_RMA_SYNC, "no epoch of MPI_Win_post is open");
}

enum status epoch_wait(struct win *win)
{
    TRY(check_posted(win));
    for (int i = 0; i < win->post_count; i++)
        window_keep_failure(win, request_finish(win->posts[i]));
    free(win->posts);
    win->posted = false;
    return window_take_failure(win);
}

enum status epoch_test(struct win *win, bool *ended)
{
    progress_test();
    TRY(check_posted(win));
    *ended = true;
    for (int i = 0; i < win->post_count; i++)
        *ended &= win->posts[i]->done;
    return *ended ? epoch_wait(win) : OK;
}

void epoch_abandon(struct win *win)
{
    if (win->posted)
        window_keep_failure(win, epoch_wait(win));
    if (win->started)
        close_start(win);
}

/* Locks */

static enum status acquire(struct win *win, int rank, enum lock_kind kind)
{
    if (!win->locks) {
        origin_lock(win, rank, kind);
        return flush(win, rank, rank + 1);
    }
    TRY(locks_take(&win->locks[rank], kind, window_team(win)));
    win->targets[rank].lock = kind;
    return OK;
}

/* Completes the accesses to these targets, and gives up any locks there. */
static enum status release(struct win *win, int first, int end)
{
    for (int rank = first; rank < end && !win->direct; rank++) {
        if (win->targets[rank].lock != LOCK_NONE && !win->locks)
            origin_unlock(win, rank);
        else
            origin_flush(win, rank);
    }
    enum status status = finish(win, first, end);
    for (int rank = first; rank < end; rank++) {
        if (win->targets[rank].lock != LOCK_NONE && win->locks)
            locks_give(&win->locks[rank], win->targets[rank].lock);
        win->targets[rank].lock = LOCK_NONE;
    }
    return status;
}

enum status epoch_lock(struct win *win, int rank, enum lock_kind kind, bool checks)
{
    struct target *target = &win->targets[rank];
    window_serve();
    if (!win->locked)
        TRY(check_no_access(win));
    if (target->permit == PERMIT_LOCKED)
        return fail(ERR_RMA_SYNC, "rank %d is locked already: call MPI_Win_unlock first", rank);
    target->permit = PERMIT_LOCKED;
    win->locked++;
    win->fence = FENCE_NONE;
    enum status status = checks ? acquire(win, rank, kind) : OK;
    if (status != OK) {
        target->permit = PERMIT_NONE;
        win->locked--;
    }
    return status;
}

static enum status check_locked(const struct win *win, int rank)
{
    if (win->targets[rank].permit != PERMIT_LOCKED)
        return fail(ERR_RMA_SYNC, "rank %d has not been locked with MPI_Win_lock", rank);
    return OK;
}

enum status epoch_unlock(struct win *win, int rank)
{
    TRY(check_locked(win, rank));
    enum status status = release(win, rank, rank + 1);
    win->targets[rank].permit = PERMIT_NONE;
    win->locked--;
    return status;
}

/* By messages, only our own lock is needed now, for loads and stores. See epoch_admit. */
enum status epoch_lock_all(struct win *win, bool checks)
{
    window_serve();
    TRY(check_no_access(win));
    for (int rank = 0; checks && rank < win->size; rank++) {
        enum status status =
            win->locks || rank == window_team(win)->rank ? acquire(win, rank, LOCK_SHARED) : OK;
        if (status != OK) {
            window_keep_failure(win, status);
            return release(win, 0, rank);
        }
    }
    win->locked_all = true;
    win->fence = FENCE_NONE;
    win->checks_locks = checks;
    return OK;
}

enum status epoch_unlock_all(struct win *win)
{
    if (!win->locked_all)
        return fail(ERR_RMA_SYNC, "no epoch of MPI_Win_lock_all is open");
    enum status status = release(win, 0, win->size);
    win->locked_all = false;
    return status;
}

enum status epoch_flush(struct win *win, int rank, bool local)
{
    if (!win->locked_all && !win->locked)
        return fail(ERR_RMA_SYNC, "a flush needs an epoch of MPI_Win_lock or MPI_Win_lock_all");
    if (!win->locked_all && rank != ALL_TARGETS)
        TRY(check_locked(win, rank));
    int first = rank == ALL_TARGETS ? 0 : rank, end = rank == ALL_TARGETS ? win->size : rank + 1;
    if (!win->open)
        window_serve();
    return local ? finish(win, first, end) : flush(win, first, end);
}

enum status epoch_admit(struct win *win, int rank)
{
    if (rank == RANK_NULL || win->locked)
        return OK;
    if (win->started)
        return await_post(win, rank);
    if (!win->locked_all)
        win->fence = FENCE_USED;
    else if (win->checks_locks && win->targets[rank].lock == LOCK_NONE)
        origin_lock(win, rank, LOCK_SHARED);
    return OK;
}
