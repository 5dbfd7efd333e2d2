/* A circle: each rank of a team has a seat in shared memory, which it alone writes and all read.
 *
 * Time goes in rounds. In every round each rank publishes one slot of its seat, with or without
 * data, and may then read what the others published. Slots are reused in turn. The one rule: a rank
 * has finished reading round k before it publishes round k + 2. */
#pragma once

#include "btl/shm/distance.h"
#include "btl/shm/segment.h"
#include "coll/direct/direct.h"

enum { SLOTS = 8, SLOT_BYTES = 128 * KiB };

/* The owner fills it and then releases `round`; readers acquire `round`. */
struct slot {
    _Alignas(APART) _Atomic uint64_t round;
    uint64_t signature;         /* of the call, in its first round */
    char line[CACHE_LINE - 16]; /* data that fits travels with `round` */
    char bulk[SLOT_BYTES];
};

struct seat {
    _Alignas(APART) _Atomic bool taken;
    _Atomic bool left;                    /* its owner counts among those that have departed */
    _Atomic int departed;                 /* in the seat of rank 0: how many have left the circle */
    _Alignas(APART) struct bell sleepers; /* who wants waking at the next publication */
    _Alignas(APART) _Atomic uint64_t beacon; /* for distance_measure */
    struct slot slots[SLOTS];
};

struct circle {
    int rank, size;
    uint64_t round;                 /* the last that we published */
    uint64_t everyone;              /* a round that all ranks are known to have published */
    uint64_t needed_of_all;         /* the last round that we began to await from every rank */
    struct cache_distance distance; /* to the rank opposite, which stands for all */
    uint64_t measured_at;           /* a round */
    uint64_t signature;             /* of the call in progress */
    struct team *team;
    /* Once a failure has ended a wait, this is our true seat, and `mine` a private one. So the call
     * runs to its end, with no more waiting, and what it makes of missing data reaches nobody. */
    struct seat *vacated;
    struct seat *mine;
    struct seat *seats[];
};

void circle_wait(struct circle *circle, int rank, uint64_t round, const char *data, size_t bytes);
void circle_measure(struct circle *circle);
void circle_catch_up(struct circle *circle);

static inline char *slot_data(struct slot *slot, size_t bytes)
{
    return bytes <= sizeof slot->line ? slot->line : slot->bulk;
}

static inline struct slot *circle_slot(const struct circle *circle, int rank, uint64_t round)
{
    return &circle->seats[rank]->slots[round % SLOTS];
}

/* Our slot for the next round, once no one reads it any more. */
static inline struct slot *circle_claim(struct circle *circle)
{
    uint64_t round = circle->round + 1;
    if (unlikely(circle->everyone + SLOTS < round + 2))
        circle_catch_up(circle);
    return &circle->mine->slots[round % SLOTS];
}

/* Needs no claim if there is no data. As in segment_wake, no fence comes before the load. */
static inline uint64_t circle_publish(struct circle *circle)
{
    uint64_t round = ++circle->round;
    atomic_store_explicit(&circle->mine->slots[round % SLOTS].round, round, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    if (unlikely(bell_rang(&circle->mine->sleepers)))
        bell_answer(&circle->mine->sleepers, segment_ring_doorbell);
    return round;
}

/* Publishes a call's first round. Signing needs no claim: a signature is read before its reader
 * publishes again, and no rank gets SLOTS rounds ahead of another. */
static inline uint64_t circle_open_call(struct circle *circle)
{
    circle->mine->slots[(circle->round + 1) % SLOTS].signature = circle->signature;
    return circle_publish(circle);
}

static inline bool slot_has(struct slot *slot, uint64_t round)
{
    return atomic_load_explicit(&slot->round, memory_order_acquire) >= round;
}

static inline void prefetch_data(const char *data, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += CACHE_LINE)
        __builtin_prefetch(data + at);
}

/* `data` is what we mean to read next. A little is fetched beside the round, not after it. */
static inline struct slot *circle_await(struct circle *circle, int rank, uint64_t round,
                                        const char *data, size_t bytes)
{
    struct slot *slot = circle_slot(circle, rank, round);
    bytes = bytes > sizeof slot->line && bytes <= 4 * CACHE_LINE ? bytes : 0;
    prefetch_data(data, bytes);
    if (!slot_has(slot, round))
        circle_wait(circle, rank, round, data, bytes);
    return slot;
}

/* Before awaiting this round of every rank, so that the loads overlap. */
static inline void circle_expect_all(struct circle *circle, uint64_t round)
{
    circle->needed_of_all = round;
    for (int rank = 0; circle->size > 2 && rank < circle->size; rank++)
        __builtin_prefetch(circle_slot(circle, rank, round));
}

static inline void circle_await_all(struct circle *circle, uint64_t round)
{
    circle_expect_all(circle, round);
    for (int rank = 0; rank < circle->size; rank++)
        if (rank != circle->rank)
            circle_await(circle, rank, round, NULL, 0);
    circle->everyone = MAX(circle->everyone, round);
}
