/* Which transports the user allows: the value of `--btl` and of PLAIT_BTL. */
#pragma once

#include <stdbool.h>

#include "base/status.h"

/* Checks PLAIT_BTL: a list such as "shm,ofi:tcp". `self` is always allowed. */
enum status btl_choice_check(void);

/* Whether "shm" or "ofi:PROVIDER" is allowed. Plain "ofi" asks whether any provider is. */
bool btl_allowed(const char *name);

/* The `index`th provider that the list names, or NULL. The text is static. */
const char *btl_named_provider(int index);
