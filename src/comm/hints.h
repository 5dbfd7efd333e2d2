/* The info keys of a communicator. Assertions are kept and reported, but matching is exact and as
 * fast without them. Other keys are ignored. */
#pragma once

#include "comm/comm.h"
#include "comm/info.h"

#define MEMORY_ALLOC_KINDS "mpi,system,cuda"

/* Changes the hints that `info` has a valid value for. Either may be NULL. */
void hints_apply(struct comm *comm, const struct info *info);

struct info *hints_in_use(const struct comm *comm);
