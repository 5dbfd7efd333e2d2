#include "profile/delays.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "btl/shm/segment.h"
#include "pml/pml.h"

enum {
    NOTES = 8,    /* a broadcast's root can be seven calls ahead */
    DRIFT = 5000, /* two hosts' clocks part by less than one in so many */
    /* A reader that leaves its ring full for this long is not just slower than the writer. */
    NEGLECT = 2 * MILLISECOND,
};

/* Which call of a team: 0 stands for one that is no collective, such as MPI_Comm_split. */
struct occasion {
    uint64_t context;
    uint32_t number;
    uint32_t is_joint; /* it is a call of the whole team, and these fields are set */
};

struct postmark {
    int64_t sent_at;
    struct occasion occasion;
    struct delay delay;
};

/* Collectives in shared memory have no packets, so a rank leaves its stamps in its mailbox. It
 * writes a note, and then releases `count`. */
struct notes {
    _Atomic uint64_t count;
    struct postmark at[NOTES];
};

_Static_assert(sizeof(struct postmark) == METER_STAMP_BYTES, "");
_Static_assert(sizeof(struct notes) <= sizeof segment.mailboxes->notes, "");

struct neighbour {
    struct delay matched, kept; /* of its last messages to the application */
    uint64_t asked_in;          /* the serial of the last call that awaited its answer */
    int64_t refused_at;         /* since when its ring has been full, or 0 */
    int64_t lag, lag_at;        /* our clock less its clock, and a little more */
    bool is_local;
};

static struct neighbour **neighbours; /* by rank, made on first use */
static struct list open_calls = LIST_INIT(open_calls);
static uint64_t serials;
static struct delay last_beginning; /* of any thread */

/* When this thread's last call began, and its last wait of note. */
static _Thread_local struct delay own;

void delays_start(void)
{
    neighbours = memory_new(job.size, sizeof *neighbours);
}

void delays_stop(void)
{
    for (int peer = 0; peer < job.size; peer++)
        free(neighbours[peer]);
    free(neighbours);
}

static struct neighbour *neighbour_of(int peer)
{
    if (!neighbours[peer]) {
        neighbours[peer] = memory_new(1, sizeof **neighbours);
        neighbours[peer]->is_local = boot_local_rank(peer) >= 0;
    }
    return neighbours[peer];
}

static void adopt(struct delay *delay, struct delay other)
{
    if (other.at > delay->at)
        *delay = other;
}

static struct occasion occasion_of(const struct dependent *call)
{
    unsigned traits = call ? call->call->traits : 0;
    if (!(traits & CALL_ON_TEAM) || traits & (CALL_TO | CALL_FROM))
        return (struct occasion){0};
    return (struct occasion){call->call->context, traits & CALL_NUMBERED ? call->call->tag : 0, 1};
}

/* Calls */

void delays_enter(struct dependent *call, const struct call *what, int64_t now, bool resumes)
{
    own.rank = job.rank;
    own.at = resumes ? own.at : now;
    *call = (struct dependent){.call = what, .serial = ++serials, .began = now, .delay = own};
    list_append(&open_calls, &call->link);
    last_beginning = own;
}

static int64_t length(struct span span)
{
    return MAX(span.until - span.from, 0);
}

/* A short wait does not oust a long one, until that lies as far back as it lasted. */
static void remember(int rank, struct span wait)
{
    int64_t old = length(own.excused);
    if (length(wait) > old / 4 || wait.until - own.excused.until > old) {
        own.excuse = rank;
        own.excused = wait;
    }
}

struct blame delays_leave(struct dependent *call, int64_t now)
{
    list_remove(&call->link);
    const struct delay *delay = &call->delay;
    struct span whole = {call->began, MIN(delay->at, now)};
    struct share nothing = {NO_RANK, 0};
    if (delay->rank == job.rank || length(whole) == 0)
        return (struct blame){nothing, nothing};
    struct span excused = {MAX(whole.from, delay->excused.from),
                           MIN(whole.until, delay->excused.until)};
    if (delay->excuse == job.rank || length(excused) == 0) {
        remember(delay->rank, whole);
        return (struct blame){{delay->rank, length(whole)}, nothing};
    }
    struct share passed = {delay->excuse, length(excused)};
    struct share rest = {delay->rank, length(whole) - passed.time};
    bool mostly_passed = passed.time >= rest.time;
    remember(mostly_passed ? passed.rank : rest.rank, mostly_passed ? excused : whole);
    return mostly_passed ? (struct blame){passed, rest} : (struct blame){rest, passed};
}

void delays_collect(struct dependent *current, int peer)
{
    adopt(&current->delay, peer == NO_RANK ? current->tentative : neighbour_of(peer)->matched);
}

void delays_probe(struct dependent *current, int peer)
{
    adopt(&current->delay, neighbour_of(peer)->kept);
}

/* Packets */

static bool is_message(const struct header *header)
{
    return header->kind == PACKET_EAGER || header->kind == PACKET_OFFER;
}

static bool is_of_collective(const struct header *header)
{
    return is_message(header) && header->label.context % LANES != LANE_USER;
}

