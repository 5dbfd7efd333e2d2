/* mpirun's part in --with-ft: it alone declares ranks lost, so that all survivors hear the same. */
#pragma once

#include "launcher/plan.h"
#include "launcher/wire.h"

void survival_init(const struct plan *plan);

/* Is offered each message from the daemons, and returns whether that is all there is to do about
 * it. A death that the job cannot survive is left to the caller. */
bool survival_takes(const struct message *message);

/* mpirun's last line for a job that has ended well, or NULL if it lost no rank. The caller frees
 * it. */
char *survival_outcome(void);
