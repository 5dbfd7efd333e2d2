/* Every operator, on every predefined type and instruction set, against a model that works on one
 * number at a time in the widest type there is. */
#include <limits.h>
#include <math.h>
#include <string.h>

#include "datatype/buffer.h"
#include "datatype/construct.h"
#include "datatype/kernel.h"
#include "support/random.h"
#include "support/unit.h"

static uint64_t seed;

static int64_t pick(int64_t low, int64_t high)
{
    return random_between(&seed, low, high);
}

static bool is_unsigned(enum element element)
{
    return element == ELEMENT_UINT8 || element == ELEMENT_UINT16 || element == ELEMENT_UINT32 ||
           element == ELEMENT_UINT64;
}

static int128 load_integer(const struct datatype *type, const char *from)
{
    int128 value = !is_unsigned(type->element) && (from[type->size - 1] & 0x80) ? -1 : 0;
    memcpy(&value, from, type->size);
    return value;
}

static uint128 combine_integers(enum op_kind op, int128 a, int128 b)
{
    const uint128 results[] = {
        [OP_SUM] = (uint128)a + b, [OP_PROD] = (uint128)a * b,
        [OP_MIN] = a < b ? a : b,  [OP_MAX] = a > b ? a : b,
        [OP_BAND] = a & b,         [OP_BOR] = a | b,
        [OP_BXOR] = a ^ b,         [OP_LAND] = a && b,
        [OP_LOR] = a || b,         [OP_LXOR] = (a != 0) != (b != 0),
    };
    return results[op];
}

/* A 16-bit format with this many bits of fraction. */
static double decode_half(int digits, unsigned bits)
{
    int top = (1 << (15 - digits)) - 1, exponent = (int)(bits >> digits) & top;
    int fraction = (int)bits & ((1 << digits) - 1);
    double size = exponent == top ? (fraction ? NAN : INFINITY)
                                  : ldexp(fraction + (exponent ? 1 << digits : 0),
                                          MAX(exponent, 1) - top / 2 - digits);
    return bits & 0x8000 ? -size : size;
}

/* Searches the ordered list of all numbers for the nearest. */
static uint16_t encode_half(int digits, double value)
{
    unsigned infinity = 0x7fff >> digits << digits, low = 0, high = infinity;
    if (isnan(value))
        return infinity | 1 << (digits - 1);
    while (high - low > 1) {
        unsigned middle = (low + high) / 2;
        *(decode_half(digits, middle) <= fabs(value) ? &low : &high) = middle;
    }
    double below = decode_half(digits, low);
    double step =
        high < infinity ? decode_half(digits, high) - below : below - decode_half(digits, low - 1);
    bool up = fabs(value) > below + step / 2 || (fabs(value) == below + step / 2 && low % 2);
    return (low + up) | (signbit(value) ? 0x8000 : 0);
}

/* An 8-bit format with this many bits of fraction. With 3, only the last pattern is special. */
static double decode_quarter(int digits, unsigned bits)
{
    if (digits == 2)
        return decode_half(10, bits << 8);
    int exponent = (int)(bits >> 3) & 15;
    double size = ldexp((bits & 7) + (exponent ? 8 : 0), MAX(exponent, 1) - 7 - 3);
    return (bits & 0x7f) == 0x7f ? NAN : bits & 0x80 ? -size : size;
}

static uint8_t encode_quarter(int digits, double value)
{
    if (isnan(value))
        return digits == 2 ? 0x7e : 0x7f;
    unsigned best = 0;
    for (unsigned bits = 1; bits < 0x80; bits++) {
        double number = decode_quarter(digits, bits);
        double middle = (number + decode_quarter(digits, bits - 1)) / 2;
        if (fabs(value) > middle || (fabs(value) == middle && bits % 2 == 0))
            best = bits;
    }
    return best | (signbit(value) ? 0x80 : 0);
}

union real {
    uint8_t quarter;
    uint16_t half;
    float f32;
    double f64;
    long double extended;
    float128 f128;
};

