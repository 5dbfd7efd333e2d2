/* The host executor: runs a schedule as messages, for all three forms of a call. */
#pragma once

#include "coll/mismatch.h"
#include "coll/plan.h"

struct host_call {
    const struct coll_call *call;
    struct shape *shape;
    struct team *own_group; /* the call's team; between two groups, one of this group alone */
    uint64_t ticket;        /* names the call among the team's, alike on all ranks */
    const struct account *account;
    enum watch_role role;
    const char *executor; /* what PLAIT_DEBUG=info calls it; NULL: nothing is printed */
};

/* A persistent request is returned unstarted, and any other already started. */
enum status host_request(const struct host_call *host_call, bool persistent,
                         struct request **request);

/* Frees what is kept for a team that dies; with NULL, for all. */
void host_forget(const struct team *team);
