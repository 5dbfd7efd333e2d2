/* What libplait exports, beside the wrappers, for a face with another ABI. */
#pragma once

#include "base/callers.h"

/* Before the program has given the runtime any function. */
EXPORT void plait_set_callers(const struct callers *chosen);

/* Raises an error that belongs to no object, and returns its code. */
EXPORT int plait_raise(const char *call, int class, const char *message);
