/* The process that serves one host: it starts the daemons below it and its own ranks, passes
 * messages up and down, and ends when all of them have. */
#pragma once

#include <stdbool.h>

/* Talks to its parent through `in` and `out`. Only a remote daemon needs heartbeats. */
_Noreturn void daemon_run(const char *job_name, int in, int out, bool remote);
