#include "coll/direct/circle.h"

#include "base/memory.h"
#include "boot/boot.h"
#include "coll/mismatch.h"
#include "pml/failure.h"
#include "pml/meter.h"
#include "pml/waits.h"

enum {
    SEATS = SEGMENT_PLOT_BYTES / sizeof(struct seat), /* of one rank */
    NO_SEAT = -1,
    MEASURE_ROUNDS = 32,
};

static uint64_t last_rounds[SEATS];

static struct seat *seat_at(int local_rank, int index)
{
    return (struct seat *)segment_plot(local_rank) + index;
}

/* The lowest free one, so that pages already touched are used again. */
static int take_seat(void)
{
    for (int index = 0; index < SEATS; index++) {
        struct seat *seat = seat_at(job.local_rank, index);
        if (atomic_load_explicit(&seat->taken, memory_order_acquire))
            continue;
        atomic_store_explicit(&seat->taken, true, memory_order_relaxed);
        atomic_store_explicit(&seat->left, false, memory_order_relaxed);
        atomic_store_explicit(&seat->departed, 0, memory_order_relaxed);
        return index;
    }
    return NO_SEAT;
}

/* Rounds go on from the highest that any of the seats has seen, so no slot needs clearing. */
struct circle *direct_join(struct team *team,
                           enum status (*gather)(struct team *team, const void *mine, void *all,
                                                 size_t bytes))
{
    struct claim {
        int64_t index;
        uint64_t round;
    } mine = {take_seat(), 0}, *all = memory_new(team->size, sizeof mine);
    if (mine.index != NO_SEAT)
        mine.round = last_rounds[mine.index];
    struct circle *circle = memory_new(1, sizeof *circle + team->size * sizeof *circle->seats);
    bool gathered = gather(team, &mine, all, sizeof mine) == OK, seated = gathered;
    for (int rank = 0; seated && rank < team->size; rank++) {
        seated = all[rank].index != NO_SEAT;
        int local_rank = boot_local_rank(roster_peer(team->members, rank));
        circle->seats[rank] = seated ? seat_at(local_rank, (int)all[rank].index) : NULL;
        circle->round = MAX(circle->round, all[rank].round);
    }
    free(all);
    if (!seated) {
        if (gathered && mine.index != NO_SEAT) /* or else others may be watching the seat */
            atomic_store(&seat_at(job.local_rank, (int)mine.index)->taken, false);
        free(circle);
        return NULL;
    }
    circle->rank = team->rank;
    circle->size = team->size;
    circle->everyone = circle->round;
    circle->mine = circle->seats[team->rank];
    circle->team = team;
    return circle;
}

/* Others may still read our seat, so the last to leave frees them all. */
static void count_out(const struct circle *circle, int leaver)
{
    if (atomic_exchange(&circle->seats[leaver]->left, true) ||
        atomic_fetch_add(&circle->seats[0]->departed, 1) < circle->size - 1)
        return;
    for (int rank = 0; rank < circle->size; rank++)
        atomic_store_explicit(&circle->seats[rank]->taken, false, memory_order_release);
}

void direct_leave(struct circle *circle)
{
    if (circle->vacated) {
        free(circle->mine);
        circle->mine = circle->seats[circle->rank] = circle->vacated;
    }
    if (segment.mailboxes) { /* a team can outlive the transport */
        last_rounds[circle->mine - seat_at(job.local_rank, 0)] = circle->round;
        for (int rank = 0; unlikely(failures.lost_count) && rank < circle->size; rank++)
            if (peer_is_lost(roster_peer(circle->team->members, rank)))
                count_out(circle, rank);
        count_out(circle, circle->rank);
    }
    free(circle);
}

static COLD void vacate(struct circle *circle)
{
    if (circle->vacated)
        return;
    circle->vacated = circle->mine;
    circle->mine = aligned_alloc(APART, sizeof(struct seat));
    if (!circle->mine)
        die("out of memory: cannot end a collective that has failed");
    circle->seats[circle->rank] = memset(circle->mine, 0, sizeof(struct seat));
}

struct awaited {
    const struct circle *circle;
    int rank;
    uint64_t round;
};

static void describe(const void *subject, struct wait *wait)
{
    const struct awaited *awaited = subject;
    const struct circle *circle = awaited->circle;
    wait->mark = awaited->round + circle->round;
    wait_for_rank(wait, circle->team, awaited->rank, false);
    for (int rank = 0; circle->needed_of_all == awaited->round && rank < circle->size; rank++)
        if (!slot_has(circle_slot(circle, rank, awaited->round), awaited->round))
            wait_for_rank(wait, circle->team, rank, false);
}

void circle_wait(struct circle *circle, int rank, uint64_t round, const char *data, size_t bytes)
{
    struct seat *seat = circle->seats[rank];
    struct slot *slot = &seat->slots[round % SLOTS];
    struct waiter waiter = {.describe = describe,
                            .subject = &(struct awaited){circle, rank, round}};
    bool asked = false;
    do {
        if (unlikely(team_check(circle->team) != OK)) {
            vacate(circle);
            return;
        }
        progress_wait(&waiter);
        if (unlikely(waiter.armed))
            bell_ring(&seat->sleepers, job.local_rank);
        if (unlikely(waiter.idle_since) && !asked && mismatch_is_late(&waiter)) {
            asked = true;
            mismatch_ask(circle->team, rank);
        }
        prefetch_data(data, bytes);
    } while (!slot_has(slot, round));
    METER(awaited, roster_peer(circle->team->members, rank));
}

/* Waits for more than the next slot needs, so that the next few need no look at the others. */
void circle_catch_up(struct circle *circle)
{
    circle_await_all(circle, circle->round - 1);
}

void circle_measure(struct circle *circle)
{
    if (circle->round - circle->measured_at < MEASURE_ROUNDS)
        return;
    circle->measured_at = circle->round;
    struct seat *opposite = circle->seats[(circle->rank + circle->size / 2) % circle->size];
    if (atomic_load_explicit(&opposite->taken, memory_order_relaxed)) /* true; it loads the TLB */
        distance_measure(&circle->distance, &opposite->beacon);
    atomic_store_explicit(&circle->mine->beacon, circle->round, memory_order_relaxed);
}
