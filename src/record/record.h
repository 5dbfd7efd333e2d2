/* The record: what this process has called and what it waits for. It lies in a memfd, which its
 * user's other processes read through /proc, so it can be read while the process is stopped. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

enum { RECORD_CALLS = 16, RECORD_TEAM_NAMES = 8 };

/* Which of a call's fields are set, and what they mean. */
enum call_trait {
    CALL_ON_TEAM = 1 << 0, /* `context` */
    CALL_TO = 1 << 1,      /* `peer`, a rank in the team */
    CALL_FROM = 1 << 2,
    CALL_ROOT = 1 << 3,
    CALL_TAGGED = 1 << 4,   /* `tag` */
    CALL_NUMBERED = 1 << 5, /* `tag` counts the team's collectives, from 1 */
    CALL_COUNTED = 1 << 6,  /* `count` and `type` */
    CALL_POLLS = 1 << 7,    /* it only asks whether something has happened */
    CALL_LOCAL = 1 << 8,    /* it moves none of the application's data */
};

struct call {
    _Alignas(CACHE_LINE) char name[32]; /* may lack a terminator */
    uint64_t context;
    int64_t count;
    int32_t peer, tag;
    uint32_t type; /* MPI: the index of the datatype's handle */
    uint16_t traits;
    uint16_t returned;
};

/* What this process has put on a GPU's streams. */
struct device_work {
    bool pending;   /* some may yet run, with no further call: queued, or captured in a graph */
    bool running;   /* `call` is known to be queued or under way */
    uint64_t steps; /* changes whenever the device gets on */
    char call[96];  /* the oldest that is unfinished: "ncclAllReduce #7" */
    char waits[96]; /* optional: "rank 3" */
};

/* Set by whoever enqueues such work. It is called about once a second on the sentry's thread,
 * without the runtime lock, and also by idle waits, with it. It must not block. */
extern INTERNAL void (*_Atomic record_ask_device)(struct device_work *work);

struct record {
    uint64_t call_count, vain_calls; /* the latter poll or are local */
    struct call calls[RECORD_CALLS];
    struct team_name {
        uint64_t context;
        char name[40];
    } team_names[RECORD_TEAM_NAMES];
};

extern INTERNAL struct record record;
