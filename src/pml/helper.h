/* The runtime's own thread. It makes progress while the application is elsewhere: always under
 * PLAIT_ASYNC_PROGRESS, and otherwise only from a summons until no task is scheduled. In between it
 * sleeps, and nothing that arrives wakes it. */
#pragma once

#include "base/status.h"
#include "pml/progress.h"

/* Starts the thread unless it runs, and switches the runtime lock on: the caller holds it
 * afterwards. From then on, drop the lock around whatever may wait for the thread's work. */
enum status helper_start(void);

/* A task that can be scheduled from outside the runtime. All but `task` start as zeroes. */
struct errand {
    struct task task;
    struct errand *next;
    bool summoned;
};

/* Has the thread, which must have been started, schedule the task. Any thread may call this, with
 * or without the runtime lock, even from a callback of the CUDA driver. */
void helper_summon(struct errand *errand);

void helper_stop(void);
