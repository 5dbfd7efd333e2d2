/* Vectors at addresses of any alignment. */
#pragma once

#include "coll/cuda/arithmetic.cuh"

/* The first `bytes`, at most, of a vector of any alignment; the rest is zero. */
DEVICE uint4 load_ragged(uint64_t address, unsigned bytes)
{
    if (bytes >= VECTOR_BYTES && address % VECTOR_BYTES == 0)
        return __ldcg((const uint4 *)address);
    if (bytes >= VECTOR_BYTES && address % sizeof(unsigned) == 0) {
        const unsigned *words = (const unsigned *)address;
        return {__ldcg(words), __ldcg(words + 1), __ldcg(words + 2), __ldcg(words + 3)};
    }
    ulonglong2 halves = {0, 0};
#pragma unroll 1
    for (unsigned i = min(bytes, (unsigned)VECTOR_BYTES); i-- > 0;) {
        halves.y = halves.y << 8 | halves.x >> 56;
        halves.x = halves.x << 8 | __ldcg((const unsigned char *)address + i);
    }
    return same_bits<uint4>(halves);
}

DEVICE void store_ragged(uint64_t address, unsigned bytes, uint4 vector)
{
    if (bytes >= VECTOR_BYTES && address % VECTOR_BYTES == 0)
        return __stcg((uint4 *)address, vector);
    if (bytes >= VECTOR_BYTES && address % sizeof(unsigned) == 0) {
        unsigned *words = (unsigned *)address;
        __stcg(words, vector.x);
        __stcg(words + 1, vector.y);
        __stcg(words + 2, vector.z);
        return __stcg(words + 3, vector.w);
    }
    ulonglong2 halves = same_bits<ulonglong2>(vector);
#pragma unroll 1
    for (unsigned i = 0; i < min(bytes, (unsigned)VECTOR_BYTES); i++) {
        __stcg((unsigned char *)address + i, (unsigned char)halves.x);
        halves.x = halves.x >> 8 | halves.y << 56;
        halves.y >>= 8;
    }
}

/* A whole warp's vectors, which follow one another from an address that is not aligned. They cover
 * 31 aligned lines, which lanes 1 to 31 move, and the ends of two more. Those ends together are
 * taken for lane 0's line, and lanes 0 to 15 move a byte of it each. No other byte is touched. */

enum { WARP_BYTES = KERNEL_WARP * VECTOR_BYTES };

DEVICE unsigned lane()
{
    return threadIdx.x % KERNEL_WARP;
}

DEVICE unsigned from_lane(unsigned word, unsigned source)
{
    return __shfl_sync(~0U, word, source % KERNEL_WARP);
}

DEVICE uint4 from_lane(uint4 vector, unsigned source)
{
    return {from_lane(vector.x, source), from_lane(vector.y, source), from_lane(vector.z, source),
            from_lane(vector.w, source)};
}

/* Of two vectors end to end, the one that begins `skip` bytes in, which is less than 16. */
DEVICE uint4 straddle(uint4 low, uint4 high, unsigned skip)
{
    unsigned words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; i++)
        words[i] = skip & 8 ? words[i + 2] : words[i];
#pragma unroll
    for (int i = 0; i < 5; i++)
        words[i] = skip & 4 ? words[i + 1] : words[i];
    unsigned bits = skip % 4 * 8;
    return {__funnelshift_r(words[0], words[1], bits), __funnelshift_r(words[1], words[2], bits),
            __funnelshift_r(words[2], words[3], bits), __funnelshift_r(words[3], words[4], bits)};
}

/* `address` is always that of the lane's own vector. */
DEVICE uint4 *line_of(uint64_t address)
{
    return (uint4 *)(address - address % VECTOR_BYTES);
}

DEVICE unsigned char *end_byte_of(uint64_t address)
{
    unsigned char *first_line = (unsigned char *)(line_of(address) - lane());
    return first_line + lane() + (lane() < address % VECTOR_BYTES ? WARP_BYTES : 0);
}

/* In two steps, so that the loads of several vectors are in flight together. */
DEVICE void begin_warp_load(uint64_t address, uint4 &line, unsigned &end_byte)
{
    if (lane() > 0)
        line = __ldcg(line_of(address));
    end_byte = lane() < VECTOR_BYTES ? __ldcg(end_byte_of(address)) : 0;
}

DEVICE uint4 end_warp_load(uint64_t address, uint4 line, unsigned end_byte)
{
    unsigned word = end_byte << lane() % 4 * 8;
    word |= from_lane(word, lane() ^ 1);
    word |= from_lane(word, lane() ^ 2);
    uint4 ends = {word, from_lane(word, 4), from_lane(word, 8), from_lane(word, 12)};
    line = lane() > 0 ? line : ends;
    return straddle(line, from_lane(line, lane() + 1), address % VECTOR_BYTES);
}

DEVICE void warp_store(uint64_t address, uint4 vector)
{
    uint4 line = straddle(from_lane(vector, lane() - 1), vector, -address % VECTOR_BYTES);
    uint4 ends = from_lane(line, 0);
    if (lane() > 0)
        __stcg(line_of(address), line);
    if (lane() < VECTOR_BYTES)
        __stcg(end_byte_of(address), (unsigned char)straddle(ends, {}, lane()).x);
}