/* Any thread may move a collective along. */
static struct dependent *sender_of(const struct header *header, struct dependent *current)
{
    if (!is_of_collective(header))
        return current;
    uint64_t context = header->label.context - header->label.context % LANES;
    LIST_FOR_EACH (link, &open_calls) {
        struct dependent *call = CONTAINER_OF(link, struct dependent, link);
        if (occasion_of(call).is_joint && call->call->context == context)
            return call;
    }
    return current;
}

void delays_refused(int peer)
{
    struct neighbour *neighbour = neighbour_of(peer);
    if (neighbour->is_local && !neighbour->refused_at) /* a network may just be slow */
        neighbour->refused_at = clock_now();
}

/* Room in a ring comes with no packet. It is what a send waited for if that took most of its time.
 */
static void end_refusal(struct dependent *call, int peer, int64_t refused_at, int64_t now)
{
    if (now - refused_at > MAX(NEGLECT, (now - call->began) / 2))
        adopt(call->call->traits & CALL_TO ? &call->delay : &call->tentative,
              (struct delay){.at = now, .rank = peer});
}

void delays_stamp(struct dependent *current, int peer, const struct header *header, void *stamp,
                  int64_t now)
{
    struct neighbour *neighbour = neighbour_of(peer);
    struct dependent *call = sender_of(header, current);
    struct postmark made = {now, occasion_of(call), call ? call->delay : last_beginning};
    if (call && is_of_collective(header) && !made.occasion.is_joint)
        adopt(&made.delay, call->tentative);
    memcpy(stamp, &made, sizeof made);
    if (call &&
        (header->kind == PACKET_OFFER || (header->kind == PACKET_ACCEPT && made.occasion.is_joint)))
        neighbour->asked_in = call->serial;
    if (call && neighbour->refused_at)
        end_refusal(call, peer, neighbour->refused_at, now);
    neighbour->refused_at = 0;
}

/* Between hosts, the packet that seems to have come fastest says how the clocks stand. */
static struct delay in_our_time(struct neighbour *neighbour, struct postmark stamp, int64_t now)
{
    if (neighbour->is_local)
        return stamp.delay;
    int64_t lag = now - stamp.sent_at;
    if (!neighbour->lag_at || lag < neighbour->lag + (now - neighbour->lag_at) / DRIFT) {
        neighbour->lag = lag;
        neighbour->lag_at = now;
    }
    stamp.delay.at += neighbour->lag;
    stamp.delay.excused.from += neighbour->lag;
    stamp.delay.excused.until += neighbour->lag;
    return stamp.delay;
}

static bool is_sound(const struct delay *delay)
{
    return delay->at && (unsigned)delay->rank < (unsigned)job.size &&
           (unsigned)delay->excuse < (unsigned)job.size;
}

bool delays_arrived(struct dependent *current, int peer, const struct header *header,
                    const void *stamp, bool kept, int64_t now)
{
    struct postmark heard;
    memcpy(&heard, stamp, sizeof heard);
    if (!is_sound(&heard.delay))
        return false;
    struct neighbour *neighbour = neighbour_of(peer);
    struct delay delay = in_our_time(neighbour, heard, now);
    enum packet_kind kind = header->kind;
    bool data = kind == PACKET_DATA || kind == PACKET_RELAYED;
    bool answer = kind == PACKET_ACCEPT || kind == PACKET_DONE;
    bool vote = kind == PACKET_NOTICE && header->number == NOTICE_COLLECTIVE;
    bool joint = is_of_collective(header);
    if (data || (is_message(header) && !joint))
        *(kept ? &neighbour->kept : &neighbour->matched) = delay;

    bool concerns_current = false;
    LIST_FOR_EACH (link, &open_calls) {
        struct dependent *call = CONTAINER_OF(link, struct dependent, link);
        struct occasion occasion = occasion_of(call);
        bool same_call = occasion.is_joint && !memcmp(&occasion, &heard.occasion, sizeof occasion);
        if (((joint || vote) && same_call) ||
            ((data || answer) && neighbour->asked_in == call->serial))
            adopt(&call->delay, delay);
        else if ((answer || (joint && !kept)) && !(call->call->traits & CALL_ON_TEAM))
            adopt(&call->tentative, delay);
        else
            continue;
        concerns_current |= call == current;
    }
    return concerns_current;
}

/* Shared memory */

static struct notes *notes_of(int peer)
{
    return (struct notes *)segment.mailboxes[boot_local_rank(peer)].notes;
}

void delays_meet(const struct dependent *current)
{
    struct notes *notes = notes_of(job.rank);
    uint64_t count = atomic_load_explicit(&notes->count, memory_order_relaxed);
    notes->at[count % NOTES] = (struct postmark){0, occasion_of(current), current->delay};
    atomic_store_explicit(&notes->count, count + 1, memory_order_release);
}

/* The peer may have gone on to later calls; or we are ahead, and waited for an earlier one. */
void delays_awaited(struct dependent *current, int peer)
{
    struct notes *notes = notes_of(peer);
    struct occasion ours = occasion_of(current);
    uint64_t count = atomic_load_explicit(&notes->count, memory_order_acquire);
    for (uint64_t age = 1; age <= MIN(count, NOTES); age++) {
        struct postmark note = notes->at[(count - age) % NOTES];
        if (note.occasion.context == ours.context && note.occasion.number <= ours.number &&
            !note.occasion.number == !ours.number && is_sound(&note.delay)) {
            adopt(&current->delay, note.delay);
            return;
        }
    }
}
