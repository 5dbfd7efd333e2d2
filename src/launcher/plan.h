/* Everything that a daemon must know of a job. mpirun makes it, and every daemon gets a copy. */
#pragma once

#include <event2/buffer.h>

#include "base/status.h"
#include "launcher/words.h"

enum { MOST_RANKS = 1 << 22, MOST_RANKS_ON_A_HOST = 8192, MOST_HOSTS = 1 << 16 };

/* The programs take consecutive ranks. */
struct program {
    int ranks;
    int binding; /* an enum binding */
    char *folder;
    struct words arguments;
    struct words settings; /* NAME=value, over the job's environment */
};

struct plan {
    char *name;
    char *token; /* random: a process must know it to reach a PMIx server of the job */
    char *folder;
    struct words environment;
    int program_count;
    struct program *programs;

    struct words hosts; /* only those with ranks */
    int size, universe_size;
    int *host_of; /* by rank */

    bool first_is_local; /* host 0 is mpirun's own */
    bool slurm;          /* daemons start through srun, not through the agent */
    struct words agent;
    char *pmix;   /* the release that mpirun runs with */
    char *mpirun; /* its path, the same on every host */
    int fanout;
    int launch_timeout, host_timeout; /* seconds of silence, before and after a greeting */

    bool forwards_input; /* otherwise rank 0 inherits mpirun's standard input */
    bool terminal;       /* a person watches mpirun's standard output */
    bool survives;       /* --with-ft */
    bool report_bindings, map_by_gpu;
};

void plan_pack(const struct plan *plan, struct evbuffer *out);

/* Refuses a plan whose parts do not fit together. Free `plan` after a failure too. */
enum status plan_unpack(struct plan *plan, const void *body, size_t bytes);

void plan_free(struct plan *plan);

int plan_program_of(const struct plan *plan, int rank);

/* The file that PLAIT_TRACE names for the whole job, or NULL. */
const char *plan_trace(const struct plan *plan);
