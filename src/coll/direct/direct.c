/* A collective goes piece by piece: a rank copies what the others need of a piece into its slot,
 * and a round later takes what it needs from theirs. So all ranks copy at once. */
#include "coll/direct/direct.h"

#include "coll/direct/circle.h"
#include "coll/mismatch.h"
#include "pml/failure.h"

enum {
    MAX_RANKS = 1 << ROOT_BITS, /* and a slot holds a cache line for each */
    /* While the ranks are few, a few pieces let a reader start early. Among many,
     * each round may cost a turn on the CPU, so pieces fill the slot. */
    FEW_RANKS = 4,
    PIECES = 4,
    MIN_PIECE = 8 * KiB,
    /* With this much to read from the others, it pays to reduce a slice each, in two rounds. */
    SLICED_BYTES = 16 * KiB,
    FOLD_BYTES = 4 * KiB,
};

struct run {
    struct circle *circle;
    const struct coll_call *call;
    size_t bytes; /* of one block */
    size_t step;  /* how much of a block goes in one round */
    size_t parts; /* how many blocks a rank gives out: one for all, or one for each */
};

/* The same part of every block. */
struct piece {
    size_t offset, bytes;
    uint64_t round;
};

static inline struct run plan(struct circle *circle, const struct coll_call *call, size_t bytes,
                              size_t parts)
{
    struct run run = {circle, call, bytes, bytes, parts};
    if (bytes * parts < FAR_MIN_BYTES)
        return run;
    circle_measure(circle);
    size_t total = SLOT_BYTES;
    if (circle->size <= FEW_RANKS)
        total = MIN(MAX(bytes * parts / PIECES, MIN_PIECE), SLOT_BYTES);
    run.step = total / parts & -(size_t)CACHE_LINE;
    return run;
}

static inline struct piece piece_at(const struct run *run, size_t offset, uint64_t round)
{
    return (struct piece){offset, MIN(run->step, run->bytes - offset), round};
}

static inline char *data_of(const struct run *run, int rank, struct piece piece)
{
    return slot_data(circle_slot(run->circle, rank, piece.round), run->parts * piece.bytes);
}

/* What `rank` gave us. */
static inline const char *given(const struct run *run, int rank, struct piece piece)
{
    int me = run->circle->rank;
    return data_of(run, rank, piece) + (run->parts > 1 ? (me - (me > rank)) * piece.bytes : 0);
}

/* Copies into our slot. */
static inline void put(const struct run *run, const struct buffer *from, size_t offset, char *to,
                       size_t bytes)
{
    buffer_read_for(run->circle->distance.far, from, offset, to, bytes);
}

/* Block `rank` of a side. */
static inline struct buffer block(const struct coll_side *side, int rank)
{
    struct buffer buffer = side->first;
    buffer.address =
        (char *)((uintptr_t)buffer.address + rank * buffer.count * buffer.type->extent);
    return buffer;
}

static COLD enum status mismatch(const struct circle *circle, int rank, uint64_t theirs)
{
    if (circle->vacated)
        return team_check(circle->team);
    return mismatch_of_signatures(circle->team, circle->signature, rank, theirs);
}

static inline enum status compare(const struct circle *circle, int rank, const struct slot *slot)
{
    return likely(slot->signature == circle->signature) ? OK
                                                        : mismatch(circle, rank, slot->signature);
}

/* Waits for a call's first round. If any two ranks disagree, every rank that asks finds out. */
static inline enum status agree(const struct run *run, struct piece first)
{
    struct circle *circle = run->circle;
    circle_expect_all(circle, first.round);
    for (int rank = 0; rank < circle->size; rank++) {
        if (rank == circle->rank)
            continue;
        TRY(compare(circle, rank,
                    circle_await(circle, rank, first.round, given(run, rank, first), first.bytes)));
    }
    circle->everyone = first.round;
    return OK;
}

