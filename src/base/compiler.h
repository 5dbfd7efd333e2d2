/* What we ask of the compiler beyond C17. */
#pragma once

#include <stddef.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define EXPORT __attribute__((visibility("default")))
#define INTERNAL __attribute__((visibility("hidden"))) /* on a variable: spares an indirection */
#define COLD __attribute__((cold, noinline))
#define UNUSED __attribute__((unused))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

enum { CACHE_LINE = 64, KiB = 1 << 10, MiB = 1 << 20 };

static inline size_t round_up(size_t value, size_t step)
{
    return (value + step - 1) / step * step;
}