static size_t real_bytes(enum element element)
{
    return element <= ELEMENT_FLOAT8_E5M2 ? 1
           : element <= ELEMENT_BFLOAT16  ? 2
           : element == ELEMENT_FLOAT32   ? 4
           : element == ELEMENT_FLOAT64   ? 8
                                          : 16;
}

static float128 load_real(enum element element, const char *from)
{
    union real real;
    memcpy(&real, from, real_bytes(element));
    switch (element) {
    case ELEMENT_FLOAT8_E4M3:
    case ELEMENT_FLOAT8_E5M2:
        return decode_quarter(element == ELEMENT_FLOAT8_E4M3 ? 3 : 2, real.quarter);
    case ELEMENT_FLOAT16:
        return decode_half(10, real.half);
    case ELEMENT_BFLOAT16:
        return decode_half(7, real.half);
    case ELEMENT_FLOAT32:
        return real.f32;
    case ELEMENT_FLOAT64:
        return real.f64;
    case ELEMENT_LONG_DOUBLE:
        return real.extended;
    default:
        return real.f128;
    }
}

static void store_real(enum element element, char *to, float128 value)
{
    union real real;
    if (value != value)
        value = NAN;
    switch (element) {
    case ELEMENT_FLOAT8_E4M3:
    case ELEMENT_FLOAT8_E5M2:
        real.quarter = encode_quarter(element == ELEMENT_FLOAT8_E4M3 ? 3 : 2, (double)value);
        break;
    case ELEMENT_FLOAT16:
        real.half = encode_half(10, (double)value);
        break;
    case ELEMENT_BFLOAT16:
        real.half = encode_half(7, (double)value);
        break;
    case ELEMENT_FLOAT32:
        real.f32 = (float)value;
        break;
    case ELEMENT_FLOAT64:
        real.f64 = (double)value;
        break;
    case ELEMENT_LONG_DOUBLE:
        real.extended = (long double)value;
        break;
    default:
        real.f128 = value;
    }
    memset(to, 0, real_bytes(element));
    memcpy(to, &real, element == ELEMENT_LONG_DOUBLE ? LONG_DOUBLE_BYTES : real_bytes(element));
}

/* Rounded to `element`. A long double has too many digits to be rounded twice. */
static float128 combine_reals(enum element element, enum op_kind op, float128 a, float128 b)
{
    if (a != a || b != b)
        return NAN;
    if (op == OP_MIN || op == OP_MAX)
        return (a == b ? 1 / a < 1 / b : a < b) == (op == OP_MIN) ? a : b;
    if (element == ELEMENT_LONG_DOUBLE)
        return op == OP_SUM ? (long double)a + (long double)b : (long double)a * (long double)b;
    char rounded[sizeof(union real)];
    store_real(element, rounded, op == OP_SUM ? a + b : a * b);
    return load_real(element, rounded);
}

static enum element real_part(enum element element)
{
    switch (element) {
    case ELEMENT_COMPLEX_FLOAT16:
        return ELEMENT_FLOAT16;
    case ELEMENT_COMPLEX_FLOAT32:
        return ELEMENT_FLOAT32;
    case ELEMENT_COMPLEX_FLOAT64:
        return ELEMENT_FLOAT64;
    case ELEMENT_COMPLEX_LONG_DOUBLE:
        return ELEMENT_LONG_DOUBLE;
    case ELEMENT_COMPLEX_FLOAT128:
        return ELEMENT_FLOAT128;
    default:
        return element;
    }
}

static void model_complex_product(enum element part, char *out, const char *left, const char *right)
{
    size_t bytes = real_bytes(part);
    enum element working = part == ELEMENT_FLOAT16 ? ELEMENT_FLOAT32 : part;
    float128 a = load_real(part, left), b = load_real(part, left + bytes);
    float128 c = load_real(part, right), d = load_real(part, right + bytes);
    float128 ac = combine_reals(working, OP_PROD, a, c), bd = combine_reals(working, OP_PROD, b, d);
    float128 ad = combine_reals(working, OP_PROD, a, d), bc = combine_reals(working, OP_PROD, b, c);
    store_real(part, out, combine_reals(working, OP_SUM, ac, -bd));
    store_real(part, out + bytes, combine_reals(working, OP_SUM, ad, bc));
}

