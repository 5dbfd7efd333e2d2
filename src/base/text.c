#include "base/text.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    char *at, *end;
};

static void put(struct cursor *cursor, const char *from, size_t most)
{
    for (; most > 0 && *from && cursor->at < cursor->end; most--)
        *cursor->at++ = *from++;
}

static void put_number(struct cursor *cursor, unsigned long number, unsigned base)
{
    char digits[24] = "", *first = digits + sizeof digits - 1;
    do
        *--first = "0123456789abcdef"[number % base];
    while (number /= base);
    put(cursor, first, SIZE_MAX);
}

void text_add(char *text, size_t room, const char *format, ...)
{
    struct cursor cursor = {text + strlen(text), text + room - 1};
    va_list arguments;
    va_start(arguments, format);
    for (; *format; format++) {
        if (*format != '%') {
            put(&cursor, format, 1);
            continue;
        }
        bool bounded = format[1] == '.', wide = format[1] == 'l' || format[1] == 'z';
        size_t most = bounded ? (size_t)va_arg(arguments, int) : SIZE_MAX;
        format += 1 + 2 * bounded + wide;
        if (*format == 's') {
            put(&cursor, va_arg(arguments, const char *), most);
        } else if (*format == 'd') {
            long number = wide ? va_arg(arguments, long) : (long)va_arg(arguments, int);
            put(&cursor, "-", number < 0);
            put_number(&cursor, number < 0 ? -(unsigned long)number : (unsigned long)number, 10);
        } else {
            unsigned long number =
                wide ? va_arg(arguments, unsigned long) : (size_t)va_arg(arguments, unsigned);
            put_number(&cursor, number, *format == 'x' ? 16 : 10);
        }
    }
    va_end(arguments);
    *cursor.at = 0;
}

char *text_trim(char *text, const char *unwanted)
{
    text += strspn(text, unwanted);
    for (size_t length = strlen(text); length && strchr(unwanted, text[length - 1]);)
        text[--length] = '\0';
    return text;
}
