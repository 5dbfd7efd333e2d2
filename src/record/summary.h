/* A census for people: the ranks grouped by what they do, with the likely culprit first. */
#pragma once

#include <stdio.h>

#include "record/census.h"

/* Ranks early in this order are likelier to be why others wait. */
enum activity {
    ACTIVITY_STOPPED,
    ACTIVITY_SILENT, /* there is no view of it */
    ACTIVITY_EXITED,
    ACTIVITY_UNSTARTED,
    ACTIVITY_OUTSIDE,
    ACTIVITY_FINALIZED,
    ACTIVITY_WORKING, /* in a call, but not idle */
    ACTIVITY_POLLING,
    ACTIVITY_ON_DEVICE,
    ACTIVITY_WAITING,
};

/* One word. */
const char *activity_name(enum activity activity);

struct cohort {
    enum activity activity;
    char *doing;  /* the same for all its ranks */
    int64_t time; /* for which all have done it; negative if unknown */
    const int *ranks;
    int count;
    int *awaited; /* the other ranks that these wait for, ascending */
    int awaited_count;
    bool wanted; /* some other rank waits for one of these */
};

struct summary {
    const struct census *census;
    struct cohort *cohorts;
    int count;
    int *ranks;
};

/* Covers the ranks for which `chosen` holds, or all if it is NULL. */
void summary_init(struct summary *summary, const struct census *census, const bool *chosen);
void summary_free(struct summary *summary);

/* A line for each of the first `most` cohorts, and the last calls of the likely culprit. Each line
 * starts with a newline and two spaces. */
void summary_print(FILE *out, const struct summary *summary, int most);

/* `heading` and a summary that is short enough for a log. The caller frees the text. */
char *summary_text(const char *heading, const struct census *census, const bool *chosen);
