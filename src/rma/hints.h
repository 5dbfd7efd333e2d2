/* The info keys of a window. They are kept and reported; only alloc_shared_noncontig changes what
 * happens. Other keys, and values that make no sense, are ignored. */
#pragma once

#include "comm/info.h"

/* `given` may be NULL. */
struct info *window_hints_new(const struct info *given, bool shared);
void window_hints_apply(struct info *hints, const struct info *given);

bool window_hint_is_true(const struct info *hints, const char *key);
