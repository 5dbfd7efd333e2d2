#include "io/hints.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "base/param.h"
#include "comm/hints.h"

enum {
    /* A round makes the ranks meet three times, which is dear when they are short of CPUs. Across
     * hosts, a window should also cover some stripes. */
    LOCAL_WINDOW = 2 * MiB,
    REMOTE_WINDOW = 4 * MiB,
    LARGEST_WINDOW = 1024 * MiB,
    AGGREGATORS_PER_HOST = 4,
    LONGEST_VALUE = 1024, /* MPI_MAX_INFO_VAL */
};

static const char *const aggregate_keys[] = {"romio_cb_read", "romio_cb_write"};
static const char *const choices[] = {
    [WHEN_AUTO] = "automatic", [WHEN_NEVER] = "disable", [WHEN_ALWAYS] = "enable"};

struct file_hints file_hints_default(int ranks, int hosts)
{
    return (struct file_hints){.window = hosts > 1 ? REMOTE_WINDOW : LOCAL_WINDOW,
                               .aggregators = MIN(ranks, AGGREGATORS_PER_HOST * hosts),
                               .permissions = 0666};
}

static void read_number(const struct info *info, const char *key, int base, int least, int most,
                        int *number)
{
    const char *text = info_get(info, key);
    char *end;
    long value = text ? strtol(text, &end, base) : 0;
    if (text && end != text && !*end && value >= least)
        *number = (int)MIN(value, most);
}

static bool says(const struct info *info, const char *key, const char *word)
{
    const char *text = info_get(info, key);
    return text && !strcmp(text, word);
}

void file_hints_apply(struct file_hints *hints, const struct info *info, int ranks)
{
    read_number(info, "cb_buffer_size", 10, 1, LARGEST_WINDOW, &hints->window);
    read_number(info, "cb_nodes", 10, 1, ranks, &hints->aggregators);
    read_number(info, "file_perm", 8, 0, 0777, &hints->permissions);
    for (size_t way = 0; way < COUNT_OF(aggregate_keys); way++) {
        if (says(info, "collective_buffering", "false"))
            hints->aggregate[way] = WHEN_NEVER;
        if (says(info, "collective_buffering", "true"))
            hints->aggregate[way] = WHEN_AUTO;
        for (int choice = 0; choice < (int)COUNT_OF(choices); choice++)
            if (says(info, aggregate_keys[way], choices[choice]))
                hints->aggregate[way] = choice;
    }
    hints->sync_on_close |= says(info, "plait_sync_on_close", "true");
    hints->sync_on_close &= !says(info, "plait_sync_on_close", "false");
}

struct info *file_hints_in_use(const struct file_hints *hints, const char *filename)
{
    struct info *info = info_new();
    bool never = hints->aggregate[0] == WHEN_NEVER && hints->aggregate[1] == WHEN_NEVER;
    char permissions[16];
    snprintf(permissions, sizeof permissions, "%04o", hints->permissions);
    info_set(info, "collective_buffering", never ? "false" : "true");
    info_set_number(info, "cb_buffer_size", hints->window);
    info_set_number(info, "cb_nodes", hints->aggregators);
    for (size_t way = 0; way < COUNT_OF(aggregate_keys); way++)
        info_set(info, aggregate_keys[way], choices[hints->aggregate[way]]);
    info_set(info, "file_perm", permissions);
    info_set(info, "plait_sync_on_close", hints->sync_on_close ? "true" : "false");
    info_set(info, "mpi_memory_alloc_kinds", MEMORY_ALLOC_KINDS);
    if (strlen(filename) < LONGEST_VALUE)
        info_set(info, "filename", filename);
    return info;
}
