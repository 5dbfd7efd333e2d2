/* The kernels, written once on the compiler's vector types. A file includes this after defining
 *
 *     VECTOR_BYTES   the width of its registers; if it does not, vectors have one lane
 *     TARGET         the attribute that lets a function use them
 *
 * and, if it has instructions for them, WIDEN_FLOAT16 and NARROW_FLOAT16. VECTOR_KERNELS then
 * fills its table. Since the tail of an array runs the same code as the rest, with one lane, a
 * result does not depend on the processor or on where an array is cut. */
#pragma once

#include <string.h>

#include "datatype/kernel.h"

#ifdef VECTOR_BYTES
#define LANES(type) (VECTOR_BYTES / sizeof(type))
#else
#define LANES(type) 1
#endif
#define VECTOR(type, name) \
    typedef type name __attribute__((vector_size(LANES(type) * sizeof(type))))
#define HELPER TARGET static inline __attribute__((always_inline))

VECTOR(int8_t, i8);
VECTOR(uint8_t, u8);
VECTOR(int16_t, i16);
VECTOR(uint16_t, u16);
VECTOR(int32_t, i32);
VECTOR(uint32_t, u32);
VECTOR(int64_t, i64);
VECTOR(uint64_t, u64);
VECTOR(float, f32);
VECTOR(double, f64);
typedef uint16_t halves __attribute__((vector_size(sizeof(f32) / 2)));
typedef uint8_t quarters __attribute__((vector_size(sizeof(f32) / 4)));

/* `result` is an expression of the operands `a` and `b`. */
#define KERNEL(name, type, result)                                                        \
    TARGET static void name(char *out, const char *left, const char *right, size_t bytes) \
    {                                                                                     \
        for (size_t at = 0; at < bytes; at += sizeof(type)) {                             \
            type a, b;                                                                    \
            memcpy(&a, left + at, sizeof a);                                              \
            memcpy(&b, right + at, sizeof b);                                             \
            type c = (type)(result);                                                      \
            memcpy(out + at, &c, sizeof c);                                               \
        }                                                                                 \
    }

/* A comparison gives a lane of all ones or all zeroes. */
#define SELECT(bits, condition, yes, no) \
    (((bits)(condition) & (bits)(yes)) | (~(bits)(condition) & (bits)(no)))

