/* What the ranks of a team know of each other's GPUs, and the programs that follow from it. Teams
 * with the same members in the same order share one survey; the oldest ones are forgotten. */
#pragma once

#include "coll/cuda/program.h"
#include "gpu/context.h"

enum { SURVEY_PROGRAMS = 24 };

struct survey {
    int references;
    int rank, size;
    int sharers[2]; /* two ranks that have the same GPU; or equal */
    int peers[PROGRAM_MAX_RANKS];
    struct gpu_card cards[PROGRAM_MAX_RANKS];
    struct placement *placement; /* each host's ranks are in the order of its first ring */
    struct gpu_fabric fabric;    /* of the first host */
    struct rings rings;          /* of the first host */

    struct program programs[SURVEY_PROGRAMS];
    unsigned next_program;
};

/* These two yield a reference. The first may give NULL, and the second is collective. */
struct survey *survey_find(const struct team *team, const struct gpu_context *context);
enum status survey_take(struct team *team, const struct gpu_context *context,
                        struct survey **survey);

/* Accepts NULL. */
void survey_release(struct survey *survey);

/* Processes on one GPU take turns, so their kernels must not spin on each other. */
enum status survey_check_gpus(const struct survey *survey);

/* Asks the model how to run the call. Declines, on all ranks alike, if the kernel has no way. The
 * program lasts until the next is asked for. */
enum status survey_plan(struct survey *survey, const struct coll_call *call, size_t bytes,
                        bool (*can_run)(const struct algorithm *, enum protocol,
                                        const struct problem *),
                        struct device_plan *plan, struct program **program);

/* A bit for each rank that is our neighbour in some algorithm of allreduce. */
uint64_t survey_allreduce_neighbours(struct survey *survey);

void surveys_forget(void);
