/* A set of the host's ranks that want something from its owner. Any rank joins it; the owner sees
 * in one load whether any has. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { MAX_LOCAL_RANKS = 64 * 64 };

struct bell {
    _Atomic uint64_t summary; /* bit i: words[i] may have a bit set */
    _Atomic uint64_t words[MAX_LOCAL_RANKS / 64];
};

/* Also a full fence. */
static inline void bell_ring(struct bell *bell, int local_rank)
{
    atomic_fetch_or(&bell->words[local_rank / 64], UINT64_C(1) << local_rank % 64);
    atomic_fetch_or(&bell->summary, UINT64_C(1) << local_rank / 64);
}

static inline bool bell_rang(struct bell *bell)
{
    return atomic_load_explicit(&bell->summary, memory_order_relaxed) != 0;
}

/* Empties the set, and calls `answer` for each rank that was in it. */
static inline void bell_answer(struct bell *bell, void (*answer)(int local_rank))
{
    for (uint64_t words = atomic_exchange(&bell->summary, 0); words; words &= words - 1) {
        int word = __builtin_ctzll(words);
        for (uint64_t bits = atomic_exchange(&bell->words[word], 0); bits; bits &= bits - 1)
            answer(64 * word + __builtin_ctzll(bits));
    }
}
