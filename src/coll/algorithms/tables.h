/* The algorithms of each kind. Of two that cost the same, the model takes the earlier. */
#pragma once

#include "coll/algorithm.h"

extern INTERNAL const struct algorithm barrier_algorithms[], bcast_algorithms[],
    gather_algorithms[], scatter_algorithms[], allgather_algorithms[], alltoall_algorithms[],
    reduce_algorithms[], allreduce_algorithms[], reduce_scatter_algorithms[], scan_algorithms[],
    exscan_algorithms[], neighbor_algorithms[];
