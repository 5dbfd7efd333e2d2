/* The results of `plait bench`, as JSON and as a plot. */
#pragma once

#include <stdio.h>

#include "coll/coll.h"

/* A size at least doubles, up to 1T. */
enum { MOST_SIZES = 40 };

struct report {
    const char *label; /* the user's, or empty */
    int ranks;
    bool device;
    int series_count;
    struct series {
        enum coll_kind kind;
        int count;
        struct result {
            int64_t bytes, calls, wrong;
            double seconds, bandwidth, bus_bandwidth; /* the last two in GB/s */
        } results[MOST_SIZES];
    } series[COLL_KINDS];
};

void report_json(FILE *out, const struct report *report);
void report_svg(FILE *out, const struct report *report);
