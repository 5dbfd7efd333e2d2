/* mpirun's part in a running job: it decides when the job ends and why. */
#pragma once

#include "launcher/options.h"
#include "launcher/plan.h"

/* Returns mpirun's exit status, once nothing of the job is left. */
int control_run(const struct plan *plan, const struct options *options);
