/* Every collective, in every form, on every kind of communicator, against the serial model. */
#include <pthread.h>

#include "support/random.h"
#include "trial.h"

/* From 0 to about 2^high words, and often at or beside a power of two, where protocols change. */
static int64_t random_words(uint64_t *state, int low, int high)
{
    int64_t power = (int64_t)1 << random_between(state, low, high);
    if (random_between(state, 0, 1))
        return random_between(state, power / 2, power);
    return power + random_between(state, -1, 1);
}

static void run(const struct arena *arena, enum collective collective, enum form form,
                int64_t words, uint64_t seed)
{
    if (!trial_fits(arena, collective))
        return;
    struct trial *trial = trial_new(arena, collective, form, words, seed);
    for (int round = 0; round < (form == PERSISTENT ? 2 : 1); round++) {
        trial_begin(trial);
        trial_end(trial);
    }
    trial_free(trial);
}

/* Each collective in each form on `arenas` communicators of each kind from `first` to `last`. */
static void sweep(enum arena_kind first, enum arena_kind last, int arenas, int low, int high)
{
    uint64_t state = mix(random_seed(), first, high);
    words_open();
    for (int i = 0; i < arenas * (int)(last - first + 1); i++) {
        struct arena arena = arena_open(first + i / arenas, random_next(&state));
        int begin = first >= ARENA_GRID ? NEIGHBOR_ALLGATHER : 0;
        for (int j = begin * FORMS; j < COLLECTIVES * FORMS; j++) {
            int64_t words = random_words(&state, low, high);
            run(&arena, j / FORMS, j % FORMS, words, random_next(&state));
        }
        arena_close(&arena);
    }
    words_close();
}

TEST(short_blocks)
{
    sweep(ARENA_WORLD, ARENA_PART, 4, 0, 8);
}

TEST(medium_blocks)
{
    sweep(ARENA_WORLD, ARENA_PART, 1, 9, 14);
}

/* Steps of a tenth, so that no range of sizes with a path of its own is missed. */
TEST(rising_sizes)
{
    static const enum collective regular[] = {BCAST,     GATHER,    SCATTER,
                                              ALLGATHER, ALLTOALL,  REDUCE,
                                              ALLREDUCE, ALLREDUCE, REDUCE_SCATTER_BLOCK};
    uint64_t state = random_seed();
    struct arena arena = arena_open(ARENA_WORLD, 0);
    words_open();
    for (int64_t words = 0; words < 20000; words += words / 10 + 1)
        for (size_t i = 0; i < sizeof regular / sizeof *regular; i++)
            run(&arena, regular[i], BLOCKING, words, random_next(&state));
    words_close();
}

/* Blocks from 128 KiB to 1 MiB: some MiB in all. */
TEST(long_blocks)
{
    sweep(ARENA_SHUFFLED, ARENA_SHUFFLED, 1, 15, world_size > 3 ? 17 : 18);
}

TEST(long_vectors)
{
    static const enum collective single[] = {BCAST, REDUCE, ALLREDUCE, ALLREDUCE, SCAN, EXSCAN};
    uint64_t state = random_seed();
    struct arena arena = arena_open(ARENA_WORLD, 0);
    words_open();
    for (int i = 0; i < 6; i++) {
        int64_t words = random_words(&state, 20, 20);
        run(&arena, single[i], (i + random_seed()) % 2, words, random_next(&state));
    }
    words_close();
}

TEST(between_groups)
{
    sweep(ARENA_INTER, ARENA_INTER, 4, 0, 10);
    sweep(ARENA_INTER, ARENA_INTER, 1, 11, 16);
}

TEST(among_neighbors)
{
    sweep(ARENA_GRID, ARENA_DISTRIBUTED, 5, 0, 10);
    sweep(ARENA_GRID, ARENA_DISTRIBUTED, 1, 11, 15);
}

/* Blocking calls cut in among the others, and each rank waits for those in an order of its own. */
static void overlap(const struct arena *arenas, int arena_count, uint64_t state)
{
    enum { AT_ONCE = 120 };
    struct trial *trials[AT_ONCE];
    for (int count = 0; count < AT_ONCE;) {
        const struct arena *arena = &arenas[random_between(&state, 0, arena_count - 1)];
        enum collective collective = random_between(&state, 0, COLLECTIVES - 1);
        enum form form = random_between(&state, 0, 3) ? NONBLOCKING : random_next(&state) % FORMS;
        int64_t words = random_words(&state, 0, 13);
        if (!trial_fits(arena, collective))
            continue;
        trials[count] = trial_new(arena, collective, form, words, random_next(&state));
        trial_begin(trials[count++]);
    }
    state += world_rank;
    for (int left = AT_ONCE; left > 0; left--) {
        struct trial **chosen = &trials[random_between(&state, 0, left - 1)];
        trial_end(*chosen);
        trial_free(*chosen);
        *chosen = trials[left - 1];
    }
}

TEST(many_at_once)
{
    struct arena arenas[ARENA_KINDS];
    words_open();
    for (int kind = 0; kind < ARENA_KINDS; kind++)
        arenas[kind] = arena_open(kind, random_seed());
    overlap(arenas, 1, random_seed());
    overlap(arenas, ARENA_KINDS, random_seed());
    for (int kind = 0; kind < ARENA_KINDS; kind++)
        arena_close(&arenas[kind]);
    words_close();
}

/* They match by the order in which they were made, not by that in which they start. */
TEST(persistent_ones_start_in_any_order)
{
    enum { COUNT = EXSCAN + 1 };
    struct arena arena = arena_open(ARENA_WORLD, 0);
    struct trial *trials[COUNT];
    words_open();
    for (int i = 0; i < COUNT; i++)
        trials[i] = trial_new(&arena, i, PERSISTENT, 1 + 300 * i, random_seed() + i);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < COUNT; i++)
            trial_begin(trials[(i + round * world_rank) % COUNT]);
        for (int i = 0; i < COUNT; i++)
            trial_end(trials[i]);
    }
    for (int i = 0; i < COUNT; i++)
        trial_free(trials[i]);
    words_close();
}

static void *overlap_on(void *argument)
{
    const struct arena *arena = argument;
    overlap(arena, 1, random_seed() + arena->kind);
    for (int i = 0; i < 4 * COLLECTIVES; i++)
        run(arena, i % COLLECTIVES, BLOCKING, i * i, random_seed() + i);
    return NULL;
}

TEST_ON_REQUEST(a_thread_on_each_communicator)
{
    enum { THREADS = ARENA_GRID + 1 };
    struct arena arenas[THREADS];
    pthread_t threads[THREADS];
    words_open();
    for (int i = 0; i < THREADS; i++)
        arenas[i] = arena_open(i, random_seed());
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, overlap_on, &arenas[i]) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        arena_close(&arenas[i]);
    words_close();
}
