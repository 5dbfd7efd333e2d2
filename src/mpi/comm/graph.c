/* Graph and distributed graph topologies. */
#include "base/memory.h"
#include "mpi/bodies.h"
#include "mpi/comm/checks.h"

static enum status check_graph(const struct comm *comm, const struct graph *graph)
{
    TRY(check_intra(comm));
    TRY(check_length(graph->nodes, "nnodes"));
    TRY(mpi_check_array(graph->ends, graph->nodes, "index"));
    return graph_check(graph, comm->team.size);
}

enum status mpi_graph_create(struct comm *comm_old, int nnodes, const int *indx, const int *edges,
                             int reorder, MPI_Comm *comm_graph)
{
    (void)reorder;
    struct graph graph = {nnodes, indx, edges};
    struct comm *made;
    *comm_graph = MPI_COMM_NULL;
    TRY(check_graph(comm_old, &graph));
    TRY(graph_create(comm_old, &graph, &made));
    return hand_over(made, NULL, comm_graph);
}

enum status mpi_graph_map(const struct comm *comm, int nnodes, const int *indx, const int *edges,
                          int *newrank)
{
    TRY(check_graph(comm, &(struct graph){nnodes, indx, edges}));
    *newrank = comm->team.rank < nnodes ? comm->team.rank : MPI_UNDEFINED;
    return OK;
}

enum status mpi_graphdims_get(const struct comm *comm, int *nnodes, int *nedges)
{
    TRY(check_topology(comm, TOPOLOGY_GRAPH));
    *nnodes = comm->topology->graph.nodes;
    *nedges = graph_edge_count(&comm->topology->graph);
    return OK;
}

enum status mpi_graph_get(const struct comm *comm, int maxindex, int maxedges, int *indx,
                          int *edges)
{
    TRY(check_topology(comm, TOPOLOGY_GRAPH));
    const struct graph *graph = &comm->topology->graph;
    TRY(copy_out(indx, maxindex, graph->ends, graph->nodes, "index"));
    return copy_out(edges, maxedges, graph->edges, graph_edge_count(graph), "edges");
}

enum status mpi_graph_neighbors_count(const struct comm *comm, int rank, int *nneighbors)
{
    TRY(check_topology(comm, TOPOLOGY_GRAPH));
    TRY(check_rank(rank, comm->team.size, "rank"));
    *nneighbors = graph_edges(&comm->topology->graph, rank).count;
    return OK;
}

enum status mpi_graph_neighbors(const struct comm *comm, int rank, int maxneighbors, int *neighbors)
{
    TRY(check_topology(comm, TOPOLOGY_GRAPH));
    TRY(check_rank(rank, comm->team.size, "rank"));
    struct edges edges = graph_edges(&comm->topology->graph, rank);
    return copy_out(neighbors, maxneighbors, edges.ranks, edges.count, "neighbors");
}

static enum status check_ranks(const struct comm *comm, const int *ranks, int count,
                               const char *name)
{
    if (count < 0)
        return fail(ERR_ARG, "the number of `%s` is negative (%d)", name, count);
    TRY(mpi_check_array(ranks, count, name));
    for (int i = 0; i < count; i++)
        TRY(check_rank(ranks[i], comm->team.size, name));
    return OK;
}

static enum status check_edges(const struct comm *comm, struct edges edges, const char *name)
{
    TRY(check_ranks(comm, edges.ranks, edges.count, name));
    if (edges.count == 0 || edges.weights == MPI_UNWEIGHTED)
        return OK;
    if (!edges.weights || edges.weights == MPI_WEIGHTS_EMPTY)
        return fail(ERR_ARG, "the %d `%s` have no weights: pass some, or MPI_UNWEIGHTED",
                    edges.count, name);
    for (int i = 0; i < edges.count; i++)
        if (edges.weights[i] < 0)
            return fail(ERR_ARG, "the weight of %s[%d] is negative (%d)", name, i,
                        edges.weights[i]);
    return OK;
}

