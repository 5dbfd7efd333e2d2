/* Cartesian topologies. */
#include "comm/dims.h"
#include "mpi/bodies.h"
#include "mpi/comm/checks.h"

static enum status check_dimensions(int ndims, const int *dims)
{
    if (ndims < 0)
        return fail(ERR_DIMS, "the number of dimensions is negative (%d)", ndims);
    return mpi_check_array(dims, ndims, "dims");
}

enum status mpi_dims_create(int nnodes, int ndims, int *dims)
{
    if (nnodes <= 0)
        return fail(ERR_ARG, "the number of nodes is %d, and must be positive", nnodes);
    TRY(check_dimensions(ndims, dims));
    return dims_balance(nnodes, ndims, dims);
}

static enum status check_grid(const struct comm *comm, const struct grid *grid, int *nodes)
{
    TRY(check_intra(comm));
    TRY(check_dimensions(grid->dimensions, grid->lengths));
    TRY(mpi_check_array(grid->periodic, grid->dimensions, "periods"));
    return grid_check(grid, comm->team.size, nodes);
}

enum status mpi_cart_create(struct comm *comm_old, int ndims, const int *dims, const int *periods,
                            int reorder, MPI_Comm *comm_cart)
{
    (void)reorder;
    struct grid grid = {ndims, dims, periods};
    struct comm *made;
    int nodes;
    *comm_cart = MPI_COMM_NULL;
    TRY(check_grid(comm_old, &grid, &nodes));
    TRY(grid_create(comm_old, &grid, nodes, &made));
    return hand_over(made, NULL, comm_cart);
}

enum status mpi_cart_map(const struct comm *comm, int ndims, const int *dims, const int *periods,
                         int *newrank)
{
    int nodes;
    TRY(check_grid(comm, &(struct grid){ndims, dims, periods}, &nodes));
    *newrank = comm->team.rank < nodes ? comm->team.rank : MPI_UNDEFINED;
    return OK;
}

enum status mpi_cart_sub(struct comm *comm, const int *remain_dims, MPI_Comm *newcomm)
{
    struct comm *made;
    *newcomm = MPI_COMM_NULL;
    TRY(check_topology(comm, TOPOLOGY_GRID));
    TRY(mpi_check_array(remain_dims, comm->topology->grid.dimensions, "remain_dims"));
    TRY(grid_slice(comm, remain_dims, &made));
    return hand_over(made, NULL, newcomm);
}

enum status mpi_cartdim_get(const struct comm *comm, int *ndims)
{
    TRY(check_topology(comm, TOPOLOGY_GRID));
    *ndims = comm->topology->grid.dimensions;
    return OK;
}

enum status mpi_cart_coords(const struct comm *comm, int rank, int maxdims, int *coords)
{
    TRY(check_topology(comm, TOPOLOGY_GRID));
    const struct grid *grid = &comm->topology->grid;
    TRY(check_rank(rank, comm->team.size, "rank"));
    if (maxdims < grid->dimensions)
        return fail(ERR_ARG, "maxdims is %d, but the grid has %d dimensions", maxdims,
                    grid->dimensions);
    TRY(mpi_check_array(coords, grid->dimensions, "coords"));
    grid_coordinates(grid, rank, coords);
    return OK;
}

enum status mpi_cart_get(const struct comm *comm, int maxdims, int *dims, int *periods, int *coords)
{
    TRY(mpi_cart_coords(comm, comm->team.rank, maxdims, coords));
    const struct grid *grid = &comm->topology->grid;
    TRY(copy_out(dims, maxdims, grid->lengths, grid->dimensions, "dims"));
    return copy_out(periods, maxdims, grid->periodic, grid->dimensions, "periods");
}

enum status mpi_cart_rank(const struct comm *comm, const int *coords, int *rank)
{
    TRY(check_topology(comm, TOPOLOGY_GRID));
    TRY(mpi_check_array(coords, comm->topology->grid.dimensions, "coords"));
    return grid_rank(&comm->topology->grid, coords, rank);
}

enum status mpi_cart_shift(const struct comm *comm, int direction, int disp, int *rank_source,
                           int *rank_dest)
{
    TRY(check_topology(comm, TOPOLOGY_GRID));
    const struct grid *grid = &comm->topology->grid;
    if (direction < 0 || direction >= grid->dimensions)
        return fail(ERR_ARG, "the direction is %d, in a grid of %d dimensions", direction,
                    grid->dimensions);
    *rank_source = grid_neighbor(grid, comm->team.rank, direction, -(int64_t)disp);
    *rank_dest = grid_neighbor(grid, comm->team.rank, direction, disp);
    return OK;
}
