/* Reading the records on every host of a Slurm job, by a step of our own inside it. So Slurm
 * decides who may, and it works from a login host and on stopped ranks. */
#pragma once

#include "record/census.h"

/* With this option, `plait status` is a task of that step, and calls allocation_tell. */
#define ALLOCATION_OPTION "--tell-views"

/* Whether the word has the form of a job's or a step's id. */
bool allocation_can_be(const char *word);

/* As views_scan. After a failure it may still have found some. */
enum status allocation_scan(const char *id, void (*take)(void *context, struct view *view),
                            void *context);

void allocation_tell(void);
