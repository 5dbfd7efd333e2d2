/* Meetings: how processes that no launcher has joined become peers, and get a team.
 *
 * One process, the host, issues an invitation, which the application carries to the guests. Each
 * calls at the host's door with the invitation's secret, and the host passes on what all have
 * said. From then on they are strangers to each other (boot/strangers.h), and the host has no part
 * in their messages.
 *
 * Call with the runtime lock. */
#pragma once

#include "meet/door.h"
#include "pml/team.h"

/* Starts the runtime, unless a job has, and switches the lock on. The runtime then stays until the
 * process ends, whether or not a job begins and ends meanwhile. */
enum status meet_start(void);

/* Has `watch` called a few times a second, whatever the application does. */
void meet_on_tick(void (*watch)(void));

/* Serves one meeting. */
struct invitation {
    uint64_t magic;
    uint64_t label; /* random; unlike the secret, it may be shown */
    struct secret secret;
    struct door_address address;
};

void meet_invite(struct invitation *invitation);

/* Fails unless these bytes came from meet_invite. */
enum status meet_check(const struct invitation *invitation);

struct attendance {
    const struct invitation *invitation;
    int rank, size;
    const char *absentee; /* what to call whoever is missing; NULL: its rank */
    /* If not NULL, is asked again and again whether to go on waiting. */
    enum status (*check)(void *subject);
    void *subject;

    /* The results. A process may attend as several ranks, from a thread for each. */
    struct roster *members;
    uint64_t context;
};

/* Waits for all ranks, and names those that do not come. What fails on one rank fails on all. */
enum status meet_attend(struct attendance *attendance);

/* Bracket the life of each team with strangers, and begin before its meeting. After the last, and
 * at exit(0), a process delivers what it has sent, and tells its peers that it may now end. */
void meet_retain(void);
void meet_release(void);

/* For processes that are introduced by others. Each takes in the other's dossier, and prepares for
 * that peer. If `*grown` is set, its own dossier must go round again. Messages may start once both
 * have done that, and have then seen meet_await_lifelines return. */
enum status meet_prepare(int peer, bool *grown);
enum status meet_await_lifelines(const int *members, int count);
