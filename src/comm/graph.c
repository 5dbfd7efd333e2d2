/* Graph topologies: those that every rank knows whole, and distributed ones. */
#include "base/memory.h"
#include "comm/create.h"
#include "comm/pairs.h"
#include "comm/topology.h"

enum status graph_check(const struct graph *graph, int ranks)
{
    if (graph->nodes > ranks)
        return fail(ERR_ARG, "the graph has %d nodes, but there are only %d ranks", graph->nodes,
                    ranks);
    for (int node = 0; node < graph->nodes; node++)
        if (graph->ends[node] < (node ? graph->ends[node - 1] : 0))
            return fail(ERR_ARG, "index[%d] is %d, but each entry is a running total of edges",
                        node, graph->ends[node]);
    if (graph_edge_count(graph) > 0 && !graph->edges)
        return fail(ERR_ARG, "edges is NULL, but index counts %d of them", graph_edge_count(graph));
    for (int i = 0; i < graph_edge_count(graph); i++)
        if (graph->edges[i] < 0 || graph->edges[i] >= graph->nodes)
            return fail(ERR_RANK, "edges[%d] is %d, in a graph of %d nodes", i, graph->edges[i],
                        graph->nodes);
    return OK;
}

struct edges graph_edges(const struct graph *graph, int node)
{
    int start = node ? graph->ends[node - 1] : 0;
    return (struct edges){.count = graph->ends[node] - start, .ranks = graph->edges + start};
}

static bool is_lopsided(const struct graph *graph)
{
    int count = graph_edge_count(graph);
    uint64_t *forth = memory_new(count, 2 * sizeof *forth), *back = forth + count;
    for (int node = 0, i = 0; node < graph->nodes; node++) {
        for (; i < graph->ends[node]; i++) {
            forth[i] = pair_of(node, graph->edges[i]);
            back[i] = pair_of(graph->edges[i], node);
        }
    }
    pairs_sort(forth, count);
    pairs_sort(back, count);
    bool lopsided = memcmp(forth, back, count * sizeof *forth) != 0;
    free(forth);
    return lopsided;
}

enum status graph_create(struct comm *parent, const struct graph *graph, struct comm **result)
{
    TRY(comm_create_prefix(parent, graph->nodes, result));
    if (!*result)
        return OK;
    size_t count = graph_edge_count(graph);
    struct topology *topology = topology_new(TOPOLOGY_GRAPH, graph->nodes + count);
    topology->graph.nodes = graph->nodes;
    topology->graph.ends = topology_keep(topology, graph->ends, graph->nodes);
    topology->graph.edges = topology_keep(topology, graph->edges, count);
    topology->lopsided = is_lopsided(graph);
    struct edges own = graph_edges(&topology->graph, parent->team.rank);
    topology->neighbors = (struct neighbors){own.count, own.count, own.ranks, own.ranks, false};
    (*result)->topology = topology;
    return OK;
}

static struct edges keep_edges(struct topology *topology, struct edges edges)
{
    edges.ranks = topology_keep(topology, edges.ranks, edges.count);
    edges.weights = topology->weighted ? topology_keep(topology, edges.weights, edges.count) : NULL;
    return edges;
}

enum status distributed_create_adjacent(struct comm *parent, struct edges in, struct edges out,
                                        bool weighted, struct comm **result)
{
    TRY(comm_clone(parent, result));
    size_t numbers = ((size_t)in.count + out.count) * (weighted ? 2 : 1);
    struct topology *topology = topology_new(TOPOLOGY_DISTRIBUTED, numbers);
    topology->weighted = weighted;
    topology->in = keep_edges(topology, in);
    topology->out = keep_edges(topology, out);
    topology->neighbors =
        (struct neighbors){in.count, out.count, topology->in.ranks, topology->out.ranks, false};
    (*result)->topology = topology;
    return OK;
}

/* An edge, as the rank at one end of it is told. */
struct end {
    int incoming, other, weight;
};

/* The ends that go to each rank, or come from it. */
struct post {
    int64_t *counts;
    struct buffer *blocks;
    struct end *ends;
    int64_t total;
};

/* Lays out the blocks for post->counts. */
static void post_arrange(struct post *post, int size)
{
    for (int rank = 0; rank < size; rank++)
        post->total += post->counts[rank];
    post->ends = memory_new(post->total, sizeof *post->ends);
    post->blocks = memory_new(size, sizeof *post->blocks);
    for (int64_t rank = 0, at = 0; rank < size; at += post->counts[rank++])
        post->blocks[rank] =
            buffer_of_bytes(post->ends + at, post->counts[rank] * sizeof *post->ends);
}

static void post_free(struct post *post)
{
    free(post->counts);
    free(post->blocks);
    free(post->ends);
}

static struct post post_edges(int size, const int *sources, struct edges edges, bool weighted)
{
    struct post post = {.counts = memory_new(size, sizeof *post.counts)};
    for (int i = 0; i < edges.count; i++) {
        post.counts[sources[i]]++;
        post.counts[edges.ranks[i]]++;
    }
    post_arrange(&post, size);
    int64_t *filled = memory_new(size, sizeof *filled);
    for (int i = 0; i < edges.count; i++) {
        int from = sources[i], to = edges.ranks[i], weight = weighted ? edges.weights[i] : 0;
        ((struct end *)post.blocks[from].address)[filled[from]++] = (struct end){false, to, weight};
        ((struct end *)post.blocks[to].address)[filled[to]++] = (struct end){true, from, weight};
    }
    free(filled);
    return post;
}

static enum status deliver(struct team *team, const struct post *sent, struct post *received)
{
    received->counts = memory_new(team->size, sizeof *received->counts);
    TRY(coll_run(
        &(struct coll_call){.kind = COLL_ALLTOALL,
                            .constructs = true,
                            .team = team,
                            .send.first = buffer_of_bytes(sent->counts, sizeof(int64_t)),
                            .recv.first = buffer_of_bytes(received->counts, sizeof(int64_t))}));
    post_arrange(received, team->size);
    TRY(coll_run(&(struct coll_call){.kind = COLL_ALLTOALL,
                                     .constructs = true,
                                     .team = team,
                                     .send.blocks = sent->blocks,
                                     .recv.blocks = received->blocks,
                                     .irregular = true}));
    if (received->total > INT_MAX)
        return fail(ERR_ARG, "this rank has %lld edges, and may have at most %d",
                    (long long)received->total, INT_MAX);
    return OK;
}

/* The edges of one direction, in `room`, which holds two numbers for each end. */
static struct edges collect(const struct post *post, bool incoming, int *room)
{
    int count = 0;
    for (int64_t i = 0; i < post->total; i++) {
        if (post->ends[i].incoming != incoming)
            continue;
        room[count] = post->ends[i].other;
        room[post->total + count++] = post->ends[i].weight;
    }
    return (struct edges){count, room, room + post->total};
}

enum status distributed_create(struct comm *parent, const int *sources, struct edges edges,
                               bool weighted, struct comm **result)
{
    struct post sent = post_edges(parent->team.size, sources, edges, weighted), received = {0};
    enum status status = deliver(&parent->team, &sent, &received);
    if (status == OK) {
        int *room = memory_new(received.total, 4 * sizeof *room);
        status = distributed_create_adjacent(parent, collect(&received, true, room),
                                             collect(&received, false, room + 2 * received.total),
                                             weighted, result);
        free(room);
    }
    post_free(&sent);
    post_free(&received);
    return status;
}
