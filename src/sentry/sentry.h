/* The sentry: a thread that puts times to the record's counts and, when this rank has long been
 * idle, looks at the whole job for a deadlock or a stall. It never takes the runtime lock. */
#pragma once

#include <stdbool.h>

#include "base/status.h"

/* Opens the record. It comes before the ranks exchange addresses, since that can stall too. */
enum status sentry_start_for_job(bool multiple);

/* The same for a process without a job, as `rank` of those that share the `name`. It may be called
 * again. No launcher answers for them, so the sentry keeps a desk. */
enum status sentry_start_alone(const char *name, int rank, int size);

/* After the exchange. */
void sentry_joined(void);

/* Leaves the record open, so that a rank that is stopped from here on can still be named. */
void sentry_stop(void);