enum status mpi_dist_graph_create_adjacent(struct comm *comm_old, int indegree, const int *sources,
                                           const int *sourceweights, int outdegree,
                                           const int *destinations, const int *destweights,
                                           const struct info *info, int reorder,
                                           MPI_Comm *comm_dist_graph)
{
    (void)reorder;
    struct edges in = {indegree, sources, sourceweights};
    struct edges out = {outdegree, destinations, destweights};
    struct comm *made;
    *comm_dist_graph = MPI_COMM_NULL;
    TRY(check_intra(comm_old));
    TRY(check_edges(comm_old, in, "sources"));
    TRY(check_edges(comm_old, out, "destinations"));
    bool weighted = sourceweights != MPI_UNWEIGHTED && destweights != MPI_UNWEIGHTED;
    if (sourceweights != destweights && !weighted && indegree > 0 && outdegree > 0)
        return fail(ERR_ARG, "only one of the two arrays of weights is MPI_UNWEIGHTED");
    TRY(distributed_create_adjacent(comm_old, in, out, weighted, &made));
    return hand_over(made, info, comm_dist_graph);
}

static enum status count_edges(int n, const int *degrees, int *count)
{
    TRY(mpi_check_array(degrees, n, "degrees"));
    for (int i = 0; i < n; i++) {
        if (degrees[i] < 0)
            return fail(ERR_ARG, "degrees[%d] is negative (%d)", i, degrees[i]);
        if (__builtin_add_overflow(*count, degrees[i], count))
            return fail(ERR_ARG, "the degrees add up to more than %d", INT_MAX);
    }
    return OK;
}

enum status mpi_dist_graph_create(struct comm *comm_old, int n, const int *sources,
                                  const int *degrees, const int *destinations, const int *weights,
                                  const struct info *info, int reorder, MPI_Comm *comm_dist_graph)
{
    (void)reorder;
    struct edges edges = {0, destinations, weights};
    struct comm *made;
    *comm_dist_graph = MPI_COMM_NULL;
    TRY(check_intra(comm_old));
    TRY(check_ranks(comm_old, sources, n, "sources"));
    TRY(count_edges(n, degrees, &edges.count));
    TRY(check_edges(comm_old, edges, "destinations"));

    int *starts = memory_new(edges.count, sizeof *starts);
    for (int i = 0, edge = 0; i < n; i++)
        for (int end = edge + degrees[i]; edge < end; edge++)
            starts[edge] = sources[i];
    enum status status =
        distributed_create(comm_old, starts, edges, weights != MPI_UNWEIGHTED, &made);
    free(starts);
    TRY(status);
    return hand_over(made, info, comm_dist_graph);
}

enum status mpi_dist_graph_neighbors_count(const struct comm *comm, int *indegree, int *outdegree,
                                           int *weighted)
{
    TRY(check_topology(comm, TOPOLOGY_DISTRIBUTED));
    *indegree = comm->topology->in.count;
    *outdegree = comm->topology->out.count;
    *weighted = comm->topology->weighted;
    return OK;
}

static enum status copy_weights(int *to, int room, struct edges edges, const char *name)
{
    if (!edges.weights || to == MPI_UNWEIGHTED)
        return OK;
    return copy_out(to == MPI_WEIGHTS_EMPTY ? NULL : to, room, edges.weights, edges.count, name);
}

enum status mpi_dist_graph_neighbors(const struct comm *comm, int maxindegree, int *sources,
                                     int *sourceweights, int maxoutdegree, int *destinations,
                                     int *destweights)
{
    TRY(check_topology(comm, TOPOLOGY_DISTRIBUTED));
    struct edges in = comm->topology->in, out = comm->topology->out;
    TRY(copy_out(sources, maxindegree, in.ranks, in.count, "sources"));
    TRY(copy_out(destinations, maxoutdegree, out.ranks, out.count, "destinations"));
    TRY(copy_weights(sourceweights, maxindegree, in, "sourceweights"));
    return copy_weights(destweights, maxoutdegree, out, "destweights");
}
