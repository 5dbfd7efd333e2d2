/* Puts, gets and accumulates. Each takes the first of these ways that is open to it:
 *
 *     loads and stores   the memory is mapped, or our own; for an accumulate, only if the window is
 *                        direct or the memory our own
 *     a single copy      a put or get of plain bytes on this host, if the kernel allows it
 *     a command          anything
 */
#pragma once

#include "rma/command.h"
#include "rma/window.h"

/* Its buffers are valid, and their lengths agree. */
struct access {
    enum command_kind kind;
    int rank; /* may be RANK_NULL */
    int64_t displacement;
    struct buffer target; /* comes without an address */
    struct buffer operand, result;
    size_t given, taken; /* the bytes of those two that count; either may be 0 */
    struct arithmetic arithmetic;
};

/* `request` may be NULL. `*request` stays as it is if the buffers are free again at once. */
enum status access_start(struct win *win, struct access *access, struct request **request);

/* Records that the target of a dynamic window has no such memory. */
enum status access_refuse_unattached(int rank, uint64_t address);

/* Where the target's bytes are, if they lie side by side in mapped memory and the epoch is ready.
 * Otherwise NULL: access_start will find the way, or the fault. */
static inline char *access_shortcut(const struct win *win, int rank, int64_t displacement,
                                    const struct buffer *like)
{
    if (unlikely((unsigned)rank >= (unsigned)win->size || !win->direct || !buffer_is_plain(like)))
        return NULL;
    const struct target *target = &win->targets[rank];
    uint64_t offset, end;
    if (unlikely(
            (!win->locked_all && target->permit < PERMIT_STARTED && win->fence != FENCE_USED) ||
            like->type->true_lower_bound != 0 ||
            __builtin_mul_overflow(displacement, target->unit, &offset) ||
            __builtin_add_overflow(offset, buffer_bytes(like), &end) ||
            end > (uint64_t)target->bytes))
        return NULL;
    return (char *)((uintptr_t)target->mapped + offset);
}

/* The target takes no part, so its lines are mostly in our own cache, or in none. There glibc's
 * copy was 5 to 25% faster than copy_bytes, from 1 KiB to 1 MiB. */
static inline void access_copy(void *to, const void *from, size_t bytes)
{
    if (bytes <= 32)
        copy_bytes(to, from, bytes);
    else
        memmove(to, from, bytes);
}

/* The commonest accumulate, at an address from access_shortcut. False if it is another, or if it
 * would have to wait. */
static inline bool access_try_add(const struct win *win, int rank, char *there,
                                  const struct datatype *type, const void *operand, void *result)
{
    if (type->family != FAMILY_INTEGER || (type->size != 4 && type->size != 8) ||
        !latch_try(&win->locks[rank]))
        return false;
#define ADD(Word)                                         \
    do {                                                  \
        Word old, addend;                                 \
        memcpy(&old, there, sizeof old);                  \
        memcpy(&addend, operand, sizeof old);             \
        memcpy(there, &(Word){old + addend}, sizeof old); \
        memcpy(result, &old, sizeof old);                 \
    } while (0)
    if (type->size == 8)
        ADD(uint64_t);
    else
        ADD(uint32_t);
#undef ADD
    latch_give(&win->locks[rank]);
    return true;
}

/* The same for any operator on a few elements. `result` may be NULL. */
static inline bool access_try_combine(const struct win *win, int rank, char *there, enum op_kind op,
                                      const struct buffer *operand, void *result)
{
    size_t bytes = buffer_bytes(operand);
    if (!latch_try(&win->locks[rank]))
        return false;
    if (result)
        copy_bytes(result, there, bytes);
    if (op == OP_REPLACE)
        copy_bytes(there, operand->address, bytes);
    else if (op != OP_NO_OP)
        op_reduce_packed(op, operand->type->basic, there, there, operand->address, (int64_t)bytes);
    latch_give(&win->locks[rank]);
    return true;
}
