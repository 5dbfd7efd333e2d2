/* Every predefined operator on every type that the standard defines it on, in every reduction. */
#include <mpi-ext.h>
#include <string.h>

#include "arena.h"
#include "support/random.h"

enum family { SIGNED, UNSIGNED, FORTRAN_INTEGER, LOGICAL, BYTE, REAL, COMPLEX, PAIR };

/* How one number is stored. */
enum format { INTEGER, HALF, BRAIN, FLOAT, DOUBLE, QUAD, LONG_DOUBLE };

static const struct type {
    const char *name;
    MPI_Datatype handle;
    enum family family;
    enum format format;
    int bytes;     /* of one number */
    int second_at; /* where the imaginary part or the index lies */
    bool index_like_value;
} types[] = {
#define WHOLE(family, handle, c_type)                             \
    {                                                             \
#handle, handle, family, INTEGER, .bytes = sizeof(c_type) \
    }
#define NUMBER(family, handle, format, bytes)               \
    {                                                       \
#handle, handle, family, format, bytes, bytes, true \
    }
#define WITH_INT(handle, format, c_type)                                                        \
    {                                                                                           \
#handle, handle, PAIR, format, sizeof(c_type), sizeof(c_type) < 4 ? 4 : sizeof(c_type), \
            false                                                                               \
    }
    WHOLE(SIGNED, MPI_SIGNED_CHAR, char),
    WHOLE(SIGNED, MPI_SHORT, short),
    WHOLE(SIGNED, MPI_INT, int),
    WHOLE(SIGNED, MPI_LONG, long),
    WHOLE(SIGNED, MPI_LONG_LONG, long long),
    WHOLE(SIGNED, MPI_INT8_T, int8_t),
    WHOLE(SIGNED, MPI_INT16_T, int16_t),
    WHOLE(SIGNED, MPI_INT32_T, int32_t),
    WHOLE(SIGNED, MPI_INT64_T, int64_t),
    WHOLE(UNSIGNED, MPI_UNSIGNED_CHAR, char),
    WHOLE(UNSIGNED, MPI_UNSIGNED_SHORT, short),
    WHOLE(UNSIGNED, MPI_UNSIGNED, int),
    WHOLE(UNSIGNED, MPI_UNSIGNED_LONG, long),
    WHOLE(UNSIGNED, MPI_UNSIGNED_LONG_LONG, long long),
    WHOLE(UNSIGNED, MPI_UINT8_T, int8_t),
    WHOLE(UNSIGNED, MPI_UINT16_T, int16_t),
    WHOLE(UNSIGNED, MPI_UINT32_T, int32_t),
    WHOLE(UNSIGNED, MPI_UINT64_T, int64_t),
    WHOLE(FORTRAN_INTEGER, MPI_AINT, MPI_Aint),
    WHOLE(FORTRAN_INTEGER, MPI_COUNT, MPI_Count),
    WHOLE(FORTRAN_INTEGER, MPI_OFFSET, MPI_Offset),
    WHOLE(FORTRAN_INTEGER, MPI_INTEGER, int32_t),
    WHOLE(FORTRAN_INTEGER, MPI_INTEGER1, int8_t),
    WHOLE(FORTRAN_INTEGER, MPI_INTEGER2, int16_t),
    WHOLE(FORTRAN_INTEGER, MPI_INTEGER4, int32_t),
    WHOLE(FORTRAN_INTEGER, MPI_INTEGER8, int64_t),
    WHOLE(FORTRAN_INTEGER, MPI_INTEGER16, __int128),
    WHOLE(LOGICAL, MPI_C_BOOL, bool),
    WHOLE(LOGICAL, MPI_CXX_BOOL, bool),
    WHOLE(LOGICAL, MPI_LOGICAL, int32_t),
    WHOLE(LOGICAL, MPI_LOGICAL1, int8_t),
    WHOLE(LOGICAL, MPI_LOGICAL2, int16_t),
    WHOLE(LOGICAL, MPI_LOGICAL4, int32_t),
    WHOLE(LOGICAL, MPI_LOGICAL8, int64_t),
    WHOLE(LOGICAL, MPI_LOGICAL16, __int128),
    WHOLE(BYTE, MPI_BYTE, char),
    NUMBER(REAL, MPIX_C_FLOAT16, HALF, 2),
    NUMBER(REAL, MPIX_BFLOAT16, BRAIN, 2),
    NUMBER(REAL, MPI_FLOAT, FLOAT, 4),
    NUMBER(REAL, MPI_DOUBLE, DOUBLE, 8),
    NUMBER(REAL, MPI_LONG_DOUBLE, LONG_DOUBLE, sizeof(long double)),
    NUMBER(REAL, MPI_REAL, FLOAT, 4),
    NUMBER(REAL, MPI_DOUBLE_PRECISION, DOUBLE, 8),
    NUMBER(REAL, MPI_REAL2, HALF, 2),
    NUMBER(REAL, MPI_REAL4, FLOAT, 4),
    NUMBER(REAL, MPI_REAL8, DOUBLE, 8),
    NUMBER(REAL, MPI_REAL16, QUAD, 16),
    NUMBER(COMPLEX, MPI_C_FLOAT_COMPLEX, FLOAT, 4),
    NUMBER(COMPLEX, MPI_C_DOUBLE_COMPLEX, DOUBLE, 8),
    NUMBER(COMPLEX, MPI_C_LONG_DOUBLE_COMPLEX, LONG_DOUBLE, sizeof(long double)),
    NUMBER(COMPLEX, MPI_CXX_FLOAT_COMPLEX, FLOAT, 4),
    NUMBER(COMPLEX, MPI_CXX_DOUBLE_COMPLEX, DOUBLE, 8),
    NUMBER(COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX, LONG_DOUBLE, sizeof(long double)),
    NUMBER(COMPLEX, MPI_COMPLEX, FLOAT, 4),
    NUMBER(COMPLEX, MPI_DOUBLE_COMPLEX, DOUBLE, 8),
    NUMBER(COMPLEX, MPI_COMPLEX4, HALF, 2),
    NUMBER(COMPLEX, MPI_COMPLEX8, FLOAT, 4),
    NUMBER(COMPLEX, MPI_COMPLEX16, DOUBLE, 8),
    NUMBER(COMPLEX, MPI_COMPLEX32, QUAD, 16),
    WITH_INT(MPI_SHORT_INT, INTEGER, short),
    WITH_INT(MPI_2INT, INTEGER, int),
    WITH_INT(MPI_LONG_INT, INTEGER, long),
    WITH_INT(MPI_FLOAT_INT, FLOAT, float),
    WITH_INT(MPI_DOUBLE_INT, DOUBLE, double),
    WITH_INT(MPI_LONG_DOUBLE_INT, LONG_DOUBLE, long double),
    NUMBER(PAIR, MPI_2INTEGER, INTEGER, 4),
    NUMBER(PAIR, MPI_2REAL, FLOAT, 4),
    NUMBER(PAIR, MPI_2DOUBLE_PRECISION, DOUBLE, 8),
};

