/* Every setting that a user can change, read once from PLAIT_* variables. The table is in params/,
 * one row each:
 *
 *     PARAM(type, field, NAME, default, scope, choices, help)
 *
 * A `choice` holds the index of its word in `choices`, which are separated by '|'. A size takes a
 * suffix K, M or G. Scope JOB means that all ranks must have the same value; start-up checks it.
 * OWN_JOB is the same, but processes that meet while running may differ. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

typedef bool param_flag;
typedef int param_choice;
typedef int64_t param_number;
typedef int64_t param_size;
typedef const char *param_text;

struct params {
#define PARAM(type, field, ...) param_##type field;
#include "base/params/all.def"
#undef PARAM
};

extern INTERNAL struct params params;

/* The choices `auto|never|always`. */
enum { WHEN_AUTO, WHEN_NEVER, WHEN_ALWAYS };

/* Those of PLAIT_DEADLOCK. */
enum { DEADLOCK_ENDS, DEADLOCK_IS_REPORTED };

/* Fills `params` from the environment. An unset or empty variable takes its value from the tuning
 * file, or else its default. After a failure, too, each has a value. */
enum status params_load(void);

/* If set, params_load calls it, to take up another library's variables. */
extern INTERNAL enum status (*params_translate)(void);

/* Sets one by its whole name, such as "PLAIT_DEBUG". */
enum status params_set(const char *name, const char *text);

/* Gives one a value that params_load prefers to all others. A bad value changes nothing. */
enum status params_override(size_t index, const char *text);

size_t params_count(void);

/* The index of the one with this whole name, or -1. */
int params_find(const char *name);

enum param_type { PARAM_flag, PARAM_choice, PARAM_number, PARAM_size, PARAM_text };
enum { PARAM_TOPIC_BYTES = 16 };

struct param_entry {
    const char *name, *fallback, *choices, *help;
    char *value; /* the caller frees it */
    bool shared; /* by the whole job */
    enum param_type type;
    int64_t number;                /* the value, unless it is a text */
    char topic[PARAM_TOPIC_BYTES]; /* the name of its file in params/ */
};

/* False past the last. */
bool params_entry(size_t index, struct param_entry *entry);

/* The values of the JOB parameters, a line "NAME=value" each. The caller frees the text. */
char *params_shared(bool with_strangers);

/* Reads a number of bytes such as "4096", "64K", "1.5M" or "2GiB". */
bool parse_size(const char *text, int64_t *bytes);
