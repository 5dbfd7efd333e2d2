#include "base/copy.h"

#include "support/unit.h"

enum { LONGEST = 40 * KiB, MARGIN = 8 * CACHE_LINE };

/* At how many alignments a copy of this length goes wrong. */
static int wrong_copies(size_t bytes)
{
    static _Alignas(CACHE_LINE) unsigned char from[LONGEST + MARGIN], to[LONGEST + MARGIN],
        expected[LONGEST + MARGIN];
    size_t room = bytes + MARGIN;
    for (size_t i = 0; i < room; i++)
        from[i] = i % 251 + 1;
    int wrong = 0;
    for (size_t shift = 0; shift < CACHE_LINE; shift++) {
        memset(to, 0, room);
        memset(expected, 0, room);
        memcpy(expected + CACHE_LINE + shift, from + shift * 7 % CACHE_LINE, bytes);
        copy_bytes(to + CACHE_LINE + shift, from + shift * 7 % CACHE_LINE, bytes);
        wrong += memcmp(to, expected, room) != 0;
    }
    return wrong;
}

UNIT_TEST(copies_just_the_bytes_asked_for_at_any_alignment)
{
    for (size_t bytes = 0; bytes <= 300; bytes++)
        ck_assert_int_eq(wrong_copies(bytes), 0);
}

UNIT_TEST(long_copies_are_right_where_the_method_changes)
{
    for (size_t pages = 4 * KiB; pages < LONGEST; pages += 4 * KiB)
        for (size_t bytes = pages - 1; bytes <= pages + 1; bytes++)
            ck_assert_int_eq(wrong_copies(bytes), 0);
}
