/* The small files of /proc and /sys. */
#pragma once

#include <stdbool.h>

#include "base/compiler.h"

/* Reads the start of the file that the format names. False, with an empty text, if there is none.
 */
bool sysfile_read(char *text, size_t room, const char *format, ...) PRINTF(3, 4);
