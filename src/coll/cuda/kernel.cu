/* The kernel: each block walks a rank's passes, through FIFOs in its own and its peers' memory. */
#include "coll/cuda/transfer.cuh"

constexpr int WARP = 32;
static_assert(KERNEL_MAX_ENDS <= WARP && KERNEL_MAX_LINKS <= WARP && 2 * WARP <= KERNEL_MIN_THREADS,
              "each end of a pass, and each FIFO, needs a thread");

/* A slice of each chunk, and its place among those that are in flight together. */
struct slice {
    uint64_t offset;
    unsigned place;
};

/* One use of a FIFO, by the thread that watches it. */
struct turn {
    fifo_counters *near, *far; /* NULL if the thread has no FIFO */
    uint64_t step;
    bool sends, flagged, proxied;
};

/* The last chunks may be short or empty. Their slices still take a slot, on both sides alike. */
DEVICE unsigned slice_length(const kernel_work &work, unsigned chunk, uint64_t offset)
{
    uint64_t start = chunk * work.chunk_bytes + offset;
    uint64_t end = min((chunk + 1) * work.chunk_bytes, work.bytes);
    return start < end ? min(end - start, (uint64_t)work.slice_bytes) : 0;
}

DEVICE spot spot_in_memory(const kernel_work &work, kernel_place place, slice part, unsigned bytes)
{
    if (place.area == AREA_SCRATCH) {
        uint64_t own = work.scratch + (uint64_t)blockIdx.x * FIFO_SLOTS * work.layout.slot_bytes;
        return {own + (place.index * SLICES_PER_PASS + part.place) * work.slice_bytes, spot::WHOLE};
    }
    uint64_t address = (place.area == AREA_INPUT ? work.input : work.output) +
                       place.index * work.chunk_bytes + part.offset;
    return {address, (address | bytes) % VECTOR_BYTES == 0 ? spot::WHOLE : spot::RAGGED};
}

DEVICE turn begin_turn(const kernel_work &work, unsigned link, bool sends)
{
    bool flagged = work.flagged_links >> link & 1;
    unsigned fifo = (flagged ? FIFO_FLAGGED : FIFO_BULK) * work.layout.channels + blockIdx.x;
    fifo_counters *near = (fifo_counters *)work.links[link].near + fifo;
    return {near,
            (fifo_counters *)work.links[link].far + fifo,
            __ldcg(sends ? &near->sent : &near->received),
            sends,
            flagged,
            (work.proxied_links >> link & 1) != 0};
}

DEVICE spot spot_in_fifo(const kernel_work &work, unsigned link, turn use)
{
    uint64_t end = use.sends ? work.links[link].far : work.links[link].near;
    uint64_t slot = blockIdx.x * FIFO_SLOTS + use.step % FIFO_SLOTS;
    if (!use.flagged)
        return {end + work.layout.bulk_slots_at + slot * work.layout.slot_bytes, spot::WHOLE};
    bool renews = use.sends && use.step % FLAG_RENEWAL >= FLAG_RENEWAL - FIFO_SLOTS;
    return {end + work.layout.flagged_slots_at + slot * work.layout.flagged_slot_bytes,
            renews ? spot::RENEWED : spot::FLAGGED, (uint32_t)use.step + 1};
}

/* Until the slot is free, or full. False if the launch is aborted first. */
DEVICE bool await_turn(const kernel_work &work, turn use)
{
    if (use.flagged && !use.sends)
        return true;
    const uint64_t *counter = use.sends ? &use.near->freed : &use.near->filled;
    for (unsigned spins = 1; load_acquire(counter) + (use.sends ? FIFO_SLOTS : 0) <= use.step;
         spins++)
        if (must_give_up(work, spins))
            return false;
    return true;
}

DEVICE void end_turn(turn use, unsigned bytes)
{
    if (use.sends && use.proxied)
        __stcg(&use.far->lengths[use.step % FIFO_SLOTS], bytes);
    if (!use.flagged)
        store_release(use.sends ? &use.far->filled : &use.far->freed, use.step + 1);
    else if (!use.sends) /* its loads have ended, as the block has seen their flags */
        store_relaxed(&use.far->freed, use.step + 1);
    __stcg(use.sends ? &use.near->sent : &use.near->received, use.step + 1);
}

/* The first warp finds the spots of the sources, and the second those of the destinations. A FIFO
 * always has the same thread, so that its steps follow each other without a further barrier. */
DEVICE turn find_spots(const kernel_work &work, kernel_pass pass, slice part, unsigned bytes,
                       spot *spots)
{
    bool sends = threadIdx.x >= WARP;
    const kernel_place *places = &work.places[pass.first_place + (sends ? pass.sources : 0)];
    unsigned lane = threadIdx.x % WARP, count = sends ? pass.destinations : pass.sources,
             own = count;
    spots += sends ? KERNEL_MAX_ENDS : 0;
    if (lane < count && places[lane].area != AREA_LINK)
        spots[lane] = spot_in_memory(work, places[lane], part, bytes);
#pragma unroll 1
    for (unsigned end = 0; lane < work.link_count && end < count; end++)
        if (places[end].area == AREA_LINK && places[end].index == lane)
            own = end;
    if (own == count)
        return {};
    turn use = begin_turn(work, lane, sends);
    spots[own] = spot_in_fifo(work, lane, use);
    return use;
}

/* Does a pass on one slice. False, in all threads, if aborted. */
DEVICE bool run_pass(const kernel_work &work, kernel_pass pass, slice part)
{
    __shared__ spot spots[2 * KERNEL_MAX_ENDS];
    unsigned bytes = slice_length(work, pass.chunk, part.offset);
    turn use = threadIdx.x < 2 * WARP ? find_spots(work, pass, part, bytes, spots) : turn{};
    bool ready = !use.near || await_turn(work, use);
    if (!__syncthreads_and(ready))
        return false;
    if (!__syncthreads_and(move(work, pass, spots, spots + KERNEL_MAX_ENDS, bytes)))
        return false;
    if (use.near)
        end_turn(use, bytes);
    return true;
}

DEVICE void run_passes(const kernel_work &work)
{
    unsigned strand = blockIdx.x % work.strands;
    uint64_t stride = (uint64_t)(gridDim.x / work.splits) * work.slice_bytes;
    for (uint64_t first = (uint64_t)(blockIdx.x / work.splits) * work.slice_bytes;
         first < work.chunk_bytes; first += SLICES_PER_PASS * stride)
        for (unsigned i = 0; i < work.pass_count; i++) {
            kernel_pass pass = work.passes[i];
#pragma unroll 1
            for (slice part = {first, 0}; pass.strand == strand && part.place < SLICES_PER_PASS &&
                                          part.offset < work.chunk_bytes;
                 part = {part.offset + stride, part.place + 1})
                if (!run_pass(work, pass, part))
                    return;
        }
}

extern "C" __global__
__launch_bounds__(KERNEL_MAX_THREADS) void plait_run_passes(const __grid_constant__ kernel_work own,
                                                            const kernel_work *several)
{
    __shared__ kernel_work work;
#pragma unroll 1
    for (unsigned at = threadIdx.x * sizeof(uint64_t); at < sizeof work;
         at += blockDim.x * sizeof(uint64_t)) {
        const char *from = (const char *)(several ? &several[blockIdx.y] : &own);
        memcpy(__builtin_assume_aligned((char *)&work + at, sizeof(uint64_t)),
               __builtin_assume_aligned(from + at, sizeof(uint64_t)), sizeof(uint64_t));
    }
    __syncthreads();
    run_passes(work);
}
