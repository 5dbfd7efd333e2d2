/* Views come from other processes and hosts, and a verdict on them can end a job. */
#include <string.h>

#include "base/memory.h"
#include "record/summary.h"
#include "record/verdict.h"
#include "support/random.h"
#include "support/unit.h"

enum { SIZE = 3 };

/* It waits for one rank, and has exchanged so many packets with it. */
static struct view *waiting_view(int rank, int awaited, uint32_t sent, uint32_t received)
{
    struct view *view = memory_new(1, sizeof *view + 2 * sizeof(struct tally));
    *view = (struct view){.bytes = sizeof *view + 2 * sizeof(struct tally), .threads = 1};
    struct record *its = &view->record;
    its->is = (struct identity){RECORD_LAYOUT, .rank = rank, .size = SIZE, .phase = RANK_RUNNING,
                                .job = "job"};
    its->call_count = its->tally_count = 1;
    view->tallies[0] = (struct tally){awaited, sent, received};
    its->waiting[0] = (struct waiting){
        .since = 1,
        .wait = {
            .sequence = 1, .terms = {{awaited, 1, 1, .clause = 1}}, .term_count = 1, .clauses = 1}};
    return view;
}

/* Ranks 0 and 1 wait for each other, and nothing is known of rank 2. */
static struct census cycle(void)
{
    struct census census;
    census_init(&census, "job", SIZE);
    census_add(&census, waiting_view(0, 1, 5, 9));
    census_add(&census, waiting_view(1, 0, 9, 5));
    return census;
}

static bool is_deadlocked(struct census *census)
{
    bool stuck[SIZE];
    for (int rank = 0; rank < SIZE; rank++)
        stuck[rank] = view_is_blocked(census->views[rank]);
    bool verdict = verdict_deadlock(census, stuck);
    census_free(census);
    return verdict;
}

UNIT_TEST(each_way_out_of_a_cycle_prevents_the_verdict)
{
    enum { IN_FLIGHT, UNSURE, FREE_THREAD, STOPPED, TORN, MOVED_ON, MAY_BE_REVOKED, NONE };
    for (int way = 0; way <= NONE; way++) {
        struct census census = cycle();
        struct view *view = census.views[1];
        view->tallies[0].sent += way == IN_FLIGHT;
        view->record.waiting[0].wait.unsure = way == UNSURE;
        view->threads += way == FREE_THREAD;
        view->state = way == STOPPED ? 'T' : 'S';
        view->torn = way == TORN;
        view->record.call_count += way == MOVED_ON;
        view->record.is.survives = way == MAY_BE_REVOKED;
        ck_assert_msg(is_deadlocked(&census) == (way == NONE), "way %d", way);
    }
}

UNIT_TEST(a_steady_rank_has_polled_twice_and_changed_nothing)
{
    struct view *earlier = waiting_view(0, 1, 0, 0), *later = waiting_view(0, 1, 0, 0);
    later->record.waiting[0].looks = 1;
    ck_assert(!view_is_steady(earlier, later));
    later->record.waiting[0].looks = 2;
    ck_assert(view_is_steady(earlier, later));
    later->record.packets = 1;
    ck_assert(!view_is_steady(earlier, later));
    later->record.packets = 0;
    later->record.waiting[0].epoch = 1;
    ck_assert(!view_is_steady(earlier, later));
    free(earlier);
    free(later);
}

UNIT_TEST(damaged_views_give_a_printable_report)
{
    uint64_t dice = random_seed();
    int kept = 0;
    for (int trial = 0; trial < 5000; trial++) {
        struct census whole = cycle(), census;
        size_t bytes;
        unsigned char *packed = census_pack(&whole, &bytes);
        for (int hits = 1 << trial % 10; hits > 0; hits--)
            packed[random_between(&dice, 0, (int64_t)bytes - 1)] = random_next(&dice);
        census_init(&census, "job", SIZE);
        views_unpack(packed, bytes - trial % 2 * random_between(&dice, 0, 99), census_add, &census);
        kept += census.count;
        char *text = summary_text("", &census, NULL);
        for (const char *at = text; *at; at++)
            if ((unsigned char)*at < ' ' && *at != '\n')
                ck_abort_msg("trial %d prints the character %d", trial, *at);
        verdict_stall(&census, 1);
        is_deadlocked(&census);
        free(text);
        free(packed);
        census_free(&whole);
    }
    ck_assert_int_gt(kept, 2000);
}
