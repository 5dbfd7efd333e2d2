#include "base/exits.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lock.h"

static void (*steps[EXIT_STAGES])(int status);
static pid_t process;

static void run_steps(int status, void *unused UNUSED)
{
    if (getpid() != process || (lock_enabled && !lock_acquire_within(SECOND)))
        return;
    for (int stage = 0; stage < EXIT_STAGES; stage++)
        if (steps[stage])
            steps[stage](status);
    runtime_unlock();
}

void at_exit_do(enum exit_stage stage, void (*step)(int status))
{
    steps[stage] = step;
    if (!process)
        on_exit(run_steps, NULL);
    process = getpid();
}
