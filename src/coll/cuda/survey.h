/* What the ranks of a team know of each other's GPUs, and the programs that follow from it. Teams
 * with the same members in the same order share one survey; the oldest ones are forgotten. */
#pragma once

#include "coll/cuda/program.h"
#include "gpu/context.h"

enum { SURVEY_PROGRAMS = 24 };

struct survey {
    int rank, size;
    int peers[PROGRAM_MAX_RANKS];
    struct gpu_card cards[PROGRAM_MAX_RANKS];
    struct placement *placement; /* each host's ranks are in the order of its first ring */
    struct gpu_fabric fabric;    /* of the first host */
    struct rings rings;          /* of the first host */

    struct program programs[SURVEY_PROGRAMS];
    unsigned next_program;
};

/* NULL unless this process has one. */
struct survey *survey_find(const struct team *team);

/* Collective. */
enum status survey_take(struct team *team, const struct gpu_context *context,
                        struct survey **survey);

/* Asks the model how to run the call. Fails, on all ranks alike, if the kernel has no way. The
 * program lasts until the next is asked for. */
enum status survey_plan(struct survey *survey, const struct coll_call *call, size_t bytes,
                        struct device_plan *plan, struct program **program);

void surveys_forget(void);
