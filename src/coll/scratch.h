/* Working memory, kept for reuse so that a call need not fault its pages in again. */
#pragma once

#include <stdint.h>

#include "base/compiler.h"

/* Aligned to a cache line, and not zeroed. On failure: NULL, with a message for ERR_NO_MEM. */
void *scratch_take(size_t bytes);
void scratch_give(void *memory, size_t bytes);

/* Frees all that is kept. */
void scratch_empty(void);

/* Sizes are capped at one that cannot be had, so that sums and products of a few do not wrap. */
#define SCRATCH_ABSURD ((size_t)1 << 56)
