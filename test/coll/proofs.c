/* The verifier proves every algorithm. */
#include "support/unit.h"

#include "base/memory.h"
#include "coll/verifier/verify.h"
#include "support/random.h"

enum spread { ONE_HOST, IN_ORDER, ROUND_ROBIN, SCATTERED, SPREADS };

static struct placement *place(int size, enum spread spread, uint64_t *seed)
{
    if (spread == ONE_HOST)
        return NULL;
    int *labels = memory_new(size, sizeof *labels);
    int hosts = (int)random_between(seed, 1, size <= 64 ? size : size / 8);
    for (int rank = 1; rank < size; rank++) {
        int draw = (int)random_between(seed, 0, size - 1);
        labels[rank] = spread == IN_ORDER      ? labels[rank - 1] + (draw < hosts)
                       : spread == ROUND_ROBIN ? rank % hosts
                                               : draw % hosts;
    }
    struct placement *placement = placement_new(size, labels);
    free(labels);
    return placement;
}

static void prove(const struct algorithm *algorithm, const struct problem *problem)
{
    struct trial trial = trial_new(algorithm, problem);
    if (trial_verify(&trial) != OK)
        ck_abort_msg("%s by %s: %d + %d ranks on %d hosts, root %d, order %d, in place %d: %s",
                     coll_name(problem->kind), algorithm->name, problem->size, problem->remote_size,
                     problem->placement ? problem->placement->hosts : 1, problem->root,
                     problem->order, problem->in_place, status_message());
    trial_free(&trial);
}

/* Holds the algorithm to all that it claims: the strictest order, and blocks of unequal sizes. */
static void prove_claims(const struct algorithm *algorithm, struct problem problem)
{
    problem.irregular = algorithm->traits & ALGORITHM_IRREGULAR;
    problem.order = coll_reduces(problem.kind) ? ORDER_LEFT_FOLD : ORDER_ANY;
    while (!algorithm_applies(algorithm, &problem))
        problem.order--;
    prove(algorithm, &problem);
    if (problem.remote_size && problem.order == ORDER_LEFT_FOLD) { /* these adapt to the order */
        problem.order = ORDER_BY_RANK;
        prove(algorithm, &problem);
    }
}

/* A grid of 1 x size x 1, whose short dimensions are periodic. */
static void prove_on_grid(const struct algorithm *algorithm, struct problem problem, bool periodic)
{
    enum { DEGREE = 6 };
    int size = problem.size;
    struct neighbors *all = memory_new(size, sizeof *all);
    int(*lists)[DEGREE] = memory_new(size, sizeof *lists);
    for (int rank = 0; rank < size; rank++) {
        int down = rank > 0 || periodic ? (rank + size - 1) % size : RANK_NULL;
        int up = rank + 1 < size || periodic ? (rank + 1) % size : RANK_NULL;
        int list[DEGREE] = {rank, rank, down, up, rank, rank};
        memcpy(lists[rank], list, sizeof list);
        all[rank] = (struct neighbors){DEGREE, DEGREE, lists[rank], lists[rank], true};
    }
    problem.neighbors = all;
    prove_claims(algorithm, problem);
    free(lists);
    free(all);
}

/* With loops, repeated edges and ranks that have no neighbours. */
static void prove_on_graph(const struct algorithm *algorithm, struct problem problem,
                           uint64_t *seed)
{
    int size = problem.size, edges = 3 * size;
    struct neighbors *all = memory_new(size, sizeof *all);
    int *sources = memory_new((size_t)size * edges, sizeof(int));
    int *destinations = memory_new((size_t)size * edges, sizeof(int));
    for (int edge = 0; edge < edges; edge++) {
        int from = (int)random_between(seed, 0, size - 1);
        int to = (from + (int)random_between(seed, 0, 3)) % size;
        destinations[from * edges + all[from].out_degree++] = to;
        sources[to * edges + all[to].in_degree++] = from;
    }
    for (int rank = 0; rank < size; rank++) {
        all[rank].sources = &sources[rank * edges];
        all[rank].destinations = &destinations[rank * edges];
    }
    problem.neighbors = all;
    prove_claims(algorithm, problem);
    free(sources);
    free(destinations);
    free(all);
}

/* Variants go through in place or not, then the spreads, then the roots. */
static void prove_variant(const struct algorithm *algorithm, enum coll_kind kind, int size,
                          int variant, uint64_t *seed)
{
    struct problem problem = {.kind = kind, .size = size};
    if (kind >= COLL_NEIGHBOR_ALLGATHER) {
        prove_on_graph(algorithm, problem, seed);
        prove_on_grid(algorithm, problem, variant % 2);
        return;
    }
    if (algorithm->traits & ALGORITHM_INTER) {
        problem.remote_size = (int)random_between(seed, 1, MAX(size - 1, 1));
        problem.size = MAX(size - problem.remote_size, 1);
    }
    if (coll_has_root(kind))
        problem.root = (int)(size <= 8 ? variant / (2 * SPREADS) % problem.size
                                       : random_between(seed, 0, problem.size - 1));
    struct placement *placement = NULL;
    if (!problem.remote_size) {
        problem.in_place = variant % 2 && kind > COLL_BCAST;
        problem.placement = placement = place(size, variant / 2 % SPREADS, seed);
    }
    prove_claims(algorithm, problem);
    free(placement);
}

static void prove_all(int size, int first_variant, int variants)
{
    uint64_t seed = random_seed() + size;
    for (enum coll_kind kind = 0; kind < COLL_KINDS; kind++) {
        int roots = coll_has_root(kind) && size <= 8 ? size : 1;
        for (const struct algorithm *each = algorithms_for(kind); each->name; each++)
            for (int variant = 0; variant < variants * roots; variant++)
                prove_variant(each, kind, size, first_variant + variant, &seed);
    }
}

UNIT_TEST(every_algorithm_is_right_on_1_to_20_ranks)
{
    for (int size = 1; size <= 20; size++)
        prove_all(size, 0, 2 * SPREADS);
}

/* Under ASan or without optimisation, these take minutes and gigabytes, for the same code. */
#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__)
UNIT_TEST(every_algorithm_is_right_on_21_to_64_ranks)
{
    for (int size = 21; size <= 64; size++)
        prove_all(size, 0, 2 * SPREADS);
}

UNIT_TEST(every_algorithm_is_right_around_128_ranks)
{
    for (int size = 127; size <= 129; size++)
        prove_all(size, size % 2 * SPREADS, SPREADS);
}

UNIT_TEST(every_algorithm_is_right_on_1024_ranks)
{
    prove_all(1024, 2 * IN_ORDER, 1);
}
#endif
