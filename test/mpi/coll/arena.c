#include "arena.h"

#include "support/random.h"

uint64_t mix(uint64_t seed, uint64_t one, uint64_t other)
{
    seed = random_next(&seed) + one;
    seed = random_next(&seed) + other;
    return random_next(&seed);
}

static int random_key(uint64_t seed)
{
    return (int)(mix(seed, 1, world_rank) % 1000);
}

static void open_inter(struct arena *arena, uint64_t seed)
{
    int boundary = (int)random_between(&seed, 1, world_size - 1);
    arena->inter = true;
    arena->side = world_rank >= boundary;
    MPI_Comm local;
    CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, arena->side, 0, &local));
    CHECK_OK(MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, arena->side ? 0 : boundary, 0,
                                  &arena->comm));
    CHECK_OK(MPI_Comm_free(&local));
}

/* Periodic dimensions of length 1 and 2 are the hard ones: both neighbours are the same rank. */
static void open_grid(struct arena *arena, uint64_t seed)
{
    int dimensions = (int)random_between(&seed, 1, 3), lengths[3] = {0}, periodic[3];
    for (int i = 0; i < dimensions; i++)
        periodic[i] = random_between(&seed, 0, 2) > 0;
    CHECK_OK(MPI_Dims_create(world_size, dimensions, lengths));
    CHECK_OK(MPI_Cart_create(MPI_COMM_WORLD, dimensions, lengths, periodic, 0, &arena->comm));
    arena->in_degree = arena->out_degree = 2 * dimensions;
    for (int i = 0; i < dimensions; i++)
        CHECK_OK(
            MPI_Cart_shift(arena->comm, i, 1, &arena->sources[2 * i], &arena->sources[2 * i + 1]));
    for (int i = 0; i < 2 * dimensions; i++) {
        arena->destinations[i] = arena->sources[i];
        arena->source_slots[i] = i ^ 1;
    }
}

/* From 0 to 2 edges lead from any rank to any rank, itself included. */
static int multiplicity(enum arena_kind kind, uint64_t seed, int from, int to)
{
    return (int)((kind == ARENA_GRAPH ? mix(seed, from + to, from * to) : mix(seed, from, to)) % 3);
}

/* A rank lists its first edge to each rank, and then its second ones. */
static int list_destinations(enum arena_kind kind, uint64_t seed, int from, int *destinations)
{
    int count = 0;
    for (int repeat = 0; repeat < 2; repeat++)
        for (int to = 0; to < world_size; to++)
            if (multiplicity(kind, seed, from, to) > repeat)
                destinations[count++] = to;
    return count;
}

/* Repeated edges pair off in order. */
static void list_sources(struct arena *arena, uint64_t seed)
{
    for (int repeat = 0; repeat < 2; repeat++) {
        for (int from = 0; from < world_size; from++) {
            int theirs[MAX_BLOCKS], seen = 0;
            int count = list_destinations(arena->kind, seed, from, theirs);
            for (int slot = 0; slot < count; slot++) {
                if (theirs[slot] != world_rank || seen++ != repeat)
                    continue;
                arena->sources[arena->in_degree] = from;
                arena->source_slots[arena->in_degree++] = slot;
            }
        }
    }
}

static void open_graph(struct arena *arena, uint64_t seed)
{
    arena->out_degree = list_destinations(arena->kind, seed, world_rank, arena->destinations);
    list_sources(arena, seed);
    if (arena->kind == ARENA_DISTRIBUTED) {
        CHECK_OK(MPI_Dist_graph_create_adjacent(
            MPI_COMM_WORLD, arena->in_degree, arena->sources, MPI_UNWEIGHTED, arena->out_degree,
            arena->destinations, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &arena->comm));
        return;
    }
    int ends[MAX_RANKS], edges[MAX_RANKS * MAX_BLOCKS];
    for (int node = 0, count = 0; node < world_size; node++)
        ends[node] = count += list_destinations(arena->kind, seed, node, edges + count);
    CHECK_OK(MPI_Graph_create(MPI_COMM_WORLD, world_size, ends, edges, 0, &arena->comm));
}

struct arena arena_open(enum arena_kind kind, uint64_t seed)
{
    CHECK(world_size <= MAX_RANKS);
    struct arena arena = {.kind = kind, .comm = MPI_COMM_WORLD};
    if (kind == ARENA_SHUFFLED || kind == ARENA_PART) {
        int color = kind == ARENA_PART && mix(seed, 0, world_rank) % 3 == 0;
        CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, color, random_key(seed), &arena.comm));
    } else if (kind == ARENA_INTER && world_size > 1) {
        open_inter(&arena, seed);
    } else if (kind == ARENA_GRID) {
        open_grid(&arena, seed);
    } else if (kind == ARENA_GRAPH || kind == ARENA_DISTRIBUTED) {
        open_graph(&arena, seed);
    }
    CHECK_OK(MPI_Comm_rank(arena.comm, &arena.rank));
    CHECK_OK(MPI_Comm_size(arena.comm, &arena.size));
    arena.partners = arena.size;
    if (arena.inter)
        CHECK_OK(MPI_Comm_remote_size(arena.comm, &arena.partners));
    return arena;
}

void arena_close(struct arena *arena)
{
    if (arena->comm != MPI_COMM_WORLD)
        CHECK_OK(MPI_Comm_free(&arena->comm));
}
