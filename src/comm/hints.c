#include "comm/hints.h"

#include <string.h>

#include "comm/hardware.h"

static const char *const assertions[] = {
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
};

void hints_apply(struct comm *comm, const struct info *info)
{
    for (size_t i = 0; comm && info && i < COUNT_OF(assertions); i++) {
        const char *value = info_get(info, assertions[i]);
        if (value && !strcmp(value, "true"))
            comm->assertions |= 1U << i;
        else if (value && !strcmp(value, "false"))
            comm->assertions &= ~(1U << i);
    }
}

struct info *hints_in_use(const struct comm *comm)
{
    struct info *info = info_new();
    for (size_t i = 0; i < COUNT_OF(assertions); i++)
        info_set(info, assertions[i], comm->assertions & 1U << i ? "true" : "false");
    info_set(info, "mpi_memory_alloc_kinds", MEMORY_ALLOC_KINDS);
    if (comm->resource)
        info_set(info, RESOURCE_KEY, comm->resource);
    return info;
}
