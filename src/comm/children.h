/* The mpiruns that this process has started, one for each spawn. */
#pragma once

#include <sys/types.h>

#include "comm/spawn.h"

#define PARENT_VARIABLE "PLAIT_PARENT_PORT"

enum status children_launch(const struct brood *brood, const char *port, pid_t *launcher);

/* Takes a pointer to the launcher's pid, and fails if that has ended. */
enum status children_check(void *launcher);

/* A successful exit now waits for this launcher, and fails if that does. Any other ends it. */
void children_adopt(pid_t launcher);
