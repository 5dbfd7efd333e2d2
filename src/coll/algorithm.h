/* The table of algorithms: pure functions from a problem to a schedule. */
#pragma once

#include "coll/schedule.h"

enum algorithm_trait {
    ALGORITHM_IRREGULAR = 1 << 0, /* also serves the v and w forms */
    ALGORITHM_INTER = 1 << 1,     /* works between two groups, and only there */
    ALGORITHM_SEGMENTS = 1 << 2,  /* is run on one segment of large data after another */
    ALGORITHM_STREAMS = 1 << 3,   /* can run as passes through FIFOs; see coll/pass.h */
    ALGORITHM_BY_HOST = 1 << 4,   /* keeps its order only if each host has consecutive ranks */
    ALGORITHM_ALL_PAIRS = 1 << 5, /* some rank talks to every other */
};

struct builder;
struct model;

struct algorithm {
    const char *name;
    void (*build)(struct builder *builder);
    double (*cost)(const struct model *model); /* in nanoseconds */
    enum order order;                          /* the strictest that it can keep */
    unsigned traits;
};

/* The algorithms for a kind of collective, up to one without a name. */
const struct algorithm *algorithms_for(enum coll_kind kind);

/* All ranks answer alike. */
bool algorithm_applies(const struct algorithm *algorithm, const struct problem *problem);

/* NULL unless one of that name applies. */
const struct algorithm *algorithm_find(const char *name, const struct problem *problem);

/* The algorithm must apply. The caller releases the schedule. */
struct schedule *schedule_build(const struct algorithm *algorithm, const struct problem *problem);
