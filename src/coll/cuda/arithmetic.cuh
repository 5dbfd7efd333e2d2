/* The operators on vectors of 16 bytes. They give the bits that datatype/op.h promises, so they
 * commute exactly, and the order of two operands does not matter. */
#pragma once

#include <string.h>
#include <type_traits>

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
    static constexpr bool is_signed_integer = std::is_signed_v<Signed>;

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

/* A float has more than twice the digits of any narrower format, so to compute in it and round
 * again gives the correctly rounded result. */
template <typename Format> struct real {
    using bits = typename Format::bits;
    static constexpr bool is_signed_integer = false;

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

/* In software, as sm_80 has no such conversions. Finite numbers saturate at `largest`. */
template <int fraction, uint8_t largest, uint8_t quiet_nan> struct float8 {
    using bits = uint8_t;
    static constexpr bits nan = quiet_nan;
    static constexpr int bias = (1 << (6 - fraction)) - 1, dropped = 23 - fraction;
    static constexpr bool has_infinity = largest + 1 != nan;

    DEVICE float value(bits number)
    {
        if (has_infinity) /* it is the upper half of a binary16 */
            return float16::value(number << 8);
        float scaled = float16::value((number & 0x80) << 8 | (number & 0x7f) << (10 - fraction));
        return (number & 0x7f) == nan ? same_bits<float>(0x7fc00000) : scaled * (1 << (15 - bias));
    }
    DEVICE bits round(float number)
    {
        /* Its last place is worth the least subnormal, so an addition does the rounding. */
        constexpr float rounder = 1 << (24 - bias - fraction);
        uint32_t whole = same_bits<uint32_t>(number), size = whole & 0x7fffffff;
        uint32_t subnormal = same_bits<uint32_t>(same_bits<float>(size) + rounder) & 0xff;
        uint32_t normal = size - ((127 - bias) << 23);
        normal = (normal + (1 << (dropped - 1)) - 1 + (normal >> dropped & 1)) >> dropped;
        uint32_t most = largest + (has_infinity && size == 0x7f800000);
        return (size < (128 - bias) << 23 ? subnormal : min(normal, most)) | (whole >> 24 & 0x80);
    }
};

using float8_e4m3 = float8<3, 0x7e, 0x7f>;
using float8_e5m2 = float8<2, 0x7b, 0x7e>;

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

template <typename Number, kernel_operator operation, typename Packed>
DEVICE Packed apply(Packed left, Packed right)
{
    struct elements {
        typename Number::bits at[sizeof(Packed) / sizeof(typename Number::bits)];
    };
    elements a = same_bits<elements>(left), b = same_bits<elements>(right);
#pragma unroll
    for (unsigned i = 0; i < sizeof a.at / sizeof a.at[0]; i++)
        a.at[i] = Number::template apply<operation>(a.at[i], b.at[i]);
    return same_bits<Packed>(a);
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
    constexpr size_t width = sizeof(typename Number::bits);
    if constexpr (width > 2 || (width == 2 && operation == OPERATOR_SUM)) {
#pragma unroll
        for (int i = 0; i < VECTORS_PER_THREAD; i++)
            value.vectors[i] = apply<Number, operation>(value.vectors[i], operand.vectors[i]);
    } else {
        /* Unrolled, narrow numbers would not fit the registers; indexed, they would be in memory.
         */
        batch rest = operand;
#pragma unroll 1
        for (int i = 0; i < VECTORS_PER_THREAD; i++) {
            uint4 a = value.vectors[0], b = rest.vectors[0];
#pragma unroll 1
            for (int word = 0; word < 4; word++) {
                a = {a.y, a.z, a.w, apply<Number, operation>(a.x, b.x)};
                b = {b.y, b.z, b.w};
            }
            shift_in(value, a);
            shift_in(rest, {});
        }
    }
}

/* Signed integers come here only to be ordered. */
template <typename Number>
DEVICE void reduce_as(unsigned operation, batch &value, const batch &operand)
{
    if (operation == OPERATOR_SUM && !Number::is_signed_integer)
        reduce_with<Number, OPERATOR_SUM>(value, operand);
    else if (operation == OPERATOR_PRODUCT && !Number::is_signed_integer)
        reduce_with<Number, OPERATOR_PRODUCT>(value, operand);
    else if (operation == OPERATOR_MIN)
        reduce_with<Number, OPERATOR_MIN>(value, operand);
    else
        reduce_with<Number, OPERATOR_MAX>(value, operand);
}

/* Calls `action` with a value of the number's kind. All threads branch alike, once for a whole
 * batch. So one kernel serves every type and operator, and the code that moves data exists once.
 * Unless `signs` matter, a signed integer passes for an unsigned one. */
template <typename Action> DEVICE void with_kind(unsigned number, bool signs, Action action)
{
    switch (number < NUMBER_UINT64 && !signs ? number | 1 : number) {
    case NUMBER_INT8:
        return action(integer<int8_t, uint8_t>());
    case NUMBER_UINT8:
        return action(integer<uint8_t, uint8_t>());
    case NUMBER_INT16:
        return action(integer<int16_t, uint16_t>());
    case NUMBER_UINT16:
        return action(integer<uint16_t, uint16_t>());
    case NUMBER_INT32:
        return action(integer<int32_t, uint32_t>());
    case NUMBER_UINT32:
        return action(integer<uint32_t, uint32_t>());
    case NUMBER_INT64:
        return action(integer<int64_t, uint64_t>());
    case NUMBER_UINT64:
        return action(integer<uint64_t, uint64_t>());
    case NUMBER_FLOAT8_E4M3:
        return action(real<float8_e4m3>());
    case NUMBER_FLOAT8_E5M2:
        return action(real<float8_e5m2>());
    case NUMBER_FLOAT16:
        return action(real<float16>());
    case NUMBER_BFLOAT16:
        return action(real<bfloat16>());
    case NUMBER_FLOAT32:
        return action(real<float32>());
    default:
        return action(real<float64>());
    }
}

DEVICE void reduce(unsigned number, unsigned operation, batch &value, const batch &operand)
{
    with_kind(number, operation >= OPERATOR_MIN,
              [&](auto kind) { reduce_as<decltype(kind)>(operation, value, operand); });
}

/* Replaces each element by `change(kind, element)`, one at a time, as a division takes many
 * instructions and registers. */
template <typename Change> DEVICE void change_each(unsigned number, batch &value, Change change)
{
#pragma unroll 1
    for (int i = 0; i < VECTORS_PER_THREAD; i++) {
        ulonglong2 halves = same_bits<ulonglong2>(value.vectors[0]);
#pragma unroll 1
        for (int half = 0; half < 2; half++) {
            uint64_t result = 0;
            with_kind(number, true, [&](auto kind) {
                using bits = typename decltype(kind)::bits;
#pragma unroll 1
                for (unsigned at = 0; at < 64; at += 8 * sizeof(bits))
                    result |= (uint64_t)change(kind, (bits)(halves.x >> at)) << at;
            });
            halves = {halves.y, result};
        }
        shift_in(value, same_bits<uint4>(halves));
    }
}

DEVICE void divide(unsigned number, batch &value, unsigned divisor)
{
    change_each(number, value, [=](auto kind, auto sum) { return kind.divide(sum, divisor); });
}

DEVICE void scale(unsigned number, batch &value, uint64_t factor)
{
    change_each(number, value, [=](auto kind, auto element) {
        return kind.template apply<OPERATOR_PRODUCT>(element, factor);
    });
}
