/* Info objects: keys with values, in the order in which the keys were first set. Wherever one is
 * only read or freed, NULL stands for an empty one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

struct info {
    int count;
    struct info_entry {
        char *key, *value;
    } * entries;
};

struct info *info_new(void);
struct info *info_dup(const struct info *info);
void info_free(struct info *info);

/* NULL if the key is not set. The text lasts until the key is set again or deleted. */
const char *info_get(const struct info *info, const char *key);

/* Copies both texts. */
void info_set(struct info *info, const char *key, const char *value);
void info_set_number(struct info *info, const char *key, long long value);

/* Whether the key was set. */
bool info_delete(struct info *info, const char *key);

/* What mpi_minimum_memory_alignment asks for, and at least a cache line. */
enum status info_alignment(const struct info *info, size_t *alignment);
