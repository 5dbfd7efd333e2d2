/* The PTX interpreter: kernels are decoded once, at load, and then run thread by thread. */
#pragma once

#include "gpusim/sim.h"

enum { MAX_PARAMETERS = 64, MAX_PARAMETER_BYTES = 4096, MAX_LOCAL_BYTES = 16 * KiB };

struct instruction;

struct kernel {
    struct kernel *next;
    char *name;
    unsigned max_threads;
    unsigned shared_bytes, local_bytes;
    unsigned parameter_count, parameter_bytes;
    struct {
        unsigned offset, bytes;
    } parameters[MAX_PARAMETERS];
    unsigned register_count;
    unsigned instruction_count;
    struct instruction *code;
};

/* Names whatever the interpreter lacks. */
CUresult ptx_parse(const char *text, size_t length, struct kernel **kernels);
void ptx_free(struct kernel *kernels);

struct launch {
    struct operation operation;
    const struct kernel *kernel;
    unsigned grid[3], block[3];
    size_t shared_bytes;
    unsigned resident; /* blocks that run together */
    _Alignas(16) char parameters[];
};

/* Runs a struct launch to its end, or to its first fault. */
CUresult ptx_run(struct operation *operation);
