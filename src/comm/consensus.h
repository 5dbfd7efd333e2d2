/* Agreement among the survivors of a team, however many of them are lost meanwhile. It works on a
 * revoked team too. All members must start their agreements on one team in the same order. */
#pragma once

#include "pml/failure.h"

/* All survivors get the same. Losses are counted in `failures.lost`, whose order all ranks share.
 */
struct verdict {
    uint64_t contexts[2]; /* fresh ones */
    int32_t flags[2];     /* the bitwise and of what each side's contributors gave */
    int32_t losses;       /* it covers every member that did not contribute */
    int32_t acknowledged; /* how many of the team's losses every contributor had acknowledged */
};

struct consensus {
    /* The caller fills these. */
    struct team *team;
    int side, flag;
    void (*reached)(struct consensus *consensus); /* under the rules of request.on_done */

    struct verdict verdict;

    struct list link;
    uint64_t number;
    int leader;
    bool proposed, committed; /* whether we hold a proposal in `verdict`, and whether it is final */
    struct verdict own;       /* this rank's contribution */
    struct tally *tally;      /* once others take this rank for the leader */
};

/* `number` counts the team's agreements. */
void consensus_start(struct consensus *consensus, uint64_t number);

void consensus_init(void);
void consensus_finalize(void);
