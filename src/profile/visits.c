#include "profile/visits.h"

#include <string.h>

#include "base/clock.h"
#include "base/handle.h"
#include "base/memory.h"
#include "coll/coll.h"
#include "pml/peer.h"
#include "profile/delays.h"
#include "profile/timeline.h"
#include "record/calls.h"

/* Polls closer together than this are one loop, with no work between them. */
enum { POLL_GAP = 10 * MICROSECOND, GUESSES = 256, NO_TRANSPORT = -1 };

/* A call in progress. */
struct visit {
    struct visit *outer; /* whose callback made it */
    struct call call;
    struct dependent dependent;
    int kind;      /* among totals.calls */
    int transport; /* the last that it used, among totals.transports */
    int64_t transport_at;
    int64_t nested; /* the time of the calls within it */
    int64_t sent, received;
    bool resumes;
};

static struct totals totals;
static int64_t *waited; /* by rank */
static struct pool visits = {.size = sizeof(struct visit)};

static _Thread_local struct {
    struct visit *visit;
    int64_t polled_at; /* when the last call ended, if it was a poll */
} thread;

static struct dependent *current(void)
{
    return thread.visit ? &thread.visit->dependent : NULL;
}

/* Transports */

/* The time since the call last used a transport was spent on this one. */
static struct total *use(const char *transport, int64_t now)
{
    int index = total_find(&totals.transports, transport);
    struct visit *visit = thread.visit;
    if (visit) {
        totals.transports.at[index].time += now - visit->transport_at;
        visit->transport = index;
        visit->transport_at = now;
    }
    return &totals.transports.at[index];
}

static void use_way_to(int peer, int64_t now)
{
    if (peers[peer] && !peers[peer]->lost)
        use(peers[peer]->link->name, now);
}

static void on_leaving(const struct link *link, const struct header *header, void *stamp)
{
    int64_t now = clock_now();
    delays_stamp(current(), link->peer, header, stamp, now);
    if (header->kind == PACKET_MORE || header->kind == PACKET_DATA)
        use(link->name, now);
    if (header->kind != PACKET_EAGER && header->kind != PACKET_OFFER)
        return;
    struct total *total = use(link->name, now);
    total->count++;
    total->sent +=
        (int64_t)(header->kind == PACKET_EAGER ? header->number
                                               : ((const struct offer *)(header + 1))->bytes);
}

static void on_refused(const struct link *link)
{
    delays_refused(link->peer);
}

static void on_arrived(int peer, const struct header *header, const void *stamp, bool kept)
{
    int64_t now = clock_now();
    if (delays_arrived(current(), peer, header, stamp, kept, now))
        use_way_to(peer, now);
}

/* Point to point */

static void on_sends(size_t bytes)
{
    if (thread.visit)
        thread.visit->sent += (int64_t)bytes;
}

static int source_of(const struct team *team, const struct outcome *outcome)
{
    bool received = team && outcome->source >= 0 && !outcome->cancelled;
    int peer = received ? roster_peer(team->partners, outcome->source) : NO_RANK;
    return boot_is_stranger(peer) ? NO_RANK : peer;
}

static void on_collects(const struct team *team, const struct outcome *outcome)
{
    if (!thread.visit)
        return;
    int peer = source_of(team, outcome);
    delays_collect(current(), peer);
    if (peer != NO_RANK) {
        thread.visit->received += (int64_t)outcome->bytes;
        use_way_to(peer, clock_now());
    }
}

static void on_probes(const struct team *team, const struct outcome *outcome)
{
    int peer = source_of(team, outcome);
    if (thread.visit && peer != NO_RANK) {
        delays_probe(current(), peer);
        use_way_to(peer, clock_now());
    }
}

/* A send says all in its record, so its path needs no word to the meter. */
static int64_t bytes_to_send(const struct call *call, const char *name)
{
    if (!(call->traits & CALL_TO) || !(call->traits & CALL_COUNTED) || call->peer < 0 ||
        call->count <= 0 || strstr(name, "_init"))
        return 0;
    const struct datatype *type = handle_find(HANDLE_DATATYPE, handle_from_index(call->type));
    int64_t bytes;
    return type && !__builtin_mul_overflow(call->count, type->size, &bytes) ? bytes : 0;
}

/* Collectives */

static int64_t side_bytes(const struct coll_side *side, int blocks)
{
    if (!side->blocks)
        return side->first.type ? blocks * (int64_t)buffer_bytes(&side->first) : 0;
    int64_t bytes = 0;
    for (int i = 0; i < blocks; i++)
        bytes += (int64_t)buffer_bytes(&side->blocks[i]);
    return bytes;
}

static bool broadcasts_from_here(const struct coll_call *call)
{
    return call->kind == COLL_BCAST &&
           call->root == (team_is_inter(call->team) ? RANK_ROOT : call->team->rank);
}

static int64_t input_bytes(const struct coll_call *call)
{
    switch (call->kind) {
    case COLL_BCAST:
        return broadcasts_from_here(call) ? side_bytes(&call->recv, 1) : 0;
    case COLL_SCATTER:
    case COLL_ALLTOALL:
        return side_bytes(&call->send, call->team->partners->size);
    case COLL_REDUCE_SCATTER:
        return side_bytes(&call->send, call->team->size);
    case COLL_NEIGHBOR_ALLTOALL:
        return side_bytes(&call->send, call->neighbors->out_degree);
    default:
        return side_bytes(&call->send, 1);
    }
}