/* All but MIN and MAX work on the unsigned type, which wraps round. */
#define INTEGER_KERNELS(u, i)                      \
    KERNEL(sum_##u, u, a + b)                      \
    KERNEL(prod_##u, u, (a * b))                   \
    KERNEL(band_##u, u, (a & b))                   \
    KERNEL(bor_##u, u, a | b)                      \
    KERNEL(bxor_##u, u, a ^ b)                     \
    KERNEL(land_##u, u, (a != 0) & (b != 0) & 1)   \
    KERNEL(lor_##u, u, ((a | b) != 0) & 1)         \
    KERNEL(lxor_##u, u, ((a != 0) ^ (b != 0)) & 1) \
    KERNEL(min_##u, u, SELECT(u, a < b, a, b))     \
    KERNEL(max_##u, u, SELECT(u, a > b, a, b))     \
    KERNEL(min_##i, i, SELECT(i, a < b, a, b))     \
    KERNEL(max_##i, i, SELECT(i, a > b, a, b))

INTEGER_KERNELS(u8, i8)
INTEGER_KERNELS(u16, i16)
INTEGER_KERNELS(u32, i32)
INTEGER_KERNELS(u64, i64)

/* Which NaN the hardware passes on depends on an order of operands that the compiler chooses, so
 * every NaN becomes the same one. Equal operands differ at most in the sign of zero: there, OR
 * picks the lesser and AND the greater. */
#define REAL_KERNELS(f, u, nan)                                    \
    HELPER f settle_##f(f x)                                       \
    {                                                              \
        return (f)SELECT(u, x == x, x, (u){0} + nan);              \
    }                                                              \
    HELPER f lesser_##f(f a, f b)                                  \
    {                                                              \
        u picked = ((u)(a <= b) & (u)a) | ((u)(b <= a) & (u)b);    \
        return (f)(picked | (~((u)(a <= b) | (u)(b <= a)) & nan)); \
    }                                                              \
    HELPER f greater_##f(f a, f b)                                 \
    {                                                              \
        u picked = (~(u)(a >= b) | (u)a) & (~(u)(b >= a) | (u)b);  \
        return (f)(picked & ((u)(a >= b) | (u)(b >= a) | nan));    \
    }                                                              \
    KERNEL(sum_##f, f, settle_##f(a + b))                          \
    KERNEL(prod_##f, f, settle_##f((a * b)))                       \
    KERNEL(min_##f, f, lesser_##f(a, b))                           \
    KERNEL(max_##f, f, greater_##f(a, b))

REAL_KERNELS(f32, u32, 0x7fc00000)
REAL_KERNELS(f64, u64, 0x7ff8000000000000)

/* Drops the low `bits`, rounding to nearest and ties to even. */
HELPER u32 round_off(u32 x, int bits)
{
    return (x + ((1U << (bits - 1)) - 1) + ((x >> bits) & 1)) >> bits;
}

HELPER f32 widen_bfloat16(halves x)
{
    return (f32)(__builtin_convertvector(x, u32) << 16);
}

/* Like narrow_float16, expects a NaN to be settled. */
HELPER halves narrow_bfloat16(f32 x)
{
    return __builtin_convertvector(round_off((u32)x, 16), halves);
}

/* As bits of a float: binary16's least normal number, the power of two that it cannot reach, and
 * the difference of the exponents' biases. */
enum { FLOAT16_NORMAL = 0x38800000, FLOAT16_BEYOND = 0x47800000, FLOAT16_REBIAS = 0x38000000 };

HELPER f32 widen_float16(halves x)
{
#ifdef WIDEN_FLOAT16
    return WIDEN_FLOAT16(x);
#else
    u32 bits = __builtin_convertvector(x, u32), size = bits & 0x7fff;
    f32 subnormal = __builtin_convertvector((i32)size, f32) * 0x1p-24F;
    u32 normal = ((size << 13) + FLOAT16_REBIAS) | ((u32)(size >= 0x7c00) & 0x7f800000);
    return (f32)(SELECT(u32, size < 0x400, subnormal, normal) | (bits ^ size) << 16);
#endif
}

HELPER halves narrow_float16(f32 x)
{
#ifdef NARROW_FLOAT16
    return NARROW_FLOAT16(x);
#else
    u32 size = (u32)x & 0x7fffffff;
    /* The last place of 0.5 is worth the least subnormal, so the addition does the rounding. */
    u32 subnormal = (u32)((f32)size + 0.5F) & 0xffff;
    u32 finite =
        SELECT(u32, size < FLOAT16_NORMAL, subnormal, round_off(size - FLOAT16_REBIAS, 13));
    u32 beyond = 0x7c00 | ((u32)(size > 0x7f800000) & 0x200);
    u32 sign = ((u32)x ^ size) >> 16;
    return __builtin_convertvector(SELECT(u32, size < FLOAT16_BEYOND, finite, beyond) | sign,
                                   halves);
#endif
}

/* The upper half of a binary16. */
HELPER f32 widen_e5m2(quarters x)
{
    return widen_float16(__builtin_convertvector(x, halves) << 8);
}

/* It has no infinity, and only its last pattern is not a number. */
HELPER f32 widen_e4m3(quarters x)
{
    halves bits = __builtin_convertvector(x, halves), size = bits & 0x7f;
    halves nan = (halves)(size == 0x7f) & 0x7e00;
    return widen_float16((bits ^ size) << 8 | size << 7 | nan) * 0x1p8F;
}

/* To a format with `fraction` bits. Finite numbers saturate at `largest`. */
HELPER quarters narrow_float8(f32 x, int fraction, unsigned largest, unsigned infinity,
                              unsigned nan)
{
    unsigned bias = (1U << (6 - fraction)) - 1;
    u32 size = (u32)x & 0x7fffffff;
    u32 subnormal = (u32)((f32)size + (float)(1 << (24 - bias - fraction))) & 0xff;
    u32 normal = round_off(size - ((127 - bias) << 23), 23 - fraction);
    normal = SELECT(u32, normal < largest, normal, (u32){0} + largest);
    u32 finite = SELECT(u32, size < (128 - bias) << 23, subnormal, normal);
    u32 beyond = SELECT(u32, size == 0x7f800000, (u32){0} + infinity, (u32){0} + nan);
    u32 sign = ((u32)x ^ size) >> 24;
    return __builtin_convertvector(SELECT(u32, size < 0x7f800000, finite, beyond) | sign, quarters);
}

HELPER quarters narrow_e4m3(f32 x)
{
    return narrow_float8(x, 3, 0x7e, 0x7e, 0x7f);
}

HELPER quarters narrow_e5m2(f32 x)
{
    return narrow_float8(x, 2, 0x7b, 0x7c, 0x7e);
}

/* A float has more than twice their digits, so rounding twice gives what rounding once would. */
#define NARROW_KERNELS(h, bits)                                                 \
    KERNEL(sum_##h, bits, narrow_##h(settle_f32(widen_##h(a) + widen_##h(b))))  \
    KERNEL(prod_##h, bits, narrow_##h(settle_f32(widen_##h(a) * widen_##h(b)))) \
    KERNEL(min_##h, bits, narrow_##h(lesser_f32(widen_##h(a), widen_##h(b))))   \
    KERNEL(max_##h, bits, narrow_##h(greater_f32(widen_##h(a), widen_##h(b))))

NARROW_KERNELS(e4m3, quarters)
NARROW_KERNELS(e5m2, quarters)
NARROW_KERNELS(float16, halves)
NARROW_KERNELS(bfloat16, halves)

/* In the order of enum op_kind. */
#define REAL_ROW(f)                         \
    {                                       \
        sum_##f, prod_##f, min_##f, max_##f \
    }
#define INTEGER_ROW(u, ordered)                                                                 \
    {                                                                                           \
        sum_##u, prod_##u, min_##ordered, max_##ordered, band_##u, bor_##u, bxor_##u, land_##u, \
            lor_##u, lxor_##u                                                                   \
    }

#define VECTOR_KERNELS                                                                            \
    [ELEMENT_INT8] = INTEGER_ROW(u8, i8), [ELEMENT_UINT8] = INTEGER_ROW(u8, u8),                  \
    [ELEMENT_INT16] = INTEGER_ROW(u16, i16), [ELEMENT_UINT16] = INTEGER_ROW(u16, u16),            \
    [ELEMENT_INT32] = INTEGER_ROW(u32, i32), [ELEMENT_UINT32] = INTEGER_ROW(u32, u32),            \
    [ELEMENT_INT64] = INTEGER_ROW(u64, i64), [ELEMENT_UINT64] = INTEGER_ROW(u64, u64),            \
    [ELEMENT_FLOAT8_E4M3] = REAL_ROW(e4m3), [ELEMENT_FLOAT8_E5M2] = REAL_ROW(e5m2),               \
    [ELEMENT_FLOAT16] = REAL_ROW(float16), [ELEMENT_BFLOAT16] = REAL_ROW(bfloat16),               \
    [ELEMENT_FLOAT32] = REAL_ROW(f32), [ELEMENT_FLOAT64] = REAL_ROW(f64),                         \
    [ELEMENT_COMPLEX_FLOAT16][OP_SUM] = sum_float16, [ELEMENT_COMPLEX_FLOAT32][OP_SUM] = sum_f32, \
    [ELEMENT_COMPLEX_FLOAT64][OP_SUM] = sum_f64
