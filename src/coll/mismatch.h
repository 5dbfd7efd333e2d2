/* Ends calls in which ranks disagree so much that they would wait for ever.
 *
 * A rank that has waited for a while shows the peer that it waits for a statement of its call,
 * once. The peer keeps the question until it has an answer: that its own call differs, or that it
 * has ended the call. Packets keep their order, so whatever is still awaited then will never come.
 *
 * A question also lists the team's calls before. If those left the two out of step for good, no
 * later call could work, and the peer ends the job. */
#pragma once

#include <stdlib.h>

#include "base/list.h"
#include "coll/account.h"

/* A call that has begun and not ended; a persistent one ends when it is freed. */
struct watch {
    struct list link;
    struct team *team;
    struct account account;
    enum watch_role {
        WATCH_SILENT,  /* it asks nothing */
        WATCH_PRELUDE, /* it prepares the call, and asks only whether all are in step */
        WATCH_RUN,     /* the call's own schedule */
    } role;
    unsigned age;
    bool *asked; /* by the numbers of a schedule's peers; NULL: none */
};

/* Peers are numbered as in a schedule: the own group, and then the other. */
struct watch_hooks {
    struct statement (*state)(const struct watch *watch, int peer);
    /* The peers that the call waits for, one after another, then NOBODY. `*next` starts at 0. */
    int (*next_awaited)(const struct watch *watch, int *next);
    /* Ends the call without its peers, with its account's status and the latest message. */
    void (*give_up)(struct watch *watch);
};

void mismatch_init(const struct watch_hooks *hooks);

extern INTERNAL struct list watches;

/* Its team, account and role are set. */
static inline void mismatch_watch(struct watch *watch)
{
    watch->age = 0;
    watch->asked = NULL;
    list_append(&watches, &watch->link);
}

/* Makes the watch ask anew. */
static inline void mismatch_rewind(struct watch *watch)
{
    if (unlikely(watch->asked))
        free(watch->asked);
    watch->asked = NULL;
    watch->age = 0;
}

static inline void mismatch_unwatch(struct watch *watch)
{
    mismatch_rewind(watch);
    list_remove(&watch->link);
}

/* A team is freed after so many calls. */
void mismatch_retire(const struct team *team, uint64_t calls);

/* For the waits of a team's latest call that lie outside any schedule. */

/* Whether it is time to ask. */
bool mismatch_is_late(const struct waiter *waiter);

/* Asks whether `rank` is in step. */
void mismatch_ask(const struct team *team, int rank) COLD;

/* The error for signatures that differ; or the end of the job, if the ranks are out of step. */
enum status mismatch_of_signatures(const struct team *team, uint64_t ours, int rank,
                                   uint64_t theirs) COLD;
