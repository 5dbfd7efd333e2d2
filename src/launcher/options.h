/* mpirun's command line. */
#pragma once

#include <stdio.h>

#include "launcher/abi.h"
#include "launcher/hostlist.h"
#include "launcher/plan.h"

/* What stands before one program. Zero, or for the binding -1, where nothing was said. */
struct request {
    int ranks;
    int binding;
    enum abi abi;
    const char *folder;
    struct hostlist hosts;
    struct words settings, arguments;
};

enum { DEFAULT_FANOUT = 16 };

struct options {
    struct request *requests;
    int request_count;
    struct words settings; /* for all programs */

    int ranks_per_host;
    bool map_by_host, map_by_gpu;
    const char *agent, *agent_arguments;
    int fanout, launch_timeout, host_timeout;
    double timeout, grace;
    bool with_ft, tag_output, report_bindings, dry_run, help, version;

    struct words ignored; /* other launchers' options, which mean nothing here */
};

/* `options` points into `argv`. */
enum status options_parse(struct options *options, int argc, char **argv);

void options_print_help(FILE *out);

/* The value of the first of these variables that is set and not empty, or NULL. */
const char *first_variable(const char *const names[]);
#define FIRST_VARIABLE(...) first_variable((const char *const[]){__VA_ARGS__, NULL})
