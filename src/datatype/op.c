#include "datatype/op.h"

#include <limits.h>

#include "base/callers.h"
#include "base/lock.h"
#include "base/memory.h"
#include "datatype/buffer.h"
#include "datatype/kernel.h"

#define PREDEFINED(op, commutes) \
    [OP_##op] = {.kind = OP_##op, .name = "MPI_" #op, .commutative = commutes, .predefined = true}

struct op predefined_ops[OP_USER] = {
    PREDEFINED(SUM, true),      PREDEFINED(PROD, true),   PREDEFINED(MIN, true),
    PREDEFINED(MAX, true),      PREDEFINED(BAND, true),   PREDEFINED(BOR, true),
    PREDEFINED(BXOR, true),     PREDEFINED(LAND, true),   PREDEFINED(LOR, true),
    PREDEFINED(LXOR, true),     PREDEFINED(MINLOC, true), PREDEFINED(MAXLOC, true),
    PREDEFINED(REPLACE, false), PREDEFINED(NO_OP, false),
};

struct op op_average = {
    .kind = OP_SUM, .name = "MPIX_AVG", .commutative = true, .predefined = true, .averages = true};

enum {
    ARITHMETIC = 1 << OP_SUM | 1 << OP_PROD,
    ORDERING = 1 << OP_MIN | 1 << OP_MAX,
    BITWISE = 1 << OP_BAND | 1 << OP_BOR | 1 << OP_BXOR,
    LOGICAL = 1 << OP_LAND | 1 << OP_LOR | 1 << OP_LXOR,
    LOCATING = 1 << OP_MINLOC | 1 << OP_MAXLOC,
};

static const unsigned ops_of_family[] = {
    [FAMILY_OPAQUE] = 0,
    [FAMILY_BYTE] = BITWISE,
    [FAMILY_LOGICAL] = LOGICAL,
    [FAMILY_INTEGER] = ARITHMETIC | ORDERING | BITWISE | LOGICAL,
    [FAMILY_REAL] = ARITHMETIC | ORDERING,
    [FAMILY_COMPLEX] = ARITHMETIC,
    [FAMILY_PAIR] = LOCATING,
};

/* Work that needs a copy of an operand goes in pieces that stay in the first cache. */
enum { PIECE_BYTES = 8 * KiB };

static const struct kernel_set *widest_kernels;

int kernel_sets(const struct kernel_set *sets[MAX_KERNEL_SETS])
{
    int count = 0;
    sets[count++] = &kernels_scalar;
    sets[count++] = &kernels_portable;
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2"))
        sets[count++] = &kernels_avx2;
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
        sets[count++] = &kernels_avx512;
#endif
    return count;
}

__attribute__((constructor)) static void choose_kernels(void)
{
    const struct kernel_set *sets[MAX_KERNEL_SETS];
    widest_kernels = sets[kernel_sets(sets) - 1];
}

struct op *op_new(op_function *function, op_large_function *large_function, bool commutative)
{
    struct op op = {.kind = OP_USER,
                    .commutative = commutative,
                    .references = 1,
                    .name = "a user's operator",
                    .function = function,
                    .large_function = large_function};
    return memory_clone(&op, sizeof op);
}

struct op *op_new_scaled_sum(const struct datatype *type, const void *factor, bool on_device)
{
    struct op op = {.kind = OP_SUM,
                    .commutative = true,
                    .references = 1,
                    .name = "a pre-multiplied sum",
                    .factor_bytes = (int)type->size,
                    .factor_on_device = on_device ? factor : NULL};
    if (!on_device)
        memcpy(&op.factor, factor, op.factor_bytes);
    return memory_clone(&op, sizeof op);
}

void op_retain(struct op *op)
{
    if (!op->predefined)
        op->references++;
}

void op_release(struct op *op)
{
    if (!op->predefined && --op->references == 0)
        free(op);
}

enum status op_check(const struct op *op, const struct datatype *type)
{
    if (unlikely(op->averages) && type->family == FAMILY_COMPLEX)
        return fail(ERR_OP, "%s is not defined on complex numbers", op->name);
    if (likely(ops_of_family[type->family] >> op->kind & 1) || op->kind == OP_USER)
        return OK;
    if (op->kind == OP_REPLACE || op->kind == OP_NO_OP)
        return fail(ERR_OP, "%s is for one-sided accumulation, and not for reductions", op->name);
    if (type->size == 0)
        return OK;
    if (!type->basic)
        return fail(ERR_OP,
                    "%s is not defined on a datatype that mixes predefined types: make an "
                    "operator with MPI_Op_create",
                    op->name);
    return fail(ERR_OP, "%s is not defined on %s", op->name, type->basic->name);
}

enum status op_check_partial(const struct op *op, const struct datatype *type)
{
    if (op->averages)
        return fail(ERR_OP, "%s is only for reduce, allreduce and reduce-scatter", op->name);
    return op_check(op, type);
}

void op_divide(const struct buffer *buffer, int divisor)
{
    size_t total = buffer_bytes(buffer);
    if (total > 0 && buffer_is_plain(buffer)) {
        kernel_divide(buffer->type->element, buffer_start(buffer), total, divisor);
        return;
    }
    char piece[PIECE_BYTES];
    for (size_t done = 0; done < total; done += sizeof piece) {
        size_t bytes = MIN(sizeof piece, total - done);
        buffer_read(buffer, done, piece, bytes);
        kernel_divide(buffer->type->element, piece, bytes, divisor);
        buffer_write(buffer, done, piece, bytes);
    }
}

void op_scale(const struct op *op, const struct buffer *buffer)
{
    if (!op->factor_bytes)
        return;
    char piece[PIECE_BYTES], factors[PIECE_BYTES];
    memcpy(factors, &op->factor, op->factor_bytes);
    for (size_t filled = op->factor_bytes; filled < sizeof factors; filled *= 2)
        memcpy(factors + filled, factors, filled);
    for (size_t done = 0, total = buffer_bytes(buffer); done < total; done += sizeof piece) {
        size_t bytes = MIN(sizeof piece, total - done);
        buffer_read(buffer, done, piece, bytes);
        kernel_run(widest_kernels, OP_PROD, buffer->type->element, piece, piece, factors, bytes);
        buffer_write(buffer, done, piece, bytes);
    }
}

/* Addresses may be NULL, with a type that holds absolute ones. */
static char *offset_by(const void *address, int64_t bytes)
{
    return (char *)((uintptr_t)address + bytes);
}

static struct pairs packed_pairs(const struct datatype *pair, int64_t count)
{
    const struct datatype *value = pair->parts[0].type;
    const struct datatype *index = pair->parts[pair->part_count - 1].type;
    return (struct pairs){.value = value->element,
                          .index = index->element,
                          .value_bytes = value->size,
                          .index_bytes = index->size,
                          .index_at = value->size,
                          .count = count,
                          .stride = pair->size};
}

void op_reduce_packed(enum op_kind op, const struct datatype *basic, char *out, const char *left,
                      const char *right, int64_t bytes)
{
    if (basic->family == FAMILY_PAIR) {
        struct pairs pairs = packed_pairs(basic, bytes / basic->size);
        kernel_locate(op, &pairs, out, left, right);
    } else {
        kernel_run(widest_kernels, op, basic->element, out, left, right, bytes);
    }
}

static void reduce_pairs(enum op_kind op, const struct datatype *pair, char *out, const char *left,
                         const char *right, int64_t count)
{
    struct pairs pairs = packed_pairs(pair, count);
    pairs.index_at = pair->true_extent - pairs.index_bytes;
    pairs.stride = pair->extent;
    kernel_locate(op, &pairs, out, left, right);
}

static struct buffer host_buffer(const void *address, int64_t count, struct datatype *type)
{
    return (struct buffer){(char *)address, count, type, MEMORY_HOST};
}

__attribute__((noinline)) static void reduce_derived(enum op_kind op, struct datatype *type,
                                                     void *out, const void *left, const void *right,
                                                     int64_t count)
{
    struct buffer outs = host_buffer(out, count, type), lefts = host_buffer(left, count, type),
                  rights = host_buffer(right, count, type);
    char a[PIECE_BYTES], b[PIECE_BYTES];
    int64_t total = count * type->size, room = PIECE_BYTES - PIECE_BYTES % type->basic->size;
    for (int64_t done = 0; done < total; done += room) {
        int64_t bytes = MIN(room, total - done);
        buffer_read(&lefts, done, a, bytes);
        buffer_read(&rights, done, b, bytes);
        op_reduce_packed(op, type->basic, a, a, b, bytes);
        buffer_write(&outs, done, a, bytes);
    }
}

/* The function gets copies of the count and the handle, since it could change them. */
static void call_user(const struct op *op, const struct datatype *type, const void *in, void *inout,
                      int64_t count)
{
    runtime_unlock();
    for (int64_t done = 0, piece; done < count; done += piece) {
        piece = op->function ? MIN(count - done, INT_MAX) : count;
        uintptr_t handle = type->dressing.handle;
        char *from = offset_by(in, done * type->extent),
             *to = offset_by(inout, done * type->extent);
        if (op->function)
            callers.reduce((any_function *)op->function, from, to, &(int){(int)piece}, handle);
        else
            callers.reduce((any_function *)op->large_function, from, to, &(int64_t){piece}, handle);
    }
    runtime_lock();
}

static void copy_elements(struct datatype *type, void *to, const void *from, int64_t count)
{
    struct buffer target = host_buffer(to, count, type), source = host_buffer(from, count, type);
    buffer_copy(&target, &source, count * type->size);
}

/* A user's function overwrites its right operand, so this gives it a copy. Exchanging the operands
 * instead could make ranks disagree, if an operator that is said to commute breaks ties by side. */
static void reduce_into_left(const struct op *op, struct datatype *type, void *left,
                             const void *right, int64_t count)
{
    int64_t piece = MIN(count, MAX(1, PIECE_BYTES / MAX(1, llabs(type->extent))));
    struct buffer copy;
    void *memory = buffer_allocate(type, piece, &copy);
    if (!memory)
        die("%s", status_message());
    for (int64_t done = 0; done < count; done += piece) {
        int64_t now = MIN(piece, count - done), at = done * type->extent;
        copy_elements(type, copy.address, offset_by(right, at), now);
        call_user(op, type, offset_by(left, at), copy.address, now);
        copy_elements(type, offset_by(left, at), copy.address, now);
    }
    free(memory);
}

__attribute__((noinline)) static void reduce_by_user(const struct op *op, struct datatype *type,
                                                     void *out, const void *left, const void *right,
                                                     int64_t count)
{
    datatype_show_handle(type);
    if (out == left) {
        reduce_into_left(op, type, out, right, count);
    } else {
        copy_elements(type, out, right, count);
        call_user(op, type, left, out, count);
    }
    datatype_hide_handle(type);
}

void op_reduce(const struct op *op, struct datatype *type, void *out, const void *left,
               const void *right, int64_t count)
{
    int64_t bytes = count * type->size, start = type->true_lower_bound;
    if (bytes == 0)
        return;
    if (likely(op->kind < OP_MINLOC && type->contiguous))
        kernel_run(widest_kernels, op->kind, type->element, offset_by(out, start),
                   offset_by(left, start), offset_by(right, start), bytes);
    else if (op->kind == OP_USER)
        reduce_by_user(op, type, out, left, right, count);
    else if (type->predefined)
        reduce_pairs(op->kind, type, out, left, right, count);
    else
        reduce_derived(op->kind, type, out, left, right, count);
}
