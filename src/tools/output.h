/* Writing SVG and files. Any bytes may be given as text, and they stay text. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/format.h"
#include "base/status.h"

static inline const char *plural(int count)
{
    return count == 1 ? "" : "s";
}

/* Prints lines of up to 100 columns from column `margin` on, where the first already stands. */
void print_wrapped(const char *text, int margin);

void svg_begin(FILE *out, int width, int height);
void svg_end(FILE *out);
void svg_text(FILE *out, double x, double y, const char *attributes, const char *format, ...)
    PRINTF(5, 6);
void svg_line(FILE *out, double x1, double y1, double x2, double y2, const char *attributes);
const char *svg_colour(int series);

enum status output_open(const char *path, FILE **out);

/* Fails if any of it could not be written. */
enum status output_close(const char *path, FILE *out);
