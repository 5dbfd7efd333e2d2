#include "profile/timeline.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/trace.h"
#include "boot/boot.h"
#include "profile/clocks.h"
#include "profile/talk.h"
#include "record/calls.h"

enum { MOST_NAMES = 1024, EVENTS_AT_ONCE = 4096 };

struct team_title {
    uint64_t context;
    char name[128];
};

/* What a rank sends before its events. */
struct contents {
    int64_t events, dropped;
    int64_t first_dropped; /* when that call began */
    int threads, names;
};

static struct {
    struct contents contents;
    struct event *events;
    int64_t room;
    struct team_title *names;
} own;

static _Thread_local struct {
    int number; /* from 1 */
    struct event *last;
} thread;

/* On rank 0. */
static struct {
    FILE *out;
    int64_t origin, objects;
    int threads; /* so far, of all ranks */
    int64_t dropped;
    int ranks_that_dropped;
} file;

/* Recording */

/* If mpirun is on another host, its daemon here offers a pipe to it. */
static FILE *open_file(void)
{
    char *path = boot_host_file(TRACE_PIPE);
    int pipe = path ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    if (pipe >= 0)
        unlink(path);
    free(path);
    return pipe >= 0 ? fdopen(pipe, "w") : fopen(params.trace, "we");
}

enum status timeline_start(void)
{
    own.room = params.trace_size / (int64_t)sizeof(struct event);
    own.events = memory_try(own.room + 1, sizeof(struct event), "the trace (PLAIT_TRACE_SIZE)");
    if (!own.events)
        return ERR_NO_MEM;
    own.names = memory_new(MOST_NAMES, sizeof *own.names);
    file.origin = clock_now();
    if (job.rank == 0 && !(file.out = open_file()))
        return fail(ERR_OTHER, "cannot write the trace to %s: %m", params.trace);
    return OK;
}

void timeline_add(const struct event *event, bool resumes)
{
    struct contents *contents = &own.contents;
    struct event *last = thread.last;
    if (resumes && last && last->kind == event->kind && !last->received &&
        last->repeats < UINT32_MAX) {
        *last = (struct event){.began = last->began,
                               .ended = event->ended,
                               .received = event->received,
                               .repeats = last->repeats + 1,
                               .thread = last->thread,
                               .kind = last->kind};
    } else if (contents->events < own.room) {
        thread.number = thread.number ? thread.number : ++contents->threads;
        thread.last = &own.events[contents->events++];
        *thread.last = *event;
        thread.last->thread = thread.number;
    } else {
        thread.last = NULL;
        if (contents->dropped++ == 0)
            contents->first_dropped = event->began;
    }
}

static struct team_title *title_of(struct team_title *names, int count, uint64_t context)
{
    for (int i = 0; i < count; i++)
        if (names[i].context == context)
            return &names[i];
    return NULL;
}

void timeline_name_team(uint64_t context, const char *name)
{
    struct team_title *title = title_of(own.names, own.contents.names, context);
    if (!title && own.contents.names < MOST_NAMES)
        title = &own.names[own.contents.names++];
    if (title) {
        *title = (struct team_title){.context = context};
        APPEND(title->name, "%s", name);
    }
}

enum status timeline_tell(struct team *team)
{
    int64_t count = own.contents.events;
    TRY(tell(team, 0, &own.contents, sizeof own.contents));
    TRY(tell(team, 0, own.names, own.contents.names * sizeof *own.names));
    for (int64_t at = 0; at < count; at += EVENTS_AT_ONCE)
        TRY(tell(team, 0, own.events + at, MIN(count - at, EVENTS_AT_ONCE) * sizeof *own.events));
    return OK;
}

/* Writing. Perfetto takes process 0 for the idle task, and wants each thread's number unique. */

struct source {
    int rank;
    const struct totals *totals;
    struct contents contents;
    struct team_title *names;
};

/* In microseconds. Not with %f, which follows the application's locale. */
static void write_time(const char *key, int64_t nanoseconds)
{
    nanoseconds = MAX(nanoseconds, 0);
    fprintf(file.out, ",\"%s\":%" PRId64 ".%03d", key, nanoseconds / MICROSECOND,
            (int)(nanoseconds % MICROSECOND));
}

static void begin_object(const struct source *source, char phase, int thread_number,
                         const char *name)
{
    fputs(file.objects++ ? ",\n" : "\n", file.out);
    fprintf(file.out, "{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,\"name\":\"%s\"", phase,
            source->rank + 1, job.size + file.threads + MAX(thread_number, 1), name);
}

static void write_span(const struct source *source, int64_t began, int64_t ended)
{
    began = clocks_convert(source->rank, began);
    write_time("ts", began - file.origin);
    write_time("dur", clocks_convert(source->rank, ended) - began);
}

