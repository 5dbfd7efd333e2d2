/* The accesses by which GPUs, and the host, tell each other things while the kernel runs. */
#pragma once

#include "coll/cuda/arithmetic.cuh"

/* About a millisecond. The flag is in host memory, and reads of it queue up behind each other. */
enum { SPINS_PER_ABORT_CHECK = 4096 };

DEVICE uint64_t load_acquire(const uint64_t *counter)
{
    uint64_t value;
    asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(counter) : "memory");
    return value;
}

/* After a barrier, this also releases what the other threads of the block did before it. */
DEVICE void store_release(uint64_t *counter, uint64_t value)
{
    asm volatile("st.release.sys.global.u64 [%0], %1;" : : "l"(counter), "l"(value) : "memory");
}

DEVICE void store_relaxed(uint64_t *counter, uint64_t value)
{
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" : : "l"(counter), "l"(value) : "memory");
}

/* Two words of 8 bytes. Each of them moves as a whole; the pair need not. */

DEVICE uint4 load_words(uint64_t address)
{
    ulonglong2 words;
    asm volatile("ld.relaxed.sys.global.v2.u64 {%0, %1}, [%2];"
                 : "=l"(words.x), "=l"(words.y)
                 : "l"(address)
                 : "memory");
    return same_bits<uint4>(words);
}

DEVICE void store_words(uint64_t address, uint4 halves)
{
    ulonglong2 words = same_bits<ulonglong2>(halves);
    asm volatile("st.relaxed.sys.global.v2.u64 [%0], {%1, %2};"
                 :
                 : "l"(address), "l"(words.x), "l"(words.y)
                 : "memory");
}

/* Every spin asks this at each turn, counted from 1. */
DEVICE bool must_give_up(const kernel_work &work, unsigned spins)
{
    if (spins % SPINS_PER_ABORT_CHECK != 0)
        return false;
    unsigned flag;
    asm volatile("ld.relaxed.sys.global.u32 %0, [%1];"
                 : "=r"(flag)
                 : "l"(work.abort_flag)
                 : "memory");
    return flag != 0;
}
