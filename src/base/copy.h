/* Copying to and from memory that another core uses. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/compiler.h"

void copy_long(void *to, const void *from, size_t bytes);

/* Writes to memory and not to the cache, where the processor can. Such stores are not ordered with
 * others, not even by a release: copy_fence must come before they are published. */
void copy_around_cache(void *to, const void *from, size_t bytes);

static inline void copy_fence(void)
{
#if defined(__x86_64__)
    __builtin_ia32_sfence();
#endif
}

/* Starts to take a line over from the core that has it. */
static inline void prefetch_to_write(const void *address)
{
#if defined(__x86_64__) /* the builtin would need a flag, though every x86-64 accepts this */
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* memcpy, but inline for a few words, and in the processor's best way for more. On Zen 3, glibc's
 * string instructions take two to six times as long as a vector loop on another core's lines. */
static inline void copy_bytes(void *to, const void *from, size_t bytes)
{
    char *out = to;
    const char *in = from;
    if (bytes > 32) {
        copy_long(to, from, bytes);
    } else if (bytes > 16) {
        memcpy(out, in, 16);
        memcpy(out + bytes - 16, in + bytes - 16, 16);
    } else if (bytes >= 8) {
        memcpy(out, in, 8);
        memcpy(out + bytes - 8, in + bytes - 8, 8);
    } else if (bytes >= 4) {
        memcpy(out, in, 4);
        memcpy(out + bytes - 4, in + bytes - 4, 4);
    } else if (bytes) {
        out[0] = in[0];
        out[bytes / 2] = in[bytes / 2];
        out[bytes - 1] = in[bytes - 1];
    }
}
