/* Tells when addresses stop naming the pages that they named: after munmap, mremap, brk, madvise or
 * a mapping laid over them. The kernel reports it, through a userfaultfd, so unlike hooks in the C
 * library this misses no call, however it is made. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

/* Fails where the kernel is older than 5.11, or a container denies the call. */
enum status unmaps_start(void);
void unmaps_stop(void);

/* Watches the range from now on. False for all but private anonymous memory: the pages of a file or
 * of shared memory can be replaced without a word. */
bool unmaps_watch(const void *address, size_t bytes);

/* Passes each range that was reported since the last call, and perhaps more, to a function that
 * neither allocates nor frees. False if another
 * thread is unmapping something right now, so that no address can be trusted. */
bool unmaps_collect(void (*forget)(uintptr_t start, uintptr_t end));
