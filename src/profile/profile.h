/* PLAIT_PROFILE and PLAIT_TRACE. Each rank measures its own calls, and at the end rank 0 fetches
 * the results from one rank after another. Without those parameters, these functions do nothing. */
#pragma once

#include <stdint.h>

#include "base/status.h"

/* After coll_init. Collective. Fails if the trace cannot be written. */
enum status profile_start(void);

/* What the trace calls the team with this context. */
void profile_name_team(uint64_t context, const char *name);

/* Ends the measuring. */
void profile_stop(void);

/* Before pml_finalize. Collective, among the ranks that are not lost. */
void profile_report(void);
