/* Saying who is late. Outside an MPI job, the processes of the first communicator count as a job,
 * for `plait status` and the stall report. */
#pragma once

#include "nccl/comm.h"

/* Before a communicator is made for the meeting with this label. */
enum status watch_begin(uint64_t label, int rank, int size);

/* Collective, after the meeting. */
enum status watch_together(struct nccl_comm *comm, uint64_t label);
