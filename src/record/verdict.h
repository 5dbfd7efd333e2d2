/* What follows from a census: who can never go on, and whether the job has stalled. These are pure
 * functions. */
#pragma once

#include "record/census.h"

/* Whether each thread that could make a call waits for known ranks. Only such a rank can be part of
 * a deadlock. */
bool view_is_blocked(const struct view *view);

/* Whether the rank was blocked in just the same way in both, and looked for news in between. */
bool view_is_steady(const struct view *earlier, const struct view *later);

/* Narrows `stuck`, by rank, to those that wait for ever. The caller sets it for the ranks that are
 * blocked, and to be certain only for those that were steady from a first census to a second and
 * from that to this one: they have then polled after all were seen blocked. Returns whether any is
 * left that has not finalised. */
bool verdict_deadlock(const struct census *census, bool *stuck);

/* Whether the rank is in a call that communicates, or polls, or has work on a device. */
bool view_wants_progress(const struct view *view);

/* For how long the rank that is worst off has wanted progress, while neither it nor any that it
 * waits for, however indirectly, has made any. 0 unless that is at least `limit`. */
int64_t verdict_stall(const struct census *census, int64_t limit);

static inline int term_rank(const struct term *term, int index)
{
    return term->first + index * term->stride;
}