/* Gives each piece, and takes it while the next is on its way. */
static inline __attribute__((always_inline)) enum status
exchange(const struct run *run, void (*give)(const struct run *run, struct piece piece),
         void (*take)(const struct run *run, struct piece piece))
{
    struct circle *circle = run->circle;
    struct piece piece = piece_at(run, 0, circle->round + 1);
    circle_claim(circle);
    give(run, piece);
    circle_open_call(circle);
    TRY(agree(run, piece));
    while (piece.offset + piece.bytes < run->bytes) {
        struct piece next = piece_at(run, piece.offset + piece.bytes, piece.round + 1);
        circle_claim(circle);
        give(run, next);
        circle_publish(circle);
        take(run, piece);
        circle_await_all(circle, next.round);
        piece = next;
    }
    take(run, piece);
    return OK;
}

static inline void give_one(const struct run *run, struct piece piece)
{
    put(run, &run->call->send.first, piece.offset, data_of(run, run->circle->rank, piece),
        piece.bytes);
}

/* The others' blocks, in order, with no gap for our own. */
static inline void give_each(const struct run *run, struct piece piece)
{
    char *data = data_of(run, run->circle->rank, piece);
    for (int rank = 0; rank < run->circle->size; rank++) {
        if (rank == run->circle->rank)
            continue;
        struct buffer from = block(&run->call->send, rank);
        put(run, &from, piece.offset, data, piece.bytes);
        data += piece.bytes;
    }
}

static inline void take_blocks(const struct run *run, struct piece piece)
{
    for (int rank = 0; rank < run->circle->size; rank++) {
        if (rank == run->circle->rank)
            continue;
        struct buffer to = block(&run->call->recv, rank);
        buffer_write(&to, piece.offset, given(run, rank, piece), piece.bytes);
    }
}

static void take_nothing(const struct run *run UNUSED, struct piece piece UNUSED)
{
}

/* Reduces the ranks' pieces from the left. Ours is `own`, which `out` may be; each other's lies
 * `skip` bytes into what it gave us. */
static inline void fold(const struct run *run, struct piece piece, size_t skip, size_t bytes,
                        const char *own, char *out)
{
    const struct circle *circle = run->circle;
    struct datatype *type = run->call->send.first.type;
    size_t step = circle->size == 2 ? bytes : FOLD_BYTES;
    _Alignas(CACHE_LINE) char sum[FOLD_BYTES];
    for (size_t at = 0; at < bytes; at += step) {
        int64_t count = (int64_t)(MIN(step, bytes - at) >> __builtin_ctzll(type->size));
        const char *left = NULL;
        for (int rank = 0; rank < circle->size; rank++) {
            const char *right = (rank == circle->rank ? own : given(run, rank, piece) + skip) + at;
            if (left)
                op_reduce(run->call->op, type, rank == circle->size - 1 ? out + at : sum, left,
                          right, count);
            left = left ? sum : right;
        }
    }
}

static inline void take_sum(const struct run *run, struct piece piece)
{
    const struct coll_call *call = run->call;
    if (call->kind == COLL_REDUCE && call->root != run->circle->rank)
        return;
    size_t own = call->kind == COLL_REDUCE_SCATTER ? run->circle->rank * run->bytes : 0;
    fold(run, piece, 0, piece.bytes, call->send.first.address + own + piece.offset,
         call->recv.first.address + piece.offset);
}

/* Rank r reduces the r-th slice of every piece. The last piece may lack some slices. */
static struct piece slice_of(const struct run *run, struct piece piece, int rank)
{
    size_t lines = run->step / CACHE_LINE, size = run->circle->size;
    size_t start = MIN(lines * rank / size * CACHE_LINE, piece.bytes);
    size_t end = MIN(lines * (rank + 1) / size * CACHE_LINE, piece.bytes);
    return (struct piece){.offset = start, .bytes = end - start};
}

