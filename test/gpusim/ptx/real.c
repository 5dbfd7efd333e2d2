/* Floating-point instructions and conversions. Narrow formats are computed in double precision,
 * which has more than twice their digits, so that rounding again gives the right bits. */
#include <math.h>

#include "gpusim/ptx/instruction.h"

static int fraction_bits(struct type narrow)
{
    return narrow.kind == BFLOAT ? 7 : 10;
}

static int exponent_bias(struct type narrow)
{
    return narrow.kind == BFLOAT ? 127 : 15;
}

static double from_16_bits(uint16_t bits, struct type type)
{
    int fraction = fraction_bits(type), bias = exponent_bias(type);
    int exponent = (bits & 0x7fff) >> fraction, digits = bits & ((1 << fraction) - 1);
    double size = exponent == 2 * bias + 1 ? (digits ? NAN : INFINITY)
                                           : ldexp(digits | (exponent > 0) << fraction,
                                                   MAX(exponent, 1) - bias - fraction);
    return bits >> 15 ? -size : size;
}

static uint16_t to_16_bits(double value, struct type type)
{
    int fraction = fraction_bits(type), bias = exponent_bias(type);
    unsigned sign = signbit(value) ? 0x8000 : 0;
    if (fabs(value) >= ldexp(1, bias + 1))
        return sign | (2 * bias + 1) << fraction;
    int exponent = value == 0 ? 1 - bias : MAX(ilogb(value), 1 - bias);
    /* The leading digit adds one to the exponent's field, and so does a carry out of it. */
    unsigned digits = (unsigned)nearbyint(ldexp(fabs(value), fraction - exponent));
    return sign | (((exponent + bias - 1) << fraction) + digits);
}

static double value_of(uint64_t bits, struct type type)
{
    union {
        uint64_t bits;
        double wide;
    } wide = {bits};
    union {
        uint32_t bits;
        float single;
    } single = {(uint32_t)bits};
    return type.bits == 64 ? wide.wide : type.bits == 32 ? single.single : from_16_bits(bits, type);
}

/* As on a GPU, the NaN that comes out has every bit of its fraction set. */
static uint64_t bits_of(double value, struct type type)
{
    if (isnan(value))
        return UINT64_MAX >> (65 - type.bits);
    union {
        double wide;
        uint64_t bits;
    } wide = {value};
    union {
        float single;
        uint32_t bits;
    } single = {(float)value};
    return type.bits == 64 ? wide.bits : type.bits == 32 ? single.bits : to_16_bits(value, type);
}

/* A number wins over a NaN, and -0 is less than +0. */
static double choose(double a, double b, bool least)
{
    if (isnan(a) || isnan(b))
        return isnan(a) ? b : a;
    return (a == b ? signbit(a) != 0 : a < b) == least ? a : b;
}

static double calculate(const struct instruction *instruction, double a, double b, double c)
{
    switch (instruction->opcode) {
    case OP_ADD:
        return a + b;
    case OP_SUB:
        return a - b;
    case OP_MUL:
        return a * b;
    case OP_DIV:
        return a / b;
    case OP_FMA:
        return instruction->type.bits == 32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
    case OP_SQRT:
        return sqrt(a);
    case OP_NEG:
        return -a;
    case OP_ABS:
        return fabs(a);
    default:
        return choose(a, b, instruction->opcode == OP_MIN);
    }
}

uint64_t real_compute(const struct instruction *instruction, uint64_t a, uint64_t b, uint64_t c)
{
    struct type type = instruction->type;
    double x = value_of(a, type), y = value_of(b, type);
    if (instruction->opcode != OP_SETP)
        return bits_of(calculate(instruction, x, y, value_of(c, type)), type);
    enum relation relation = x < y ? LESS : x == y ? EQUAL : x > y ? GREATER : UNORDERED;
    return (instruction->mode & relation) != 0;
}

static uint64_t saturate(double value, struct type type)
{
    bool is_signed = type.kind == SIGNED;
    double limit = ldexp(1, type.bits - is_signed);
    if (isnan(value))
        return 0;
    if (value >= limit)
        return UINT64_MAX >> (64 - type.bits + is_signed);
    if (value < 0)
        return is_signed ? (uint64_t)(int64_t)MAX(value, -limit) : 0;
    return (uint64_t)value;
}

uint64_t real_convert(const struct instruction *instruction, uint64_t value)
{
    static double (*const to_integer[])(double) = {[TO_NEAREST_INTEGER] = nearbyint,
                                                   [TO_ZERO] = trunc,
                                                   [TO_FLOOR] = floor,
                                                   [TO_CEILING] = ceil};
    struct type to = instruction->type, from = instruction->source_type;
    if (from.kind < FLOAT) {
        /* A long double holds any integer, so that there is one rounding. */
        value = extend(value, from);
        long double exact = from.kind == SIGNED ? (long double)(int64_t)value : (long double)value;
        return bits_of(to.bits == 32 ? (float)exact : (double)exact, to);
    }
    double number = value_of(value, from);
    if (instruction->mode != ROUND_NEAREST)
        number = to_integer[instruction->mode](number);
    return to.kind < FLOAT ? saturate(number, to) : bits_of(number, to);
}
