/* Starts a daemon on another host, through ssh, srun or the user's launch agent. */
#pragma once

#include <sys/types.h>

#include "launcher/plan.h"

/* The daemon is `mpirun DAEMON_OPTION JOB-NAME`. */
#define DAEMON_OPTION "--daemon"

struct agent {
    pid_t pid;
    int socket; /* its standard input and output */
    int errors; /* its standard error */
};

enum status agent_start(const struct plan *plan, const char *host, struct agent *agent);

const char *agent_name(const struct plan *plan);
