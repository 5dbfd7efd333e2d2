#include "record/summary.h"

#include <string.h>

#include "base/memory.h"
#include "record/verdict.h"

enum {
    LOGGED_COHORTS = 16,
    MOST_RUNS = 16, /* in one list of ranks */
    SHOWN_CALLS = 4,
};

const char *activity_name(enum activity activity)
{
    static const char *const NAMES[] = {"stopped",   "silent",  "exited",  "unstarted", "outside",
                                        "finalized", "working", "polling", "device",    "waiting"};
    _Static_assert(COUNT_OF(NAMES) == ACTIVITY_WAITING + 1, "");
    return NAMES[activity];
}

static FILE *open_text(char **text)
{
    static _Thread_local size_t length;
    FILE *out = open_memstream(text, &length);
    if (!out)
        die("out of memory: cannot write a report");
    return out;
}

/* One rank */

struct member {
    int rank;
    enum activity activity;
    char *doing;
    int64_t time;
};

static void tell_waits(FILE *out, const struct view *view, struct member *member)
{
    const struct record *its = &view->record;
    int told = 0;
    FOR_EACH_WAIT(each, view)
    {
        fprintf(out, "%s%s", told++ ? " and " : "", record_call_text(its, &each->wait.call).text);
        if (*each->wait.request.name && !(each->wait.call.traits & CALL_ON_TEAM))
            fprintf(out, " (%s)", record_call_text(its, &each->wait.request).text);
        int64_t time = view->read_at - each->since;
        member->time = told == 1 ? time : MIN(member->time, time);
        if (each->wait.leaving)
            member->activity = ACTIVITY_FINALIZED;
        else if (view->read_at - each->looked_at < FRESH_LOOK)
            member->activity = ACTIVITY_WAITING;
    }
    if (view->threads > told && member->activity == ACTIVITY_WAITING)
        fputs(" (other threads are free)", out);
}

static const struct call *last_poll(const struct record *its)
{
    for (int age = 1; age <= RECORD_CALLS; age++)
        if (record_call(its, age)->traits & CALL_POLLS)
            return record_call(its, age);
    return NULL;
}

static void tell_host(FILE *out, const struct view *view, struct member *member, bool stopped)
{
    const struct record *its = &view->record;
    const struct call *open = record_open_call(its), *last = record_last_call(its);
    bool on_device = its->device.running, starting = its->is.phase == RANK_STARTING;
    member->activity = ACTIVITY_WORKING;
    member->time = view_since_call(view);
    if (view_first_wait(view)) {
        fputs(stopped ? "in " : "", out);
        tell_waits(out, view, member);
    } else if (!starting && !on_device && view_wants_progress(view) && last_poll(its)) {
        member->activity = ACTIVITY_POLLING;
        member->time = view_since_progress(view);
        fprintf(out, "polling with %s", record_call_text(its, last_poll(its)).text);
    } else if (open) {
        member->activity = starting ? ACTIVITY_WAITING : ACTIVITY_WORKING;
        fprintf(out, "%s%s", stopped ? "in " : "", record_call_text(its, open).text);
    } else {
        member->activity = on_device ? ACTIVITY_ON_DEVICE : ACTIVITY_OUTSIDE;
        fputs(its->is.alone ? "outside NCCL" : "outside MPI", out);
        if (last)
            fprintf(out, " since %s", record_call_text(its, last).text);
    }
}

