/* A census: a view of each rank of one job, as far as they could be had. A view is a copy of a
 * record, with what the kernel says of its process. Views travel between hosts as they are. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "base/clock.h"
#include "record/record.h"

/* A wait looks ten times a second. One that has not for this long has ended, or found work. */
enum { FRESH_LOOK = SECOND };

struct view {
    uint32_t bytes;  /* with the tallies, and a multiple of 8 */
    char state;      /* of the process, as in /proc: 'T' is stopped */
    uint8_t torn;    /* the waits and tallies were being written */
    int16_t threads; /* that could make a call at this moment */
    int64_t read_at; /* on the record's clock */
    struct record record;
    struct tally tallies[]; /* ascending by rank */
};

/* The record in `file` alone, or NULL. The caller frees any view. */
struct view *view_copy(int file);

/* NULL unless `file` holds the record of the process `pid`. */
struct view *view_read(int file, pid_t pid);

/* For a rank that has no record. `pid` is 0 if it has no process either. */
struct view *view_stand_in(const struct identity *is, pid_t pid);

/* Hands `take` the view, which it then owns, of each process of our user on this host that is in
 * `job`, or in any if that is NULL. With `stamps`, sets their `stamped_at`. */
void views_scan(const char *job, bool stamps, void (*take)(void *context, struct view *view),
                void *context);

/* Makes a view safe to use, whatever it holds. False if it is beyond that. */
bool view_mend(struct view *view);

/* Whether this one of the record's waits is still going on. */
bool view_waits(const struct view *view, const struct waiting *waiting);

#define FOR_EACH_WAIT(each, view)                              \
    for (const struct waiting *each = (view)->record.waiting;  \
         each < (view)->record.waiting + RECORD_WAITS; each++) \
        if (view_waits(view, each))

/* The first such wait, or NULL. */
const struct waiting *view_first_wait(const struct view *view);

static inline bool view_is_stopped(const struct view *view)
{
    return view->state == 'T' || view->state == 't';
}

/* Nanoseconds since the rank last made a call, and since it last communicated. */
int64_t view_since_call(const struct view *view);
int64_t view_since_progress(const struct view *view);

struct census {
    char job[sizeof record.is.job];
    int size, count;
    struct view **views;     /* by rank; NULL where there is none */
    struct socket_name desk; /* of a launcher on this host, if `has_desk` */
    bool has_desk;
};

void census_init(struct census *census, const char *job, int size);
void census_free(struct census *census);

/* Takes over the view, and keeps it if it is of a rank of this job that has none yet. */
void census_add(void *census, struct view *view);

/* Adds this host's ranks. */
static inline void census_scan(struct census *census, bool stamps)
{
    views_scan(census->job, stamps, census_add, census);
}

/* The views one after another. The caller frees them. */
void *census_pack(const struct census *census, size_t *bytes);

/* Hands over each view, up to the first that is cut short or malformed. */
void views_unpack(const void *packed, size_t bytes, void (*take)(void *context, struct view *view),
                  void *context);