enum {
    INTEGERS = 1 << SIGNED | 1 << UNSIGNED | 1 << FORTRAN_INTEGER,
    TRUTHS = 1 << SIGNED | 1 << UNSIGNED | 1 << LOGICAL
};

static const struct op {
    const char *name;
    MPI_Op handle;
    int families;
} ops[] = {
    {"MPI_SUM", MPI_SUM, INTEGERS | 1 << REAL | 1 << COMPLEX},
    {"MPI_PROD", MPI_PROD, INTEGERS | 1 << REAL | 1 << COMPLEX},
    {"MPI_MIN", MPI_MIN, INTEGERS | 1 << REAL},
    {"MPI_MAX", MPI_MAX, INTEGERS | 1 << REAL},
    {"MPI_BAND", MPI_BAND, INTEGERS | 1 << BYTE},
    {"MPI_BOR", MPI_BOR, INTEGERS | 1 << BYTE},
    {"MPI_BXOR", MPI_BXOR, INTEGERS | 1 << BYTE},
    {"MPI_LAND", MPI_LAND, TRUTHS},
    {"MPI_LOR", MPI_LOR, TRUTHS},
    {"MPI_LXOR", MPI_LXOR, TRUTHS},
    {"MPI_MINLOC", MPI_MINLOC, 1 << PAIR},
    {"MPI_MAXLOC", MPI_MAXLOC, 1 << PAIR},
};

typedef unsigned __int128 wide;

/* An integer is kept in the top of `bits`, where it wraps round and compares as its type does.
 * Other numbers are so simple that every format holds their sums and products exactly. */
