#include "comm/topology.h"

#include "base/memory.h"
#include "comm/create.h"

struct topology *topology_new(enum topology_kind kind, size_t numbers)
{
    struct topology *topology = memory_new(1, sizeof *topology + numbers * sizeof(int));
    topology->references = 1;
    topology->kind = kind;
    topology->unused = topology->numbers;
    return topology;
}

int *topology_take(struct topology *topology, size_t count)
{
    topology->unused += count;
    return topology->unused - count;
}

const int *topology_keep(struct topology *topology, const int *numbers, size_t count)
{
    int *kept = topology_take(topology, count);
    copy_bytes(kept, numbers, count * sizeof *kept);
    return kept;
}

struct topology *topology_retain(struct topology *topology)
{
    if (topology)
        topology->references++;
    return topology;
}

void topology_release(struct topology *topology)
{
    if (topology && --topology->references == 0)
        free(topology);
}

enum status comm_create_prefix(struct comm *parent, int size, struct comm **result)
{
    if (size == parent->team.size)
        return comm_clone(parent, result);
    return comm_split(parent, parent->team.rank < size ? 0 : COLOR_NONE, 0, result);
}
