/* Notices when the application loads the CUDA driver, which it may do at any time and on any
 * thread. The dynamic loader appends each new library to its list, so while a library of ours is
 * the last one there, nothing has been loaded since we looked. */
#pragma once

#include <stdbool.h>

#include "base/compiler.h"

struct link_map;

/* The link from our library to the next, or some other word that is not NULL. */
extern INTERNAL struct link_map *const volatile *watch_link;

/* True only if the driver is certainly not loaded. */
static inline bool watch_is_quiet(void)
{
    return *watch_link == NULL;
}

/* A handle for dlsym that keeps the driver loaded. If there is no driver: NULL, and the watch is
 * quiet until the next library is loaded. */
void *watch_find_driver(void);
