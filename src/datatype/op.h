/* Reduction operators, predefined and the user's.
 *
 * On floating-point numbers the predefined ones commute to the bit: a result that is not a number
 * is always the positive quiet NaN without payload, MIN and MAX are NaN if either operand is, and
 * they take -0 to be less than +0. Integers wrap round. Logical results are 0 or 1. */
#pragma once

#include "base/status.h"
#include "datatype/datatype.h"

enum op_kind {
    OP_SUM,
    OP_PROD,
    OP_MIN,
    OP_MAX,
    OP_BAND,
    OP_BOR,
    OP_BXOR,
    OP_LAND,
    OP_LOR,
    OP_LXOR,
    OP_MINLOC,
    OP_MAXLOC,
    OP_REPLACE,
    OP_NO_OP,
    OP_USER,
};

/* inout[i] = in[i] op inout[i]. `type` points to the datatype's handle. */
typedef void op_function(void *in, void *inout, int *count, void *type);
typedef void op_large_function(void *in, void *inout, int64_t *count, void *type);

struct op {
    enum op_kind kind;
    bool commutative;
    bool predefined;
    bool averages;  /* a sum, which the collective then passes to op_divide */
    int references; /* not counted if predefined */
    uintptr_t handle;
    const char *name;
    op_function *function; /* a user's operator has one of these two */
    op_large_function *large_function;

    /* A sum for which each rank first multiplies its input by a number of its own. */
    int factor_bytes; /* 0 for any other operator */
    uint64_t factor;
    const void *factor_on_device; /* if not NULL, the number is read from here at each use */
};

/* Ready without any start-up. */
extern INTERNAL struct op predefined_ops[OP_USER], op_average;

#define op_sum (&predefined_ops[OP_SUM])
#define op_min (&predefined_ops[OP_MIN])
#define op_max (&predefined_ops[OP_MAX])
#define op_band (&predefined_ops[OP_BAND])
#define op_bor (&predefined_ops[OP_BOR])

/* One of the functions is NULL. */
struct op *op_new(op_function *function, op_large_function *large_function, bool commutative);

/* `factor` points to one number of `type`, an integer or a real of at most 8 bytes. The operator is
 * only for that type, and only for executors that see to op_scale or program_scale. */
struct op *op_new_scaled_sum(const struct datatype *type, const void *factor, bool on_device);

void op_retain(struct op *op);
void op_release(struct op *op);

/* ERR_OP unless `op` is defined on `type`. A predefined operator is also defined on a derived type
 * that is made of one predefined type. */
enum status op_check(const struct op *op, const struct datatype *type);

/* The same, where results are partial, and so there is no average. */
enum status op_check_partial(const struct op *op, const struct datatype *type);

struct buffer;

/* Divides each integer or real number in its own type. Integers are truncated toward zero. */
void op_divide(const struct buffer *buffer, int divisor);

/* Multiplies each number in `buffer`, a copy of the input, by op->factor if there is one.
 */
void op_scale(const struct op *op, const struct buffer *buffer);

/* out[i] = left[i] op right[i], for `count` elements laid out as `type` says, in host memory of any
 * alignment. `out` may be `left` or `right`. A user's function runs without the runtime lock. */
void op_reduce(const struct op *op, struct datatype *type, void *out, const void *left,
               const void *right, int64_t count);

/* The same on packed elements of a predefined type, for an operator up to OP_MAXLOC. */
void op_reduce_packed(enum op_kind op, const struct datatype *basic, char *out, const char *left,
                      const char *right, int64_t bytes);
