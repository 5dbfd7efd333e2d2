/* Cartesian topologies. */
#include "base/memory.h"
#include "comm/create.h"
#include "comm/topology.h"

enum status grid_check(const struct grid *grid, int ranks, int *nodes)
{
    int64_t product = 1;
    for (int i = 0; i < grid->dimensions; i++) {
        if (grid->lengths[i] <= 0)
            return fail(ERR_DIMS, "dims[%d] is %d, and must be positive", i, grid->lengths[i]);
        product *= grid->lengths[i];
        if (product > ranks)
            return fail(ERR_ARG, "the grid has at least %lld nodes, but there are only %d ranks",
                        (long long)product, ranks);
    }
    *nodes = product;
    return OK;
}

/* The dimensions of `from` that `keep` marks, or all if it is NULL, as `rank` sees them. */
static struct topology *grid_topology(const struct grid *from, const int *keep, int rank)
{
    size_t room = from->dimensions;
    struct topology *topology = topology_new(TOPOLOGY_GRID, 4 * room);
    int *lengths = topology_take(topology, room), *periodic = topology_take(topology, room);
    int count = 0;
    for (int i = 0; i < from->dimensions; i++) {
        if (keep && !keep[i])
            continue;
        lengths[count] = from->lengths[i];
        periodic[count++] = from->periodic[i] != 0;
    }
    topology->grid = (struct grid){count, lengths, periodic};

    int *ranks = topology_take(topology, 2 * room);
    for (int i = 0; i < 2 * count; i++)
        ranks[i] = grid_neighbor(&topology->grid, rank, i / 2, i % 2 ? 1 : -1);
    topology->neighbors = (struct neighbors){2 * count, 2 * count, ranks, ranks, .cartesian = true};
    return topology;
}

enum status grid_create(struct comm *parent, const struct grid *grid, int nodes,
                        struct comm **result)
{
    TRY(comm_create_prefix(parent, nodes, result));
    if (*result)
        (*result)->topology = grid_topology(grid, NULL, parent->team.rank);
    return OK;
}

enum status grid_slice(struct comm *parent, const int *keep, struct comm **result)
{
    const struct grid *grid = &parent->topology->grid;
    int color = 0;
    for (int i = grid->dimensions - 1, rest = parent->team.rank; i >= 0; i--) {
        if (!keep[i])
            color = color * grid->lengths[i] + rest % grid->lengths[i];
        rest /= grid->lengths[i];
    }
    TRY(comm_split(parent, color, 0, result));
    (*result)->topology = grid_topology(grid, keep, (*result)->team.rank);
    return OK;
}

void grid_coordinates(const struct grid *grid, int rank, int *coordinates)
{
    for (int i = grid->dimensions - 1; i >= 0; i--) {
        coordinates[i] = rank % grid->lengths[i];
        rank /= grid->lengths[i];
    }
}

/* Brings a coordinate into the grid, or gives -1 if it lies past an edge. */
static int wrap(const struct grid *grid, int dimension, int64_t coordinate)
{
    int length = grid->lengths[dimension];
    if (grid->periodic[dimension])
        return (coordinate % length + length) % length;
    return coordinate >= 0 && coordinate < length ? coordinate : -1;
}

enum status grid_rank(const struct grid *grid, const int *coordinates, int *rank)
{
    int found = 0;
    for (int i = 0; i < grid->dimensions; i++) {
        int coordinate = wrap(grid, i, coordinates[i]);
        if (coordinate < 0)
            return fail(ERR_ARG,
                        "coords[%d] is %d, in a dimension of length %d that is not periodic", i,
                        coordinates[i], grid->lengths[i]);
        found = found * grid->lengths[i] + coordinate;
    }
    *rank = found;
    return OK;
}

int grid_neighbor(const struct grid *grid, int rank, int dimension, int64_t steps)
{
    int stride = 1;
    for (int i = dimension + 1; i < grid->dimensions; i++)
        stride *= grid->lengths[i];
    int here = rank / stride % grid->lengths[dimension];
    int there = wrap(grid, dimension, here + steps);
    return there < 0 ? RANK_NULL : rank + (there - here) * stride;
}
