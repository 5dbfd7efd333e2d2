/* A block's one pass over one slice of data. Accesses bypass the L1 cache, which knows nothing of
 * what other GPUs store, and which data that is read once would only pollute. */
#pragma once

#include "coll/cuda/arithmetic.cuh"
#include "coll/cuda/signals.cuh"

/* Where a source or a destination of the slice lies. */
struct spot {
    enum : uint32_t {
        WHOLE,   /* aligned, and with room for whole vectors */
        RAGGED,  /* any other part of a buffer */
        FLAGGED, /* a slot of the flagged protocol */
        RENEWED, /* such a slot, to be written in full */
    };
    uint64_t address;
    uint32_t kind, flag;
};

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

/* Neighbouring threads take neighbouring vectors, so that a warp's accesses coalesce. */
DEVICE unsigned vector_offset(unsigned first, int i)
{
    return first + i * blockDim.x * VECTOR_BYTES;
}

template <bool whole> DEVICE void load(batch &value, uint64_t base, unsigned first, unsigned bytes)
{
#pragma unroll
    for (int i = 0; i < VECTORS_PER_THREAD; i++) {
        unsigned at = vector_offset(first, i);
        if (at < bytes)
            value.vectors[i] =
                whole ? __ldcg((const uint4 *)(base + at)) : load_ragged(base + at, bytes - at);
    }
}

template <bool whole>
DEVICE void store(const batch &value, uint64_t base, unsigned first, unsigned bytes)
{
#pragma unroll
    for (int i = 0; i < VECTORS_PER_THREAD; i++) {
        unsigned at = vector_offset(first, i);
        if (at < bytes && whole)
            __stcg((uint4 *)(base + at), value.vectors[i]);
        else if (at < bytes)
            store_ragged(base + at, bytes - at, value.vectors[i]);
    }
}

/* False if the launch is aborted before the vectors have come. */
DEVICE bool load_flagged(const kernel_work &work, batch &value, spot from, unsigned first,
                         unsigned bytes)
{
#pragma unroll 1
    for (int i = 0; i < VECTORS_PER_THREAD; i++) {
        unsigned at = vector_offset(first, i);
        uint4 low = {}, high = {};
        for (unsigned spins = 1; at < bytes; spins++) {
            low = load_words(from.address + 2 * at);
            high = load_words(from.address + 2 * at + VECTOR_BYTES);
            if (low.y == from.flag && low.w == from.flag && high.y == from.flag &&
                high.w == from.flag)
                break;
            if (must_give_up(work, spins))
                return false;
        }
        shift_in(value, {low.x, low.z, high.x, high.z});
    }
    return true;
}

DEVICE void store_flagged(spot to, unsigned at, uint4 vector)
{
    store_words(to.address + 2 * at, {vector.x, to.flag, vector.y, to.flag});
    store_words(to.address + 2 * at + VECTOR_BYTES, {vector.z, to.flag, vector.w, to.flag});
}

DEVICE bool load_from(const kernel_work &work, batch &value, spot from, unsigned first,
                      unsigned bytes)
{
    value = {};
    if (from.kind == spot::WHOLE)
        load<true>(value, from.address, first, bytes);
    else if (from.kind == spot::RAGGED)
        load<false>(value, from.address, first, bytes);
    else
        return load_flagged(work, value, from, first, bytes);
    return true;
}

DEVICE void store_to(const batch &value, spot to, unsigned first, unsigned bytes)
{
    if (to.kind == spot::WHOLE)
        return store<true>(value, to.address, first, bytes);
    if (to.kind == spot::RAGGED)
        return store<false>(value, to.address, first, bytes);
#pragma unroll
    for (int i = 0; i < VECTORS_PER_THREAD; i++)
        if (vector_offset(first, i) < bytes)
            store_flagged(to, vector_offset(first, i), value.vectors[i]);
}

/* Writes the flags of the vectors that the slice does not reach. */
DEVICE void renew_flags(const kernel_work &work, spot to, unsigned bytes)
{
#pragma unroll 1
    for (unsigned at = threadIdx.x * VECTOR_BYTES; 2 * at < work.layout.flagged_slot_bytes;
         at = vector_offset(at, 1))
        if (at >= bytes)
            store_flagged(to, at, {});
}

/* A thread always has the same bytes of a slice, so it reads only results that it wrote itself.
 * False if aborted; then it has passed nothing on that is wrong. */
DEVICE bool move(const kernel_work &work, kernel_pass pass, const spot *sources,
                 const spot *destinations, unsigned bytes)
{
    for (unsigned first = threadIdx.x * VECTOR_BYTES; first < bytes;
         first = vector_offset(first, VECTORS_PER_THREAD)) {
        batch value, operand;
        if (!load_from(work, value, sources[0], first, bytes))
            return false;
#pragma unroll 1
        for (unsigned i = 1; i < pass.sources; i++) {
            if (!load_from(work, operand, sources[i], first, bytes))
                return false;
            reduce(work.number, work.operation, value, operand);
        }
        if (pass.completes && work.divisor)
            divide(work.number, value, work.divisor);
#pragma unroll 1
        for (unsigned i = 0; i < pass.destinations; i++)
            store_to(value, destinations[i], first, bytes);
    }
#pragma unroll 1
    for (unsigned i = 0; work.flagged_links && i < pass.destinations; i++)
        if (destinations[i].kind == spot::RENEWED)
            renew_flags(work, destinations[i], bytes);
    return true;
}
