#include "pml/waits.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/memory.h"
#include "pml/receive.h"
#include "pml/send.h"
#include "record/census.h"

struct traffic *traffic;

static void (*ask_device)(struct device_work *work);
static uint64_t tallied_packets;

/* Under MPI_THREAD_MULTIPLE: which thread has each place of the record, and each thread's call. */
static void *owners[RECORD_WAITS];
static uint64_t resumed_at;
static _Thread_local struct call own_call;
static _Thread_local uint64_t own_sequence;

/* Describing */

static bool in_background;

static struct term *last_term(struct wait *wait)
{
    return wait->term_count ? &wait->terms[wait->term_count - 1] : NULL;
}

/* A clause too long for the room becomes the whole job, which is true if vague. */
static void add_term(struct wait *wait, struct term term)
{
    struct term *last = last_term(wait);
    bool joins = last && last->clause == term.clause;
    if (joins && last->by_progress == term.by_progress && term.count == 1) {
        if (last->count == job.size || (last->count == 1 && last->first == term.first))
            return;
        if (last->count == 1)
            last->stride = term.first - last->first;
        if (last->first + (int64_t)last->count * last->stride == term.first) {
            last->count++;
            return;
        }
    }
    /* The last place is kept for the background. */
    if (wait->term_count < WAIT_TERMS - !in_background)
        wait->terms[wait->term_count++] = term;
    else if (joins)
        *last =
            (struct term){0, job.size, 1, term.clause, last->by_progress || term.by_progress, 0};
}

static bool is_needed_already(const struct wait *wait, int peer, bool by_progress)
{
    for (const struct term *term = wait->terms; term < wait->terms + wait->term_count; term++) {
        bool alone = (term == wait->terms || term[-1].clause != term->clause) &&
                     (term + 1 == wait->terms + wait->term_count || term[1].clause != term->clause);
        if (alone && term->count == 1 && term->first == peer && term->by_progress <= by_progress)
            return true;
    }
    return false;
}

/* To leave out a clause for lack of room only makes the wait seem easier to end. */
void wait_for_rank(struct wait *wait, const struct team *team, int rank, bool by_progress)
{
    const struct roster *partners = team->partners;
    /* A census has no strangers; and without a job, its ranks are not our peers. */
    if (!job.is_running || (rank >= 0 ? boot_is_stranger(roster_peer(partners, rank))
                                      : roster_has_strangers(partners))) {
        wait->unsure = true;
        return;
    }
    if (!in_background && !(wait->any && wait->clauses)) {
        if (wait->term_count == WAIT_TERMS - 1 ||
            (rank >= 0 && is_needed_already(wait, roster_peer(partners, rank), by_progress)))
            return;
        wait->clauses++;
    }
    struct term term = {.count = 1,
                        .stride = 1,
                        .clause = in_background ? 0 : wait->clauses,
                        .by_progress = by_progress};
    if (rank == ANY_SOURCE && !partners->table) {
        term.first = partners->first;
        term.count = partners->size;
        term.stride = partners->stride;
        add_term(wait, term);
        return;
    }
    for (int each = MAX(rank, 0); each < (rank == ANY_SOURCE ? partners->size : rank + 1); each++) {
        term.first = roster_peer(partners, each);
        add_term(wait, term);
    }
}

void wait_for_request(struct wait *wait, const struct request *request)
{
    if (!request->done && request->kind->describe)
        request->kind->describe(request, wait);
    else if (wait->any)
        wait->unsure = true;
}

/* Only the application's own messages need a new call: the others go out as their inputs come. */
void wait_for_message(struct wait *wait, const struct team *team, enum lane lane, int rank, int tag,
                      bool sends)
{
    if (lane == LANE_USER && in_background)
        return;
    if (lane == LANE_USER && !*wait->request.name) {
        wait->request =
            (struct call){.context = team->context,
                          .peer = rank,
                          .tag = tag,
                          .traits = CALL_ON_TEAM | CALL_TAGGED | (sends ? CALL_TO : CALL_FROM)};
        snprintf(wait->request.name, sizeof wait->request.name, sends ? "a send" : "a receive");
    }
    wait_for_rank(wait, team, rank, lane != LANE_USER);
}

static void describe(const struct waiter *waiter, struct wait *wait)
{
    wait->call = record.is.multiple ? own_call : *record_open_call(&record);
    wait->sequence = record.is.multiple ? own_sequence : record.call_count;
    if (waiter->describe)
        waiter->describe(waiter->subject, wait);
    in_background = true;
    receives_describe(wait);
    sends_describe(wait);
    in_background = false;
}

/* Writing */

static void write_tallies(void)
{
    uint32_t count = 0;
    for (int peer = 0; peer < job.size; peer++)
        count += traffic[peer].sent || traffic[peer].received;
    struct tally *tallies = memory_new(count + 1, sizeof *tallies), *next = tallies;
    for (int peer = 0; peer < job.size; peer++)
        if (traffic[peer].sent || traffic[peer].received)
            *next++ = (struct tally){peer, traffic[peer].sent, traffic[peer].received};
    ssize_t bytes = (ssize_t)(count * sizeof *tallies);
    if (pwrite(record_file(), tallies, bytes, sizeof record) == bytes) {
        record.tally_count = count;
        tallied_packets = record.packets;
    }
    free(tallies);
}

/* NULL if more threads wait than there are places. */
static struct waiting *find_place(int64_t now)
{
    if (!record.is.multiple)
        return record.waiting;
    int spare = -1;
    for (int i = RECORD_WAITS - 1; i >= 0; i--) {
        if (owners[i] == lock_self())
            return &record.waiting[i];
        if (!owners[i] || now - record.waiting[i].looked_at > FRESH_LOOK)
            spare = i;
    }
    if (spare < 0)
        return NULL;
    owners[spare] = lock_self();
    return &record.waiting[spare];
}

void waits_look(struct waiter *waiter, int64_t now, bool busy)
{
    if (ask_device)
        ask_device(&record.device);
    bool in_call = record.is.multiple ? own_sequence : record_open_call(&record) != NULL;
    struct waiting *place = waiter->unseen || !in_call ? NULL : find_place(now);
    if (!place)
        return;
    struct wait wait;
    memset(&wait, 0, sizeof wait);
    describe(waiter, &wait);
    wait.unsure |= busy || record.device.pending || !receives_are_at_rest();
    bool changed = memcmp(&wait, &place->wait, sizeof wait) != 0; /* NOLINT: it has no padding */
    if (changed || tallied_packets != record.packets) {
        atomic_fetch_add(&record.version, 1);
        write_tallies();
        if (wait.sequence != place->wait.sequence)
            place->since = waiter->began;
        place->wait = wait;
        place->wait.unsure |= tallied_packets != record.packets;
        place->epoch += changed;
        atomic_fetch_add(&record.version, 1);
    }
    place->looks++;
    place->looked_at = now;
}

/* If calls have begun since a wait last took the lock, the latest is this thread's. */
void waits_step_aside(void)
{
    if (record.call_count == resumed_at)
        return;
    own_call = *record_last_call(&record);
    own_sequence = resumed_at = record.call_count;
}

void waits_step_in(void)
{
    resumed_at = record.call_count;
}

void waits_ask_device(void (*ask)(struct device_work *work))
{
    ask_device = ask;
    record.device = (struct device_work){0};
}

void waits_init(void)
{
    traffic = boot_peer_table(traffic, sizeof *traffic);
}

void waits_finalize(void)
{
    free(traffic);
    traffic = NULL;
}