static void give_slices(const struct run *run, struct piece piece)
{
    struct piece own = slice_of(run, piece, run->circle->rank);
    size_t after = own.offset + own.bytes;
    char *data = data_of(run, run->circle->rank, piece);
    put(run, &run->call->send.first, piece.offset, data, own.offset);
    put(run, &run->call->send.first, piece.offset + after, data + after, piece.bytes - after);
}

/* A result goes in the next round, into the gap that give_slices leaves. */
static char *result_of(const struct run *run, struct piece piece, int rank, struct piece slice)
{
    return circle_slot(run->circle, rank, piece.round + 1)->bulk + slice.offset;
}

static void reduce_slice(const struct run *run, struct piece piece, bool keep)
{
    struct piece own = slice_of(run, piece, run->circle->rank);
    size_t at = piece.offset + own.offset;
    char *result = result_of(run, piece, run->circle->rank, own);
    char *out = keep ? run->call->recv.first.address + at : result;
    fold(run, piece, own.offset, own.bytes, run->call->send.first.address + at, out);
    if (run->call->kind == COLL_ALLREDUCE)
        put(run, &run->call->recv.first, at, result, own.bytes);
}

static void take_slices(const struct run *run, struct piece piece)
{
    for (int rank = 0; rank < run->circle->size; rank++) {
        struct piece slice = slice_of(run, piece, rank);
        if (rank != run->circle->rank)
            copy_bytes(run->call->recv.first.address + piece.offset + slice.offset,
                       result_of(run, piece, rank, slice), slice.bytes);
    }
}

/* Each round carries the inputs of one piece, and the results of the piece before. */
static enum status reduce_in_slices(struct run *run)
{
    struct circle *circle = run->circle;
    bool keep = run->call->kind == COLL_ALLREDUCE || run->call->root == circle->rank;
    run->step = round_up(MIN(run->step, run->bytes), CACHE_LINE);
    struct piece piece = piece_at(run, 0, circle->round + 1), before = {0};
    circle_claim(circle);
    give_slices(run, piece);
    circle_open_call(circle);
    TRY(agree(run, piece));
    while (piece.bytes) {
        struct piece next = piece_at(run, piece.offset + piece.bytes, piece.round + 1);
        circle_claim(circle);
        reduce_slice(run, piece, keep);
        give_slices(run, next);
        circle_publish(circle);
        if (keep && before.bytes)
            take_slices(run, before);
        circle_await_all(circle, next.round);
        before = piece;
        piece = next;
    }
    if (keep)
        take_slices(run, before);
    return OK;
}

static enum status reduce(struct circle *circle, const struct coll_call *call)
{
    struct run run = plan(circle, call, buffer_bytes(&call->send.first), 1);
    if (run.bytes > KiB && run.bytes * (circle->size - 1) > SLICED_BYTES)
        return reduce_in_slices(&run);
    return exchange(&run, give_one, take_sum);
}

static enum status reduce_scatter(struct circle *circle, const struct coll_call *call)
{
    struct run run = plan(circle, call, buffer_bytes(&call->send.first), circle->size - 1);
    return exchange(&run, give_each, take_sum);
}

/* An allgather or an alltoall. */
static enum status trade_blocks(struct circle *circle, const struct coll_call *call)
{
    bool personal = call->kind == COLL_ALLTOALL;
    struct run run =
        plan(circle, call, buffer_bytes(&call->send.first), personal ? circle->size - 1 : 1);
    size_t room = buffer_bytes(&call->recv.first);
    if (unlikely(run.bytes > room)) {
        TRY(exchange(&run, personal ? give_each : give_one, take_nothing));
        return fail(ERR_TRUNCATE,
                    "each rank sends %zu bytes, but a block of the receive buffer holds %zu",
                    run.bytes, room);
    }
    TRY(personal ? exchange(&run, give_each, take_blocks) : exchange(&run, give_one, take_blocks));
    if (!call->in_place) {
        struct buffer to = block(&call->recv, circle->rank);
        struct buffer from = block(&call->send, personal ? circle->rank : 0);
        buffer_copy(&to, &from, run.bytes);
    }
    return OK;
}

