#include "base/format.h"

#include <stdbool.h>

#include "base/compiler.h"

struct short_text size_text(double bytes)
{
    static const char *const UNITS[] = {"", "K", "M", "G", "T", "P"};
    struct short_text size;
    size_t unit = 0;
    for (; bytes >= KiB && unit + 1 < COUNT_OF(UNITS); unit++)
        bytes /= KiB;
    snprintf(size.text, sizeof size.text, "%.4g%s", bytes, UNITS[unit]);
    return size;
}

unsigned take_character(const char **text)
{
    static const unsigned LEAST[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)(*text)++;
    if (*at < 0x80)
        return *at;
    if (*at < 0xc0 || *at >= 0xf8)
        return REPLACEMENT;
    int more = 1 + (*at >= 0xe0) + (*at >= 0xf0);
    unsigned code = *at & 0x3fU >> more;
    for (int i = 1; i <= more; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return REPLACEMENT;
        code = code << 6 | (at[i] & 0x3f);
    }
    *text += more;
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return code < LEAST[more] || code > 0x10ffff || surrogate ? REPLACEMENT : code;
}

void json_string(FILE *out, const char *text)
{
    fputc('"', out);
    while (*text) {
        const char *start = text;
        unsigned code = take_character(&text);
        if (code == '"' || code == '\\') /* Perfetto would show their \u forms as they are */
            fprintf(out, "\\%c", code);
        else if (code < ' ' || code == REPLACEMENT)
            fprintf(out, "\\u%04x", code);
        else
            fwrite(start, 1, text - start, out);
    }
    fputc('"', out);
}