static void tell_rank(FILE *out, const struct view *view, struct member *member)
{
    static const struct {
        enum activity activity;
        const char *text;
    } STAND_INS[] = {[RANK_BEFORE_INIT] = {ACTIVITY_UNSTARTED, "has not called MPI_Init"},
                     [RANK_FINALIZED] = {ACTIVITY_FINALIZED, "outside MPI since MPI_Finalize"},
                     [RANK_EXITED] = {ACTIVITY_EXITED, "has exited"}};
    bool stopped = view_is_stopped(view);
    if (stopped)
        fputs(view->state == 'T' ? "stopped, " : "stopped by a debugger, ", out);
    if (view->record.is.phase >= RANK_BEFORE_INIT) {
        member->activity = STAND_INS[view->record.is.phase].activity;
        fputs(STAND_INS[view->record.is.phase].text, out);
    } else {
        tell_host(out, view, member, stopped);
    }
    const struct record *its = &view->record;
    if (its->device.running)
        fprintf(out, ", its GPU in %s", record_call_text(its, &its->device.call).text);
    if (stopped)
        member->activity = ACTIVITY_STOPPED;
}

static struct member describe(int rank, const struct view *view)
{
    struct member member = {rank, ACTIVITY_SILENT, NULL, -1};
    FILE *out = open_text(&member.doing);
    if (view)
        tell_rank(out, view, &member);
    else
        fputs("no answer: not in MPI or NCCL, or on a host that is stopped or cut off", out);
    fclose(out);
    return member;
}

/* Cohorts */

static int compare_states(const struct member *a, const struct member *b)
{
    return a->activity != b->activity ? (int)a->activity - (int)b->activity
                                      : strcmp(a->doing, b->doing);
}

static int compare_members(const void *a, const void *b)
{
    int order = compare_states(a, b);
    return order ? order : ((const struct member *)a)->rank - ((const struct member *)b)->rank;
}

static int compare_cohorts(const void *first, const void *second)
{
    const struct cohort *a = first, *b = second;
    /* A rank that computes, or has finalised, is at fault only if someone waits for it. */
    bool a_suspect = a->wanted || a->activity < ACTIVITY_OUTSIDE;
    bool b_suspect = b->wanted || b->activity < ACTIVITY_OUTSIDE;
    if (a_suspect != b_suspect)
        return b_suspect - a_suspect;
    if (a->activity != b->activity)
        return (int)a->activity - (int)b->activity;
    return a->count != b->count ? a->count - b->count : a->ranks[0] - b->ranks[0];
}

static void mark_awaited(const struct view *view, bool *marks)
{
    FOR_EACH_WAIT(waiting, view)
    {
        const struct wait *wait = &waiting->wait;
        if (wait->leaving)
            continue;
        for (const struct term *term = wait->terms; term < wait->terms + wait->term_count; term++)
            for (int index = 0; term->clause && index < term->count; index++)
                marks[term_rank(term, index)] = true;
    }
}

static void find_awaited(struct summary *summary)
{
    int size = summary->census->size;
    bool *wanted = memory_new(size, sizeof *wanted), *marks = memory_new(size, sizeof *marks);
    int *list = memory_new(size, sizeof *list);
    struct cohort *end = summary->cohorts + summary->count;
    for (struct cohort *cohort = summary->cohorts; cohort < end; cohort++) {
        memset(marks, 0, size);
        for (int i = 0; i < cohort->count && cohort->activity == ACTIVITY_WAITING; i++)
            mark_awaited(summary->census->views[cohort->ranks[i]], marks);
        for (int i = 0; i < cohort->count; i++)
            marks[cohort->ranks[i]] = false;
        for (int rank = 0; rank < size; rank++) {
            if (marks[rank])
                list[cohort->awaited_count++] = rank;
            wanted[rank] |= marks[rank];
        }
        cohort->awaited = memory_clone(list, cohort->awaited_count * sizeof *list);
    }
    for (struct cohort *cohort = summary->cohorts; cohort < end; cohort++)
        for (int i = 0; i < cohort->count; i++)
            cohort->wanted |= wanted[cohort->ranks[i]];
    free(list);
    free(marks);
    free(wanted);
}

