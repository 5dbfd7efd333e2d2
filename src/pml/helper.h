/* The runtime's own thread, which makes progress while the application is elsewhere. It runs under
 * PLAIT_ASYNC_PROGRESS, and from a program's first stream-ordered call. */
#pragma once

#include "base/status.h"
#include "pml/progress.h"

/* Starts the thread unless it runs, and switches the runtime lock on: the caller holds it
 * afterwards. From then on, drop the lock around whatever may wait for the thread's work. */
enum status helper_start(void);

/* While this is 0 the thread sleeps as soon as it is idle. Otherwise it first spins and yields. */
extern INTERNAL int helper_clients;

/* Has the thread schedule `task`, which is always the same one. Any thread may call this, with or
 * without the runtime lock, even from a callback of the CUDA driver. */
void helper_summon(struct task *task);

void helper_stop(void);
