/* A deadlock forms when its last rank blocks, so it is enough that each long wait leads to one
 * look. To be safe they are repeated, ever more rarely. A look stamps the records that it reads,
 * which spares those ranks a look of their own. */
#include "sentry/sentry.h"

#include <math.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "boot/boot.h"
#include "record/desk.h"
#include "record/summary.h"
#include "record/verdict.h"
#include "sentry/porter.h"

enum {
    TICK = 500 * MILLISECOND,
    FIRST_LOOK = SECOND,
    RAREST_LOOKS = 30, /* seconds apart */
    STAGGER = 150 * MILLISECOND,
    /* Between the censuses that confirm a deadlock, each rank must poll twice. On a busy host that
     * takes longer, so the gaps grow. */
    FIRST_GAP = 300 * MILLISECOND,
    GAP_GROWTH = 100 * MILLISECOND,
    MOST_CENSUSES = 10,
};

static struct {
    pthread_t thread;
    struct pollfd fds[2]; /* an eventfd that stops the thread, and the desk or -1 */
    bool running;
    atomic_bool joined, stopping;
    int threads; /* of the application, when last counted */
    int64_t changed_at, looked_at;
    bool deadlock_told;
} sentry;

/* Sampling */

static void take_sample(const struct record *own)
{
    struct sample *sample = &record.sample;
    int64_t now = clock_now();
    bool was_stopped = now - sample->at > 10LL * TICK; /* as all are in a suspended job */
    if (own->call_count != sample->call_count)
        sample->called_at = now;
    if (record_progress(own) != sample->progress || was_stopped) {
        sample->moved_at = sentry.changed_at = now;
        sample->stall = STALL_UNSEEN;
    }
    sample->call_count = own->call_count;
    sample->progress = record_progress(own);
    sample->at = now;
}

static void take(struct census *census, bool stamps)
{
    census_init(census, record.is.job, record.is.size);
    if (record.is.alone)
        census_scan(census, stamps);
    else
        census_take(census, stamps);
    if (atomic_load(&sentry.joined))
        porters_ask(census, stamps);
}

static void answer_at_desk(void)
{
    bool stamps;
    int connection = desk_accept(sentry.fds[1].fd, &stamps);
    if (connection < 0)
        return;
    struct census census;
    size_t bytes;
    take(&census, stamps);
    void *packed = census_pack(&census, &bytes);
    desk_answer(connection, packed, bytes);
    free(packed);
    census_free(&census);
}

/* Returns false once the sentry is to stop. The record is read as others read it, by the kernel. */
static bool nap(int64_t nanoseconds)
{
    struct timespec limit = {nanoseconds / SECOND, nanoseconds % SECOND};
    if (ppoll(sentry.fds, COUNT_OF(sentry.fds), &limit, NULL) > 0 && sentry.fds[1].revents)
        answer_at_desk();
    struct view *own = atomic_load(&sentry.stopping) ? NULL : view_copy(record_file());
    if (own)
        take_sample(&own->record);
    free(own);
    return !atomic_load(&sentry.stopping);
}

/* Looking */

static void report_deadlock(const struct census *census, const bool *stuck)
{
    char *text = summary_text("deadlock: nothing can end these waits.", census, stuck);
    if (params.deadlock == DEADLOCK_ENDS)
        boot_abort(1, text);
    boot_warn("deadlock", text);
    sentry.deadlock_told = true;
    free(text);
}

static bool suspects_deadlock(const struct census *census, bool *stuck)
{
    for (int rank = 0; rank < census->size; rank++)
        stuck[rank] = view_is_blocked(census->views[rank]);
    return !sentry.deadlock_told && verdict_deadlock(census, stuck);
}

/* Replaces the census by later ones for as long as they leave a doubt. */
static void look_for_deadlock(struct census *census)
{
    bool *stuck = memory_new(record.is.size, sizeof *stuck);
    bool *was_steady = memory_new(record.is.size, sizeof *was_steady);
    for (int count = 1; count < MOST_CENSUSES && suspects_deadlock(census, stuck); count++) {
        if (!nap(FIRST_GAP + MAX(count - 2, 0) * GAP_GROWTH))
            break;
        struct census earlier = *census;
        take(census, true);
        for (int rank = 0; rank < record.is.size; rank++) {
            bool steady = view_is_steady(earlier.views[rank], census->views[rank]);
            stuck[rank] = steady && was_steady[rank];
            was_steady[rank] = steady;
        }
        census_free(&earlier);
        if (verdict_deadlock(census, stuck))
            report_deadlock(census, stuck);
    }
    free(was_steady);
    free(stuck);
}

/* Of two ranks that claim a report at once, the lower makes it. */
static bool is_for_another(const struct census *census, int claims_below)
{
    for (int rank = 0; rank < census->size; rank++) {
        int stall = census->views[rank] ? census->views[rank]->record.sample.stall : STALL_UNSEEN;
        if (stall == STALL_REPORTED || (stall == STALL_CLAIMED && rank < claims_below))
            return true;
    }
    return false;
}