static void model(enum op_kind op, const struct datatype *type, char *out, const char *left,
                  const char *right)
{
    enum element part = real_part(type->element);
    if (type->family == FAMILY_COMPLEX && op == OP_PROD) {
        model_complex_product(part, out, left, right);
    } else if (type->family == FAMILY_COMPLEX || type->family == FAMILY_REAL) {
        for (int64_t at = 0; at < type->size; at += real_bytes(part))
            store_real(
                part, out + at,
                combine_reals(part, op, load_real(part, left + at), load_real(part, right + at)));
    } else {
        uint128 result = combine_integers(op, load_integer(type, left), load_integer(type, right));
        memcpy(out, &result, type->size);
    }
}

/* Random bits, with many zeroes, extremes and near neighbours among them. */
static void fill(const struct datatype *type, char *to, int64_t count)
{
    static const double specials[] = {0.0, -0.0,    INFINITY, -INFINITY, NAN,      1,
                                      -1,  0x1p-24, 65504,    0x1p-149,  0x1p-1074};
    bool real = type->family == FAMILY_REAL || type->family == FAMILY_COMPLEX;
    enum element part = real_part(type->element);
    int64_t step = real ? (int64_t)real_bytes(part) : type->size;
    for (char *at = to; at < to + count * type->size; at += step) {
        int64_t choice = pick(0, 3);
        for (int64_t i = 0; i < step; i++)
            at[i] = (char)(choice == 0 ? 0 : random_next(&seed));
        if (!real && choice == 0)
            at[pick(0, step - 1)] = (char)(0x80 * pick(0, 1));
        else if (real && choice == 0)
            store_real(part, at, specials[pick(0, COUNT_OF(specials) - 1)]);
        else if (real &&
                 (choice == 1 || part == ELEMENT_LONG_DOUBLE)) /* not all its bits are numbers */
            store_real(part, at, (float128)pick(-30000, 30000) / 997);
    }
}

enum { NUMBERS = 300, ROOM = NUMBERS * 32 + 64 };

static void check_kernels(enum op_kind op, const struct datatype *type)
{
    static char left[ROOM], right[ROOM], expected[ROOM], memory[3][ROOM + 64];
    fill(type, left, NUMBERS);
    fill(type, right, NUMBERS);
    for (int64_t at = 0; at < NUMBERS * type->size; at += type->size)
        model(op, type, expected + at, left + at, right + at);

    const struct kernel_set *sets[MAX_KERNEL_SETS];
    for (int set = kernel_sets(sets); set >= 0; set--) {
        for (int target = 0; target < 3; target++) {
            int64_t count = target ? pick(0, NUMBERS) : NUMBERS, bytes = count * type->size;
            char *places[] = {memory[0] + pick(0, 63), memory[1] + pick(0, 63),
                              memory[2] + pick(0, 63)};
            char *out = places[target];
            bool exchange = pick(0, 1);
            memcpy(places[1], exchange ? right : left, bytes);
            memcpy(places[2], exchange ? left : right, bytes);
            out[bytes] = 'x';
            if (set == 0)
                op_reduce(&predefined_ops[op], (struct datatype *)type, out, places[1], places[2],
                          count);
            else
                kernel_run(sets[set - 1], op, type->element, out, places[1], places[2], bytes);
            ck_assert_msg(!memcmp(out, expected, bytes) && out[bytes] == 'x', "%s on %s, by %s",
                          predefined_ops[op].name, type->name,
                          set ? sets[set - 1]->name : "op_reduce");
        }
    }
}

UNIT_TEST(every_operator_type_and_instruction_set_gives_the_models_bits)
{
    seed = random_seed();
    int checked = 0;
    for (int type = 0; type < PREDEFINED_DATATYPES; type++) {
        for (int op = 0; op < OP_MINLOC; op++) {
            if (op_check(&predefined_ops[op], &predefined_datatypes[type]) == OK) {
                check_kernels(op, &predefined_datatypes[type]);
                checked++;
            }
        }
    }
    /* Integers, reals, complex numbers, logicals, and MPI_BYTE. */
    ck_assert_int_eq(checked, 28 * 10 + 13 * 4 + 12 * 2 + 8 * 3 + 3);
}

