/* The record: what this process has called and what it waits for. It lies in a memfd, which its
 * user's other processes read through /proc (census.h), so it can be read while this one is
 * stopped. Times are those of clock_now. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/socket.h"

#define RECORD_FILE "plait-record"

enum {
    RECORD_CALLS = 16,
    RECORD_TEAM_NAMES = 8,
    RECORD_WAITS = 8, /* one for each thread that waits */
    WAIT_TERMS = 20,
    LAUNCHER_RANK = -1,
};

/* Which of a call's fields are set, and what they mean. */
enum call_trait {
    CALL_ON_TEAM = 1 << 0, /* `context` */
    CALL_TO = 1 << 1,      /* `peer`, a rank in the team */
    CALL_FROM = 1 << 2,
    CALL_ROOT = 1 << 3,
    CALL_TAGGED = 1 << 4,   /* `tag` */
    CALL_NUMBERED = 1 << 5, /* `tag` counts the team's collectives, from 1 */
    CALL_COUNTED = 1 << 6,  /* `count` and `type` */
    CALL_POLLS = 1 << 7,    /* it only asks whether something has happened */
    CALL_LOCAL = 1 << 8,    /* it moves none of the application's data */
};

struct call {
    char name[32]; /* may lack a terminator */
    uint64_t context;
    int64_t count;
    int32_t peer, tag;
    uint32_t type; /* MPI: the index of the datatype's handle */
    uint16_t traits;
    uint16_t returned;
};

/* Some ranks of the job, any one of which would do. */
struct term {
    int32_t first, count, stride;
    uint8_t clause;      /* from 1, ascending; 0 for the background */
    uint8_t by_progress; /* the rank need make no new call: its background may supply it */
    uint16_t unused;
};

/* What one thread waits for. The wait ends only when each clause has had one of its terms. The
 * background is whom this rank's unfinished collectives wait for, which go on during any wait.
 * The flags are bytes, since they may come from another host. */
struct wait {
    struct call call;
    struct call request; /* the first that it waits for, if that has a name: "a receive" */
    uint64_t sequence;   /* of the call */
    uint64_t mark;       /* tells apart waits within one call that send no packets between them */
    struct term terms[WAIT_TERMS];
    uint8_t term_count, clauses;
    uint8_t any;     /* all terms join one clause */
    uint8_t unsure;  /* something else than the terms may end it, or move other ranks */
    uint8_t leaving; /* the rank has finalised, and will make no more calls */
    uint8_t unused[3];
};

/* What this process has put on a GPU's streams. */
struct device_work {
    struct call call; /* the oldest that is unfinished, if `running` */
    uint64_t steps;   /* changes whenever the device gets on */
    uint8_t pending;  /* some may yet run, with no further call: queued, or captured in a graph */
    uint8_t running;
    uint8_t unused[6];
};

/* Packets to and from a peer, modulo 2^32. They follow the record in its file. */
struct tally {
    int32_t rank;
    uint32_t sent, received;
};

/* All but the first two are known only to mpirun, which stands in for a rank that has no record. */
enum rank_phase { RANK_STARTING, RANK_RUNNING, RANK_BEFORE_INIT, RANK_FINALIZED, RANK_EXITED };

struct identity {
    uint32_t layout; /* RECORD_LAYOUT */
    int32_t pid, rank, size, local_size;
    uint32_t phase;
    char job[64], host[64], program[16];
    char slurm_job[16];
    struct socket_name desk; /* of a launcher, or of a process that is `alone`: see desk.h */
    uint8_t multiple;        /* any thread of the application may call at any time */
    uint8_t survives;        /* the job outlives its ranks, so a revocation is to be expected */
    uint8_t alone;           /* it uses NCCL, and is in no MPI job */
};

enum stall_report { STALL_UNSEEN, STALL_CLAIMED, STALL_REPORTED };

struct record {
    /* Written by each call (calls.h). */
    struct call calls[RECORD_CALLS];
    uint64_t call_count, vain_calls; /* the latter poll or are local */
    uint64_t packets;                /* sent and received */
    struct team_name {
        uint64_t context;
        char name[40];
    } team_names[RECORD_TEAM_NAMES];

    struct identity is;

    /* Written by the sentry, which samples the counts above: so calls need no clock. */
    struct sample {
        int64_t at, called_at, moved_at;
        uint64_t call_count, progress;
        uint8_t stall; /* an enum stall_report */
    } sample;

    /* Written by whoever looks at the whole job on behalf of all: see sentry/sentry.c. */
    int64_t stamped_at;

    /* Written by idle waits (pml/waits.h). What a reader needs whole, with the tallies, changes
     * only while `version` is odd. */
    _Atomic uint32_t version;
    uint32_t tally_count;
    struct device_work device;
    struct waiting {
        int64_t since, looked_at; /* `since` is 0 while the place is free */
        uint32_t epoch;           /* counts the changes of `wait` */
        uint32_t looks;           /* counts the times that a poll left it unchanged */
        struct wait wait;
    } waiting[RECORD_WAITS];
};

enum { RECORD_LAYOUT = 1 << 24 | sizeof(struct record) };

extern INTERNAL struct record record;

/* Moves the record into its memfd, where others can find it. Fills in what `is` says of the
 * process.
 */
enum status record_open(const struct identity *is);
void record_close(void);

/* The memfd, or -1. */
int record_file(void);

/* The last call has age 1. */
static inline const struct call *record_call(const struct record *of, uint64_t age)
{
    return &of->calls[(of->call_count - age) % RECORD_CALLS];
}

/* The innermost call that has not returned, or NULL; and the last, or NULL. */
const struct call *record_open_call(const struct record *of);
const struct call *record_last_call(const struct record *of);

/* Changes whenever the rank communicates. */
uint64_t record_progress(const struct record *of);

struct call_text {
    char text[160];
};

/* Such as "MPI_Recv from 3, tag 7, on MPI_COMM_WORLD". A signal handler may call it. */
struct call_text record_call_text(const struct record *of, const struct call *call);
