/* The kinds of number that datatypes are made of. */
#pragma once

/* How a number is represented. */
enum element {
    ELEMENT_NONE, /* the type is empty, a pair, or made of several predefined types */
    ELEMENT_INT8,
    ELEMENT_UINT8,
    ELEMENT_INT16,
    ELEMENT_UINT16,
    ELEMENT_INT32,
    ELEMENT_UINT32,
    ELEMENT_INT64,
    ELEMENT_UINT64,
    ELEMENT_INT128,
    ELEMENT_FLOAT8_E4M3,
    ELEMENT_FLOAT8_E5M2,
    ELEMENT_FLOAT16,
    ELEMENT_BFLOAT16,
    ELEMENT_FLOAT32,
    ELEMENT_FLOAT64,
    ELEMENT_LONG_DOUBLE,
    ELEMENT_FLOAT128,
    ELEMENT_COMPLEX_FLOAT16,
    ELEMENT_COMPLEX_FLOAT32,
    ELEMENT_COMPLEX_FLOAT64,
    ELEMENT_COMPLEX_LONG_DOUBLE,
    ELEMENT_COMPLEX_FLOAT128,
    ELEMENT_KINDS,
    ELEMENT_CHAR = (char)-1 < 0 ? ELEMENT_INT8 : ELEMENT_UINT8,
};

/* What it means, which decides the operators that apply. */
enum family {
    FAMILY_OPAQUE,
    FAMILY_BYTE,
    FAMILY_LOGICAL,
    FAMILY_INTEGER,
    FAMILY_REAL,
    FAMILY_COMPLEX,
    FAMILY_PAIR, /* a value and its index */
};

typedef __int128 int128;
typedef unsigned __int128 uint128;
#if __LDBL_MANT_DIG__ == 113
typedef long double float128;
#else
typedef __float128 float128;
#endif

/* The bytes of a long double that hold its value; x87's has six more of padding. */
enum { LONG_DOUBLE_BYTES = __LDBL_MANT_DIG__ == 64 ? 10 : sizeof(long double) };
