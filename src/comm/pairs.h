/* Two ints in one word, which orders as the first does and then as the second. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

/* `second` is not negative. */
static inline uint64_t pair_of(int first, int second)
{
    return (uint64_t)((int64_t)first - INT_MIN) << 32 | (uint32_t)second;
}

static inline int pair_first(uint64_t pair)
{
    return (int)((int64_t)(pair >> 32) + INT_MIN);
}

static inline int pair_second(uint64_t pair)
{
    return (int)(uint32_t)pair;
}

static inline int pairs_compare(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;
    return (one > other) - (one < other);
}

static inline void pairs_sort(uint64_t *pairs, int count)
{
    qsort(pairs, count, sizeof *pairs, pairs_compare);
}
