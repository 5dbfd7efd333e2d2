/* A schedule at work on the host: its steps begin as their waits end, and its messages go by pml.
 */
#pragma once

#include "coll/binding.h"
#include "coll/mismatch.h"

/* So many segments run at once, or fewer if their scratch would not fit in a core's cache. */
enum { MOST_TRACKS = 8, FEWEST_TRACKS = 2, TRACKS_SCRATCH = 2 * MiB };

/* A step, in the segment that its track is running. */
struct action {
    struct action *next; /* in the run's queue */
    struct track *track;
    const struct step *step;
    struct request *message; /* from its posting to its end */
    int waits;

    /* Where its data lies in segment `located`, which a repeated run need not work out again. */
    int64_t located;
    struct buffer result, left;
    char *right;
};

/* Runs every track_count'th segment, one after another. */
struct track {
    struct run *run;
    struct action *actions;
    char *scratch;
    int64_t segment;
    int unfinished;
    int tag;
};

/* One allocation holds this, the call's blocks and the origins of the scratch areas. */
struct run {
    struct request request;
    struct task task;
    struct coll_call call;
    struct schedule *schedule;
    struct team *own_group;
    struct watch watch;
    uint64_t ticket;
    int algorithm; /* its place in the kind's table */
    struct binding binding;

    /* Actions that can begin, and those whose messages are done. */
    struct action *queue, **queue_end;
    bool advancing;

    bool worth_keeping; /* for a call that repeats this one */
    size_t bytes, workspace_bytes;
    char *workspace; /* each track's actions and scratch */
    int64_t *origins;
    int track_count, busy_tracks;
    struct track tracks[MOST_TRACKS];
};

void run_init(void);

/* Gives a run that is bound its workspace and its tracks. */
enum status run_equip(struct run *run);

/* Begins a round. */
enum status run_start(struct request *request);

/* For request_kind.describe. */
void run_describe(const struct request *request, struct wait *wait);