UNIT_TEST(every_half_precision_number_rounds_to_nearest_even)
{
    enum { ALL = 1 << 16 };
    static uint16_t left[ALL], right[ALL], out[ALL], expected[ALL];
    const struct kernel_set *sets[MAX_KERNEL_SETS];
    seed = random_seed();
    for (int i = 0; i < ALL; i++) {
        left[i] = i;
        right[i] = pick(0, 1) ? pick(0, ALL - 1) : i + pick(-3000, 3000);
    }
    for (int round = 0; round < 4; round++) {
        const struct datatype *type =
            &predefined_datatypes[round % 2 ? TYPE_BFLOAT16 : TYPE_C_FLOAT16];
        enum op_kind op = round / 2 ? OP_PROD : OP_SUM;
        for (int i = 0; i < ALL; i++)
            model(op, type, (char *)&expected[i], (char *)&left[i], (char *)&right[i]);
        for (int set = kernel_sets(sets) - 1; set >= 0; set--) {
            kernel_run(sets[set], op, type->element, (char *)out, (char *)left, (char *)right,
                       sizeof out);
            ck_assert_msg(!memcmp(out, expected, sizeof out), "%s on %s, by %s",
                          predefined_ops[op].name, type->name, sets[set]->name);
        }
    }
}

UNIT_TEST(every_pair_of_8_bit_reals_rounds_to_nearest_even_or_saturates)
{
    enum { ALL = 1 << 16 };
    static char left[ALL], right[ALL], out[ALL];
    for (int i = 0; i < ALL; i++) {
        left[i] = (char)i;
        right[i] = (char)(i >> 8);
    }
    for (int round = 0; round < 4; round++) {
        struct datatype *type = &predefined_datatypes[TYPE_FLOAT8_E4M3 + round % 2];
        enum op_kind op = round / 2 ? OP_PROD : OP_SUM;
        op_reduce(&predefined_ops[op], type, out, left, right, ALL);
        for (int i = 0; i < ALL; i++) {
            double a = decode_quarter(3 - round % 2, i & 0xff);
            double b = decode_quarter(3 - round % 2, i >> 8);
            if (i >> 8 <= (i & 0xff) &&
                (uint8_t)out[i] != encode_quarter(3 - round % 2, op == OP_SUM ? a + b : a * b))
                ck_abort_msg("%s of %g and %g as %s", predefined_ops[op].name, a, b, type->name);
        }
    }
}

UNIT_TEST(a_scaled_sum_multiplies_every_number_by_its_factor)
{
    enum { COUNT = 5000 };
    static float numbers[COUNT];
    for (int i = 0; i < COUNT; i++)
        numbers[i] = (float)i;
    struct op *op = op_new_scaled_sum(datatype_float, &(float){0.25F}, false);
    struct buffer buffer = {(char *)numbers, COUNT - 1, datatype_float, MEMORY_HOST};
    op_scale(op, &buffer);
    op_scale(op_sum, &buffer);
    for (int i = 0; i < COUNT; i++)
        ck_assert(numbers[i] == (float)i * (i < COUNT - 1 ? 0.25F : 1));
    op_release(op);
}

static void store_number(const struct datatype *type, char *to, int value)
{
    if (type->family == FAMILY_REAL)
        store_real(type->element, to, value);
    else
        memcpy(to, &(int128){value}, type->size);
}

