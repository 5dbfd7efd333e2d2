#include "base/copy.h"

#include "support/unit.h"

UNIT_TEST(copies_just_the_bytes_asked_for_at_any_alignment)
{
    enum { LONGEST = 300, ROOM = LONGEST + 3 * CACHE_LINE };
    _Alignas(CACHE_LINE) unsigned char from[ROOM], to[ROOM], expected[ROOM];
    for (int i = 0; i < ROOM; i++)
        from[i] = i % 251 + 1;
    int wrong = 0;
    for (size_t bytes = 0; bytes <= LONGEST; bytes++) {
        for (size_t shift = 0; shift < CACHE_LINE; shift++) {
            memset(to, 0, ROOM);
            memset(expected, 0, ROOM);
            memcpy(expected + CACHE_LINE + shift, from + shift * 7 % CACHE_LINE, bytes);
            copy_bytes(to + CACHE_LINE + shift, from + shift * 7 % CACHE_LINE, bytes);
            wrong += memcmp(to, expected, ROOM) != 0;
        }
    }
    ck_assert_int_eq(wrong, 0);
}
