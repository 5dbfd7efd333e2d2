#include "rma/hints.h"

#include <string.h>

#include "base/compiler.h"
#include "comm/hints.h"

static bool is_flag(const char *value)
{
    return strcmp(value, "true") == 0 || strcmp(value, "false") == 0;
}

static bool is_number(const char *value)
{
    return *value && !value[strspn(value, "0123456789")];
}

static bool is_choice_of_ops(const char *value)
{
    return strcmp(value, "same_op") == 0 || strcmp(value, "same_op_no_op") == 0;
}

/* "none", or a list of rar, raw, war and waw. */
static bool is_ordering(const char *value)
{
    for (const char *at = value; strspn(at, "rwa") == 3; at += 4) {
        if (at[0] == 'a' || at[1] != 'a' || at[2] == 'a' || (at[3] && at[3] != ','))
            return false;
        if (!at[3])
            return true;
    }
    return strcmp(value, "none") == 0;
}

static const struct hint {
    const char *key, *fallback;
    bool (*accepts)(const char *value);
} known[] = {
    {"no_locks", "false", is_flag},
    {"accumulate_ordering", "rar,raw,war,waw", is_ordering},
    {"accumulate_ops", "same_op_no_op", is_choice_of_ops},
    {"mpi_accumulate_granularity", "0", is_number},
    {"same_size", "false", is_flag},
    {"same_disp_unit", "false", is_flag},
};

bool window_hint_is_true(const struct info *hints, const char *key)
{
    const char *value = info_get(hints, key);
    return value && strcmp(value, "true") == 0;
}

void window_hints_apply(struct info *hints, const struct info *given)
{
    for (const struct hint *hint = known; hint < known + COUNT_OF(known); hint++) {
        const char *value = info_get(given, hint->key);
        if (value && hint->accepts(value))
            info_set(hints, hint->key, value);
    }
}

struct info *window_hints_new(const struct info *given, bool shared)
{
    static const char apart[] = "alloc_shared_noncontig";
    struct info *hints = info_new();
    for (const struct hint *hint = known; hint < known + COUNT_OF(known); hint++)
        info_set(hints, hint->key, hint->fallback);
    info_set(hints, "mpi_memory_alloc_kinds", MEMORY_ALLOC_KINDS);
    if (shared)
        info_set(hints, apart, window_hint_is_true(given, apart) ? "true" : "false");
    window_hints_apply(hints, given);
    return hints;
}
