#include "coll/algorithm.h"

#include <string.h>

#include "coll/algorithms/tables.h"

const struct algorithm *algorithms_for(enum coll_kind kind)
{
    static const struct algorithm *const tables[COLL_KINDS] = {
        [COLL_BARRIER] = barrier_algorithms,
        [COLL_BCAST] = bcast_algorithms,
        [COLL_GATHER] = gather_algorithms,
        [COLL_SCATTER] = scatter_algorithms,
        [COLL_ALLGATHER] = allgather_algorithms,
        [COLL_ALLTOALL] = alltoall_algorithms,
        [COLL_REDUCE] = reduce_algorithms,
        [COLL_ALLREDUCE] = allreduce_algorithms,
        [COLL_REDUCE_SCATTER] = reduce_scatter_algorithms,
        [COLL_SCAN] = scan_algorithms,
        [COLL_EXSCAN] = exscan_algorithms,
        [COLL_NEIGHBOR_ALLGATHER] = neighbor_algorithms,
        [COLL_NEIGHBOR_ALLTOALL] = neighbor_algorithms,
    };
    return tables[kind];
}

static enum order order_kept(const struct algorithm *algorithm, const struct problem *problem)
{
    if (algorithm->traits & ALGORITHM_BY_HOST && problem->placement &&
        !problem->placement->in_order)
        return ORDER_ANY;
    if (algorithm->order == ORDER_BY_RANK && problem->size <= 2)
        return ORDER_LEFT_FOLD; /* there is only one way to bracket two operands */
    return algorithm->order;
}

bool algorithm_applies(const struct algorithm *algorithm, const struct problem *problem)
{
    bool inter = algorithm->traits & ALGORITHM_INTER;
    return inter == (problem->remote_size > 0) &&
           (!problem->irregular || algorithm->traits & ALGORITHM_IRREGULAR) &&
           order_kept(algorithm, problem) >= problem->order;
}

const struct algorithm *algorithm_find(const char *name, const struct problem *problem)
{
    for (const struct algorithm *each = algorithms_for(problem->kind); each->name; each++)
        if (!strcmp(each->name, name) && algorithm_applies(each, problem))
            return each;
    return NULL;
}
