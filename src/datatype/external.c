#include "datatype/external.h"

enum { PIECE_BYTES = 4 * KiB };

/* Two streams, and how far each has been converted. */
struct conversion {
    const struct buffer *native, *external;
    int64_t native_at, external_at;
    bool packing;
};

/* One number; a complex element is two. */
struct number {
    int native_bytes, external_bytes;
    bool is_signed, long_double;
};

static struct number number_of(const struct datatype *basic)
{
    int parts = basic->family == FAMILY_COMPLEX ? 2 : 1;
    return (struct number){.native_bytes = (int)basic->size / parts,
                           .external_bytes = (int)basic->external_size / parts,
                           .is_signed = basic->element == ELEMENT_INT64, /* only long shrinks */
                           .long_double = basic->element == ELEMENT_LONG_DOUBLE ||
                                          basic->element == ELEMENT_COMPLEX_LONG_DOUBLE};
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "conversion reverses the bytes");

static void reverse(char *to, const char *from, int bytes)
{
    for (int i = 0; i < bytes; i++)
        to[i] = from[bytes - 1 - i];
}

/* An integer that shrinks keeps its low bytes. */
static void encode(struct number number, char *external, const char *native)
{
    float128 quadruple;
    if (number.long_double) {
        long double value;
        memcpy(&value, native, sizeof value);
        quadruple = value;
        native = (const char *)&quadruple;
    }
    reverse(external, native, number.external_bytes);
}

static void decode(struct number number, char *native, const char *external)
{
    bool negative = number.is_signed && (external[0] & 0x80);
    reverse(native, external, number.external_bytes);
    int filled = number.external_bytes;
    if (number.long_double) {
        float128 quadruple;
        memcpy(&quadruple, native, sizeof quadruple);
        long double value = (long double)quadruple;
        filled = LONG_DOUBLE_BYTES;
        memcpy(native, &value, filled);
    }
    for (int i = filled; i < number.native_bytes; i++)
        native[i] = negative ? (char)0xff : 0;
}

/* Not inlined, to keep its arrays out of the recursion's frames. */
__attribute__((noinline)) static void convert_basic(struct conversion *conversion,
                                                    const struct datatype *basic, int64_t bytes)
{
    struct number number = number_of(basic);
    char native[PIECE_BYTES], external[PIECE_BYTES];
    for (; bytes > 0; bytes -= PIECE_BYTES) {
        int count = (int)MIN(bytes, PIECE_BYTES) / number.native_bytes;
        int native_bytes = count * number.native_bytes;
        int external_bytes = count * number.external_bytes;
        if (conversion->packing) {
            buffer_pack(conversion->native, conversion->native_at, native, native_bytes);
            for (int i = 0; i < count; i++)
                encode(number, external + i * number.external_bytes,
                       native + i * number.native_bytes);
            buffer_unpack(conversion->external, conversion->external_at, external, external_bytes);
        } else {
            buffer_pack(conversion->external, conversion->external_at, external, external_bytes);
            for (int i = 0; i < count; i++)
                decode(number, native + i * number.native_bytes,
                       external + i * number.external_bytes);
            buffer_unpack(conversion->native, conversion->native_at, native, native_bytes);
        }
        conversion->native_at += native_bytes;
        conversion->external_at += external_bytes;
    }
}

static void convert(struct conversion *conversion, const struct datatype *type, int64_t count)
{
    if (type->element != ELEMENT_NONE) {
        convert_basic(conversion, type->basic, count * type->size);
        return;
    }
    for (; count > 0 && type->size > 0; count--)
        for (const struct part *part = type->parts; part < type->parts + type->part_count; part++)
            convert(conversion, part->type, part->count);
}

void external_pack(const struct buffer *buffer, const struct buffer *external)
{
    convert(&(struct conversion){buffer, external, 0, 0, true}, buffer->type, buffer->count);
}

void external_unpack(const struct buffer *buffer, const struct buffer *external)
{
    convert(&(struct conversion){buffer, external, 0, 0, false}, buffer->type, buffer->count);
}
