#include "boot/dossier.h"

#include <string.h>

#include "base/memory.h"

static void append(struct dossier *dossier, const void *data, size_t bytes)
{
    dossier->entries = memory_resize(dossier->entries, 1, dossier->bytes + bytes);
    if (bytes)
        memcpy(dossier->entries + dossier->bytes, data, bytes);
    dossier->bytes += bytes;
}

void dossier_put(struct dossier *dossier, const char *key, const void *data, size_t bytes)
{
    append(dossier, key, strlen(key) + 1);
    append(dossier, &bytes, sizeof bytes);
    append(dossier, data, bytes);
}

const void *dossier_find(struct dossier dossier, const char *key, size_t *bytes)
{
    for (size_t at = 0; at < dossier.bytes;) {
        const char *entry = dossier.entries + at;
        size_t size;
        at += strnlen(entry, dossier.bytes - at) + 1 + sizeof size;
        if (at > dossier.bytes)
            return NULL;
        memcpy(&size, dossier.entries + at - sizeof size, sizeof size);
        if (size > dossier.bytes - at)
            return NULL;
        if (strcmp(entry, key) == 0) {
            *bytes = size;
            return dossier.entries + at;
        }
        at += size;
    }
    return NULL;
}
