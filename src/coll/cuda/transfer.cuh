/* A block's one pass over one slice of data. Accesses bypass the L1 cache, which knows nothing of
 * what other GPUs store, and which data that is read once would only pollute. */
#pragma once

#include "coll/cuda/ragged.cuh"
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

/* Neighbouring movers take neighbouring vectors, so that a warp's accesses coalesce. */
DEVICE unsigned vector_offset(unsigned first, int i)
{
    return first + i * (blockDim.x - KERNEL_WATCHERS) * VECTOR_BYTES;
}

DEVICE unsigned own_offset()
{
    return (threadIdx.x - KERNEL_WATCHERS) * VECTOR_BYTES;
}

DEVICE void load_whole(batch &value, uint64_t base, unsigned first, unsigned bytes)
{
#pragma unroll
    for (int i = 0; i < VECTORS_PER_THREAD; i++)
        if (vector_offset(first, i) < bytes)
            value.vectors[i] = __ldcg((const uint4 *)(base + vector_offset(first, i)));
}

DEVICE void store_whole(const batch &value, uint64_t base, unsigned first, unsigned bytes)
{
#pragma unroll
    for (int i = 0; i < VECTORS_PER_THREAD; i++)
        if (vector_offset(first, i) < bytes)
            __stcg((uint4 *)(base + vector_offset(first, i)), value.vectors[i]);
}

/* Alike in all lanes. Beside flagged links a lane may give up alone, so none counts on another. */
DEVICE bool takes_whole_warp(const kernel_work &work, uint64_t base, unsigned at, unsigned bytes)
{
    return !work.flagged_links && base % VECTOR_BYTES != 0 &&
           at - lane() * VECTOR_BYTES + WARP_BYTES <= bytes;
}

DEVICE void load_any(const kernel_work &work, batch &value, uint64_t base, unsigned first,
                     unsigned bytes)
{
    unsigned end_bytes[VECTORS_PER_THREAD] = {};
#pragma unroll
    for (int i = 0; i < VECTORS_PER_THREAD; i++) {
        unsigned at = vector_offset(first, i);
        if (takes_whole_warp(work, base, at, bytes))
            begin_warp_load(base + at, value.vectors[i], end_bytes[i]);
        else if (at < bytes)
            value.vectors[i] = load_ragged(base + at, bytes - at);
    }
#pragma unroll
    for (int i = 0; i < VECTORS_PER_THREAD; i++)
        if (takes_whole_warp(work, base, vector_offset(first, i), bytes))
            value.vectors[i] = end_warp_load(base, value.vectors[i], end_bytes[i]);
}

DEVICE void store_any(const kernel_work &work, const batch &value, uint64_t base, unsigned first,
                      unsigned bytes)
{
#pragma unroll
    for (int i = 0; i < VECTORS_PER_THREAD; i++) {
        unsigned at = vector_offset(first, i);
        if (takes_whole_warp(work, base, at, bytes))
            warp_store(base + at, value.vectors[i]);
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
        load_whole(value, from.address, first, end);
    } else if (__builtin_expect(from.kind == spot::FLAGGED, true)) {
        return load_flagged(work, value.vectors[0], from, first);
    } else {
        load_any(work, value, from.address, first, end);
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

DEVICE void store_to(const kernel_work &work, const batch &value, spot to, unsigned first,
                     unsigned end)
{
    if (to.kind == spot::WHOLE)
        store_whole(value, to.address, first, end);
    else if (__builtin_expect(to.kind >= spot::FLAGGED, true))
        store_flagged(to, first, value.vectors[0]);
    else
        store_any(work, value, to.address, first, end);
}

/* Beside flagged links, a batch is one vector. False if aborted; then it has passed nothing on that
 * is wrong. */
DEVICE bool move(const kernel_work &work, kernel_pass pass, const spot *sources,
                 const spot *destinations, unsigned bytes)
{
    unsigned span = vector_offset(0, work.flagged_links ? 1 : VECTORS_PER_THREAD);
    for (unsigned first = own_offset(); first < bytes; first += span) {
        unsigned end = min(bytes, first + span), i = 0;
        batch value = {}, operand;
        if (sources[0].kind == spot::WHOLE) /* these loads are in flight beside the next source's */
            load_whole(value, sources[i++].address, first, end);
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
            store_to(work, value, destinations[i], first, end);
    }
#pragma unroll 1
    for (unsigned i = 0; work.flagged_links && i < pass.destinations; i++)
        if (__builtin_expect(destinations[i].kind == spot::RENEWED, false))
            renew_flags(work, destinations[i], bytes);
    return true;
}
