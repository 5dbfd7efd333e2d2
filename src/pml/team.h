/* A team: an ordered list of peers, and a context that keeps its messages apart from all others. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

/* An ordered list of peers, shared and never changed. A strided one takes constant memory. */
struct roster {
    int references;
    int size;
    int first, stride; /* unless there is a table */
    int *table;
};

struct roster *roster_strided(int size, int first, int stride);
struct roster *roster_new(int size, const int *peers); /* copies them, or finds their stride */
struct roster *roster_retain(struct roster *roster);
void roster_release(struct roster *roster);

static inline int roster_peer(const struct roster *roster, int rank)
{
    return roster->table ? roster->table[rank] : roster->first + rank * roster->stride;
}

bool roster_has_strangers(const struct roster *roster);

/* Messages on different lanes of a team never match each other. */
enum lane { LANE_USER, LANE_COLLECTIVE, LANE_PARTITIONED, LANE_SETUP, LANE_QUEUE, LANES };

/* Contexts that need no agreement. */
enum { CONTEXT_JOB = 0, CONTEXT_SELF = LANES, CONTEXT_PROFILE = 2 * LANES };

/* What has befallen a team: see team_fate. */
struct fate {
    int losses_seen, revocations_seen;
    bool revoked;
    const char *why_revoked;      /* or NULL */
    int lost, acknowledged;       /* how many of its peers, counted in the order of their loss */
    int lost_up_to_partner;       /* that count at the latest loss among `partners` */
    int first_lost, last_partner; /* peers */
};

struct team {
    uint64_t context; /* a multiple of LANES, the same on all members */
    int rank, size;   /* in `members` */
    struct roster *members;
    struct roster *partners; /* whom ranks in messages name: `members`, or a second group */
    int references;
    void (*destroy)(struct team *team); /* frees whatever embeds the team */

    struct team *origin; /* if not NULL, this team is a part of that one, and shares its fate */
    struct fate fate;

    /* What the collectives keep for this team, made on first use. */
    struct coll_state *coll;
    void (*coll_destroy)(struct coll_state *state);
};

/* A context that no other call, in any process of the job, returns; and once strangers are
 * welcome, in any process at all. One member draws it and tells
 * the others. Messages may arrive for a context before its team exists. */
uint64_t team_draw_context(void);

/* A context that members find without a word, from what they all know: start with any number, and
 * mix in each fact. Two that differ in a fact are equal with odds of 1 in 2^60. */
uint64_t context_mix(uint64_t context, uint64_t fact);

/* Retains the rosters; `partners` is NULL except between two groups. Starts with one reference. */
void team_init(struct team *team, uint64_t context, int rank, struct roster *members,
               struct roster *partners, void (*destroy)(struct team *team));
void team_destroy(struct team *team);

static inline bool team_is_inter(const struct team *team)
{
    return team->partners != team->members;
}

static inline void team_retain(struct team *team)
{
    team->references++;
}

static inline void team_release(struct team *team)
{
    if (unlikely(--team->references == 0))
        team_destroy(team);
}
