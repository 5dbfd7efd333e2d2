/* Grids, graphs and distributed graphs. */
#include <limits.h>
#include <string.h>

#include "members.h"

#define WORLD MPI_COMM_WORLD

/* Replaces `*comm` with a duplicate, which must have the topology too. */
static void duplicate(MPI_Comm *comm, int expected_kind)
{
    MPI_Comm old = *comm;
    int kind;
    CHECK_OK(MPI_Comm_dup(old, comm));
    CHECK_OK(MPI_Comm_free(&old));
    CHECK_OK(MPI_Topo_test(*comm, &kind));
    CHECK_EQUAL(kind, expected_kind);
}

static void check_same(const int *actual, const int *expected, int count)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(actual[i], expected[i]);
}

struct grid {
    int dimensions, lengths[3], periodic[3];
    int nodes, places[MAX_RANKS][3]; /* the coordinates of each rank */
};

static struct grid random_grid(uint64_t *state)
{
    struct grid grid = {.dimensions = (int)random_between(state, 0, 3), .nodes = 1};
    for (int i = 0; i < grid.dimensions; i++) {
        int room = world_size / grid.nodes;
        grid.lengths[i] = (int)random_between(state, 1, i == 0 && room > 3 ? room / 2 : room);
        grid.periodic[i] = (int)random_between(state, 0, 1);
        grid.nodes *= grid.lengths[i];
    }
    for (int rank = 1; rank < grid.nodes; rank++) { /* count, as an odometer does */
        int *place = memcpy(grid.places[rank], grid.places[rank - 1], sizeof grid.places[0]);
        for (int i = grid.dimensions - 1; ++place[i] == grid.lengths[i]; i--)
            place[i] = 0;
    }
    return grid;
}

static int rank_after(const struct grid *grid, int dimension, int64_t steps)
{
    int place[3], length = grid->lengths[dimension];
    memcpy(place, grid->places[world_rank], sizeof place);
    int64_t moved = place[dimension] + steps;
    if (!grid->periodic[dimension] && (moved < 0 || moved >= length))
        return MPI_PROC_NULL;
    place[dimension] = (int)((moved + ((int64_t)length << 32)) % length);
    int rank = 0;
    while (memcmp(place, grid->places[rank], sizeof place) != 0)
        rank++;
    return rank;
}

static void check_grid(MPI_Comm comm, const struct grid *grid)
{
    int dimensions, lengths[3], periodic[3], place[3], found, source;
    CHECK_OK(MPI_Cartdim_get(comm, &dimensions));
    CHECK_EQUAL(dimensions, grid->dimensions);
    for (int rank = 0; rank < grid->nodes; rank++) {
        CHECK_OK(MPI_Cart_coords(comm, rank, 3, place));
        check_same(place, grid->places[rank], dimensions);
        for (int i = 0; i < dimensions; i++)
            place[i] += grid->periodic[i] * grid->lengths[i] * (rank - 2);
        CHECK_OK(MPI_Cart_rank(comm, place, &found));
        CHECK_EQUAL(found, rank);
    }
    CHECK_OK(MPI_Cart_get(comm, 3, lengths, periodic, place));
    check_same(lengths, grid->lengths, dimensions);
    check_same(periodic, grid->periodic, dimensions);
    check_same(place, grid->places[world_rank], dimensions);
    static const int shifts[] = {0, 1, -1, 2, -7, INT_MAX, INT_MIN};
    for (int i = 0; i < dimensions * 7; i++) {
        CHECK_OK(MPI_Cart_shift(comm, i / 7, shifts[i % 7], &source, &found));
        CHECK_EQUAL(found, rank_after(grid, i / 7, shifts[i % 7]));
        CHECK_EQUAL(source, rank_after(grid, i / 7, -(int64_t)shifts[i % 7]));
    }
}

static void check_slice(MPI_Comm comm, const struct grid *grid, int mask)
{
    int keep[3] = {mask & 1, mask & 2, mask & 4}, lengths[3], periodic[3], place[3], kept = 0,
        count;
    struct members expected = {0};
    CHECK(grid->dimensions <= 3);
    for (int rank = 0; rank < grid->nodes; rank++) {
        bool together = true;
        for (int i = 0; i < grid->dimensions; i++)
            together &= keep[i] || grid->places[rank][i] == grid->places[world_rank][i];
        if (together)
            expected.ranks[expected.size++] = rank;
    }
    MPI_Comm slice;
    CHECK_OK(MPI_Cart_sub(comm, keep, &slice));
    CHECK_OK(MPI_Cart_get(slice, 3, lengths, periodic, place));
    for (int i = 0; i < grid->dimensions; i++) {
        if (!keep[i])
            continue;
        CHECK(lengths[kept] == grid->lengths[i] && periodic[kept] == grid->periodic[i]);
        CHECK_EQUAL(place[kept++], grid->places[world_rank][i]);
    }
    CHECK_OK(MPI_Cartdim_get(slice, &count));
    CHECK_EQUAL(count, kept);
    consume_comm(slice, expected, NOBODY);
}

