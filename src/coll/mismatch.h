/* Ends calls whose ranks disagree so much that they run different schedules.
 *
 * Such ranks would wait for ever for messages that nobody sends. So a rank that has waited for a
 * while shows its peers an account of its call. A peer whose own account of that call differs, or
 * who has given the call up, says so, and then the rank gives it up too. */
#pragma once

#include "base/list.h"
#include "coll/coll.h"

/* Ranks exchange this. They run one schedule just when `kind`, `algorithm` and `segments` agree. */
struct account {
    uint64_t context, ticket; /* which call */
    int64_t bytes;            /* as the cost model saw them */
    int64_t segments;
    uint8_t kind, algorithm;
    uint8_t given_up; /* with this status; or OK */
    bool is_answer;
    int32_t rank;
};

/* A call that is running. */
struct watch {
    struct list link;
    struct account account;
    unsigned age;
};

struct watch_hooks {
    /* Calls mismatch_ask for each peer that the call is waiting for. */
    void (*ask_peers)(struct watch *watch);
    /* Ends the call without its peers, with its account's status and the latest message. */
    void (*give_up)(struct watch *watch);
};

void mismatch_init(const struct watch_hooks *hooks);

/* Keeps the account for peers to ask about, also after the call has ended. */
void mismatch_record(const struct account *account);

/* Records the account, and watches the call until its link is removed. */
void mismatch_watch(struct watch *watch);

void mismatch_ask(const struct watch *watch, int peer);
