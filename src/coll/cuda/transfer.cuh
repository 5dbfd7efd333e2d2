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
        SCALED,  /* a part of the input, of any alignment, to be multiplied by the factor */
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

/* Neighbouring movers take neighbouring vectors, so that a warp's accesses coalesce. */
DEVICE unsigned vector_offset(unsigned first, int i)
{
    return first + i * (blockDim.x - KERNEL_WATCHERS) * VECTOR_BYTES;
}

DEVICE unsigned own_offset()
{
    return (threadIdx.x - KERNEL_WATCHERS) * VECTOR_BYTES;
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

/* False if the launch is aborted before the vector has come. */
DEVICE bool load_flagged(const kernel_work &work, uint4 &vector, spot from, unsigned at)
{
#pragma unroll 1
    for (unsigned spins = 1;; spins++) {
        uint4 low = load_words(from.address + 2 * at);
        uint4 high = load_words(from.address + 2 * at + VECTOR_BYTES);
        vector = {low.x, low.z, high.x, high.z};
        if ((low.y == from.flag) & (low.w == from.flag) & (high.y == from.flag) &
            (high.w == from.flag))
            return true;
        if (must_give_up(work, spins))
            return false;
    }
}

DEVICE void store_flagged(spot to, unsigned at, uint4 vector)
{
    store_words(to.address + 2 * at, {vector.x, to.flag, vector.y, to.flag});
    store_words(to.address + 2 * at + VECTOR_BYTES, {vector.z, to.flag, vector.w, to.flag});
}

DEVICE uint64_t load_factor(const kernel_work &work)
{
    if (work.scaling == SCALING_BY_VALUE)
        return work.factor;
    return same_bits<ulonglong2>(load_ragged(work.factor, work.factor_bytes)).x;
}

DEVICE bool load_from(const kernel_work &work, batch &value, spot from, unsigned first,
                      unsigned end)
{
    value = {};
    if (from.kind == spot::WHOLE) {
        load<true>(value, from.address, first, end);
    } else if (__builtin_expect(from.kind == spot::FLAGGED, true)) {
        return load_flagged(work, value.vectors[0], from, first);
    } else {
        load<false>(value, from.address, first, end);
        if (from.kind == spot::SCALED)
            scale(work.number, value, load_factor(work));
    }
    return true;
}

/* Writes the flags of the vectors that the slice does not reach. */
DEVICE void renew_flags(const kernel_work &work, spot to, unsigned bytes)
{
#pragma unroll 1
    for (unsigned at = own_offset(); 2 * at < work.layout.flagged_slot_bytes;
         at = vector_offset(at, 1))
        if (at >= bytes)
            store_flagged(to, at, {});
}

DEVICE void store_to(const batch &value, spot to, unsigned first, unsigned end)
{
    if (to.kind == spot::WHOLE)
        store<true>(value, to.address, first, end);
    else if (__builtin_expect(to.kind >= spot::FLAGGED, true))
        store_flagged(to, first, value.vectors[0]);
    else
        store<false>(value, to.address, first, end);
}

/* A mover always has the same bytes of a slice, so it reads only results that it wrote itself.
 * Beside flagged links, a batch is one vector. False if aborted; then it has passed nothing on that
 * is wrong. */
DEVICE bool move(const kernel_work &work, kernel_pass pass, const spot *sources,
                 const spot *destinations, unsigned bytes)
{
    unsigned span = vector_offset(0, work.flagged_links ? 1 : VECTORS_PER_THREAD);
    for (unsigned first = own_offset(); first < bytes; first += span) {
        unsigned end = min(bytes, first + span), i = 0;
        batch value = {}, operand;
        if (sources[0].kind == spot::WHOLE) /* these loads are in flight beside the next source's */
            load<true>(value, sources[i++].address, first, end);
#pragma unroll 1
        for (; i < pass.sources; i++) {
            if (!load_from(work, operand, sources[i], first, end))
                return false;
            if (i == 0)
                value = operand;
            else
                reduce(work.number, work.operation, value, operand);
        }
        if (__builtin_expect(pass.completes && work.divisor, false))
            divide(work.number, value, work.divisor);
#pragma unroll 1
        for (i = 0; i < pass.destinations; i++)
            store_to(value, destinations[i], first, end);
    }
#pragma unroll 1
    for (unsigned i = 0; work.flagged_links && i < pass.destinations; i++)
        if (__builtin_expect(destinations[i].kind == spot::RENEWED, false))
            renew_flags(work, destinations[i], bytes);
    return true;
}