TEST(grids_number_shift_and_slice)
{
    uint64_t state = random_seed();
    for (int i = 0; i < 60; i++) {
        struct grid grid = random_grid(&state);
        MPI_Comm comm;
        int mapped;
        CHECK_OK(MPI_Cart_map(WORLD, grid.dimensions, grid.lengths, grid.periodic, &mapped));
        CHECK_EQUAL(mapped, world_rank < grid.nodes ? world_rank : MPI_UNDEFINED);
        CHECK_OK(MPI_Cart_create(WORLD, grid.dimensions, grid.lengths, grid.periodic, 0, &comm));
        if (world_rank < grid.nodes) {
            duplicate(&comm, MPI_CART);
            check_grid(comm, &grid);
            check_slice(comm, &grid, i % 8);
        }
        consume_comm(comm, members_between(0, grid.nodes, 1), NOBODY);
    }
}

TEST(graphs_give_back_their_edges)
{
    uint64_t state = random_seed();
    for (int i = 0; i < 20; i++) {
        int nodes = i % (world_size + 1), starts[MAX_RANKS + 1] = {0}, edges[4 * MAX_RANKS];
        int *ends = starts + 1, count = 0, mapped, got[2], got_ends[MAX_RANKS],
            got_edges[4 * MAX_RANKS];
        for (int node = 0; node < nodes; ends[node++] = count)
            for (int64_t degree = random_between(&state, 0, 4); degree > 0; degree--)
                edges[count++] = (int)random_between(&state, 0, nodes - 1);
        MPI_Comm comm;
        CHECK_OK(MPI_Graph_map(WORLD, nodes, ends, edges, &mapped));
        CHECK_EQUAL(mapped, world_rank < nodes ? world_rank : MPI_UNDEFINED);
        CHECK_OK(MPI_Graph_create(WORLD, nodes, ends, edges, 0, &comm));
        if (world_rank < nodes) {
            duplicate(&comm, MPI_GRAPH);
            CHECK_OK(MPI_Graphdims_get(comm, &got[0], &got[1]));
            CHECK(got[0] == nodes && got[1] == count);
            CHECK_OK(MPI_Graph_get(comm, nodes, count, got_ends, got_edges));
            check_same(got_ends, ends, nodes);
            check_same(got_edges, edges, count);
        }
        for (int node = 0; node < nodes && world_rank < nodes; node++) {
            CHECK_OK(MPI_Graph_neighbors_count(comm, node, &got[0]));
            CHECK_EQUAL(got[0], ends[node] - starts[node]);
            CHECK_OK(MPI_Graph_neighbors(comm, node, 4, got_edges));
            check_same(got_edges, edges + starts[node], got[0]);
        }
        consume_comm(comm, members_between(0, nodes, 1), NOBODY);
    }
}

enum { MAX_EDGES = 40 };

/* The weight of an edge is its number. */
struct edges {
    int count, from[MAX_EDGES], to[MAX_EDGES], weights[MAX_EDGES];
};

/* Those for which `deciders` has this rank. */
static struct edges my_edges(const struct edges *all, const int *deciders)
{
    struct edges mine = {0};
    for (int i = 0; i < all->count; i++) {
        if (deciders[i] != world_rank)
            continue;
        mine.from[mine.count] = all->from[i];
        mine.to[mine.count] = all->to[i];
        mine.weights[mine.count++] = i;
    }
    return mine;
}

static void check_ends(const int *ranks, const int *weights, const struct edges *expected,
                       const int *expected_ranks, bool weighted)
{
    bool used[MAX_EDGES] = {0};
    for (int i = 0; i < expected->count; i++) {
        int j = 0;
        while (used[j] || ranks[j] != expected_ranks[i] ||
               weights[j] != (weighted ? expected->weights[i] : -1))
            CHECK(++j < expected->count);
        used[j] = true;
    }
}

static void consume_distributed(MPI_Comm comm, const struct edges *all, bool weighted, bool ordered)
{
    struct edges in = my_edges(all, all->to), out = my_edges(all, all->from);
    int degrees[2], has_weights, ranks[2][MAX_EDGES], weights[2][MAX_EDGES];
    memset(weights, -1, sizeof weights);
    duplicate(&comm, MPI_DIST_GRAPH);
    CHECK_OK(MPI_Dist_graph_neighbors_count(comm, &degrees[0], &degrees[1], &has_weights));
    CHECK(degrees[0] == in.count && degrees[1] == out.count && has_weights == weighted);
    CHECK_OK(MPI_Dist_graph_neighbors(comm, MAX_EDGES, ranks[0], weights[0], MAX_EDGES, ranks[1],
                                      weights[1]));
    check_ends(ranks[0], weights[0], &in, in.from, weighted);
    check_ends(ranks[1], weights[1], &out, out.to, weighted);
    if (ordered) {
        check_same(ranks[0], in.from, in.count);
        check_same(ranks[1], out.to, out.count);
    }
    ranks[0][1] = -1; /* a short array gets the first few */
    CHECK_OK(MPI_Dist_graph_neighbors(comm, 1, ranks[0], MPI_UNWEIGHTED, 0, NULL, MPI_UNWEIGHTED));
    CHECK_EQUAL(ranks[0][1], -1);
    consume_comm(comm, EVERYBODY, NOBODY);
}

