/* A schedule: one rank's steps in one collective, over chunks whose sizes are bound at run time.
 *
 * A broadcast, reduction or scan cuts its one vector into `chunks` parts. In any other collective a
 * chunk is the block of one rank or neighbour. An executor may cut the data into segments and run
 * the whole schedule on each. It may run the steps in any order that their waits allow. */
#pragma once

#include "coll/coll.h"

/* Which ranks share a host. Hosts are numbered in the order of their lowest ranks. */
struct placement {
    int hosts;
    int most;      /* ranks on the fullest host */
    bool in_order; /* each host has consecutive ranks */
    int *host_of;  /* by rank */
    int *ranks;    /* sorted by host */
    int *starts;   /* by host, and one more: where its ranks begin in `ranks` */
    int *leaders;  /* by host: its lowest rank */
};

/* `labels` are equal for two ranks just when they share a host. Free the result with free(). */
struct placement *placement_new(int size, const int *labels);

static inline bool coll_reduces(enum coll_kind kind)
{
    return kind >= COLL_REDUCE && kind <= COLL_EXSCAN;
}

static inline bool coll_has_root(enum coll_kind kind)
{
    return kind == COLL_BCAST || kind == COLL_GATHER || kind == COLL_SCATTER || kind == COLL_REDUCE;
}

/* Whether the data is one vector, rather than a block for each rank. */
static inline bool coll_has_vector(enum coll_kind kind)
{
    return kind <= COLL_BCAST || (coll_reduces(kind) && kind != COLL_REDUCE_SCATTER);
}

const char *coll_name(enum coll_kind kind);

/* How operands must be combined; each order satisfies those before it. */
enum order { ORDER_ANY, ORDER_BY_RANK, ORDER_LEFT_FOLD };

/* All that a schedule depends on. */
struct problem {
    enum coll_kind kind;
    int rank, size;
    int remote_size; /* of a second group, whose rank r is peer size + r; or 0 */
    int root;        /* as in struct coll_call; 0 if the kind has none */
    enum order order;
    bool in_place, irregular;
    const struct placement *placement; /* NULL: one host */
    const struct neighbors *neighbors;
};

/* Areas from SCRATCH on are the schedule's own. A broadcast has only an OUTPUT. In place, data that
 * lies in both of the user's buffers has only one of its two names. */
enum { INPUT, OUTPUT, SCRATCH };

/* Room for the chunks from `first` on, which have the sizes that they have in INPUT or OUTPUT. */
struct area {
    int like, first, count;
    bool used; /* by some step */
    bool wide; /* some step names several of its chunks at once */
};

/* Consecutive chunks of an area. */
struct span {
    int area, first, count;
};

static inline struct span span_part(struct span span, int offset, int count)
{
    return (struct span){span.area, span.first + offset, count};
}

static inline struct span span_at(struct span span, int offset)
{
    return span_part(span, offset, 1);
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.area == b.area && a.first == b.first && a.count == b.count;
}

enum verb {
    STEP_SEND,   /* `left` goes to the peer */
    STEP_RECV,   /* `result` comes from the peer */
    STEP_COPY,   /* result = left */
    STEP_REDUCE, /* result = left op right */
    STEP_FENCE,  /* only waits */
};

enum { CHANNELS = 2, NO_STEP = -1, NOBODY = -1 };

/* Between two ranks on one channel, the nth send meets the nth receive. */
struct step {
    uint8_t verb;
    uint8_t channel; /* steps on different channels touch different chunks */
    bool fused;      /* one pass over the data can do the step before and this one */
    bool last_use;   /* of a fused send: nothing else reads what it sends */
    int peer;
    struct span result, left, right; /* unused ones have a count of 0 */

    int waits;      /* how many steps name this one as their follower or successor */
    int follower;   /* may begin once this step has begun: the next on its link, or NO_STEP */
    int successors; /* those that wait for its end: schedule.edges from here on, up to NO_STEP */
};

struct schedule {
    int references;
    int chunks;
    int step_count, area_count;
    struct step *steps;
    struct area *areas;
    int *edges;
};

void schedule_destroy(struct schedule *schedule);

static inline void schedule_release(struct schedule *schedule)
{
    if (unlikely(--schedule->references == 0))
        schedule_destroy(schedule);
}
