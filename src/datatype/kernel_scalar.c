/* The kernels one number at a time: for the tails of arrays, and for what has no vector form. */
#include <math.h>

#define TARGET
#include "datatype/kernel_template.h"

KERNEL(sum_u128, uint128, a + b)
KERNEL(prod_u128, uint128, (a * b))
KERNEL(min_i128, int128, MIN(a, b))
KERNEL(max_i128, int128, MAX(a, b))
KERNEL(band_u128, uint128, (a & b))
KERNEL(bor_u128, uint128, a | b)
KERNEL(bxor_u128, uint128, a ^ b)
KERNEL(land_u128, uint128, (a && b))
KERNEL(lor_u128, uint128, a || b)
KERNEL(lxor_u128, uint128, !a != !b)

/* For each kind of real number: its bytes, the type to compute in, and a load and a store. The
 * store settles a NaN and clears any padding. */
#define REAL_ACCESS(name, type, value_bytes)               \
    enum { name##_bytes = sizeof(type) };                  \
    typedef type name##_value;                             \
    static type load_##name(const char *from)              \
    {                                                      \
        type value;                                        \
        memcpy(&value, from, sizeof value);                \
        return value;                                      \
    }                                                      \
    static void store_##name(char *to, type value)         \
    {                                                      \
        type settled = value == value ? value : (type)NAN; \
        memset(to, 0, sizeof value);                       \
        memcpy(to, &settled, value_bytes);                 \
    }

REAL_ACCESS(binary32, float, sizeof(float))
REAL_ACCESS(binary64, double, sizeof(double))
REAL_ACCESS(extended, long double, LONG_DOUBLE_BYTES)
REAL_ACCESS(binary128, float128, sizeof(float128))

#define NARROW_ACCESS(name, format, type)                      \
    enum { name##_bytes = sizeof(type) };                      \
    typedef float name##_value;                                \
    static float load_##name(const char *from)                 \
    {                                                          \
        type bits;                                             \
        memcpy(&bits, from, sizeof bits);                      \
        return widen_##format(bits)[0];                        \
    }                                                          \
    static void store_##name(char *to, float value)            \
    {                                                          \
        type bits = narrow_##format(settle_f32((f32){value})); \
        memcpy(to, &bits, sizeof bits);                        \
    }

NARROW_ACCESS(e4m3, e4m3, quarters)
NARROW_ACCESS(e5m2, e5m2, quarters)
NARROW_ACCESS(binary16, float16, halves)
NARROW_ACCESS(bfloat16, bfloat16, halves)

#define WIDE_KERNEL(op, name, result)                                                     \
    static void op##_##name(char *out, const char *left, const char *right, size_t bytes) \
    {                                                                                     \
        for (size_t at = 0; at < bytes; at += name##_bytes) {                             \
            name##_value a = load_##name(left + at), b = load_##name(right + at);         \
            store_##name(out + at, result);                                               \
        }                                                                                 \
    }

#define NEGATIVE(x) signbit((double)(x))
#define WIDE_KERNELS(name)                                                     \
    WIDE_KERNEL(sum, name, a + b)                                              \
    WIDE_KERNEL(prod, name, (a * b))                                           \
    WIDE_KERNEL(min, name, a != a || a < b || (a == b && NEGATIVE(a)) ? a : b) \
    WIDE_KERNEL(max, name, a != a || a > b || (a == b && NEGATIVE(b)) ? a : b)

WIDE_KERNELS(extended)
WIDE_KERNELS(binary128)

/* The textbook's product, as in Fortran: it does not recover an infinity from NaNs. */
#define COMPLEX_PRODUCT(name)                                                                     \
    static void complex_prod_##name(char *out, const char *left, const char *right, size_t bytes) \
    {                                                                                             \
        for (size_t at = 0; at < bytes; at += 2 * name##_bytes) {                                 \
            name##_value a = load_##name(left + at), b = load_##name(left + at + name##_bytes);   \
            name##_value c = load_##name(right + at), d = load_##name(right + at + name##_bytes); \
            store_##name(out + at, (a * c) - (b * d));                                            \
            store_##name(out + at + name##_bytes, (a * d) + (b * c));                             \
        }                                                                                         \
    }

COMPLEX_PRODUCT(binary16)
COMPLEX_PRODUCT(binary32)
COMPLEX_PRODUCT(binary64)
COMPLEX_PRODUCT(extended)
COMPLEX_PRODUCT(binary128)

const struct kernel_set kernels_scalar = {
    "scalar",
    1,
    {
        VECTOR_KERNELS,
        [ELEMENT_INT128] = INTEGER_ROW(u128, i128),
        [ELEMENT_LONG_DOUBLE] = REAL_ROW(extended),
        [ELEMENT_FLOAT128] = REAL_ROW(binary128),
        [ELEMENT_COMPLEX_FLOAT16][OP_PROD] = complex_prod_binary16,
        [ELEMENT_COMPLEX_FLOAT32][OP_PROD] = complex_prod_binary32,
        [ELEMENT_COMPLEX_FLOAT64][OP_PROD] = complex_prod_binary64,
        [ELEMENT_COMPLEX_LONG_DOUBLE] = {sum_extended, complex_prod_extended},
        [ELEMENT_COMPLEX_FLOAT128] = {sum_binary128, complex_prod_binary128},
    },
};

/* Positive if the number at `left` wins, and 0 for a tie. A NaN beats any number. */
typedef int contest(const char *left, const char *right, bool greater_wins);

#define CONTEST(name, type, value_of)                                                        \
    static inline int contest_##name(const char *left, const char *right, bool greater_wins) \
    {                                                                                        \
        type stored_left, stored_right;                                                      \
        memcpy(&stored_left, left, sizeof(type));                                            \
        memcpy(&stored_right, right, sizeof(type));                                          \
        __auto_type a = value_of(stored_left);                                               \
        __auto_type b = value_of(stored_right);                                              \
        if (a < b || a > b)                                                                  \
            return (a > b) == greater_wins ? 1 : -1;                                         \
        return a == b ? 0 : !!isnan((double)a) - !!isnan((double)b);                         \
    }

#define ITSELF(value) value
#define E4M3_VALUE(bits) widen_e4m3(bits)[0]
#define E5M2_VALUE(bits) widen_e5m2(bits)[0]
#define FLOAT16_VALUE(bits) widen_float16(bits)[0]
#define BFLOAT16_VALUE(bits) widen_bfloat16(bits)[0]

CONTEST(int8, int8_t, ITSELF)
CONTEST(uint8, uint8_t, ITSELF)
CONTEST(int16, int16_t, ITSELF)
CONTEST(uint16, uint16_t, ITSELF)
CONTEST(int32, int32_t, ITSELF)
CONTEST(uint32, uint32_t, ITSELF)
CONTEST(int64, int64_t, ITSELF)
CONTEST(uint64, uint64_t, ITSELF)
CONTEST(int128, int128, ITSELF)
CONTEST(e4m3, quarters, E4M3_VALUE)
CONTEST(e5m2, quarters, E5M2_VALUE)
CONTEST(float16, halves, FLOAT16_VALUE)
CONTEST(bfloat16, halves, BFLOAT16_VALUE)
CONTEST(float32, float, ITSELF)
CONTEST(float64, double, ITSELF)
CONTEST(long_double, long double, ITSELF)
CONTEST(float128, float128, ITSELF)

static contest *const contests[ELEMENT_KINDS] = {
    [ELEMENT_INT8] = contest_int8,         [ELEMENT_UINT8] = contest_uint8,
    [ELEMENT_INT16] = contest_int16,       [ELEMENT_UINT16] = contest_uint16,
    [ELEMENT_INT32] = contest_int32,       [ELEMENT_UINT32] = contest_uint32,
    [ELEMENT_INT64] = contest_int64,       [ELEMENT_UINT64] = contest_uint64,
    [ELEMENT_INT128] = contest_int128,     [ELEMENT_FLOAT16] = contest_float16,
    [ELEMENT_BFLOAT16] = contest_bfloat16, [ELEMENT_FLOAT32] = contest_float32,
    [ELEMENT_FLOAT64] = contest_float64,   [ELEMENT_LONG_DOUBLE] = contest_long_double,
    [ELEMENT_FLOAT128] = contest_float128, [ELEMENT_FLOAT8_E4M3] = contest_e4m3,
    [ELEMENT_FLOAT8_E5M2] = contest_e5m2,
};

HELPER void locate(bool greater_wins, struct pairs pairs, contest *values, contest *indices,
                   char *out, const char *left, const char *right)
{
    for (int64_t i = 0; i < pairs.count; i++) {
        const char *a = left + i * pairs.stride, *b = right + i * pairs.stride;
        int outcome = values(a, b, greater_wins);
        if (outcome == 0)
            outcome = indices(a + pairs.index_at, b + pairs.index_at, false);
        const char *winner = outcome >= 0 ? a : b;
        char *to = out + i * pairs.stride;
        memmove(to, winner, pairs.value_bytes);
        memmove(to + pairs.index_at, winner + pairs.index_at, pairs.index_bytes);
    }
}

/* Gives the compiler the common pairs as constants. */
HELPER void locate_by_int(bool greater_wins, struct pairs pairs, contest *values,
                          int64_t value_bytes, char *out, const char *left, const char *right)
{
    pairs.value_bytes = value_bytes;
    pairs.index_bytes = sizeof(int32_t);
    locate(greater_wins, pairs, values, contest_int32, out, left, right);
}

void kernel_locate(enum op_kind op, const struct pairs *pairs, char *out, const char *left,
                   const char *right)
{
    bool greater = op == OP_MAXLOC;
    switch (pairs->index == ELEMENT_INT32 ? pairs->value : ELEMENT_NONE) {
    case ELEMENT_INT32:
        locate_by_int(greater, *pairs, contest_int32, sizeof(int32_t), out, left, right);
        break;
    case ELEMENT_FLOAT32:
        locate_by_int(greater, *pairs, contest_float32, sizeof(float), out, left, right);
        break;
    case ELEMENT_FLOAT64:
        locate_by_int(greater, *pairs, contest_float64, sizeof(double), out, left, right);
        break;
    default:
        locate(greater, *pairs, contests[pairs->value], contests[pairs->index], out, left, right);
    }
}

#define DIVIDE_INTEGERS(element, type)                        \
    case ELEMENT_##element:                                   \
        for (size_t at = 0; at < bytes; at += sizeof(type)) { \
            type number;                                      \
            memcpy(&number, numbers + at, sizeof number);     \
            number = (type)(number / divisor);                \
            memcpy(numbers + at, &number, sizeof number);     \
        }                                                     \
        return

#define DIVIDE_REALS(element, name)                                          \
    case ELEMENT_##element:                                                  \
        for (size_t at = 0; at < bytes; at += name##_bytes)                  \
            store_##name(numbers + at, load_##name(numbers + at) / divisor); \
        return

void kernel_divide(enum element element, char *numbers, size_t bytes, int divisor)
{
    switch (element) {
        DIVIDE_INTEGERS(INT8, int8_t);
        DIVIDE_INTEGERS(UINT8, uint8_t);
        DIVIDE_INTEGERS(INT16, int16_t);
        DIVIDE_INTEGERS(UINT16, uint16_t);
        DIVIDE_INTEGERS(INT32, int32_t);
        DIVIDE_INTEGERS(UINT32, uint32_t);
        DIVIDE_INTEGERS(INT64, int64_t);
        DIVIDE_INTEGERS(UINT64, uint64_t);
        DIVIDE_INTEGERS(INT128, int128);
        DIVIDE_REALS(FLOAT8_E4M3, e4m3);
        DIVIDE_REALS(FLOAT8_E5M2, e5m2);
        DIVIDE_REALS(FLOAT16, binary16);
        DIVIDE_REALS(BFLOAT16, bfloat16);
        DIVIDE_REALS(FLOAT32, binary32);
        DIVIDE_REALS(FLOAT64, binary64);
        DIVIDE_REALS(LONG_DOUBLE, extended);
        DIVIDE_REALS(FLOAT128, binary128);
    default:
        die("element %d cannot be divided", element);
    }
}
