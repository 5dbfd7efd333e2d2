/* The info keys of a file. Unknown keys and senseless values are ignored, as the standard asks. */
#pragma once

#include <stdint.h>

#include "comm/info.h"

/* Plain data. A collective access follows those of rank 0. */
struct file_hints {
    int window;       /* cb_buffer_size */
    int aggregators;  /* cb_nodes */
    int aggregate[2]; /* WHEN_AUTO and so on: for reads, and for writes */
    int permissions;  /* file_perm */
    bool sync_on_close;
};

struct file_hints file_hints_default(int ranks, int hosts);
void file_hints_apply(struct file_hints *hints, const struct info *info, int ranks);
struct info *file_hints_in_use(const struct file_hints *hints, const char *filename);
