/* Turns a fork of the daemon into a rank. */
#pragma once

#include <hwloc.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "launcher/plan.h"

/* Why a rank never reached its program. The child writes it, in memory that it shares with the
 * daemon, before it exits. */
struct misfire {
    enum { MISFIRE_NONE, MISFIRE_FOLDER, MISFIRE_BINDING, MISFIRE_PROGRAM } stage;
    int error;
    bool program_exists;
};

struct spawn {
    const struct program *program;
    const char *mpirun_folder;
    char **environment;
    int fds[3];
    int inherited;             /* one more descriptor, or -1 */
    hwloc_const_cpuset_t cpus; /* or NULL */
    struct rlimit open_files;
    struct misfire *misfire;
};

/* The rank leads a process group, and dies with the daemon. */
enum status spawn_rank(const struct spawn *spawn, pid_t *pid);

/* The caller frees the text. */
char *misfire_text(const struct misfire *misfire, const struct program *program);