struct value {
    wide bits;
    double first, second;
};

static bool is_whole(const struct type *type)
{
    return type->family < REAL;
}

static int spare_bits(const struct type *type)
{
    return 128 - 8 * type->bytes;
}

/* Integers are often 0 or all ones, which tells signed from unsigned in MPI_MIN and MPI_MAX. */
static struct value input(const struct type *type, int rank, int index)
{
    uint64_t state = random_seed() + ((uint64_t)rank << 32) + index;
    uint64_t bits = random_next(&state), choice = bits >> 32;
    wide wholes[] = {0, ~(wide)0, bits, (wide)bits << 64 | (bits * 3) | 1};
    static const double reals[] = {-2, -1, -0.5, 0.5, 1, 2};
    if (type->family == LOGICAL)
        return (struct value){.bits = (wide)(choice % 2) << spare_bits(type)};
    if (is_whole(type))
        return (struct value){.bits = wholes[choice % 4] << spare_bits(type)};
    if (type->family == REAL)
        return (struct value){.first = reals[choice % 6]};
    int second = (int)(choice / 3 % (type->family == PAIR ? 50 : 3));
    return (struct value){.first = (int)(choice % 3) - 1, .second = second - 1};
}

static wide combine_wholes(const struct type *type, MPI_Op op, wide a, wide b)
{
    wide one = (wide)1 << spare_bits(type);
    bool less = type->family == UNSIGNED ? a < b : (__int128)a < (__int128)b;
    if (op == MPI_MIN || op == MPI_MAX)
        return less == (op == MPI_MIN) ? a : b;
    if (op == MPI_SUM || op == MPI_PROD)
        return op == MPI_SUM ? a + b : a * (b >> spare_bits(type));
    if (op == MPI_BAND || op == MPI_BOR || op == MPI_BXOR)
        return op == MPI_BAND ? a & b : op == MPI_BOR ? a | b : a ^ b;
    return one * (op == MPI_LAND ? a && b : op == MPI_LOR ? a || b : !a != !b);
}

static struct value combine(const struct type *type, MPI_Op op, struct value a, struct value b)
{
    if (is_whole(type))
        return (struct value){.bits = combine_wholes(type, op, a.bits, b.bits)};
    if (op == MPI_SUM)
        return (struct value){0, a.first + b.first, a.second + b.second};
    if (op == MPI_PROD)
        return (struct value){0, a.first * b.first - a.second * b.second,
                              a.first * b.second + a.second * b.first};
    if (a.first == b.first)
        return a.second < b.second ? a : b;
    return (a.first < b.first) == (op == MPI_MIN || op == MPI_MINLOC) ? a : b;
}

/* The bits of an IEEE format that holds `number` exactly. */
static wide ieee_bits(double number, int bytes, int exponent_bits)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + (1 << (exponent_bits - 1)) - 1;
    wide top = (wide)(bits >> 63) << 127;
    if (number != 0)
        top |= (wide)exponent << (127 - exponent_bits) | (wide)(bits << 12) << (63 - exponent_bits);
    return top >> (128 - 8 * bytes);
}

static void store_number(enum format format, int bytes, double number, char *to)
{
    static const int exponent_bits[] = {
        [HALF] = 5, [BRAIN] = 8, [FLOAT] = 8, [DOUBLE] = 11, [QUAD] = 15};
    if (format == LONG_DOUBLE) {
        *(long double *)to = number;
        return;
    }
    wide bits =
        format == INTEGER ? (wide)(int)number : ieee_bits(number, bytes, exponent_bits[format]);
    memcpy(to, &bits, bytes);
}

static bool holds_number(enum format format, int bytes, double number, const char *at)
{
    if (format == LONG_DOUBLE)
        return *(const long double *)at == number;
    char plain[16], negated[16];
    store_number(format, bytes, number, plain);
    store_number(format, bytes, -number, negated); /* the sign of a zero depends on the order */
    return !memcmp(at, plain, bytes) || (number == 0 && !memcmp(at, negated, bytes));
}

static void store(const struct type *type, struct value value, char *to)
{
    wide bits = value.bits >> spare_bits(type);
    if (is_whole(type))
        memcpy(to, &bits, type->bytes);
    else
        store_number(type->format, type->bytes, value.first, to);
    if (type->family > REAL)
        store_number(type->index_like_value ? type->format : INTEGER,
                     type->index_like_value ? type->bytes : 4, value.second, to + type->second_at);
}

