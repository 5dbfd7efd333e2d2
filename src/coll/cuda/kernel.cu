/* The kernel: each block walks a rank's passes, through FIFOs in its own and its peers' memory.
 *
 * While the movers have one slice, the watchers hand on the one before and prepare the next. So the
 * movers wait for no fence and no counter, and all meet at one barrier for each slice. */
#include "coll/cuda/transfer.cuh"

static_assert(KERNEL_MAX_ENDS <= KERNEL_WARP && KERNEL_MAX_LINKS <= KERNEL_WARP,
              "each end of a pass, and each FIFO, needs a watcher");

/* A slice of each chunk, and its place among those that are in flight together. */
struct slice {
    uint64_t offset;
    unsigned place;
};

/* This block's FIFO of a link, one way. */
struct fifo {
    fifo_counters *near, *far;
    uint64_t slots;
    uint64_t step;  /* of its next use */
    uint64_t limit; /* the steps below are known to have their slot free, or full */
};

/* One use of a FIFO, by the thread that watches it. */
struct turn {
    static constexpr uint32_t NONE = ~0U;
    uint32_t link, bytes;
    uint64_t step;
};

static __shared__ fifo fifos[2][KERNEL_MAX_LINKS]; /* those that receive, and those that send */
static __shared__ turn turns[2][KERNEL_WATCHERS];  /* of even slices, and of odd ones */
static __shared__ spot spots[2][KERNEL_WATCHERS];
static __shared__ volatile unsigned mover_gave_up;

/* The first warp of watchers has the sources of a pass, and the second its destinations. */
DEVICE bool watches_sends()
{
    return threadIdx.x >= KERNEL_WARP;
}

DEVICE bool is_flagged(const kernel_work &work, unsigned link)
{
    return work.flagged_links >> link & 1;
}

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
    if (place.is_input && work.scaling != SCALING_NONE)
        return {address, spot::SCALED};
    return {address, (address | bytes) % VECTOR_BYTES == 0 ? spot::WHOLE : spot::RAGGED};
}

DEVICE spot spot_in_fifo(const kernel_work &work, turn use)
{
    uint64_t slots = fifos[watches_sends()][use.link].slots;
    unsigned slot = use.step % FIFO_SLOTS;
    if (!is_flagged(work, use.link))
        return {slots + slot * work.layout.slot_bytes, spot::WHOLE};
    bool renews = watches_sends() && use.step % FLAG_RENEWAL >= FLAG_RENEWAL - FIFO_SLOTS;
    return {slots + slot * work.layout.flagged_slot_bytes, renews ? spot::RENEWED : spot::FLAGGED,
            (uint32_t)use.step + 1};
}

DEVICE fifo open_fifo(const kernel_work &work, unsigned link)
{
    const end_layout &layout = work.layout;
    bool sends = watches_sends(), flagged = is_flagged(work, link);
    unsigned index = (flagged ? FIFO_FLAGGED : FIFO_BULK) * layout.channels + blockIdx.x;
    kernel_link ends = work.links[link];
    fifo_counters *near = (fifo_counters *)ends.near + index;
    uint64_t slots = (uint64_t)blockIdx.x * FIFO_SLOTS;
    slots = flagged ? (sends ? ends.far : ends.near) + layout.flagged_slots_at +
                          slots * layout.flagged_slot_bytes
                    : (sends ? ends.far_slots : ends.near_slots) + slots * layout.slot_bytes;
    return {near, (fifo_counters *)ends.far + index, slots,
            __ldcg(sends ? &near->sent : &near->received), flagged && !sends ? UINT64_MAX : 0};
}

/* Finds the spot of this watcher's end of the pass. */
DEVICE turn begin_turn(const kernel_work &work, kernel_pass pass, slice part, unsigned bytes,
                       spot &found)
{
    bool sends = watches_sends();
    unsigned end = threadIdx.x % KERNEL_WARP;
    if (end >= (sends ? pass.destinations : pass.sources))
        return {turn::NONE};
    kernel_place place = work.places[pass.first_place + (sends ? pass.sources : 0) + end];
    if (place.area != AREA_LINK) {
        found = spot_in_memory(work, place, part, bytes);
        return {turn::NONE};
    }
    turn use = {place.index, bytes, fifos[sends][place.index].step};
    found = spot_in_fifo(work, use);
    return use;
}

/* Whether the slot is free, or full. If this `waits`, false only when the launch is aborted. */
DEVICE bool has_slot(const kernel_work &work, turn use, bool waits)
{
    bool sends = watches_sends();
    fifo &own = fifos[sends][use.link];
    for (unsigned spins = 0; own.limit <= use.step; spins++) {
        if (spins && (!waits || must_give_up(work, spins)))
            return false;
        own.limit =
            load_acquire(sends ? &own.near->freed : &own.near->filled) + (sends ? FIFO_SLOTS : 0);
    }
    own.step = use.step + 1;
    return true;
}

