/* What the host and the kernel share. Read as C and as CUDA C++. */
#pragma once

#include <stdalign.h>
#include <stdint.h>

#define KERNEL_NAME "plait_run_passes"

enum {
    KERNEL_WARP = 32,
    KERNEL_WATCHERS = 2 * KERNEL_WARP, /* a block's first threads, which attend to the FIFOs */
    KERNEL_MAX_MOVERS = 512,           /* the others, in whole warps, which move the data */
    KERNEL_MAX_THREADS = KERNEL_WATCHERS + KERNEL_MAX_MOVERS,
    KERNEL_MAX_LINKS = 16,
    KERNEL_MAX_PASSES = 160,
    KERNEL_MAX_PLACES = 4 * KERNEL_MAX_PASSES,
    KERNEL_MAX_ENDS = 32,   /* sources, or destinations, of a pass: a warp's threads watch them */
    VECTOR_BYTES = 16,      /* the widest access; every element size divides it */
    VECTORS_PER_THREAD = 4, /* loads in flight from each source */
    GPU_LINE = 128,
    FIFO_SLOTS = 8,
    SLICES_PER_PASS = 4, /* in flight together, which hides the latency of the counters */
};

/* Each channel of a link has a FIFO of each protocol, each way.
 *
 * Bulk: the sender fills a slot and then releases a counter, which the receiver acquires.
 *
 * Flagged: each 8-byte word of a slot holds 4 bytes of data and the low half of its step + 1. Such
 * a word arrives whole, so the receiver polls the data itself, and nobody needs a fence. A word
 * that was left for 2^32 steps would pass for new, so every FLAG_RENEWAL steps slots are written in
 * full. */
enum kernel_fifo { FIFO_BULK, FIFO_FLAGGED, FIFO_KINDS };
#define FLAG_RENEWAL (1U << 31)

/* One FIFO's counts of slots at one end. They only grow, from one launch to the next. Each side
 * spins on its own end, and stores into the other. */
struct fifo_counters {
    /* The peer fills a slot at this end and then releases `filled`; we acquire it. */
    alignas(GPU_LINE) uint64_t filled;
    uint32_t lengths[FIFO_SLOTS]; /* of what the slots hold, at an end that a proxy reads */
    /* The peer reads a slot at its end and then releases `freed`; we acquire it. */
    alignas(GPU_LINE) uint64_t freed;
    /* Ours alone. */
    alignas(GPU_LINE) uint64_t received;
    uint64_t sent;
};

/* An end holds the counters of the bulk FIFOs, those of the flagged ones, the flagged slots and the
 * bulk slots, each by channel. All but the last begin as zeroes. */
struct end_layout {
    uint32_t channels, slot_bytes, flagged_slot_bytes;
    uint32_t flagged_slots_at, bulk_slots_at;
};

/* The two ends, and their bulk slots. Behind a proxy those may lie elsewhere than the counters. */
struct kernel_link {
    uint64_t near, far;
    uint64_t near_slots, far_slots;
};

/* A chunk of a buffer, a cell of scratch or a link. */
enum kernel_area { AREA_INPUT, AREA_OUTPUT, AREA_SCRATCH, AREA_LINK };

struct kernel_place {
    uint8_t area : 7;
    uint8_t is_input : 1; /* in place, so is a chunk of the output that no pass has stored yet */
    uint8_t index;
};

/* A schedule's struct pass. */
struct kernel_pass {
    uint16_t first_place; /* its sources, and then its destinations */
    uint8_t sources, destinations;
    uint8_t chunk; /* whose length it has */
    uint8_t strand;
    uint8_t completes; /* the value is a result of the collective, formed here */
    uint8_t lag;       /* it runs this many rounds of SLICES_PER_PASS behind the first pass */
};

enum kernel_number {
    NUMBER_INT8,
    NUMBER_UINT8,
    NUMBER_INT16,
    NUMBER_UINT16,
    NUMBER_INT32,
    NUMBER_UINT32,
    NUMBER_INT64,
    NUMBER_UINT64,
    NUMBER_FLOAT8_E4M3,
    NUMBER_FLOAT8_E5M2,
    NUMBER_FLOAT16,
    NUMBER_BFLOAT16,
    NUMBER_FLOAT32,
    NUMBER_FLOAT64,
};

enum kernel_operator { OPERATOR_SUM, OPERATOR_PRODUCT, OPERATOR_MIN, OPERATOR_MAX };

/* Whether a rank's input is multiplied first, and how `factor` gives the number. */
enum kernel_scaling { SCALING_NONE, SCALING_BY_VALUE, SCALING_BY_ADDRESS };

/* One rank's part in one collective. The buffers are cut into chunks, and chunks into slices that
 * fit a slot. Block b has channel b of every link, and so waits only for block b of other ranks.
 * It runs the passes of strand b % strands. Strands are the trees of a double tree, and then
 * `splits` blocks have the same slices, of different chunks; or they are rings in different orders.
 *
 * The kernel takes (struct kernel_work, const struct kernel_work *several). Unless `several` is
 * NULL, row y of the grid does several[y]; such a launch must be cooperative. */
struct kernel_work {
    uint64_t input, output;
    uint64_t scratch;    /* FIFO_SLOTS bulk slots for each channel */
    uint64_t abort_flag; /* of a uint32_t: every wait ends once it is not 0 */
    uint64_t bytes, chunk_bytes;
    uint64_t factor;
    uint32_t scaling, factor_bytes;
    struct end_layout layout;
    uint32_t slice_bytes;
    uint32_t strands, splits, most_lag;
    uint32_t number, operation;
    uint32_t divisor;                      /* of the results, for an average; or 0 */
    uint16_t flagged_links, proxied_links; /* a bit for each */
    uint32_t link_count, pass_count, place_count;
    struct kernel_link links[KERNEL_MAX_LINKS];
    struct kernel_pass passes[KERNEL_MAX_PASSES];
    struct kernel_place places[KERNEL_MAX_PLACES];
};
