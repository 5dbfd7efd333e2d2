/* The agreement protocol, for several ranks in one process. A seeded scheduler delays notes and
 * news of losses at will, and kills ranks between any two of their sends. */
#include "comm/consensus.c" /* NOLINT(bugprone-suspicious-include): each rank needs its statics */

#include "support/random.h"
#include "support/unit.h"

enum { MOST_RANKS = 6, AGREEMENTS = 3, MOST_NOTES = 64, SCHEDULES = 20000 };

struct channel {
    int sent, taken;
    struct note notes[MOST_NOTES];
};

static struct world {
    int size, deaths_left, lost_count, lost[MOST_RANKS];
    uint64_t contexts;
    struct channel channels[MOST_RANKS][MOST_RANKS]; /* from, to */
    struct process {
        bool dead;
        int heard_of, started, finished;
        struct team team;
        struct list running, earlies;
        struct consensus agreements[AGREEMENTS];
    } processes[MOST_RANKS];
} world;

static uint64_t randomness;
static struct process *current;

static int pick(int count)
{
    return (int)random_between(&randomness, 0, count - 1);
}

static void maybe_kill(int rank, int odds)
{
    if (world.processes[rank].dead || !world.deaths_left || pick(odds))
        return;
    world.processes[rank].dead = true;
    world.deaths_left--;
    world.lost[world.lost_count++] = rank;
}

/* The layer below */

struct job job;
struct failures failures;

bool peer_is_lost(int peer)
{
    for (int i = 0; i < failures.lost_count; i++)
        if (failures.lost[i] == peer)
            return true;
    return false;
}

void pml_notify(int peer, enum notice notice UNUSED, const void *data, size_t bytes)
{
    struct channel *channel = &world.channels[job.rank][peer];
    maybe_kill(job.rank, 12);
    if (channel->sent == MOST_NOTES)
        ck_abort_msg("rank %d keeps sending to rank %d", job.rank, peer);
    if (!current->dead)
        memcpy(&channel->notes[channel->sent++], data, bytes);
}

struct fate *team_fate(struct team *team)
{
    return &team->fate;
}

uint64_t team_draw_context(void)
{
    return ++world.contexts;
}

void pml_on_notice(enum notice notice UNUSED, void (*handler)(int, const void *, size_t) UNUSED)
{
}

void failures_listen(struct listener *added)
{
    list_init(&added->link);
}

/* The scheduler */

static void move_all(struct list *to, struct list *from)
{
    while (!list_empty(from))
        list_append(to, list_pop(from));
}

static void switch_to(int rank)
{
    if (current) {
        move_all(&current->running, &running);
        move_all(&current->earlies, &earlies);
    }
    current = &world.processes[rank];
    move_all(&running, &current->running);
    move_all(&earlies, &current->earlies);
    job.rank = rank;
    failures = (struct failures){current->heard_of, current->heard_of, world.lost};
}

static void reached(struct consensus *consensus UNUSED)
{
    current->finished += !current->dead;
}

/* Beyond the other ranks, a rank has two sources of events. */
enum { NEWS = MOST_RANKS, PROGRAM, SOURCES };

static bool has_event(int rank, int source)
{
    const struct process *process = &world.processes[rank];
    if (process->dead)
        return false;
    if (source == NEWS)
        return process->heard_of < world.lost_count;
    if (source == PROGRAM)
        return process->started == process->finished && process->started < AGREEMENTS;
    return world.channels[source][rank].taken < world.channels[source][rank].sent;
}

static void take_event(int rank, int source)
{
    world.processes[rank].heard_of += source == NEWS;
    switch_to(rank);
    if (source == NEWS) {
        on_failure(NULL);
    } else if (source == PROGRAM) {
        struct consensus *next = &current->agreements[current->started];
        *next = (struct consensus){&current->team, .flag = ~(1 << rank), .reached = reached};
        consensus_start(next, current->started++);
    } else {
        struct channel *channel = &world.channels[source][rank];
        const struct note *note = &channel->notes[channel->taken++];
        if (!peer_is_lost(source))
            on_note(source, note, sizeof *note);
    }
}

/* Each rank and source has a pace of its own, so that some events wait for very long. */
static void run_until_quiet(void)
{
    int pace[MOST_RANKS][SOURCES];
    for (int i = 0; i < MOST_RANKS * SOURCES; i++)
        pace[i / SOURCES][i % SOURCES] = 1 << pick(7);
    for (;;) {
        int chosen = 0, total = 0;
        for (int i = 0; i < world.size * SOURCES; i++) {
            int weight = has_event(i / SOURCES, i % SOURCES) ? pace[i / SOURCES][i % SOURCES] : 0;
            if (weight && pick(total += weight) < weight)
                chosen = i;
        }
        if (!total)
            return;
        take_event(chosen / SOURCES, chosen % SOURCES);
        maybe_kill(pick(world.size), 100);
    }
}

/* What is wrong, or NULL. Ranks that finished and then died must have the same verdict too. */
static const char *judge(int number)
{
    const struct verdict *first = NULL;
    for (const struct process *each = world.processes; each < world.processes + world.size;
         each++) {
        const struct verdict *verdict = &each->agreements[number].verdict;
        if (each->finished <= number && !each->dead)
            return "a survivor waits for ever";
        if (each->finished <= number)
            continue;
        first = first ? first : verdict;
        if (memcmp(first, verdict, sizeof *verdict) != 0)
            return "two verdicts differ";
    }
    if (!first)
        return "nobody has survived";
    int silent = first->flags[0] & ((1 << world.size) - 1);
    for (int i = 0; i < first->losses; i++)
        silent &= ~(1 << world.lost[i]);
    return silent ? "a rank neither contributed nor counts as lost" : NULL;
}

static void clean_up(void)
{
    for (int rank = 0; rank < world.size; rank++) {
        switch_to(rank);
        while (!list_empty(&running))
            free(CONTAINER_OF(list_pop(&running), struct consensus, link)->tally);
        consensus_init();
        consensus_finalize();
    }
    current = NULL;
}

UNIT_TEST(survivors_agree_whoever_dies_whenever)
{
    uint64_t first_seed = random_seed() * SCHEDULES;
    for (uint64_t seed = first_seed; seed < first_seed + SCHEDULES; seed++) {
        randomness = seed;
        memset(&world, 0, sizeof world);
        job.size = world.size = 1 + pick(MOST_RANKS);
        world.deaths_left = world.size - 1;
        struct roster everyone = {.size = world.size, .stride = 1};
        for (int rank = 0; rank < world.size; rank++) {
            struct process *process = &world.processes[rank];
            process->team = (struct team){.rank = rank, .size = world.size, .members = &everyone};
            list_init(&process->running);
            list_init(&process->earlies);
        }
        run_until_quiet();
        for (int number = 0; number < AGREEMENTS; number++)
            if (judge(number))
                ck_abort_msg("schedule %llu: %s", (unsigned long long)seed, judge(number));
        clean_up();
    }
}
