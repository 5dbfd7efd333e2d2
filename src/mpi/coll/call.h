/* From a user's arguments to a struct coll_call. The regular forms run through inline code alone.
 */
#pragma once

#include "base/memory.h"
#include "coll/schedule.h"
#include "mpi/comm/checks.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

extern INTERNAL const struct coll_call blank_call;

/* A copy is a few vector moves, where GCC would clear the call with a slow string instruction. */
static ALWAYS_INLINE void begin(struct coll_call *call, enum coll_kind kind, struct comm *comm)
{
    *call = blank_call;
    call->kind = kind;
    call->team = &comm->team;
}

/* One side of a call as the user gave it. Nothing is looked at until it proves significant. */
struct given {
    enum { SHAPE_EVEN, SHAPE_V, SHAPE_W } shape;
    const void *address;
    MPI_Count count;
    MPI_Datatype type;
    struct integers counts, displacements;
    const MPI_Datatype *types;
};

static ALWAYS_INLINE struct given even(const void *address, MPI_Count count, MPI_Datatype type)
{
    return (struct given){SHAPE_EVEN, address, count, .type = type};
}

static inline struct given v_form(const void *address, struct integers counts,
                                  struct integers displacements, MPI_Datatype type)
{
    return (struct given){SHAPE_V, address, .type = type, counts, displacements};
}

static inline struct given w_form(const void *address, struct integers counts,
                                  struct integers displacements, const MPI_Datatype *types)
{
    return (struct given){SHAPE_W, address, .counts = counts, displacements, types};
}

/* Allocates side->blocks, also if it fails. */
enum status describe_blocks(struct coll_side *side, struct given given, int blocks);

/* `blocks` buffers like `first` must fit the address space. */
static inline enum status check_span(const struct buffer *first, int blocks)
{
    int64_t count, bytes;
    if (unlikely(__builtin_mul_overflow(first->count, blocks, &count) ||
                 __builtin_mul_overflow(count, first->type->size, &bytes) ||
                 __builtin_mul_overflow(count, first->type->extent, &bytes)))
        return fail(ERR_COUNT, "%d blocks of %lld elements do not fit 63 bits of bytes", blocks,
                    (long long)first->count);
    return OK;
}

static ALWAYS_INLINE enum status describe(struct coll_side *side, struct given given, int blocks)
{
    if (given.shape != SHAPE_EVEN)
        return describe_blocks(side, given, blocks);
    struct datatype *type;
    TRY(mpi_find_datatype(given.type, &type));
    TRY(mpi_buffer(given.address, blocks ? given.count : MIN(given.count, 0), type, &side->first));
    return blocks > 1 ? check_span(&side->first, blocks) : OK;
}

static inline struct buffer block_of(const struct coll_side *side, int index)
{
    if (side->blocks)
        return side->blocks[index];
    struct buffer block = side->first;
    block.address = (char *)((uintptr_t)block.address + index * block.count * block.type->extent);
    return block;
}

/* Catches buffers whose first bytes coincide. Interleaved ones may share an address. */
static inline enum status check_apart(struct buffer one, struct buffer other)
{
    if (unlikely(buffer_start(&one) == buffer_start(&other)) && buffer_bytes(&one) &&
        buffer_bytes(&other))
        return fail(ERR_BUFFER,
                    "the send and receive buffers overlap at %p: use two buffers, or "
                    "MPI_IN_PLACE where the call allows it",
                    (void *)buffer_start(&one));
    return OK;
}

static inline enum status enter_in_place(struct coll_call *call)
{
    call->in_place = true;
    if (team_is_inter(call->team))
        return fail(ERR_BUFFER, "MPI_IN_PLACE is not allowed on an intercommunicator");
    return OK;
}

static inline enum status check_root(const struct team *team, int root)
{
    if (likely(root >= 0 && root < team->partners->size))
        return OK;
    if (team_is_inter(team) && (root == MPI_ROOT || root == MPI_PROC_NULL))
        return OK;
    return fail(ERR_ROOT, "the root is %d, but the %sranks are 0 to %d", root,
                team_is_inter(team) ? "remote " : "", team->partners->size - 1);
}

static inline bool is_root(const struct team *team, int root)
{
    return root == (team_is_inter(team) ? MPI_ROOT : team->rank);
}

enum status submit_for_later(const struct coll_call *call, struct form form);

static ALWAYS_INLINE enum status submit(const struct coll_call *call, struct form form)
{
    if (form.kind == FORM_BLOCKING)
        return coll_run(call);
    return submit_for_later(call, form);
}

/* For the calls that are flattened. The compiler has lost track of what `begin` stored, and knowing
 * it again, drops the branches for other kinds and folds most of the call's signature. */
static ALWAYS_INLINE enum status submit_as(struct coll_call *call, enum coll_kind kind,
                                           struct form form)
{
    call->kind = kind;
    call->irregular = call->constructs = false;
    if (!coll_reduces(kind))
        call->op = NULL;
    if (!coll_has_root(kind))
        call->root = 0;
    return submit(call, form);
}

/* Submits the call if `described` is OK, and frees its blocks. */
static ALWAYS_INLINE enum status finish(struct coll_call *call, enum status described,
                                        struct form form)
{
    enum status status = likely(described == OK) ? submit(call, form) : described;
    if (call->irregular) {
        if (call->send.blocks != call->recv.blocks)
            free((void *)call->send.blocks);
        free((void *)call->recv.blocks);
    }
    return status;
}