void summary_init(struct summary *summary, const struct census *census, const bool *chosen)
{
    struct member *members = memory_new(census->size, sizeof *members);
    int count = 0;
    for (int rank = 0; rank < census->size; rank++)
        if (!chosen || chosen[rank])
            members[count++] = describe(rank, census->views[rank]);
    qsort(members, count, sizeof *members, compare_members);

    *summary = (struct summary){census, memory_new(census->size, sizeof(struct cohort)), 0,
                                memory_new(census->size, sizeof(int))};
    for (int first = 0, next; first < count; first = next) {
        struct cohort *cohort = &summary->cohorts[summary->count++];
        *cohort = (struct cohort){.activity = members[first].activity,
                                  .doing = members[first].doing,
                                  .time = members[first].time,
                                  .ranks = &summary->ranks[first]};
        for (next = first; next < count && !compare_states(&members[first], &members[next]);
             next++) {
            summary->ranks[next] = members[next].rank;
            cohort->time = MIN(cohort->time, members[next].time);
            if (cohort->count++)
                free(members[next].doing);
        }
    }
    free(members);
    find_awaited(summary);
    qsort(summary->cohorts, summary->count, sizeof(struct cohort), compare_cohorts);
}

void summary_free(struct summary *summary)
{
    for (int i = 0; i < summary->count; i++) {
        free(summary->cohorts[i].doing);
        free(summary->cohorts[i].awaited);
    }
    free(summary->cohorts);
    free(summary->ranks);
}

/* Printing */

static void print_ranks(FILE *out, const int *ranks, int count)
{
    fputs(count == 1 ? "rank " : "ranks ", out);
    for (int first = 0, last, runs = 0; first < count; first = last + 1, runs++) {
        if (runs == MOST_RUNS) {
            fprintf(out, " and %d more", count - first);
            return;
        }
        for (last = first; last + 1 < count && ranks[last + 1] == ranks[last] + 1;)
            last++;
        fprintf(out, "%s%d", first ? ", " : "", ranks[first]);
        if (last > first)
            fprintf(out, "-%d", ranks[last]);
    }
}

static void print_cohort(FILE *out, const struct cohort *cohort, const struct census *census)
{
    fputs("\n  ", out);
    print_ranks(out, cohort->ranks, cohort->count);
    fprintf(out, ": %s", cohort->doing);
    if (cohort->time >= 0)
        fprintf(out, " for %lld s", (long long)(cohort->time / SECOND));
    if (cohort->awaited_count) {
        fputs(", waiting for ", out);
        print_ranks(out, cohort->awaited, cohort->awaited_count);
    }
    const struct view *view = census->views[cohort->ranks[0]];
    if (cohort->count == 1 && view && view->record.is.pid)
        fprintf(out, " (%s, pid %d)", view->record.is.host, view->record.is.pid);
}

static void print_calls(FILE *out, const struct record *its)
{
    fprintf(out, "\n  last calls of rank %d:", its->is.rank);
    for (uint64_t age = MIN(its->call_count, SHOWN_CALLS); age > 0; age--)
        fprintf(out, "\n    %s", record_call_text(its, record_call(its, age)).text);
}

void summary_print(FILE *out, const struct summary *summary, int most)
{
    int left_out = 0;
    for (int i = 0; i < summary->count; i++) {
        if (i < most)
            print_cohort(out, &summary->cohorts[i], summary->census);
        else
            left_out += summary->cohorts[i].count;
    }
    if (left_out)
        fprintf(out, "\n  and %d more in other states", left_out);
    const struct view *first =
        summary->count > 1 ? summary->census->views[summary->cohorts->ranks[0]] : NULL;
    if (first && first->record.call_count > 1)
        print_calls(out, &first->record);
}

char *summary_text(const char *heading, const struct census *census, const bool *chosen)
{
    char *text;
    FILE *out = open_text(&text);
    struct summary summary;
    summary_init(&summary, census, chosen);
    fputs(heading, out);
    summary_print(out, &summary, LOGGED_COHORTS);
    summary_free(&summary);
    fclose(out);
    return text;
}
