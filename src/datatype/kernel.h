/* The loops behind the predefined operators. */
#pragma once

#include "datatype/op.h"

/* out[i] = left[i] op right[i], over `bytes` of any alignment. `out` may be either operand. */
typedef void kernel(char *out, const char *left, const char *right, size_t bytes);

struct kernel_set {
    const char *name;
    size_t vector_bytes; /* its kernels take multiples of this, which is a power of two */
    kernel *kernels[ELEMENT_KINDS][OP_MINLOC]; /* NULL: left to kernels_scalar */
};

/* The portable set is SSE2 on x86-64, and NEON on Arm. The last two exist on x86-64 only. */
extern INTERNAL const struct kernel_set kernels_scalar, kernels_portable, kernels_avx2,
    kernels_avx512;

enum { MAX_KERNEL_SETS = 4 };

/* The sets that this processor can run, the widest last. Returns how many. */
int kernel_sets(const struct kernel_set *sets[MAX_KERNEL_SETS]);

/* Whole vectors by `set`, and the rest one by one. */
static inline void kernel_run(const struct kernel_set *set, enum op_kind op, enum element element,
                              char *out, const char *left, const char *right, size_t bytes)
{
    kernel *wide = set->kernels[element][op];
    size_t done = wide ? bytes & -set->vector_bytes : 0;
    if (done > 0)
        wide(out, left, right, done);
    if (done < bytes)
        kernels_scalar.kernels[element][op](out + done, left + done, right + done, bytes - done);
}

/* Divides integers or reals in place. */
void kernel_divide(enum element element, char *numbers, size_t bytes, int divisor);

/* `count` pairs, `stride` apart, each with its value first. */
struct pairs {
    enum element value, index;
    int64_t value_bytes, index_bytes, index_at;
    int64_t count, stride;
};

/* MINLOC or MAXLOC. Leaves the pairs' padding alone. */
void kernel_locate(enum op_kind op, const struct pairs *pairs, char *out, const char *left,
                   const char *right);
