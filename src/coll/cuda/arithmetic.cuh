/* The operators on vectors of 16 bytes. They give the bits that datatype/op.h promises, so they
 * commute exactly, and the order of two operands does not matter. */
#pragma once

#include <string.h>

#include "coll/cuda/kernel.h"

#define DEVICE static __device__ __forceinline__

/* What one thread has in flight. */
struct batch {
    uint4 vectors[VECTORS_PER_THREAD];
};

template <typename To, typename From> DEVICE To same_bits(From from)
{
    static_assert(sizeof(To) == sizeof(From), "the sizes differ");
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

/* A kind of number has `bits`, and `apply` for the operators on them. */

template <typename Signed, typename Unsigned> struct integer {
    using bits = Unsigned;

    template <kernel_operator operation> DEVICE bits apply(bits left, bits right)
    {
        if (operation == OPERATOR_SUM)
            return left + right;
        if (operation == OPERATOR_PRODUCT)
            return 1U * left * right; /* never promoted to int, which could overflow */
        return ((Signed)left < (Signed)right) == (operation == OPERATOR_MIN) ? left : right;
    }

    DEVICE bits divide(bits sum, unsigned divisor)
    {
        return (Signed)sum / (Signed)divisor; /* a team has fewer than 128 ranks */
    }
};

/* A float has more than twice the digits of either 16-bit format, so to compute in it and round
 * again gives the correctly rounded result. */
template <typename Format> struct real {
    using bits = typename Format::bits;

    template <kernel_operator operation> DEVICE bits apply(bits left, bits right)
    {
        auto a = Format::value(left);
        auto b = Format::value(right);
        if (operation == OPERATOR_SUM || operation == OPERATOR_PRODUCT) {
            auto result = operation == OPERATOR_SUM ? a + b : a * b;
            return result == result ? Format::round(result) : Format::nan;
        }
        /* Equal numbers differ at most in the sign of zero. */
        bits tie = operation == OPERATOR_MIN ? left | right : left & right;
        bits chosen = (a < b) == (operation == OPERATOR_MIN) ? left : right;
        chosen = a == b ? tie : chosen;
        return (a != a) | (b != b) ? Format::nan : chosen;
    }

    DEVICE bits divide(bits sum, unsigned divisor)
    {
        auto result = Format::value(sum) / divisor;
        return result == result ? Format::round(result) : Format::nan;
    }
};

struct float16 {
    using bits = uint16_t;
    static constexpr bits nan = 0x7e00;

    DEVICE float value(bits number)
    {
        float result;
        asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(number));
        return result;
    }
    DEVICE bits round(float number)
    {
        bits result;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(number));
        return result;
    }
};

struct bfloat16 {
    using bits = uint16_t;
    static constexpr bits nan = 0x7fc0;

    DEVICE float value(bits number)
    {
        return same_bits<float>((uint32_t)number << 16);
    }
    DEVICE bits round(float number)
    {
        bits result;
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result) : "f"(number));
        return result;
    }
};

template <typename Value, typename Bits, Bits quiet_nan> struct native {
    using bits = Bits;
    static constexpr bits nan = quiet_nan;

    DEVICE Value value(bits number)
    {
        return same_bits<Value>(number);
    }
    DEVICE bits round(Value number)
    {
        return same_bits<bits>(number);
    }
};

using float32 = native<float, uint32_t, 0x7fc00000>;
using float64 = native<double, uint64_t, 0x7ff8000000000000>;

template <typename Number, kernel_operator operation> DEVICE uint4 apply(uint4 left, uint4 right)
{
    struct elements {
        typename Number::bits at[VECTOR_BYTES / sizeof(typename Number::bits)];
    };
    elements a = same_bits<elements>(left), b = same_bits<elements>(right);
#pragma unroll
    for (unsigned i = 0; i < sizeof a.at / sizeof a.at[0]; i++)
        a.at[i] = Number::template apply<operation>(a.at[i], b.at[i]);
    return same_bits<uint4>(a);
}

DEVICE void shift_in(batch &queue, uint4 last)
{
#pragma unroll
    for (int i = 0; i + 1 < VECTORS_PER_THREAD; i++)
        queue.vectors[i] = queue.vectors[i + 1];
    queue.vectors[VECTORS_PER_THREAD - 1] = last;
}

template <typename Number, kernel_operator operation>
DEVICE void reduce_with(batch &value, const batch &operand)
{
    if (sizeof(typename Number::bits) > 1) {
#pragma unroll
        for (int i = 0; i < VECTORS_PER_THREAD; i++)
            value.vectors[i] = apply<Number, operation>(value.vectors[i], operand.vectors[i]);
        return;
    }
    /* Unrolled, a batch of bytes would not fit the registers; indexed, it would be in memory. */
    batch rest = operand;
#pragma unroll 1
    for (int i = 0; i < VECTORS_PER_THREAD; i++) {
        shift_in(value, apply<Number, operation>(value.vectors[0], rest.vectors[0]));
        shift_in(rest, {});
    }
}

