/* Packing, and the bytes of external32. */
#include <complex.h>
#include <mpi-ext.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "support/harness.h"

static void check_external(MPI_Datatype type, const void *value, size_t value_bytes,
                           const char *expected)
{
    unsigned char packed[64];
    char text[2 * sizeof packed + 1] = "";
    MPI_Aint size, position = 1;
    CHECK_OK(MPI_Pack_external_size("external32", 1, type, &size));
    CHECK_OK(MPI_Pack_external("external32", value, 1, type, packed, 1 + size, &position));
    for (MPI_Aint i = 1; i < position; i++)
        snprintf(text + 2 * (i - 1), 3, "%02x", packed[i]);
    if (strcmp(text, expected) != 0 || position != 1 + size)
        FAIL("%ld bytes are %s, not %s", (long)size, text, expected);

    unsigned char back[64] = {0};
    position = 1;
    CHECK_OK(MPI_Unpack_external("external32", packed, 1 + size, &position, back, 1, type));
    CHECK(position == 1 + size && !memcmp(back, value, value_bytes));
}

/* The value is static, so that its padding is zero. */
#define CHECK_EXTERNAL(type, c_type, expected, ...)           \
    do {                                                      \
        static const c_type value = {__VA_ARGS__};            \
        check_external(type, &value, sizeof value, expected); \
    } while (0)

struct short_int {
    short value;
    int index;
};
struct long_int {
    long value;
    int index;
};

TEST(external32_has_the_standards_bytes)
{
    CHECK_EXTERNAL(MPI_CHAR, char, "41", 'A');
    CHECK_EXTERNAL(MPI_C_BOOL, bool, "01", true);
    CHECK_EXTERNAL(MPI_WCHAR, wchar_t, "ac00", 0xac00);
    CHECK_EXTERNAL(MPI_SHORT, short, "fffe", -2);
    CHECK_EXTERNAL(MPI_INT, int, "01020304", 0x01020304);
    CHECK_EXTERNAL(MPI_LONG, long, "fffffffd", -3);
    CHECK_EXTERNAL(MPI_LONG, long, "7fffffff", INT32_MAX);
    CHECK_EXTERNAL(MPI_UNSIGNED_LONG, unsigned long, "fffffffd", 0xfffffffd);
    CHECK_EXTERNAL(MPI_LONG_LONG, long long, "0102030405060708", 0x0102030405060708);
    CHECK_EXTERNAL(MPI_AINT, MPI_Aint, "fffffffffffffffe", -2);
    CHECK_EXTERNAL(MPI_INTEGER16, __int128, "00000000000000010000000000000000", (__int128)1 << 64);
    CHECK_EXTERNAL(MPIX_C_FLOAT16, uint16_t, "3c00", 0x3c00);
    CHECK_EXTERNAL(MPI_FLOAT, float, "c0200000", -2.5F);
    CHECK_EXTERNAL(MPI_DOUBLE, double, "3fb999999999999a", 0.1);
    CHECK_EXTERNAL(MPI_LONG_DOUBLE, long double, "bfff8000000000000002000000000000",
                   -1.5L - 0x1p-63L);
    CHECK_EXTERNAL(MPI_C_FLOAT_COMPLEX, float complex, "3f80000040000000", 1 + 2 * I);
    CHECK_EXTERNAL(MPI_C_LONG_DOUBLE_COMPLEX, long double complex,
                   "3fff0000000000000000000000000000"
                   "40000000000000000000000000000000",
                   1 + 2 * I);
    CHECK_EXTERNAL(MPI_SHORT_INT, struct short_int, "000100000002", 1, 2);
    CHECK_EXTERNAL(MPI_LONG_INT, struct long_int, "ffffffff00000002", -1, 2);
}

TEST(external32_converts_long_arrays_whose_elements_shrink)
{
    enum { COUNT = 3000 };
    static long values[2 * COUNT], back[2 * COUNT];
    static unsigned char packed[4 * COUNT];
    for (int i = 0; i < 2 * COUNT; i++)
        values[i] = -i;
    MPI_Datatype type;
    MPI_Count written = 0, read = 0;
    CHECK_OK(MPI_Type_vector(COUNT, 1, 2, MPI_LONG, &type));
    CHECK_OK(MPI_Type_commit(&type));
    CHECK_OK(MPI_Pack_external_c("external32", values, 1, type, packed, sizeof packed, &written));
    CHECK_OK(MPI_Unpack_external_c("external32", packed, sizeof packed, &read, back, 1, type));
    CHECK(written == sizeof packed && read == written);
    for (int i = 0; i < 2 * COUNT; i++)
        CHECK_EQUAL(back[i], i % 2 ? 0 : -i);
    CHECK_OK(MPI_Type_free(&type));
}

TEST(packing_appends_and_refuses_to_pass_the_end)
{
    char packed[12];
    int position = 0, number = 0, size;
    double real = 0;
    CHECK_OK(MPI_Pack_size(3, MPI_INT, MPI_COMM_WORLD, &size));
    CHECK_EQUAL(size, 12);
    CHECK_OK(MPI_Pack(&(int){7}, 1, MPI_INT, packed, size, &position, MPI_COMM_WORLD));
    CHECK_OK(MPI_Pack(&(double){0.5}, 1, MPI_DOUBLE, packed, size, &position, MPI_COMM_WORLD));
    CHECK_OK(MPI_Pack(NULL, 0, MPI_INT, packed, size, &position, MPI_COMM_WORLD));
    CHECK_ERROR(MPI_Pack("x", 1, MPI_CHAR, packed, size, &position, MPI_COMM_WORLD),
                MPI_ERR_TRUNCATE);
    CHECK_EQUAL(position, 12);

    position = 0;
    CHECK_OK(MPI_Unpack(packed, size, &position, &number, 1, MPI_INT, MPI_COMM_WORLD));
    CHECK_ERROR(MPI_Unpack(packed, 11, &position, &real, 1, MPI_DOUBLE, MPI_COMM_WORLD),
                MPI_ERR_TRUNCATE);
    CHECK_OK(MPI_Unpack(packed, size, &position, &real, 1, MPI_DOUBLE, MPI_COMM_WORLD));
    CHECK(number == 7 && real == 0.5 && position == 12);

    CHECK_ERROR(MPI_Pack("x", 1, MPI_CHAR, packed, size, &(int){-1}, MPI_COMM_WORLD), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Pack("x", 1, MPI_CHAR, NULL, size, &(int){4}, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Pack_size(-1, MPI_INT, MPI_COMM_WORLD, &size), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Pack_external_size("native", 1, MPI_INT, &(MPI_Aint){0}),
                MPI_ERR_UNSUPPORTED_DATAREP);
}