static void write_arguments(const struct source *source, const struct event *event)
{
    FILE *out = file.out;
    unsigned traits = event->traits;
    fprintf(out, ",\"args\":{\"sent\":%" PRId64 ",\"received\":%" PRId64, event->sent,
            event->received);
    if (event->repeats)
        fprintf(out, ",\"calls\":%" PRId64, (int64_t)event->repeats + 1);
    if (traits & (CALL_TO | CALL_FROM | CALL_ROOT) && event->peer >= 0)
        fprintf(out, ",\"%s\":%d",
                traits & CALL_TO     ? "to"
                : traits & CALL_FROM ? "from"
                                     : "root",
                event->peer);
    if (traits & (CALL_TAGGED | CALL_NUMBERED) && event->tag >= 0)
        fprintf(out, ",\"%s\":%d", traits & CALL_TAGGED ? "tag" : "number", event->tag);
    if (traits & CALL_ON_TEAM) {
        struct team_title *title = title_of(source->names, source->contents.names, event->context);
        fputs(",\"communicator\":", out);
        if (title && *title->name)
            json_string(out, title->name);
        else
            fprintf(out, "\"%" PRIx64 "\"", event->context);
    }
    if (event->waiting)
        fprintf(out, ",\"waited for\":%d", event->waited_for);
    fputs("}}", out);
}

static void write_event(const struct source *source, const struct event *event)
{
    enum { WORTH_DRAWING = 10 * MICROSECOND };
    begin_object(source, 'X', event->thread, source->totals->calls.at[event->kind].name);
    write_span(source, event->began, event->ended);
    write_arguments(source, event);
    if (event->waiting < WORTH_DRAWING || event->has_nested) /* slices must not overlap */
        return;
    char name[40] = "";
    APPEND(name, "waiting for rank %d", event->waited_for);
    begin_object(source, 'X', event->thread, name);
    write_span(source, event->began + 1, event->began + event->waiting - 1);
    fputc('}', file.out);
}

static void write_headings(const struct source *source)
{
    char *name = text_format("rank %d (%s)", source->rank, boot_host_name(source->rank));
    begin_object(source, 'M', 1, "process_name");
    fputs(",\"args\":{\"name\":", file.out);
    json_string(file.out, name);
    fputs("}}", file.out);
    free(name);
    for (int number = 1; number <= source->contents.threads; number++) {
        begin_object(source, 'M', number, "thread_name");
        fprintf(file.out, ",\"args\":{\"name\":\"thread %d\"}}", number);
    }
    begin_object(source, 'i', 1, "start");
    write_time("ts", clocks_convert(source->rank, source->totals->began) - file.origin);
    fprintf(file.out, ",\"args\":{\"clock error in ns\":%" PRId64 "}}", clocks_error(source->rank));
    if (!source->contents.dropped)
        return;
    begin_object(source, 'i', 1, "later calls were dropped");
    write_time("ts", clocks_convert(source->rank, source->contents.first_dropped) - file.origin);
    fprintf(file.out, ",\"args\":{\"calls\":%" PRId64 "}}", source->contents.dropped);
    file.dropped += source->contents.dropped;
    file.ranks_that_dropped++;
}

static enum status fetch_events(struct team *team, struct source *source, struct event *events)
{
    struct contents *contents = &source->contents;
    TRY(hear(team, source->rank, contents, sizeof *contents));
    TRY(hear(team, source->rank, source->names, contents->names * sizeof *source->names));
    write_headings(source);
    for (int64_t at = 0; at < contents->events; at += EVENTS_AT_ONCE) {
        int64_t count = MIN(contents->events - at, EVENTS_AT_ONCE);
        TRY(hear(team, source->rank, events, count * sizeof *events));
        for (int64_t i = 0; i < count; i++)
            write_event(source, &events[i]);
    }
    return OK;
}

enum status timeline_take(struct team *team, int rank, const struct totals *totals)
{
    struct source source = {rank, totals, own.contents, own.names};
    enum status status = OK;
    if (rank == 0) {
        fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", file.out);
        write_headings(&source);
        for (int64_t i = 0; i < own.contents.events; i++)
            write_event(&source, &own.events[i]);
    } else {
        struct event *events = memory_new(EVENTS_AT_ONCE, sizeof *events);
        status = fetch_events(team, &source, events);
        free(events);
    }
    file.threads += MAX(source.contents.threads, 1);
    return status;
}

void timeline_finish(void)
{
    free(own.events);
    free(own.names);
    if (!file.out)
        return;
    fputs("\n]}\n", file.out);
    bool failed = ferror(file.out);
    if (fclose(file.out) != 0 || failed)
        log_warn("cannot write the trace to %s: %m", params.trace);
    else if (file.dropped)
        log_warn("the trace lacks the last %" PRId64 " calls of %d rank%s, for which "
                 "PLAIT_TRACE_SIZE=%s had no room",
                 file.dropped, file.ranks_that_dropped, file.ranks_that_dropped == 1 ? "" : "s",
                 size_text((double)params.trace_size).text);
}
