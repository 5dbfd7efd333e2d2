/* Lost peers and revoked teams. Either ends the requests that it concerns with an error, and makes
 * new ones fail at once:
 *
 *     revoked team        every message                                       ERR_REVOKED
 *     lost peer           its messages, and all collectives of its teams      ERR_PROC_FAILED
 *     parted stranger     only its messages                                   ERR_PROC_FAILED
 *     unacknowledged loss a receive from ANY_SOURCE, which stays posted       see request_hindered
 *
 * A wait for anything but a request must call team_check at each turn. Until the first failure, a
 * check is one load. */
#pragma once

#include "pml/pml.h"

extern INTERNAL struct failures {
    int count; /* of losses and revocations together */
    int lost_count;
    int *lost; /* peers, in the order of their loss */
} failures;

bool peer_is_lost(int peer);

/* Whether a loss or a revocation is what ended a collective. */
static inline bool status_is_of_failure(enum status status)
{
    return status == ERR_PROC_FAILED || status == ERR_REVOKED;
}

enum status team_find_failure(struct team *team);
enum status envelope_find_failure(const struct envelope *envelope);

/* Fails if the team is revoked or has lost a member. */
static inline enum status team_check(struct team *team)
{
    return likely(!failures.count) ? OK : team_find_failure(team);
}

/* Fails if the message cannot travel. For ANY_SOURCE that may be ERR_PROC_FAILED_PENDING. */
static inline enum status envelope_check(const struct envelope *envelope)
{
    return likely(!failures.count) ? OK : envelope_find_failure(envelope);
}

/* ERR_PROC_FAILED_PENDING if the request is a receive from ANY_SOURCE that has no message yet, and
 * may be waiting for a peer whose loss is not acknowledged. */
static inline enum status request_hindered(const struct request *request)
{
    bool possible = unlikely(failures.count) && !request->done && request->kind->hindered;
    return possible ? request->kind->hindered(request) : OK;
}

/* Revokes the team here at once, and on all other members soon. `why` may be NULL. */
void team_revoke(struct team *team, const char *why);

/* What has befallen the team, brought up to date. */
struct fate *team_fate(struct team *team);

/* For a team that may not exist here yet, or any more. */
bool context_is_revoked(uint64_t context);

/* Is called after each loss or revocation, under the rules of request.on_done. */
struct listener {
    struct list link;
    void (*heard)(struct listener *listener);
};

/* Until its link is removed. */
void failures_listen(struct listener *listener);

/* For the rest of this layer. */

void failures_init(void);
void failures_finalize(void);

/* Takes up the news of boot/losses.h. */
void failures_take_losses(void) COLD;
