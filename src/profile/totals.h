/* What a rank has counted. Times are in nanoseconds. */
#pragma once

#include <stdint.h>

#include "base/status.h"
#include "pml/team.h"

enum { NAME_BYTES = 32 };

/* Of one kind of call, or of one transport. */
struct total {
    char name[NAME_BYTES + 8];
    int64_t count; /* of calls or messages */
    int64_t time, waiting;
    int64_t sent, received; /* bytes */
};

/* A total keeps its index. Zeroed, the list is empty. */
struct total_list {
    int count;
    struct total *at;
};

struct wait_total {
    int64_t rank, time;
};

struct totals {
    int64_t began, ended;
    struct total_list calls, transports;
    int wait_count;
    struct wait_total *waits; /* whom the rank waited for */
};

/* The index of the total with this name, which is added if it is new. */
int total_find(struct total_list *list, const char *name);

enum status totals_tell(struct team *team, const struct totals *totals);

/* Free them after a failure too. */
enum status totals_hear(struct team *team, int rank, struct totals *totals);
void totals_free(struct totals *totals);
