/* The trace: each rank keeps its calls in memory, and rank 0 writes them all as one file in the
 * Trace Event Format. */
#pragma once

#include "profile/totals.h"

/* A call, or a run of polls. The fields that `traits` governs are as in struct call. */
struct event {
    int64_t began, ended;
    int64_t waiting; /* for `waited_for` */
    int64_t sent, received;
    uint64_t context;
    int32_t peer, tag, waited_for;
    uint32_t repeats;
    uint32_t thread : 31, has_nested : 1;
    uint16_t kind; /* among the rank's totals of calls */
    uint16_t traits;
};

/* On rank 0, this opens the file. */
enum status timeline_start(void);

/* `resumes`: the call is a poll that may join the thread's last event. */
void timeline_add(const struct event *event, bool resumes);
void timeline_name_team(uint64_t context, const char *name);

/* Rank 0 takes each rank's events in turn, its own first, when it has that rank's totals. */
enum status timeline_tell(struct team *team);
enum status timeline_take(struct team *team, int rank, const struct totals *totals);

/* On rank 0, this completes the file, and says what is missing from it. */
void timeline_finish(void);
