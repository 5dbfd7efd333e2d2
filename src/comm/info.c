#include "comm/info.h"

#include <string.h>

#include "base/memory.h"

struct info *info_new(void)
{
    return memory_new(1, sizeof(struct info));
}

static void append(struct info *info, const char *key, const char *value)
{
    struct info_entry entry = {text_clone(key), text_clone(value)};
    info->entries = memory_resize(info->entries, info->count + 1, sizeof entry);
    info->entries[info->count++] = entry;
}

struct info *info_dup(const struct info *info)
{
    struct info *copy = info_new();
    for (int i = 0; info && i < info->count; i++)
        append(copy, info->entries[i].key, info->entries[i].value);
    return copy;
}

void info_free(struct info *info)
{
    if (!info)
        return;
    for (int i = 0; i < info->count; i++) {
        free(info->entries[i].key);
        free(info->entries[i].value);
    }
    free(info->entries);
    free(info);
}

static struct info_entry *find(const struct info *info, const char *key)
{
    for (int i = 0; info && i < info->count; i++)
        if (!strcmp(info->entries[i].key, key))
            return &info->entries[i];
    return NULL;
}

const char *info_get(const struct info *info, const char *key)
{
    const struct info_entry *entry = find(info, key);
    return entry ? entry->value : NULL;
}

void info_set(struct info *info, const char *key, const char *value)
{
    struct info_entry *entry = find(info, key);
    if (!entry) {
        append(info, key, value);
        return;
    }
    char *old = entry->value; /* may be `value` */
    entry->value = text_clone(value);
    free(old);
}

void info_set_number(struct info *info, const char *key, long long value)
{
    char *text = text_format("%lld", value);
    info_set(info, key, text);
    free(text);
}

bool info_delete(struct info *info, const char *key)
{
    struct info_entry *entry = find(info, key);
    if (!entry)
        return false;
    free(entry->key);
    free(entry->value);
    info->count--;
    memmove(entry, entry + 1, (info->entries + info->count - entry) * sizeof *entry);
    return true;
}

enum status info_alignment(const struct info *info, size_t *alignment)
{
    const char *text = info_get(info, "mpi_minimum_memory_alignment");
    char *end = "";
    long long wanted = text ? strtoll(text, &end, 10) : 1;
    if (*end || wanted <= 0 || (wanted & (wanted - 1)))
        return fail(ERR_INFO_VALUE, "mpi_minimum_memory_alignment is \"%s\", not a power of two",
                    text);
    *alignment = MAX(wanted, CACHE_LINE);
    return OK;
}
