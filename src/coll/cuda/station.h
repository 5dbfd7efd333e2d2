/* What a process needs to run the kernel in one CUDA context: the module, a stream, and a link to
 * each neighbour. A station runs one kernel at a time, and two stations run the calls that they
 * share in the same order, so all teams can use the same links. */
#pragma once

#include "coll/cuda/link.h"
#include "coll/cuda/survey.h"

/* Starts out as zeroes. Each part is made when it is first needed, and lasts until the close. */
struct station {
    struct gpu_context *context;
    CUmodule module;
    CUfunction kernel;
    CUstream stream;
    volatile uint32_t *abort_flag; /* pinned */
    CUdeviceptr abort_flag_on_device;
    CUdeviceptr scratch;

    /* A small allocation that goes when the application destroys the context. */
    CUdeviceptr witness;
    unsigned long long witness_id;

    struct link *links;
    bool warned; /* some rank has said that NVLink cannot be used */
    bool broken; /* a kernel ended early, and left the links out of step */
};

/* NULL if there is none. */
struct link *station_link(const struct station *station, int peer);

/* connect.c */

bool station_is_ready(const struct station *station, const struct survey *survey,
                      const struct program *program);

/* Collective, in three rounds of the ballot. Returns a rank that could not get ready, or NOBODY. */
int station_connect(struct station *station, struct gpu_context *context, struct ballot *ballot,
                    const struct survey *survey, const struct program *program);

/* Waits for the neighbours to close theirs. */
void station_close(struct station *station);

/* launch.c */

/* Runs the program, whose work has its buffers and its reduction, and makes progress until it has
 * ended and all that it sent has left. */
enum status station_run(struct station *station, struct ballot *ballot, struct program *program,
                        size_t bytes, const struct device_plan *plan);