static void look_for_stall(const struct census *first)
{
    int64_t limit = params.stall_seconds * SECOND;
    if (!limit || is_for_another(first, record.is.size) || !verdict_stall(first, limit))
        return;
    struct census census;
    record.sample.stall = STALL_CLAIMED;
    take(&census, false);
    int64_t time = is_for_another(&census, record.is.rank) ? 0 : verdict_stall(&census, limit);
    record.sample.stall = time ? STALL_REPORTED : STALL_UNSEEN;
    if (time) {
        char *heading = text_format("stall: no progress for %lld s (PLAIT_STALL_SECONDS). The job "
                                    "goes on; `plait status` shows it as it is then.",
                                    (long long)(time / SECOND));
        char *text = summary_text(heading, &census, NULL);
        log_warn("%s", text);
        free(text);
        free(heading);
    }
    census_free(&census);
}

/* Twice as many ranks come due with each step. So among any that went idle together, few are first.
 */
static int64_t stagger(void)
{
    double share = fmod(record.is.rank * (sqrt(5) - 1) / 2, 1);
    return (int64_t)(log2(1 + share * record.is.size) * STAGGER);
}

static int64_t next_look(int64_t stamped_at)
{
    int64_t rarest = (int64_t)RAREST_LOOKS * SECOND;
    if (params.stall_seconds)
        rarest = MIN(rarest, params.stall_seconds * SECOND / 10);
    int64_t covered = MAX(sentry.changed_at, MAX(stamped_at, sentry.looked_at));
    return covered + MAX(MIN(covered - sentry.changed_at, rarest), FIRST_LOOK) + stagger();
}

/* INT64_MAX while this rank gets on, or wants nothing. */
static int64_t find_due_time(void)
{
    if (record.sample.moved_at == record.sample.at)
        return INT64_MAX;
    struct view *own = view_read(record_file(), getpid());
    int64_t due = INT64_MAX;
    if (own && view_wants_progress(own)) {
        if (own->threads < sentry.threads) /* the last free one may have ended */
            sentry.changed_at = own->read_at;
        sentry.threads = own->threads;
        due = next_look(own->record.stamped_at);
    }
    free(own);
    return due;
}

static void *keep_watch(void *unused)
{
    for (int64_t left = TICK; nap(left > 0 ? MIN(left, TICK) : TICK);) {
        left = find_due_time() - clock_now();
        if (left > 0)
            continue;
        struct census census;
        take(&census, true);
        look_for_deadlock(&census);
        look_for_stall(&census);
        census_free(&census);
        sentry.looked_at = clock_now();
    }
    return unused;
}

static enum status start(struct identity is, const char *name)
{
    int desk = -1;
    TRY(is.alone ? desk_open(&desk, &is.desk) : OK);
    sentry.fds[0] = (struct pollfd){.fd = eventfd(0, EFD_CLOEXEC), .events = POLLIN};
    sentry.fds[1] = (struct pollfd){.fd = desk, .events = POLLIN};
    if (sentry.fds[0].fd < 0)
        return fail(ERR_OTHER, "cannot create an eventfd: %m");
    snprintf(is.job, sizeof is.job, "%s", name);
    snprintf(is.host, sizeof is.host, "%s", job.host);
    int64_t now = sentry.changed_at = clock_now();
    record.sample = (struct sample){.at = now, .called_at = now, .moved_at = now};
    record_close();
    TRY(record_open(&is));
    TRY(is.alone ? OK : porter_start());
    TRY(thread_start(&sentry.thread, THREAD_PREFIX "sentry", keep_watch));
    sentry.running = true;
    return OK;
}

enum status sentry_start_for_job(bool multiple)
{
    sentry_stop();
    return start((struct identity){.rank = job.rank,
                                   .size = job.size,
                                   .phase = RANK_STARTING,
                                   .multiple = multiple,
                                   .survives = job.survives},
                 job.name);
}

enum status sentry_start_alone(const char *name, int rank, int size)
{
    sentry_stop();
    return start(
        (struct identity){
            .rank = rank, .size = size, .phase = RANK_RUNNING, .multiple = true, .alone = true},
        name);
}

void sentry_joined(void)
{
    if (!record.is.alone)
        record.is.phase = RANK_RUNNING;
    atomic_store(&sentry.joined, true);
}

void sentry_stop(void)
{
    if (!sentry.running)
        return;
    atomic_store(&sentry.stopping, true);
    eventfd_write(sentry.fds[0].fd, 1);
    pthread_join(sentry.thread, NULL);
    close(sentry.fds[0].fd);
    if (record.is.alone)
        close(sentry.fds[1].fd);
    memset(&sentry, 0, sizeof sentry);
    porter_stop();
}