template <typename Number>
DEVICE void reduce_as(unsigned operation, batch &value, const batch &operand)
{
    if (operation == OPERATOR_SUM)
        reduce_with<Number, OPERATOR_SUM>(value, operand);
    else if (operation == OPERATOR_PRODUCT)
        reduce_with<Number, OPERATOR_PRODUCT>(value, operand);
    else if (operation == OPERATOR_MIN)
        reduce_with<Number, OPERATOR_MIN>(value, operand);
    else
        reduce_with<Number, OPERATOR_MAX>(value, operand);
}

/* Only the order of integers depends on their sign. */
template <typename Signed, typename Unsigned>
DEVICE void reduce_integers(bool is_signed, unsigned operation, batch &value, const batch &operand)
{
    if (is_signed && operation == OPERATOR_MIN)
        reduce_with<integer<Signed, Unsigned>, OPERATOR_MIN>(value, operand);
    else if (is_signed && operation == OPERATOR_MAX)
        reduce_with<integer<Signed, Unsigned>, OPERATOR_MAX>(value, operand);
    else
        reduce_as<integer<Unsigned, Unsigned>>(operation, value, operand);
}

/* All threads branch alike, once for a whole batch. So one kernel serves every type and operator,
 * and the code that moves data exists once. */
DEVICE void reduce(unsigned number, unsigned operation, batch &value, const batch &operand)
{
    switch (number) {
    case NUMBER_INT8:
    case NUMBER_UINT8:
        return reduce_integers<int8_t, uint8_t>(number == NUMBER_INT8, operation, value, operand);
    case NUMBER_INT16:
    case NUMBER_UINT16:
        return reduce_integers<int16_t, uint16_t>(number == NUMBER_INT16, operation, value,
                                                  operand);
    case NUMBER_INT32:
    case NUMBER_UINT32:
        return reduce_integers<int32_t, uint32_t>(number == NUMBER_INT32, operation, value,
                                                  operand);
    case NUMBER_INT64:
    case NUMBER_UINT64:
        return reduce_integers<int64_t, uint64_t>(number == NUMBER_INT64, operation, value,
                                                  operand);
    case NUMBER_FLOAT16:
        return reduce_as<real<float16>>(operation, value, operand);
    case NUMBER_BFLOAT16:
        return reduce_as<real<bfloat16>>(operation, value, operand);
    case NUMBER_FLOAT32:
        return reduce_as<real<float32>>(operation, value, operand);
    default:
        return reduce_as<real<float64>>(operation, value, operand);
    }
}

/* An element at a time, as a division takes many instructions and registers. */
template <typename Number> DEVICE uint64_t divide_as(uint64_t word, unsigned divisor)
{
    constexpr int width = 8 * sizeof(typename Number::bits);
    uint64_t result = 0;
#pragma unroll 1
    for (int at = 0; at < 64; at += width)
        result |= (uint64_t)Number::divide(word >> at, divisor) << at;
    return result;
}

DEVICE uint64_t divide_word(unsigned number, uint64_t word, unsigned divisor)
{
    switch (number) {
    case NUMBER_INT8:
        return divide_as<integer<int8_t, uint8_t>>(word, divisor);
    case NUMBER_UINT8:
        return divide_as<integer<uint8_t, uint8_t>>(word, divisor);
    case NUMBER_INT16:
        return divide_as<integer<int16_t, uint16_t>>(word, divisor);
    case NUMBER_UINT16:
        return divide_as<integer<uint16_t, uint16_t>>(word, divisor);
    case NUMBER_INT32:
        return divide_as<integer<int32_t, uint32_t>>(word, divisor);
    case NUMBER_UINT32:
        return divide_as<integer<uint32_t, uint32_t>>(word, divisor);
    case NUMBER_INT64:
        return divide_as<integer<int64_t, uint64_t>>(word, divisor);
    case NUMBER_UINT64:
        return divide_as<integer<uint64_t, uint64_t>>(word, divisor);
    case NUMBER_FLOAT16:
        return divide_as<real<float16>>(word, divisor);
    case NUMBER_BFLOAT16:
        return divide_as<real<bfloat16>>(word, divisor);
    case NUMBER_FLOAT32:
        return divide_as<real<float32>>(word, divisor);
    default:
        return divide_as<real<float64>>(word, divisor);
    }
}

DEVICE void divide(unsigned number, batch &value, unsigned divisor)
{
#pragma unroll 1
    for (int i = 0; i < VECTORS_PER_THREAD; i++) {
        ulonglong2 halves = same_bits<ulonglong2>(value.vectors[0]);
#pragma unroll 1
        for (int half = 0; half < 2; half++)
            halves = {halves.y, divide_word(number, halves.x, divisor)};
        shift_in(value, same_bits<uint4>(halves));
    }
}
