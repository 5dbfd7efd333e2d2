#include "nccl/watch.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "coll/cuda/queue.h"
#include "coll/executor.h"
#include "meet/meet.h"
#include "sentry/porter.h"
#include "sentry/sentry.h"

static uint64_t watched; /* the label, until its processes have exchanged their cards */

static void name_late_ranks(void)
{
    LIST_FOR_EACH (link, &nccl_comms) {
        struct nccl_comm *comm = CONTAINER_OF(link, struct nccl_comm, link);
        struct call call;
        bool in_use = comm->collectives && params.stall_seconds;
        int late = in_use ? queue_find_late(&comm->team, params.stall_seconds * SECOND, &call) : -1;
        if (late >= 0)
            log_warn("rank %d, which is %s, has not come to %s after %" PRId64
                     " s (PLAIT_STALL_SECONDS). Still waiting.",
                     late, boot_peer_name(roster_peer(comm->team.members, late)),
                     record_call_text(&record, &call).text, params.stall_seconds);
    }
}

static enum status keep_record(int rank, int size)
{
    char name[32];
    snprintf(name, sizeof name, "nccl-%016" PRIx64, watched);
    return sentry_start_alone(name, rank, size);
}

enum status watch_begin(uint64_t label, int rank, int size)
{
    meet_on_tick(name_late_ranks);
    record.is.multiple = true;
    if (job.is_running || !list_empty(&nccl_comms))
        return OK;
    watched = label;
    return keep_record(rank, size);
}

/* A process with several ranks has one record, so the census counts processes. Fills in the first
 * rank of each, and returns how many there are. */
static int list_processes(const struct roster *members, int *ranks, int *own)
{
    int count = 0;
    for (int rank = 0; rank < members->size; rank++) {
        int peer = roster_peer(members, rank), known = 0;
        while (known < count && roster_peer(members, ranks[known]) != peer)
            known++;
        if (known == count)
            ranks[count++] = rank;
        *own = peer == job.rank ? known : *own;
    }
    return count;
}

enum status watch_together(struct nccl_comm *comm, uint64_t label)
{
    const struct roster *members = comm->team.members;
    int *ranks = memory_new(comm->size, sizeof *ranks),
        *hosts = memory_new(comm->size, sizeof *hosts);
    int own = 0, count = list_processes(members, ranks, &own);
    bool speaks = label == watched && ranks[own] == comm->rank && record.is.alone;
    for (int i = 0; i < count; i++)
        hosts[i] = boot_host_label(roster_peer(members, ranks[i]), true);

    struct porter_card mine = {0}, *cards = memory_new(comm->size, sizeof *cards);
    if (speaks &&
        ((count < comm->size && keep_record(own, count) != OK) || porter_offer(hosts, &mine) != OK))
        die("%s", status_message());
    enum status status =
        coll_run_on_host(&(struct coll_call){.kind = COLL_ALLGATHER,
                                             .team = comm->control,
                                             .send.first = buffer_of_bytes(&mine, sizeof mine),
                                             .recv.first = buffer_of_bytes(cards, sizeof mine)});
    if (speaks && status == OK && record.is.alone) {
        for (int i = 0; i < count; i++)
            cards[i] = cards[ranks[i]];
        porters_adopt(hosts, cards);
        sentry_joined();
        watched = 0;
    }
    free(cards);
    free(hosts);
    free(ranks);
    return status;
}
