/* Nothing lists the teams. Each catches up with the two logs here when it is next asked. */
#include "pml/failure.h"

#include "base/memory.h"
#include "boot/losses.h"
#include "pml/farewell.h"
#include "pml/receive.h"
#include "pml/send.h"

/* Kept to the end, since the news may come before its team exists. Whoever revokes tells all
 * members. If that one is lost, perhaps halfway, those who have seen the revocation tell all. */
struct revocation {
    uint64_t context;
    int teller;
    char *why;                         /* or NULL */
    struct roster *members, *partners; /* retained, from when a team here has seen it */
};

struct failures failures;

static struct revocation *revocations;
static int revocation_count;
static struct list listeners = LIST_INIT(listeners);

bool peer_is_lost(int peer)
{
    return peers[peer] && peers[peer]->lost;
}

/* Spreading a revocation */

static void tell(const struct roster *roster, const struct revocation *revocation)
{
    char notice[NOTICE_MAX_BYTES];
    size_t length =
        revocation->why ? strnlen(revocation->why, sizeof notice - sizeof(uint64_t)) : 0;
    copy_bytes(mempcpy(notice, &revocation->context, sizeof(uint64_t)), revocation->why, length);
    for (int rank = 0; rank < roster->size; rank++)
        if (roster_peer(roster, rank) != job.rank)
            pml_notify(roster_peer(roster, rank), NOTICE_REVOKED, notice,
                       sizeof(uint64_t) + length);
}

static void tell_all(struct revocation *revocation)
{
    revocation->teller = job.rank;
    tell(revocation->members, revocation);
    if (revocation->partners != revocation->members)
        tell(revocation->partners, revocation);
}

static void stand_in_for_teller(struct revocation *revocation)
{
    if (revocation->members && peer_is_lost(revocation->teller))
        tell_all(revocation);
}

static struct revocation *find_revocation(uint64_t context, int first)
{
    for (int i = revocation_count - 1; i >= first; i--)
        if (revocations[i].context == context)
            return &revocations[i];
    return NULL;
}

bool context_is_revoked(uint64_t context)
{
    return find_revocation(context - context % LANES, 0) != NULL;
}

/* Judging a team */

static bool roster_has(const struct roster *roster, int peer)
{
    for (int rank = 0; rank < roster->size; rank++)
        if (roster_peer(roster, rank) == peer)
            return true;
    return false;
}

static void count_loss(struct team *team, int peer)
{
    struct fate *fate = &team->fate;
    bool partner = roster_has(team->partners, peer);
    if (peers[peer]->parted || (!partner && !roster_has(team->members, peer)))
        return;
    if (fate->lost++ == 0)
        fate->first_lost = peer;
    if (partner) {
        fate->last_partner = peer;
        fate->lost_up_to_partner = fate->lost;
    }
}

struct fate *team_fate(struct team *team)
{
    team = team->origin ? team->origin : team;
    struct fate *fate = &team->fate;
    for (; fate->losses_seen < failures.lost_count; fate->losses_seen++)
        count_loss(team, failures.lost[fate->losses_seen]);
    struct revocation *revocation = find_revocation(team->context, fate->revocations_seen);
    fate->revocations_seen = revocation_count;
    fate->revoked |= revocation != NULL;
    if (revocation)
        fate->why_revoked = revocation->why;
    if (revocation && !revocation->members) {
        revocation->members = roster_retain(team->members);
        revocation->partners = roster_retain(team->partners);
        stand_in_for_teller(revocation);
    }
    return fate;
}

enum status team_find_failure(struct team *team)
{
    const struct fate *fate = team_fate(team);
    if (fate->revoked)
        return fail(ERR_REVOKED, "the communicator has been revoked%s%s",
                    fate->why_revoked ? ": " : "", fate->why_revoked ?: "");
    return fate->lost ? peer_failure(peers[fate->first_lost]) : OK;
}

enum status envelope_find_failure(const struct envelope *envelope)
{
    const struct fate *fate = team_fate(envelope->team);
    if (fate->revoked || envelope->lane == LANE_COLLECTIVE || envelope->lane == LANE_QUEUE)
        TRY(team_find_failure(envelope->team));
    if (envelope->rank != ANY_SOURCE) {
        int peer = roster_peer(envelope->team->partners, envelope->rank);
        return peer_is_lost(peer) ? peer_failure(peers[peer]) : OK;
    }
    if (fate->acknowledged >= fate->lost_up_to_partner)
        return OK;
    return fail(ERR_PROC_FAILED_PENDING, "%s, and may have been the one to send",
                peers[fate->last_partner]->lost);
}

/* Taking up the news */

static void end_requests(struct task *task UNUSED)
{
    sends_end_failed();
    receives_end_failed();
    LIST_FOR_EACH (link, &listeners) {
        struct listener *listener = CONTAINER_OF(link, struct listener, link);
        listener->heard(listener);
    }
    progress_wake();
}

static struct task ending = {LIST_INIT(ending.link), end_requests};

static struct revocation *add_revocation(uint64_t context, int teller, char *why)
{
    revocations = memory_resize(revocations, revocation_count + 1, sizeof *revocations);
    revocations[revocation_count] =
        (struct revocation){.context = context, .teller = teller, .why = why};
    failures.count++;
    return &revocations[revocation_count++];
}

static void on_revoked(int peer, const void *data, size_t bytes)
{
    const uint64_t *context = data;
    if (bytes < sizeof *context || context_is_revoked(*context))
        return;
    int length = (int)(bytes - sizeof *context);
    add_revocation(*context, peer,
                   length ? text_format("%.*s", length, (const char *)(context + 1)) : NULL);
    progress_schedule(&ending);
}

void team_revoke(struct team *team, const char *why)
{
    if (team_fate(team)->revoked)
        return;
    struct revocation *revocation =
        add_revocation(team->context, job.rank, why ? text_clone(why) : NULL);
    team_fate(team);
    tell_all(revocation);
    end_requests(NULL);
}

void failures_take_losses(void)
{
    int id;
    bool parted;
    for (char *cause; losses_take(&id, &cause, &parted);) {
        if (id == job.rank)
            die("mpirun has given this rank up");
        if (peer_is_lost(id)) {
            free(cause);
            continue;
        }
        failures.lost = memory_resize(failures.lost, failures.lost_count + 1, sizeof id);
        failures.lost[failures.lost_count++] = id;
        failures.count++;
        peer_lose(id, cause);
        peers[id]->parted = parted;
        farewell_excuse(peers[id]);
    }
    for (int i = 0; i < revocation_count; i++)
        stand_in_for_teller(&revocations[i]);
    end_requests(NULL);
}

void failures_listen(struct listener *listener)
{
    list_append(&listeners, &listener->link);
}

void failures_init(void)
{
    pml_on_notice(NOTICE_REVOKED, on_revoked);
}

void failures_finalize(void)
{
    for (int i = 0; i < revocation_count; i++) {
        free(revocations[i].why);
        if (revocations[i].members) {
            roster_release(revocations[i].members);
            roster_release(revocations[i].partners);
        }
    }
    free(revocations);
    free(failures.lost);
    list_remove(&ending.link);
    revocations = NULL;
    revocation_count = 0;
    failures = (struct failures){0};
}
