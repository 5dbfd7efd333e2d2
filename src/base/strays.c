#include "base/strays.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

#define PREFIX "PLAIT_"

enum { LONGEST_NAME = 64, MOST_LINES = 8 };

static const char *const NAMES[] = {
#define PARAM(type, field, name, ...) #name,
#include "base/params/all.def"
#undef PARAM
    /* Those that mpirun sets, and those of mpicc and of the scripts in tools/. */
    "RANK",        "SIZE",         "LOCAL_RANK", "LOCAL_SIZE", "PARENT_PORT", "SPAWN_AGENT",
    "SPAWN_HOSTS", "SPAWN_MPIRUN", "CC",         "CXX",        "BUILD",       "TEST_HOSTS"};

/* How many letters must be put in, left out or changed. Words that are left out of a name, as in
 * TIMEOUT for NET_TIMEOUT, count as one. */
static int distance(const char *given, const char *name)
{
    int length = (int)strlen(given), row[LONGEST_NAME + 1];
    if (length > 2 && strcasestr(name, given))
        return strcasecmp(name, given) != 0;
    for (int at = 0; at <= length; at++)
        row[at] = at;
    for (; *name; name++) {
        int diagonal = row[0]++;
        for (int at = 1; at <= length; at++) {
            int changed = diagonal + (toupper((unsigned char)given[at - 1]) != *name);
            diagonal = row[at];
            row[at] = MIN(changed, MIN(row[at], row[at - 1]) + 1);
        }
    }
    return row[length];
}

/* NULL if `given` is one of the names. */
static const char *nearest_name(const char *given)
{
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (!strcmp(given, NAMES[i]))
            return NULL;
    const char *nearest = NULL;
    int least = INT_MAX;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        int edits = distance(given, NAMES[i]);
        nearest = edits < least ? NAMES[i] : nearest;
        least = MIN(least, edits);
    }
    return nearest;
}

char *strays_describe(void)
{
    char *text = NULL;
    int lines = 0;
    for (char **setting = environ; setting && *setting && lines < MOST_LINES; setting++) {
        if (strncmp(*setting, PREFIX, strlen(PREFIX)) != 0)
            continue;
        const char *start = *setting + strlen(PREFIX);
        char given[LONGEST_NAME + 1] = "";
        memcpy(given, start, MIN(strcspn(start, "="), LONGEST_NAME));
        const char *nearest = nearest_name(given);
        if (nearest)
            text_append(&text, "%s" PREFIX "%s is ignored. Did you mean " PREFIX "%s?",
                        lines++ ? "\n  " : "", given, nearest);
    }
    return text;
}
