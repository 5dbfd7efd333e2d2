#include "pml/farewell.h"

#include <stdatomic.h>

#include "pml/progress.h"
#include "pml/receive.h"
#include "pml/relay.h"
#include "pml/send.h"

static bool leaving;
static int unanswered;
static atomic_bool all_have_left;

static void say(struct peer *peer, enum packet_kind kind)
{
    peer_post(peer, &(struct header){.kind = kind}, NULL, 0);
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
        receives_abandon();
        say(peer, PACKET_PARTED);
    }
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
    receives_abandon();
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
    if (WITH_CUDA)
        relays_unmap();
    TRY(boot_barrier(note_all_have_left));
    for (struct waiter waiter = {.describe = describe_leaving, .patient = true};
         !atomic_load(&all_have_left) || !receives_are_finished();)
        progress_wait(&waiter);
    return OK;
}
