/* How the ranks of a call agree to run kernels, at no cost to ranks that have host memory.
 *
 * A rank that could run the kernel opens a ballot, and sends every other rank a vote. A rank that
 * opens none for that call says nothing until it is asked, and then answers no. In a broadcast or
 * a reduction to a root, it may have left the call by then. Further rounds follow only if
 * everyone has said yes. A process has at most one ballot open. */
#pragma once

#include "coll/cuda/program.h"
#include "gpu/driver.h"

enum { REASON_BYTES = 192 };

/* What a rank is about to do. */
struct intent {
    CUuuid gpu;
    uint64_t bytes;
    enum coll_kind kind;
    int root;
    uint32_t number, operation, divisor;
    bool surveyed; /* it knows the team's GPUs */
    bool ready;    /* and has all the links that it needs */
};

/* One end of a link. */
struct offer {
    bool has_handle;
    CUipcMemHandle handle;
    uint64_t context; /* for a proxy, from the lower peer */
};

struct vote {
    bool yes;
    union {
        struct intent intent;
        struct offer offer;
        char reason[REASON_BYTES];
    };
};

struct ballot {
    struct team *team;
    uint64_t number;
    int round;
    int aborted_by; /* a rank, or NOBODY */
    struct vote votes[PROGRAM_MAX_RANKS];
};

void ballot_init(void);

/* Votes that come afterwards get a no. */
void ballot_finalize(void);

bool ballot_is_open(void);
void ballot_open(struct ballot *ballot, struct team *team, uint64_t number);
void ballot_close(void);

/* Sends votes[r] to each rank r, and replaces it with the vote of r. Returns the lowest rank that
 * said no, or NOBODY. */
int ballot_round(struct ballot *ballot);

/* Sets `aborted_by` on the other ranks that still have the ballot open. */
void ballot_abort(struct ballot *ballot);

/* Says no to the votes for calls that this process has begun without a ballot. */
void ballot_refuse_waiting(void);

/* Remembers that a team is gone, so that a late vote for it gets its no. */
void ballot_retire(uint64_t context);

/* Tells a peer that we are done with its memory, and waits until so many have told us. */
void ballot_part_from(int peer);
void ballot_await_parting(int count);