/* After the barrier at which the movers were done with it. */
DEVICE void end_turn(const kernel_work &work, turn use)
{
    if (use.link == turn::NONE || mover_gave_up)
        return;
    bool sends = watches_sends();
    const fifo &own = fifos[sends][use.link];
    if (sends && work.proxied_links >> use.link & 1)
        __stcg(&own.far->lengths[use.step % FIFO_SLOTS], use.bytes);
    if (!is_flagged(work, use.link))
        store_release(sends ? &own.far->filled : &own.far->freed, use.step + 1);
    else if (!sends) /* its loads have ended, as the block has seen their flags */
        store_relaxed(&own.far->freed, use.step + 1);
    __stcg(sends ? &own.near->sent : &own.near->received, use.step + 1);
}

/* Begins a pass on one slice, and ends the one before. If a slot is not ready at the first look,
 * its peer may be waiting for that end, so the wait comes after it. False, in all threads, if
 * aborted. */
DEVICE bool run_pass(const kernel_work &work, kernel_pass pass, slice part, unsigned odd)
{
    unsigned bytes = slice_length(work, pass.chunk, part.offset);
    bool watches = threadIdx.x < KERNEL_WATCHERS;
    turn use = {turn::NONE};
    if (watches)
        use = turns[odd][threadIdx.x] =
            begin_turn(work, pass, part, bytes, spots[odd][threadIdx.x]);
#pragma unroll 1
    for (bool waits = false;; waits = true) {
        bool ready =
            __syncthreads_and(use.link == turn::NONE ? !mover_gave_up : has_slot(work, use, waits));
        if (watches && !waits)
            end_turn(work, turns[!odd][threadIdx.x]);
        if (ready)
            break;
        if (waits)
            return false;
    }
    if (!watches && !move(work, pass, spots[odd], spots[odd] + KERNEL_WARP, bytes))
        mover_gave_up = true;
    return true;
}

DEVICE void run_passes(const kernel_work &work)
{
    unsigned strand = blockIdx.x % work.strands, odd = 0;
    uint64_t stride = (uint64_t)(gridDim.x / work.splits) * work.slice_bytes;
    for (uint64_t first = (uint64_t)(blockIdx.x / work.splits) * work.slice_bytes;
         first < work.chunk_bytes + work.most_lag * SLICES_PER_PASS * stride;
         first += SLICES_PER_PASS * stride)
        for (unsigned i = 0; i < work.pass_count; i++) {
            kernel_pass pass = work.passes[i];
            /* Until a pass that lags has begun, its offset wraps round to beyond the chunk. */
#pragma unroll 1
            for (slice part = {first - pass.lag * SLICES_PER_PASS * stride, 0};
                 pass.strand == strand && part.place < SLICES_PER_PASS &&
                 part.offset < work.chunk_bytes;
                 part = {part.offset + stride, part.place + 1}, odd = !odd)
                if (!run_pass(work, pass, part, odd))
                    return;
        }
    __syncthreads();
    if (threadIdx.x < KERNEL_WATCHERS)
        end_turn(work, turns[!odd][threadIdx.x]);
}

/* All loads come before the first store, so that their latencies overlap. */
DEVICE void copy_work(kernel_work &to, const kernel_work &from)
{
    constexpr unsigned WORDS = sizeof to / sizeof(uint64_t), LEAST = KERNEL_WATCHERS + KERNEL_WARP;
    uint64_t words[(WORDS + LEAST - 1) / LEAST];
    auto word_in = [](const kernel_work &work, unsigned at) {
        return __builtin_assume_aligned((const char *)&work + at * sizeof(uint64_t),
                                        alignof(uint64_t));
    };
#pragma unroll
    for (unsigned i = 0, at = threadIdx.x; i * LEAST < WORDS; i++, at += blockDim.x)
        if (at < WORDS)
            memcpy(&words[i], word_in(from, at), sizeof *words);
#pragma unroll
    for (unsigned i = 0, at = threadIdx.x; i * LEAST < WORDS; i++, at += blockDim.x)
        if (at < WORDS)
            memcpy(word_in(to, at), &words[i], sizeof *words);
}

extern "C" __global__ __launch_bounds__(KERNEL_MAX_THREADS, 1) void plait_run_passes(
    const __grid_constant__ kernel_work own, const kernel_work *several)
{
    __shared__ kernel_work work;
    copy_work(work, several ? several[blockIdx.y] : own);
    if (threadIdx.x == 0)
        mover_gave_up = false;
    __syncthreads();
    if (threadIdx.x < KERNEL_WATCHERS) {
        unsigned link = threadIdx.x % KERNEL_WARP;
        turns[1][threadIdx.x].link = turn::NONE;
        if (link < work.link_count)
            fifos[watches_sends()][link] = open_fifo(work, link);
    }
    __syncthreads();
    run_passes(work);
}
