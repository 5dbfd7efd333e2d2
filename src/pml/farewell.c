#include "pml/farewell.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/log.h"
#include "pml/progress.h"
#include "pml/receive.h"
#include "pml/relay.h"
#include "pml/send.h"
#include "pml/team.h"
#include "record/record.h"

enum { MOST_LISTED = 10 };

int farewell_outlasting;

static bool leaving;
static int unanswered;
static atomic_bool all_have_left;
static uint64_t unreceived;

static void say(struct peer *peer, enum packet_kind kind)
{
    peer_post(peer, &(struct header){.kind = kind}, NULL, 0);
}

static void abandon(void)
{
    if (!farewell_outlasting)
        receives_abandon();
}

void farewell_excuse(struct peer *peer)
{
    unanswered -= peer->owes_parting;
    peer->owes_parting = false;
}

void farewell_on_packet(int id, const struct header *header)
{
    struct peer *peer = peer_get(id);
    if (header->kind == PACKET_PARTED) {
        farewell_excuse(peer);
        return;
    }
    peer->said_farewell = true;
    if (leaving) {
        abandon();
        say(peer, PACKET_PARTED);
    }
}

void farewell_note_unreceived(const struct label *label, uint64_t bytes)
{
    bool wanted = params.check || log_enabled(LOG_INFO);
    if (!wanted || label->context % LANES != LANE_USER || unreceived++ >= MOST_LISTED)
        return;
    struct call message = {"a message", label->context, .peer = label->source, .tag = label->tag,
                           .traits = CALL_ON_TEAM | CALL_FROM | CALL_TAGGED};
    log_warn("leak: %s, of %" PRIu64 " bytes, was never received",
             record_call_text(&record, &message).text, bytes);
}

static void note_all_have_left(void)
{
    atomic_store(&all_have_left, true);
    progress_interrupt();
}

static void describe_leaving(const void *unused UNUSED, struct wait *wait)
{
    struct roster all = {.size = job.size, .stride = 1};
    wait_for_rank(wait, &(struct team){.partners = &all}, ANY_SOURCE, false);
    wait->leaving = true;
}

/* A peer that only now appears has had nothing from us but answers, and needs no farewell. */
enum status farewell_to_all(void)
{
    leaving = true;
    atomic_store(&all_have_left, false);
    abandon();
    for (int id = 0; id < job.size; id++) {
        if (!peers[id] || peers[id]->lost)
            continue;
        say(peers[id], PACKET_FAREWELL);
        peers[id]->owes_parting = true;
        unanswered++;
        if (peers[id]->said_farewell)
            say(peers[id], PACKET_PARTED);
    }
    for (struct waiter waiter = {.describe = describe_leaving};
         unanswered || !sends_are_finished();)
        progress_wait(&waiter);
    if (WITH_CUDA && !strangers_are_welcome())
        relays_unmap();
    TRY(boot_barrier(note_all_have_left));
    for (struct waiter waiter = {.describe = describe_leaving, .patient = true};
         !atomic_load(&all_have_left) || !receives_are_finished();)
        progress_wait(&waiter);
    if (unreceived > MOST_LISTED)
        log_warn("leak: %" PRIu64 " more messages were never received", unreceived - MOST_LISTED);
    leaving = false;
    unreceived = 0;
    return OK;
}
