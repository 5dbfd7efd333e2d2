#include "record/census.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"

enum { MOST_RANKS = 1 << 24 };

bool view_waits(const struct view *view, const struct waiting *waiting)
{
    const struct record *its = &view->record;
    if (view->torn || !waiting->since)
        return false;
    uint64_t sequence = waiting->wait.sequence, age = its->call_count - sequence;
    if (!its->is.multiple)
        return age == 0 && record_open_call(its);
    bool returned = age < RECORD_CALLS && its->calls[(sequence - 1) % RECORD_CALLS].returned;
    return !returned && its->sample.at - waiting->looked_at < FRESH_LOOK;
}

const struct waiting *view_first_wait(const struct view *view)
{
    for (int i = 0; i < RECORD_WAITS; i++)
        if (view_waits(view, &view->record.waiting[i]))
            return &view->record.waiting[i];
    return NULL;
}

/* What the sentry has not seen came after its last sample, which is long ago in a stopped rank. */
static int64_t age(const struct view *view, bool seen, int64_t seen_at)
{
    int64_t at = seen ? seen_at : view->record.sample.at;
    return at > 0 && view->read_at > at ? view->read_at - at : 0;
}

int64_t view_since_call(const struct view *view)
{
    const struct sample *sample = &view->record.sample;
    return age(view, sample->call_count == view->record.call_count, sample->called_at);
}

int64_t view_since_progress(const struct view *view)
{
    const struct sample *sample = &view->record.sample;
    return age(view, sample->progress == record_progress(&view->record), sample->moved_at);
}

void census_init(struct census *census, const char *job, int size)
{
    *census = (struct census){.size = size, .views = memory_new(size, sizeof *census->views)};
    snprintf(census->job, sizeof census->job, "%s", job);
}

void census_free(struct census *census)
{
    for (int rank = 0; rank < census->size; rank++)
        free(census->views[rank]);
    free(census->views);
    *census = (struct census){0};
}

void census_add(void *context, struct view *view)
{
    struct census *census = context;
    const struct identity *is = &view->record.is;
    bool belongs = is->size == census->size && !strcmp(is->job, census->job);
    if (belongs && (is->rank == LAUNCHER_RANK || is->alone) && !view_is_stopped(view)) {
        census->desk = is->desk;
        census->has_desk = true;
    }
    if (!belongs || is->rank == LAUNCHER_RANK || census->views[is->rank]) {
        free(view);
        return;
    }
    census->views[is->rank] = view;
    census->count++;
}

void *census_pack(const struct census *census, size_t *bytes)
{
    *bytes = 0;
    for (int rank = 0; rank < census->size; rank++)
        *bytes += census->views[rank] ? census->views[rank]->bytes : 0;
    char *packed = memory_new(1, *bytes + 1), *end = packed;
    for (int rank = 0; rank < census->size; rank++)
        if (census->views[rank])
            end = mempcpy(end, census->views[rank], census->views[rank]->bytes);
    return packed;
}

/* A text is printed on someone's terminal. */
static void tame(char *text, size_t room)
{
    text[room - 1] = '\0';
    for (; *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f)
            *text = '?';
}

#define TAME(array) tame(array, sizeof(array))

static bool term_is_sound(const struct term *term, int size)
{
    int64_t last = term->first + (int64_t)term->stride * ((int64_t)term->count - 1);
    return term->count > 0 && term->count <= size && term->first >= 0 && term->first < size &&
           last >= 0 && last < size;
}

static void drop_unless_sound(struct waiting *waiting, int size)
{
    const struct wait *wait = &waiting->wait;
    bool sound = wait->term_count <= WAIT_TERMS && wait->clauses <= WAIT_TERMS;
    for (int i = 0; sound && i < wait->term_count; i++)
        sound = term_is_sound(&wait->terms[i], size) && wait->terms[i].clause <= wait->clauses;
    if (!sound || waiting->since < 0 || waiting->looked_at < 0)
        memset(waiting, 0, sizeof *waiting);
}

/* A program that writes past its buffers may have written anything here. */
bool view_mend(struct view *view)
{
    struct record *its = &view->record;
    if (its->is.layout != RECORD_LAYOUT || its->is.size < 1 || its->is.size > MOST_RANKS ||
        its->is.rank < LAUNCHER_RANK || its->is.rank >= its->is.size ||
        its->is.phase > RANK_EXITED || view->read_at < 0 || its->sample.at < 0 ||
        its->tally_count > (view->bytes - sizeof *view) / sizeof(struct tally))
        return false;
    TAME(its->is.job);
    TAME(its->is.host);
    TAME(its->is.program);
    TAME(its->is.slurm_job);
    for (int i = 0; i < RECORD_WAITS; i++)
        drop_unless_sound(&its->waiting[i], its->is.size);
    return true;
}

void views_unpack(const void *packed, size_t bytes, void (*take)(void *context, struct view *view),
                  void *context)
{
    for (const char *at = packed; bytes >= sizeof(struct view);) {
        uint32_t length;
        memcpy(&length, at, sizeof length);
        if (length < sizeof(struct view) || length > bytes)
            return;
        struct view *view = memory_clone(at, length);
        if (!view_mend(view)) {
            free(view);
            return;
        }
        take(context, view);
        at += length;
        bytes -= length;
    }
}
