/* Process topologies: grids, graphs and distributed graphs. Ranks are never reordered.
 *
 * The constructors follow the rules of comm/create.h. Their arguments have been checked. */
#pragma once

#include "coll/coll.h"
#include "comm/comm.h"

/* The values are the MPI ABI's. */
enum topology_kind { TOPOLOGY_GRID = 211, TOPOLOGY_GRAPH, TOPOLOGY_DISTRIBUTED };

/* Ranks run through a grid with the last coordinate changing fastest. */
struct grid {
    int dimensions;
    const int *lengths, *periodic;
};

/* The edges of node i are those from ends[i - 1], or 0, to before ends[i]. */
struct graph {
    int nodes;
    const int *ends, *edges;
};

/* One rank's edges in one direction. */
struct edges {
    int count;
    const int *ranks;
    const int *weights; /* not read in a graph without weights */
};

/* Never changed, so that duplicates share it. */
struct topology {
    int references;
    enum topology_kind kind;
    struct neighbors neighbors;
    bool lopsided; /* a graph has more edges one way than back, so its neighbours cannot exchange */
    union {
        struct grid grid;
        struct graph graph;
        struct {
            bool weighted;
            struct edges in, out;
        };
    };
    int *unused; /* the rest of `numbers` */
    int numbers[];
};

/* With room for so many numbers, which topology_keep copies in and topology_take hands out. */
struct topology *topology_new(enum topology_kind kind, size_t numbers);
int *topology_take(struct topology *topology, size_t count);
const int *topology_keep(struct topology *topology, const int *numbers, size_t count);

/* Both accept NULL. */
struct topology *topology_retain(struct topology *topology);
void topology_release(struct topology *topology);

/* A communicator of the first `size` ranks. */
enum status comm_create_prefix(struct comm *parent, int size, struct comm **result);

/* These check a shape against the number of ranks there are. */
enum status grid_check(const struct grid *grid, int ranks, int *nodes);
enum status graph_check(const struct graph *graph, int ranks);

enum status grid_create(struct comm *parent, const struct grid *grid, int nodes,
                        struct comm **result);

/* Divides a grid into grids of the dimensions to `keep`. */
enum status grid_slice(struct comm *parent, const int *keep, struct comm **result);

void grid_coordinates(const struct grid *grid, int rank, int *coordinates);
enum status grid_rank(const struct grid *grid, const int *coordinates, int *rank);

/* The rank that lies `steps` along `dimension`, or RANK_NULL past an edge. */
int grid_neighbor(const struct grid *grid, int rank, int dimension, int64_t steps);

enum status graph_create(struct comm *parent, const struct graph *graph, struct comm **result);
struct edges graph_edges(const struct graph *graph, int node);

static inline int graph_edge_count(const struct graph *graph)
{
    return graph->nodes ? graph->ends[graph->nodes - 1] : 0;
}

/* Each rank gives its own edges. */
enum status distributed_create_adjacent(struct comm *parent, struct edges in, struct edges out,
                                        bool weighted, struct comm **result);

/* Any rank gives any edges: `sources[i]` is where edge i of `edges` starts. */
enum status distributed_create(struct comm *parent, const int *sources, struct edges edges,
                               bool weighted, struct comm **result);
