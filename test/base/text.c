#include "base/text.h"

#include <limits.h>
#include <stdio.h>

#include "support/unit.h"

#define EVERY_CONVERSION                                                                      \
    "%s|%.*s|%.*s|%d %d %d|%ld|%u %zu|%x %lx.", "word", 2, "cut", 9, "whole", 0, INT_MIN, 42, \
        LONG_MIN, UINT_MAX, SIZE_MAX, 0xabcU, ULONG_MAX

UNIT_TEST(text_is_appended_as_snprintf_would_write_it_in_any_room)
{
    char whole[200] = "start ";
    snprintf(whole + 6, sizeof whole - 6, EVERY_CONVERSION);
    for (size_t room = sizeof "start "; room < sizeof whole; room++) {
        char text[sizeof whole] = "start ";
        text[room] = '#';
        text_add(text, room, EVERY_CONVERSION);
        ck_assert_uint_eq(strlen(text), MIN(room - 1, strlen(whole)));
        ck_assert_mem_eq(text, whole, strlen(text));
        ck_assert_int_eq(text[room], '#');
    }
}