static void broadcast_from_here(struct circle *circle, const struct coll_call *call)
{
    struct run run = plan(circle, call, buffer_bytes(&call->recv.first), 1);
    size_t offset = 0;
    do {
        struct piece piece = piece_at(&run, offset, circle->round + 1);
        struct slot *slot = circle_claim(circle);
        put(&run, &call->recv.first, offset, slot_data(slot, piece.bytes), piece.bytes);
        slot->signature = circle->signature;
        circle_publish(circle);
        offset += piece.bytes;
    } while (offset < run.bytes);
}

/* Follows the root's length, so that the circle stays in step whatever ours is. */
static enum status broadcast_to_here(struct circle *circle, const struct coll_call *call)
{
    size_t room = buffer_bytes(&call->recv.first), offset = 0;
    uint64_t round = circle_open_call(circle);
    const char *likely_data = circle_slot(circle, call->root, round)->bulk;
    uint64_t theirs = circle_await(circle, call->root, round, likely_data, room)->signature;
    bool differs = unlikely(theirs != circle->signature);
    if (differs && (theirs ^ circle->signature) % (1 << BYTES_SHIFT))
        return mismatch(circle, call->root, theirs);
    struct run run = plan(circle, call, differs ? theirs >> BYTES_SHIFT : room, 1);
    for (;;) {
        struct piece piece = piece_at(&run, offset, circle->round);
        if (likely(offset < room))
            buffer_write(&call->recv.first, offset, data_of(&run, call->root, piece),
                         MIN(piece.bytes, room - offset));
        offset += piece.bytes;
        if (offset == run.bytes)
            break;
        circle_await(circle, call->root, circle_publish(circle), NULL, 0);
    }
    if (circle->size == 2)
        circle->everyone = circle->round;
    return differs ? mismatch(circle, call->root, theirs) : OK;
}

static enum status barrier(struct circle *circle)
{
    uint64_t round = circle_open_call(circle);
    circle_expect_all(circle, round);
    for (int rank = 0; rank < circle->size; rank++)
        if (rank != circle->rank)
            TRY(compare(circle, rank, circle_await(circle, rank, round, NULL, 0)));
    circle->everyone = round;
    return OK;
}

bool direct_serves(const struct coll_call *call)
{
    if (call->irregular || call->team->size > MAX_RANKS)
        return false;
    switch (call->kind) {
    case COLL_BARRIER:
    case COLL_BCAST:
    case COLL_ALLGATHER:
    case COLL_ALLTOALL:
        return true;
    case COLL_REDUCE:
    case COLL_ALLREDUCE:
    case COLL_REDUCE_SCATTER: /* the size of such a type is a power of two */
        return call->op->predefined && call->send.first.type->predefined &&
               call->send.first.type->contiguous;
    default:
        return false;
    }
}

static inline enum status run_kind(struct circle *circle, const struct coll_call *call)
{
    switch (call->kind) {
    case COLL_BARRIER:
        return barrier(circle);
    case COLL_BCAST:
        if (call->root != circle->rank)
            return broadcast_to_here(circle, call);
        broadcast_from_here(circle, call);
        return OK;
    case COLL_ALLGATHER:
    case COLL_ALLTOALL:
        return trade_blocks(circle, call);
    case COLL_REDUCE_SCATTER:
        return reduce_scatter(circle, call);
    default:
        return reduce(circle, call);
    }
}

enum status direct_run(struct circle *circle, const struct coll_call *call, uint64_t signature)
{
    circle->signature = signature;
    TRY(team_check(call->team));
    enum status status = run_kind(circle, call);
    return unlikely(circle->vacated) ? team_check(call->team) : status;
}
