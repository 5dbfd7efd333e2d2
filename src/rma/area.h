/* Memory that all members of a team on one host have mapped. */
#pragma once

#include "base/status.h"
#include "pml/team.h"

struct area {
    char *start; /* NULL: none */
    size_t bytes;
    enum { AREA_PRIVATE, AREA_ALLOCATED, AREA_MAPPED } kind;
};

/* Collective, and fails on all members or on none. The first `zeroed` bytes are zeroes.
 * `in_segment`: all members use one segment; otherwise they must be able to see rank 0 in /proc. */
enum status area_share(struct team *team, bool in_segment, size_t bytes, size_t zeroed,
                       size_t alignment, struct area *area);
void area_free(const struct area *area);