static bool holds(const struct type *type, struct value value, const char *at)
{
    wide bits = value.bits >> spare_bits(type);
    if (is_whole(type))
        return !memcmp(at, &bits, type->bytes);
    return holds_number(type->format, type->bytes, value.first, at) &&
           (type->family == REAL || holds_number(type->index_like_value ? type->format : INTEGER,
                                                 type->index_like_value ? type->bytes : 4,
                                                 value.second, at + type->second_at));
}

/* `result` has `count` elements from `start` on, folded over the first `ranks` ranks. */
static void check(const char *call, const struct type *type, const struct op *op,
                  const char *result, int start, int count, int ranks)
{
    MPI_Aint lower, extent;
    CHECK_OK(MPI_Type_get_extent(type->handle, &lower, &extent));
    for (int i = 0; ranks > 0 && i < count; i++) {
        struct value value = input(type, 0, start + i);
        for (int rank = 1; rank < ranks; rank++)
            value = combine(type, op->handle, value, input(type, rank, start + i));
        if (!holds(type, value, result + i * extent))
            FAIL("%s with %s on %s: element %d of %d is wrong", call, op->name, type->name, i,
                 count);
    }
}

static void try_reductions(const struct type *type, const struct op *op, int block)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Aint lower, extent;
    CHECK_OK(MPI_Type_get_extent(type->handle, &lower, &extent));
    int count = block * world_size, root = block % world_size;
    char *in = calloc(count, extent), *out = calloc(count, extent);
    for (int i = 0; i < count; i++)
        store(type, input(type, world_rank, i), in + i * extent);

    CHECK_OK(MPI_Allreduce(in, out, count, type->handle, op->handle, world));
    check("Allreduce", type, op, out, 0, count, world_size);
    memset(out, 0, count * extent);
    CHECK_OK(MPI_Reduce(in, out, count, type->handle, op->handle, root, world));
    check("Reduce", type, op, out, 0, world_rank == root ? count : 0, world_size);
    CHECK_OK(MPI_Reduce_scatter_block(in, out, block, type->handle, op->handle, world));
    check("Reduce_scatter_block", type, op, out, world_rank * block, block, world_size);
    CHECK_OK(MPI_Scan(in, out, block, type->handle, op->handle, world));
    check("Scan", type, op, out, 0, block, world_rank + 1);
    CHECK_OK(MPI_Exscan(in, out, block, type->handle, op->handle, world));
    check("Exscan", type, op, out, 0, block, world_rank);
    free(in);
    free(out);
}

TEST(every_operator_on_every_type)
{
    uint64_t state = random_seed();
    for (const struct type *type = types; type < types + sizeof types / sizeof *types; type++)
        for (const struct op *op = ops; op < ops + sizeof ops / sizeof *ops; op++)
            if (op->families & 1 << type->family)
                try_reductions(type, op, (int)random_between(&state, 1, 150));
}

/* Complex numbers and pairs take no other operators, and no other type has a location. */
TEST(undefined_operators_are_refused)
{
    long double in[2] = {0}, out[2];
    for (const struct type *type = types; type < types + sizeof types / sizeof *types; type++)
        for (const struct op *op = ops; op < ops + sizeof ops / sizeof *ops; op++)
            if (!(op->families & 1 << type->family) &&
                (type->family >= COMPLEX || !(op->families & 1 << SIGNED)))
                CHECK_ERROR(MPI_Allreduce(in, out, 1, type->handle, op->handle, MPI_COMM_WORLD),
                            MPI_ERR_OP);
}

/* Each rank has the extreme in one place, and the opposite one elsewhere. */
TEST(unsigned_extremes_compare_as_unsigned)
{
    for (const struct type *type = types; type < types + sizeof types / sizeof *types; type++) {
        for (int want = 0; type->family == UNSIGNED && want <= 0xff; want += 0xff) {
            _Alignas(8) unsigned char values[MAX_RANKS * 8];
            memset(values, 0xff - want, sizeof values);
            memset(values + world_rank * type->bytes, want, type->bytes);
            CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, values, world_size, type->handle,
                                   want ? MPI_MAX : MPI_MIN, MPI_COMM_WORLD));
            for (int i = 0; i < world_size * type->bytes; i++)
                CHECK_EQUAL(values[i], want);
        }
    }
}
