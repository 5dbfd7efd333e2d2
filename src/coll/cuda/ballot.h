/* How the ranks of a call agree to run kernels, at no cost to ranks that have host memory.
 *
 * A rank that could run the kernel opens a ballot, and sends every other rank a vote. A rank that
 * opens none for that call says nothing until it is asked, and then answers no. In a broadcast or
 * a reduction to a root, it may have left the call by then. Further rounds follow only if
 * everyone has said yes. */
#pragma once

#include "btl/shm/shared.h"
#include "coll/cuda/intent.h"
#include "coll/cuda/program.h"
#include "gpu/driver.h"

enum { REASON_BYTES = 192 };

struct proposal {
    struct intent intent;
    bool surveyed;     /* the rank knows the team's GPUs */
    bool ready;        /* and has all the links that it needs */
    unsigned restarts; /* of its station */
};

/* One end of a link. */
struct offer_of_end {
    uint64_t id; /* from the first end */
    bool made;
    union {
        CUipcMemHandle handle;
        struct { /* within one process */
            CUdeviceptr address;
            CUcontext context;
        };
        struct block block;
        uint32_t rails;
    };
};

struct vote {
    bool yes;
    bool unfinished; /* the rank has links that are not yet connected */
    union {
        struct proposal proposal;
        struct offer_of_end offer;
    };
    char reason[REASON_BYTES];
};

struct ballot {
    struct list link;
    struct team *team;
    uint64_t number;
    int round;
    uint64_t missing; /* a bit for each rank whose vote of this round is not in */
    int aborted_by;   /* a rank, or NOBODY */
    struct vote votes[PROGRAM_MAX_RANKS];
};

void ballot_init(void);

/* Votes that come afterwards get a no. */
void ballot_finalize(void);

void ballot_open(struct ballot *ballot, struct team *team, uint64_t number);
void ballot_close(struct ballot *ballot);

/* Sends votes[r] to each rank r, and replaces it with the vote of r. Declines, with the reason of
 * the lowest rank that said no; or fails as the team does. */
enum status ballot_round(struct ballot *ballot);

/* Sets `aborted_by` on the other ranks that still have the ballot open. */
void ballot_abort(struct ballot *ballot);

/* Says no to the votes for calls that this process has begun without a ballot. */
void ballot_refuse_waiting(void);

/* Remembers that a team is gone, so that a late vote for it gets its no. */
void ballot_retire(uint64_t context);
