#include "base/copy.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <immintrin.h>
#include <stdbool.h>

/* A long copy goes as several interleaved ones, since the processor fetches ahead in each. From
 * memory or a distant cache, four were a third faster than one. Each needs two pages or more. */
enum { STREAMS = 4, MIN_STREAM = 8 * KiB };

__attribute__((target("avx2"))) static inline void copy_line(char *to, const char *from)
{
    __m256i low = _mm256_loadu_si256((const __m256i *)from);
    __m256i high = _mm256_loadu_si256((const __m256i *)from + 1);
    _mm256_storeu_si256((__m256i *)to, low);
    _mm256_storeu_si256((__m256i *)to + 1, high);
}

/* Stores whole lines; the ragged ends overlap their neighbours. */
__attribute__((target("avx2"))) static void copy_lines(char *to, const char *from, size_t bytes)
{
    size_t last = bytes - CACHE_LINE, at = CACHE_LINE - (uintptr_t)to % CACHE_LINE;
    copy_line(to, from);
    if (bytes >= STREAMS * MIN_STREAM) {
        size_t stream = (bytes - at) / STREAMS & -(size_t)CACHE_LINE;
        for (size_t end = at + stream; at < end; at += CACHE_LINE)
            for (size_t i = 0; i < STREAMS; i++)
                copy_line(to + at + i * stream, from + at + i * stream);
        at += (STREAMS - 1) * stream;
    }
    for (; at < last; at += CACHE_LINE)
        copy_line(to + at, from + at);
    copy_line(to + last, from + last);
}

__attribute__((target("avx2"))) static void stream_lines(char *to, const char *from, size_t bytes)
{
    size_t at = -(uintptr_t)to % CACHE_LINE;
    memcpy(to, from, at);
    for (; at + CACHE_LINE <= bytes; at += CACHE_LINE) {
        __m256i low = _mm256_loadu_si256((const __m256i *)(from + at));
        __m256i high = _mm256_loadu_si256((const __m256i *)(from + at) + 1);
        _mm256_stream_si256((__m256i *)(to + at), low);
        _mm256_stream_si256((__m256i *)(to + at) + 1, high);
    }
    memcpy(to + at, from + at, bytes - at);
}

/* On Zen 5 the string instruction is the faster way from a page on: by a fifth at 16 KiB, and two-
 * to threefold at 4 MiB, where the interleaved copies get in each other's way. */
enum { ZEN_5_FAMILY = 0x1a, MIN_STRING = 4 * KiB };
static bool strings_are_fast;

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) /* they cannot see into it */
__attribute__((constructor)) static void choose_copy(void)
{
    unsigned version, unused;
    __builtin_cpu_init();
    if (__builtin_cpu_is("amd") && __get_cpuid(1, &version, &unused, &unused, &unused))
        strings_are_fast = (version >> 8 & 0xf) + (version >> 20 & 0xff) >= ZEN_5_FAMILY;
}
#endif

static void copy_string(void *to, const void *from, size_t bytes)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
}
#endif

void copy_around_cache(void *to, const void *from, size_t bytes)
{
#if defined(__x86_64__)
    if (bytes >= CACHE_LINE && __builtin_cpu_supports("avx2")) {
        stream_lines(to, from, bytes);
        return;
    }
#endif
    memcpy(to, from, bytes);
}

void copy_long(void *to, const void *from, size_t bytes)
{
#if defined(__x86_64__)
    if (bytes >= MIN_STRING && strings_are_fast) {
        copy_string(to, from, bytes);
        return;
    }
    if (bytes >= CACHE_LINE && __builtin_cpu_supports("avx2")) {
        copy_lines(to, from, bytes);
        return;
    }
#endif
    memcpy(to, from, bytes);
}
