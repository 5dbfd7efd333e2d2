/* Decides how many ranks each program has, and on which hosts they run. */
#pragma once

#include "launcher/options.h"
#include "launcher/plan.h"

/* Fills the plan's hosts, sizes, `host_of`, `first_is_local` and `slurm`, and each program's
 * `ranks`. */
enum status placement_make(struct plan *plan, struct options *options);