/* The padding, too, must be as it was. */
static void check_locating(enum op_kind op, struct datatype *pair)
{
    enum { PAIRS = 50 };
    char sides[2][PAIRS * 32 + 1], expected[PAIRS * 32 + 1];
    const struct datatype *value = pair->parts[0].type,
                          *index = pair->parts[pair->part_count - 1].type;
    int64_t index_at = MAX(value->size, index->size), least = is_unsigned(value->element) ? 0 : -2;
    memset(sides, 'x', sizeof sides);
    memset(expected, 'x', sizeof expected);
    for (int64_t at = 1; at < PAIRS * pair->extent; at += pair->extent) {
        int values[2], indices[2];
        for (int side = 0; side < 2; side++) {
            store_number(value, sides[side] + at, values[side] = (int)pick(least, 2));
            store_number(index, sides[side] + at + index_at, indices[side] = (int)pick(0, 100));
        }
        int best = values[0] == values[1] ? indices[1] < indices[0]
                                          : (values[1] > values[0]) == (op == OP_MAXLOC);
        store_number(value, expected + at, values[best]);
        store_number(index, expected + at + index_at, indices[best]);
    }
    char *out = sides[pick(0, 1)];
    ck_assert(op_check(&predefined_ops[op], pair) == OK);
    op_reduce(&predefined_ops[op], pair, out + 1, sides[0] + 1, sides[1] + 1, PAIRS);
    ck_assert_msg(!memcmp(out, expected, sizeof expected), "%s with %s", value->name, index->name);
}

UNIT_TEST(minloc_and_maxloc_work_on_every_pair)
{
    seed = random_seed();
    for (int op = OP_MINLOC; op <= OP_MAXLOC; op++) {
        for (int i = 0; i < PREDEFINED_DATATYPES; i++) {
            struct datatype *type = &predefined_datatypes[i];
            if (type->family == FAMILY_PAIR)
                check_locating(op, type);
        }
    }
}

UNIT_TEST(a_nan_wins_minloc_and_maxloc_from_either_side)
{
    struct {
        double value;
        int index;
    } left[] = {{NAN, 5}, {1, 2}, {NAN, 9}}, right[] = {{1, 2}, {NAN, 5}, {NAN, 5}}, out[3];
    for (int op = OP_MINLOC; op <= OP_MAXLOC; op++) {
        op_reduce(&predefined_ops[op], &predefined_datatypes[TYPE_DOUBLE_INT], out, left, right, 3);
        for (int i = 0; i < 3; i++)
            ck_assert(isnan(out[i].value) && out[i].index == 5);
    }
}

/* Three ints, of which the middle one is a gap. */
static void subtract(void *in, void *inout, int *count, void *type)
{
    (void)type;
    for (int i = 0; i < 3 * *count; i += i % 3 ? 1 : 2)
        ((int *)inout)[i] = ((int *)in)[i] - ((int *)inout)[i];
}

UNIT_TEST(a_gapped_type_is_reduced_into_either_operand_or_neither)
{
    enum { COUNT = 5000 };
    static int arrays[3][3 * COUNT];
    struct datatype *type;
    ck_assert(datatype_vector((struct block){1, 0, datatype_int}, 2, 8, &type) == OK);
    struct op *user = op_new(subtract, NULL, true);
    for (int round = 0; round < 6; round++) {
        int target = round % 3, wrong = 0;
        for (int i = 0; i < 3 * COUNT; i++) {
            arrays[0][i] = 7 * i;
            arrays[1][i] = 2 * i;
            arrays[2][i] = -i;
        }
        op_reduce(round < 3 ? user : op_sum, type, arrays[target], arrays[0], arrays[1], COUNT);
        for (int array = 0; array < 3; array++) {
            for (int i = 0; i < 3 * COUNT; i++) {
                int factor =
                    array == target && i % 3 != 1 ? (round < 3 ? 5 : 9) : (int[]){7, 2, -1}[array];
                wrong += arrays[array][i] != factor * i;
            }
        }
        ck_assert_int_eq(wrong, 0);
    }
    op_release(user);
    datatype_release(type);
}

static uintptr_t next_address;

static void follow(void *in, void *inout, int *count, void *type)
{
    (void)type;
    ck_assert(*count > 0 && (uintptr_t)inout == next_address && (uintptr_t)in == next_address + 1);
    next_address += *count * sizeof(int);
}

UNIT_TEST(a_function_that_counts_in_ints_is_called_in_pieces)
{
    const int64_t count = 2 * (int64_t)INT_MAX + 5;
    struct op *op = op_new(follow, NULL, false);
    op_reduce(op, datatype_int, NULL, (void *)1, NULL, count);
    ck_assert_uint_eq(next_address, count * sizeof(int));
    op_release(op);
}
