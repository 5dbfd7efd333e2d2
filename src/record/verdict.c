#include "record/verdict.h"

#include <string.h>

#include "base/memory.h"

/* A rank that polls less often than this is taken to compute. */
enum { POLL_INTERVAL = 2 * SECOND };

bool view_is_blocked(const struct view *view)
{
    if (!view || view_is_stopped(view))
        return false;
    int blocked = 0;
    FOR_EACH_WAIT(waiting, view)
    {
        if (waiting->wait.unsure || !waiting->wait.clauses)
            return false;
        if (waiting->wait.leaving)
            return true; /* no other thread may call any more */
        blocked++;
    }
    return blocked > 0 && blocked >= view->threads;
}

bool view_is_steady(const struct view *earlier, const struct view *later)
{
    if (!view_is_blocked(earlier) || !view_is_blocked(later) ||
        earlier->record.call_count != later->record.call_count ||
        earlier->record.packets != later->record.packets)
        return false;
    for (int i = 0; i < RECORD_WAITS; i++) {
        const struct waiting *then = &earlier->record.waiting[i], *now = &later->record.waiting[i];
        if (view_waits(earlier, then) != view_waits(later, now))
            return false;
        /* The poll before the first of the looks may be older than `earlier`. */
        if (view_waits(later, now) && (now->epoch != then->epoch || now->looks - then->looks < 2))
            return false;
    }
    return true;
}

/* Applies `step` to each rank until it changes nothing. Sweeps go both ways, as chains do. */
static void settle(int size, bool (*step)(void *context, int rank), void *context)
{
    for (bool changed = true, upward = true; changed; upward = !upward) {
        changed = false;
        for (int i = 0; i < size; i++)
            changed |= step(context, upward ? i : size - 1 - i);
    }
}

static bool any_is_clear(const struct term *term, const bool *flags)
{
    for (int i = 0; i < term->count; i++)
        if (!flags[term_rank(term, i)])
            return true;
    return false;
}

/* Deadlock. At first all blocked ranks are taken to be stuck; then each that might be helped is
 * let go. A rank is `inert` if it is stuck and its background cannot move either. */

struct trial {
    const struct census *census;
    bool *stuck, *inert;
};

static int compare_tallies(const void *a, const void *b)
{
    int32_t first = ((const struct tally *)a)->rank, second = ((const struct tally *)b)->rank;
    return (first > second) - (first < second);
}

static uint32_t received_from(const struct view *view, int rank)
{
    const struct tally *found = bsearch(&(struct tally){.rank = rank}, view->tallies,
                                        view->record.tally_count, sizeof *found, compare_tallies);
    return found ? found->received : 0;
}

/* A packet on its way may do anything to its receiver. What a free rank has sent needs no count,
 * since that rank might send anything anyway. */
static void excuse_receivers(const struct census *census, bool *stuck)
{
    bool *blocked = memory_clone(stuck, census->size);
    for (int rank = 0; rank < census->size; rank++) {
        const struct view *view = census->views[rank];
        for (uint32_t i = 0; blocked[rank] && i < view->record.tally_count; i++) {
            int to = view->tallies[i].rank;
            if (to >= 0 && to < census->size && blocked[to] &&
                received_from(census->views[to], rank) != view->tallies[i].sent)
                stuck[to] = false;
        }
    }
    free(blocked);
}

static bool may_come(const struct trial *trial, const struct wait *wait, int clause)
{
    for (const struct term *term = wait->terms; term < wait->terms + wait->term_count; term++)
        if (term->clause == clause &&
            any_is_clear(term, term->by_progress ? trial->inert : trial->stuck))
            return true;
    return false;
}

static bool may_end(const struct trial *trial, const struct wait *wait)
{
    for (int clause = 1; clause <= wait->clauses; clause++)
        if (!may_come(trial, wait, clause))
            return false;
    return !wait->leaving;
}

static bool let_go(void *context, int rank)
{
    struct trial *trial = context;
    if (!trial->stuck[rank])
        return false;
    bool was_inert = trial->inert[rank];
    FOR_EACH_WAIT(waiting, trial->census->views[rank])
    {
        trial->stuck[rank] &= !may_end(trial, &waiting->wait);
        trial->inert[rank] &= trial->stuck[rank] && !may_come(trial, &waiting->wait, 0);
    }
    return !trial->stuck[rank] || trial->inert[rank] != was_inert;
}

/* In a job that outlives its ranks, any rank that can act may end all waits by a revocation. */
static bool may_be_revoked(const struct census *census, const bool *stuck)
{
    bool survives = false, some_free = false;
    for (int rank = 0; rank < census->size; rank++) {
        const struct view *view = census->views[rank];
        survives |= view && view->record.is.survives;
        some_free |= !stuck[rank] && !(view && view->record.is.phase == RANK_EXITED);
    }
    return survives && some_free;
}

bool verdict_deadlock(const struct census *census, bool *stuck)
{
    excuse_receivers(census, stuck);
    struct trial trial = {census, stuck, memory_clone(stuck, census->size)};
    settle(census->size, let_go, &trial);
    free(trial.inert);
    if (may_be_revoked(census, stuck))
        return false;
    for (int rank = 0; rank < census->size; rank++)
        if (stuck[rank] && !view_first_wait(census->views[rank])->wait.leaving)
            return true;
    return false;
}

/* Stalls */

bool view_wants_progress(const struct view *view)
{
    const struct record *its = &view->record;
    const struct call *open = record_open_call(its);
    if (its->is.phase == RANK_STARTING || its->device.running || view_first_wait(view) ||
        (open && !(open->traits & CALL_LOCAL)))
        return true;
    for (int age = 1; age <= RECORD_CALLS && view_since_call(view) < POLL_INTERVAL; age++) {
        const struct call *call = record_call(its, age);
        if (!(call->traits & CALL_LOCAL))
            return call->traits & CALL_POLLS;
    }
    return false;
}

struct lull {
    const struct census *census;
    bool *still;
    bool all_still;
};

static bool stir(void *context, int rank)
{
    struct lull *lull = context;
    const struct view *view = lull->census->views[rank];
    if (!lull->still[rank] || !view || !view_wants_progress(view))
        return false;
    bool known = false;
    FOR_EACH_WAIT(waiting, view)
    {
        for (int i = 0; i < waiting->wait.term_count; i++) {
            known |= waiting->wait.terms[i].clause > 0;
            lull->still[rank] &= !any_is_clear(&waiting->wait.terms[i], lull->still);
        }
    }
    lull->still[rank] &= known || lull->all_still; /* or else it may be waiting for any rank */
    return !lull->still[rank];
}

int64_t verdict_stall(const struct census *census, int64_t limit)
{
    struct lull lull = {census, memory_new(census->size, sizeof(bool)), true};
    for (int rank = 0; rank < census->size; rank++) {
        const struct view *view = census->views[rank];
        lull.still[rank] =
            !view || view->record.is.phase > RANK_RUNNING || view_since_progress(view) >= limit;
        lull.all_still &= lull.still[rank];
    }
    settle(census->size, stir, &lull);
    int64_t longest = 0;
    for (int rank = 0; rank < census->size; rank++) {
        const struct view *view = census->views[rank];
        if (view && lull.still[rank] && view_wants_progress(view))
            longest = MAX(longest, view_since_progress(view));
    }
    free(lull.still);
    return longest;
}
