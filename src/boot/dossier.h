/* All that a process publishes, as one block of keyed entries. So a peer costs one request, and a
 * missing key is known to be missing. An entry is its key, a NUL, a size_t, and that many bytes. */
#pragma once

#include <stddef.h>

struct dossier {
    char *entries;
    size_t bytes;
};

void dossier_put(struct dossier *dossier, const char *key, const void *data, size_t bytes);

/* The entry's bytes, which are not aligned, or NULL. The dossier may be damaged. */
const void *dossier_find(struct dossier dossier, const char *key, size_t *bytes);
