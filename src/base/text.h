/* Text in a buffer of fixed size, with no lock, locale or heap: a signal handler may make it. */
#pragma once

#include "base/compiler.h"

/* Adds to the string in `text` as much as fits. The format knows only %s, %.*s, %d, %u and %x, the
 * last three also after l or z. */
void text_add(char *text, size_t room, const char *format, ...) PRINTF(3, 4);

#define APPEND(array, ...) text_add(array, sizeof(array), __VA_ARGS__)

/* Cuts these characters off both ends, in place, and returns the new start. */
char *text_trim(char *text, const char *unwanted);