static const int *weights_of(const struct edges *edges, bool weighted)
{
    return !weighted ? MPI_UNWEIGHTED : edges->count ? edges->weights : MPI_WEIGHTS_EMPTY;
}

TEST(distributed_graphs_reach_both_ends_of_each_edge)
{
    uint64_t state = random_seed();
    for (int count = 0; count <= MAX_EDGES; count += 5) {
        struct edges all = {.count = count};
        int authors[MAX_EDGES], sources[MAX_EDGES], degrees[MAX_EDGES] = {0}, n = 0;
        for (int i = 0; i < count; i++) {
            all.from[i] = (int)random_between(&state, 0, world_size - 1);
            all.to[i] = (int)random_between(&state, 0, world_size - 1);
            authors[i] = (int)random_between(&state, 0, world_size / 2);
        }
        struct edges in = my_edges(&all, all.to), out = my_edges(&all, all.from);
        struct edges given = my_edges(&all, authors);
        for (int i = 0; i < given.count; i++) {
            n += i == 0 || given.from[i] != given.from[i - 1];
            sources[n - 1] = given.from[i];
            degrees[n - 1]++;
        }
        for (int weighted = 0; weighted < 2; weighted++) {
            MPI_Comm comm;
            CHECK_OK(MPI_Dist_graph_create(WORLD, n, sources, degrees, given.to,
                                           weights_of(&given, weighted), MPI_INFO_NULL, 0, &comm));
            consume_distributed(comm, &all, weighted, false);
            CHECK_OK(MPI_Dist_graph_create_adjacent(
                WORLD, in.count, in.from, weights_of(&in, weighted), out.count, out.to,
                weights_of(&out, weighted), MPI_INFO_NULL, 0, &comm));
            consume_distributed(comm, &all, weighted, true);
        }
    }
}

TEST(bad_topologies_are_refused)
{
    const int zero = 0, one = 1, minus = -1, huge[2] = {65536, 65536};
    MPI_Comm comm;
    int value, other;
    CHECK_OK(MPI_Topo_test(WORLD, &value));
    CHECK_EQUAL(value, MPI_UNDEFINED);
    CHECK_ERROR(MPI_Cartdim_get(WORLD, &value), MPI_ERR_TOPOLOGY);
    CHECK_ERROR(MPI_Cart_create(WORLD, 2, huge, huge, 0, &comm), MPI_ERR_ARG);
    CHECK(comm == MPI_COMM_NULL);
    CHECK_ERROR(MPI_Cart_create(WORLD, 1, &zero, &zero, 0, &comm), MPI_ERR_DIMS);
    CHECK_ERROR(MPI_Cart_create(WORLD, -1, &one, &zero, 0, &comm), MPI_ERR_DIMS);
    CHECK_ERROR(MPI_Graph_create(WORLD, 1, &one, &one, 0, &comm), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Graph_create(WORLD, 1, &minus, &zero, 0, &comm), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Graph_create(WORLD, 1, &one, NULL, 0, &comm), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Graph_create(WORLD, world_size + 1, &one, &zero, 0, &comm), MPI_ERR_ARG);
    CHECK_ERROR(
        MPI_Dist_graph_create(WORLD, 1, &zero, &minus, &zero, &one, MPI_INFO_NULL, 0, &comm),
        MPI_ERR_ARG);
    CHECK_ERROR(
        MPI_Dist_graph_create(WORLD, 1, &zero, &one, &zero, &minus, MPI_INFO_NULL, 0, &comm),
        MPI_ERR_ARG);
    CHECK_ERROR(MPI_Dist_graph_create_adjacent(WORLD, 1, &world_size, &one, 0, NULL, &one,
                                               MPI_INFO_NULL, 0, &comm),
                MPI_ERR_RANK);

    CHECK_OK(MPI_Cart_create(WORLD, 1, &world_size, &zero, 0, &comm));
    CHECK_ERROR(MPI_Cart_rank(comm, &world_size, &value), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Cart_coords(comm, world_size, 1, &value), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Cart_coords(comm, 0, 0, &value), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Cart_shift(comm, 1, 1, &value, &other), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Graphdims_get(comm, &value, &other), MPI_ERR_TOPOLOGY);
    CHECK_OK(MPI_Comm_free(&comm));
}
