/* Writing sizes and JSON. Any bytes may be given as text, and they stay text. */
#pragma once

#include <stdio.h>

struct short_text {
    char text[24];
};

/* Such as "512", "64K" or "1.5M", as parse_size() reads it, to four digits. */
struct short_text size_text(double bytes);

enum { REPLACEMENT = 0xfffd };

/* Takes one character of UTF-8; or else one byte, for which it gives REPLACEMENT. */
unsigned take_character(const char **text);

/* With its quotes. */
void json_string(FILE *out, const char *text);