static int64_t output_bytes(const struct coll_call *call)
{
    switch (call->kind) {
    case COLL_GATHER:
    case COLL_ALLGATHER:
    case COLL_ALLTOALL:
        return side_bytes(&call->recv, call->team->partners->size);
    case COLL_NEIGHBOR_ALLGATHER:
    case COLL_NEIGHBOR_ALLTOALL:
        return side_bytes(&call->recv, call->neighbors->in_degree);
    default:
        return broadcasts_from_here(call) ? 0 : side_bytes(&call->recv, 1);
    }
}

static void on_joins(const struct coll_call *call)
{
    if (thread.visit && thread.visit->call.traits & CALL_NUMBERED) {
        thread.visit->sent = input_bytes(call);
        thread.visit->received = output_bytes(call);
    }
}

static void count_collective(const char *transport, const struct coll_call *call)
{
    struct total *total = use(transport, clock_now());
    total->count++;
    total->sent += input_bytes(call);
}

static void on_meets(const struct coll_call *call)
{
    count_collective("shm, direct", call);
    if (thread.visit)
        delays_meet(current());
}

static void on_awaited(int peer)
{
    if (thread.visit)
        delays_awaited(current(), peer);
}

static void on_ran_kernel(const struct coll_call *call)
{
    count_collective("GPU kernel", call);
}

/* Calls */

static int kind_of(const char *name)
{
    static int guesses[GUESSES];
    unsigned hash = 0;
    for (int i = 0; i < NAME_BYTES && name[i]; i++)
        hash = 31 * hash + (unsigned char)name[i];
    int *guess = &guesses[hash % GUESSES];
    if (*guess >= totals.calls.count ||
        strncmp(totals.calls.at[*guess].name, name, NAME_BYTES) != 0)
        *guess = total_find(&totals.calls, name);
    return *guess;
}

static void enter(const struct call *call)
{
    if (!meter)
        return;
    int kind = kind_of(call->name);
    int64_t now = clock_now();
    struct visit *visit = pool_take(&visits);
    *visit = (struct visit){
        .outer = thread.visit,
        .call = *call,
        .kind = kind,
        .transport = NO_TRANSPORT,
        .transport_at = now,
        .sent = bytes_to_send(call, totals.calls.at[kind].name),
        .resumes = call->traits & CALL_POLLS && now - thread.polled_at < POLL_GAP,
    };
    delays_enter(&visit->dependent, &visit->call, now, visit->resumes);
    thread.visit = visit;
}

static void add_event(const struct visit *visit, int64_t now, struct share waiting)
{
    const struct call *call = &visit->call;
    timeline_add(&(struct event){.began = visit->dependent.began,
                                 .ended = now,
                                 .waiting = waiting.time,
                                 .sent = visit->sent,
                                 .received = visit->received,
                                 .context = call->context,
                                 .peer = call->peer,
                                 .tag = call->tag,
                                 .waited_for = waiting.rank,
                                 .kind = visit->kind,
                                 .traits = call->traits,
                                 .has_nested = visit->nested > 0},
                 visit->resumes);
}

static void leave(void)
{
    struct visit *visit = thread.visit;
    if (!visit)
        return;
    int64_t now = clock_now(), time = now - visit->dependent.began;
    struct blame blame = delays_leave(&visit->dependent, now);
    if (blame.larger.time)
        waited[blame.larger.rank] += blame.larger.time;
    if (blame.smaller.time)
        waited[blame.smaller.rank] += blame.smaller.time;
    struct total *total = &totals.calls.at[visit->kind];
    total->count++;
    total->time += time - visit->nested;
    total->waiting += blame.larger.time + blame.smaller.time;
    total->sent += visit->sent;
    total->received += visit->received;
    if (visit->transport != NO_TRANSPORT)
        totals.transports.at[visit->transport].time += now - visit->transport_at;
    if (*params.trace)
        add_event(visit, now, blame.larger);

    thread.polled_at = visit->call.traits & CALL_POLLS ? now : 0;
    thread.visit = visit->outer;
    if (visit->outer)
        visit->outer->nested += time;
    pool_give(&visits, visit);
}

void visits_start(void)
{
    static struct call_observer observer = {.enter = enter, .leave = leave};
    static const struct meter ours = {.leaving = on_leaving,
                                      .refused = on_refused,
                                      .arrived = on_arrived,
                                      .sends = on_sends,
                                      .collects = on_collects,
                                      .probes = on_probes,
                                      .joins = on_joins,
                                      .meets = on_meets,
                                      .awaited = on_awaited,
                                      .ran_kernel = on_ran_kernel};
    waited = memory_new(job.size, sizeof *waited);
    delays_start();
    call_observe(&observer);
    meter = &ours;
    totals.began = clock_now();
}

void visits_stop(struct totals *result)
{
    meter = NULL;
    totals.ended = clock_now();
    for (struct visit *visit; (visit = thread.visit); pool_give(&visits, visit)) {
        delays_leave(&visit->dependent, totals.ended);
        thread.visit = visit->outer;
    }
    totals.waits = memory_new(job.size, sizeof *totals.waits);
    for (int rank = 0; rank < job.size; rank++)
        if (waited[rank])
            totals.waits[totals.wait_count++] = (struct wait_total){rank, waited[rank]};
    *result = totals;
    totals = (struct totals){0};
    free(waited);
    delays_stop();
    pool_empty(&visits);
}
