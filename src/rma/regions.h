/* The memory that is attached to a dynamic window. */
#pragma once

#include "base/status.h"
#include "datatype/buffer.h"

struct regions {
    struct attachment *list; /* by address */
    size_t count;
};

enum status regions_attach(struct regions *regions, const void *base, size_t bytes);
enum status regions_detach(struct regions *regions, const void *base);
void regions_free(const struct regions *regions);

/* Whether the first `bytes` of the buffer are all attached, and of one kind. Sets its `memory`. */
bool regions_hold(const struct regions *regions, struct buffer *buffer, size_t bytes);
