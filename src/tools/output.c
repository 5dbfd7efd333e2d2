#include "tools/output.h"

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

void print_wrapped(const char *text, int margin)
{
    enum { WIDTH = 100 };
    do {
        size_t line = strcspn(text, "\n"), length = MIN(line, (size_t)(WIDTH - margin));
        const char *space = length < line ? memrchr(text, ' ', length + 1) : NULL;
        if (length < line) /* a long word is not cut */
            length = space ? (size_t)(space - text) : strcspn(text, " \n");
        for (const char *end = text + length; text < end; text++)
            putchar((unsigned char)*text < ' ' ? '?' : *text);
        text += strspn(text, " \n");
        printf("\n%*s", *text ? margin : 0, "");
    } while (*text);
}

void svg_begin(FILE *out, int width, int height)
{
    fprintf(out,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d'"
            " font-family='DejaVu Sans, sans-serif' font-size='12'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n",
            width, height, width, height);
}

void svg_end(FILE *out)
{
    fputs("</svg>\n", out);
}

void svg_text(FILE *out, double x, double y, const char *attributes, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(out, "<text x='%.1f' y='%.1f' %s>", x, y, attributes);
    for (const char *next = text; *next;) {
        unsigned code = take_character(&next);
        if (code < ' ' || code == 0xfffe || code == 0xffff) /* XML has no way to write these */
            code = REPLACEMENT;
        if (code > '~' || strchr("<>&", (int)code))
            fprintf(out, "&#%u;", code);
        else
            fputc((int)code, out);
    }
    fputs("</text>\n", out);
}

void svg_line(FILE *out, double x1, double y1, double x2, double y2, const char *attributes)
{
    fprintf(out, "<line x1='%.1f' y1='%.1f' x2='%.1f' y2='%.1f' %s/>\n", x1, y1, x2, y2,
            attributes);
}

const char *svg_colour(int series)
{
    static const char *const COLOURS[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                          "#e69f00", "#56b4e9", "#333333"};
    return COLOURS[series % COUNT_OF(COLOURS)];
}

enum status output_open(const char *path, FILE **out)
{
    *out = fopen(path, "we");
    return *out ? OK : fail(ERR_OTHER, "cannot write %s: %m", path);
}

enum status output_close(const char *path, FILE *out)
{
    bool failed = ferror(out);
    return fclose(out) == 0 && !failed ? OK : fail(ERR_OTHER, "cannot write %s: %m", path);
}
