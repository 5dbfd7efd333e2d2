#include "pml/match.h"

#include "support/random.h"
#include "support/unit.h"

enum { EVENTS = 12000, PHASE = 1500 };

/* The model: everything in one array, in order of arrival, searched from the start. */
static struct event {
    struct label label;
    enum { GONE, RECEIVE, MESSAGE } waits_as;
    struct posted posted;
    struct unexpected unexpected;
} events[EVENTS];

static bool fits(const struct label *pattern, const struct label *label)
{
    return pattern->context == label->context && pattern->target == label->target &&
           (pattern->source == ANY_SOURCE || pattern->source == label->source) &&
           (pattern->tag == ANY_TAG || pattern->tag == label->tag);
}

static struct event *model_partner(struct event *new, bool is_message)
{
    for (struct event *old = events; old < new; old++) {
        if (is_message ? old->waits_as == RECEIVE && fits(&old->label, &new->label)
                       : old->waits_as == MESSAGE && fits(&new->label, &old->label))
            return old;
    }
    return NULL;
}

static struct event *arrive(struct event *event)
{
    struct posted *found = match_receive(&event->label);
    if (found)
        return CONTAINER_OF(found, struct event, posted);
    match_keep(&event->unexpected, &event->label);
    event->waits_as = MESSAGE;
    return NULL;
}

static struct event *post(struct event *event)
{
    struct unexpected *found = match_message(&event->label);
    if (found) {
        match_drop(found);
        return CONTAINER_OF(found, struct event, unexpected);
    }
    event->posted.entry.label = event->label;
    match_post(&event->posted);
    event->waits_as = RECEIVE;
    return NULL;
}

static void forget(struct unexpected *message)
{
    match_drop(message);
    CONTAINER_OF(message, struct event, unexpected)->waits_as = GONE;
}

/* Phases of mostly messages and mostly receives make both tables grow. */
UNIT_TEST(matching_agrees_with_a_linear_search)
{
    uint64_t random = random_seed();
    match_init();
    for (int i = 0; i < EVENTS; i++) {
        struct event *event = &events[i];
        bool is_message = random_between(&random, 0, 9) < (i / PHASE % 2 ? 8 : 2);
        event->label =
            (struct label){random_between(&random, 0, 2), (int)random_between(&random, 0, 5),
                           (int)random_between(&random, 0, 1), (int)random_between(&random, 0, 20)};
        if (!is_message && random_between(&random, 0, 7) == 0)
            event->label.source = ANY_SOURCE;
        if (!is_message && random_between(&random, 0, 7) == 0)
            event->label.tag = ANY_TAG;
        struct event *expected = model_partner(event, is_message);
        struct event *found = is_message ? arrive(event) : post(event);
        if (found != expected)
            ck_abort_msg("event %d found the wrong partner", i);
        if (found)
            found->waits_as = GONE;
    }
    ck_assert_uint_gt(matching.posted.size, 128);
    ck_assert_uint_gt(matching.unexpected.size, 128);
    match_visit(forget);
    ck_assert_uint_eq(matching.unexpected.entries, 0);
    match_finalize();
    for (int i = 0; i < EVENTS; i++)
        if (events[i].waits_as == MESSAGE)
            ck_abort_msg("message %d was not discarded", i);
}
