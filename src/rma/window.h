/* A window: memory that each member of a team opens to the others.
 *
 *     access.h    puts, gets and accumulates, and the way that each takes
 *     epoch.h     synchronisation
 *     origin.h    asking a target by message
 *     service.h   answering
 *
 * If every member has every other's memory mapped, the window is `direct`: an origin does all the
 * work, and accumulates under the target's latch. In any other window, only the owner of the
 * memory accumulates. */
#pragma once

#include "base/list.h"
#include "btl/shm/shared.h"
#include "comm/comm.h"
#include "comm/info.h"
#include "pml/pml.h"
#include "rma/area.h"
#include "rma/locks.h"
#include "rma/regions.h"

/* The values are the MPI ABI's. */
enum flavor { FLAVOR_CREATE = 311, FLAVOR_ALLOCATE, FLAVOR_DYNAMIC, FLAVOR_SHARED };

/* Why this rank may access a target, beside the epochs that cover all of them. */
enum permit { PERMIT_NONE, PERMIT_AWAITS_POST, PERMIT_STARTED, PERMIT_LOCKED };

/* A fence opens an epoch only if an access follows it before any other epoch begins. */
enum fence { FENCE_NONE, FENCE_OPEN, FENCE_USED };

/* What this rank keeps for each member, itself included. */
struct target {
    char *mapped; /* its memory, if that is the host's and we can load from it */
    int64_t bytes, unit;
    enum permit permit;
    enum lock_kind lock; /* that we hold there, or have asked for */
    bool lock_pending;   /* until an answer comes, only messages may touch the target */
    bool unconfirmed;    /* it has had a command that it does not answer */
    bool on_device;
    int open;              /* our commands whose buffers are still in use */
    int unsettled;         /* our commands since the last flush */
    uint64_t handle;       /* its own for this window */
    struct place place;    /* means something only on its host */
    struct block mapping;  /* that `mapped` lies in, if it is ours to unmap */
    struct client *client; /* it as an origin: see service.c */
};

struct win {
    struct comm *comm; /* see comm_lend */
    struct target *targets;
    int size;
    bool direct;
    struct locks *locks; /* of each member, if all can share memory; otherwise NULL */

    bool stored; /* to mapped memory, since the last memory fence */
    bool locked_all, checks_locks;
    int locked; /* targets, one by one */
    enum fence fence;
    bool started, posted;
    int *started_ranks, started_count;
    int awaited;            /* posts */
    struct request **posts; /* the ends of the origins' epochs, while `posted` */
    int post_count;
    int open;            /* the sum over the targets */
    enum status failure; /* of an access without a request, for the next synchronisation */
    char *failure_text;

    int serving;            /* commands and transfers that are under way for others */
    int lock_holders;       /* if there are no `locks`: how many, or -1 for an exclusive one */
    struct list lock_queue; /* of clients */
    bool abandoned;

    /* Users get pointers to these four, as attributes. */
    int64_t bytes;
    int unit, flavor, model;

    char *base;
    enum memory_kind memory;
    struct regions attached;
    struct area area;
    struct info *hints;
};

/* What one member brings. `base` counts only for FLAVOR_CREATE. */
struct window_plan {
    enum flavor flavor;
    void *base;
    int64_t bytes, unit;
    const struct info *info;
};

/* Both are collective. A window whose team has lost a member is freed all the same, and then
 * `*freed` is set although the call fails. */
enum status window_create(struct comm *parent, const struct window_plan *plan, struct win **result);
enum status window_free(struct win *win, bool *freed);

static inline struct team *window_team(const struct win *win)
{
    return &win->comm->team;
}

/* Messages of one tag keep their order, and so need no numbers. */
enum window_tag { TAG_TO_TARGET, TAG_TO_ORIGIN, TAG_POST, TAG_COMPLETE };

static inline struct envelope window_envelope(const struct win *win, int rank, enum window_tag tag)
{
    return (struct envelope){window_team(win), LANE_USER, rank, tag};
}

/* Keeps the failure just recorded for the next synchronisation, unless one is kept already. */
void window_keep_failure(struct win *win, enum status status);
enum status window_take_failure(struct win *win);

extern INTERNAL int windows_served; /* how many are not direct */
extern INTERNAL unsigned window_ticks;

/* progress_test, but never inlined into a caller that is flattened. */
void window_poll(void);

/* For calls that need not wait. A rank may spin on them, so now and then they make progress. */
static inline void window_tick(void)
{
    enum { CALLS_PER_POLL = 64 };
    if (unlikely(++window_ticks % CALLS_PER_POLL == 0))
        window_poll();
}

/* The same for a synchronisation, which always serves the windows that need it. */
static inline void window_serve(void)
{
    if (unlikely(windows_served))
        window_poll();
    else
        window_tick();
}
