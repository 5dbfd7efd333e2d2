#include "coll/cuda/link.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "gpu/ipc.h"
#include "gpu/kit.h"
#include "pml/failure.h"
#include "record/record.h"

#define GPU_LINK(member) CONTAINER_OF(member, struct gpu_link, link)

static struct list links = LIST_INIT(links);

struct gpu_link *gpu_link_new(struct gpu_context *context, int peer, bool first, enum way way)
{
    struct gpu_link *link = memory_new(1, sizeof *link);
    *link = (struct gpu_link){.context = context, .peer = peer, .first = first, .way = way};
    if (first)
        link->id = team_draw_context();
    list_append(&links, &link->link);
    return link;
}

/* The ways */

static enum status offer_device_memory(struct gpu_link *link, CUstream stream,
                                       struct offer_of_end *offer)
{
    GPU_ENTER(link->context);
    if (link->peer == job.rank) {
        TRY(UNLOCKED(DRIVER(cuMemAlloc, &offer->address, program_end_bytes())));
        link->own = offer->address;
        offer->context = link->context->handle;
    } else {
        TRY(UNLOCKED(ipc_export(program_end_bytes(), &link->own, &offer->handle)));
    }
    TRY(DRIVER(cuMemsetD8Async, link->own, 0, program_layout().bulk_slots_at, stream));
    return UNLOCKED(DRIVER(cuStreamSynchronize, stream));
}

static enum status reach_context(CUcontext other)
{
    CUresult result = driver.cuCtxEnablePeerAccess(other, 0);
    return result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
               ? OK
               : driver_status("cuCtxEnablePeerAccess", result);
}

static enum status map_device_memory(struct gpu_link *link, const struct offer_of_end *offer)
{
    GPU_ENTER(link->context);
    if (link->peer != job.rank)
        TRY(UNLOCKED(ipc_import(offer->handle, &link->mapped)));
    else if (offer->context != link->context->handle)
        TRY(UNLOCKED(reach_context(offer->context)));
    link->ends = program_link(link->own, link->peer == job.rank ? offer->address : link->mapped);
    return OK;
}

static enum status offer_shared_memory(struct gpu_link *link, struct offer_of_end *offer)
{
    if (!link->shared.host && boot_local_rank(link->peer) >= 0)
        link->shared.host = shared_allocate(program_end_bytes(), GPU_LINE);
    if (!link->shared.host)
        return fail(ERR_NO_MEM, "the ranks have no shared memory for it");
    memset(link->shared.host, 0, program_layout().bulk_slots_at);
    offer->block = shared_find(link->shared.host, program_end_bytes()).block;
    return pinned_make(link->context, &link->shared, program_end_bytes());
}

static enum status map_shared_memory(struct gpu_link *link, const struct offer_of_end *offer)
{
    link->shared_by_peer.host = shared_map(offer->block);
    if (!link->shared_by_peer.host)
        return fail(ERR_NO_MEM, "cannot map the shared memory of rank %d: %m", link->peer);
    TRY(pinned_make(link->context, &link->shared_by_peer, offer->block.bytes));
    link->ends = program_link(link->shared.device, link->shared_by_peer.device);
    return OK;
}

static struct exits exits_of(const struct gpu_link *link)
{
    bool local = boot_shares_host(link->peer);
    return local ? (struct exits){0} : passage_exits(peer_get(link->peer), link->context);
}

static enum status make_counters(struct gpu_link *link)
{
    return pinned_make(link->context, &link->counters,
                       2 * (size_t)program_layout().flagged_slots_at);
}

static enum status offer_rails(struct gpu_link *link, struct offer_of_end *offer)
{
    struct exits exits = exits_of(link);
    if (!exits.direct)
        return fail(ERR_OTHER, "no NIC near the GPU of rank %d offers GPUDirect RDMA",
                    record.is.rank);
    offer->rails = exits.nearest_mask;
    GPU_ENTER(link->context);
    CUdeviceptr slots = link->own;
    if (!slots)
        TRY(UNLOCKED(DRIVER(cuMemAlloc, &slots, 2 * program_scratch_bytes())));
    link->own = slots;
    return make_counters(link);
}

/* The sender chooses the rail, so each must be near the receiver's GPU as well. */
static enum status compare_rails(const struct gpu_link *link, const struct offer_of_end *offer)
{
    if (offer->rails == exits_of(link).nearest_mask)
        return OK;
    return fail(ERR_OTHER, "the two GPUs are near different rails");
}

static void start_proxy(struct gpu_link *link)
{
    size_t counters = program_layout().flagged_slots_at;
    CUdeviceptr slots = link->way == WAY_DIRECT ? link->own : link->slots.device;
    link->ends = (struct kernel_link){link->counters.device, link->counters.device + counters,
                                      slots, slots + program_scratch_bytes()};
    link->proxy = proxy_new(
        (struct proxy_plan){.peer = link->peer,
                            .first = link->first,
                            .context = link->id,
                            .near = (struct fifo_counters *)link->counters.host,
                            .far = (struct fifo_counters *)(link->counters.host + counters),
                            .slots = link->way == WAY_DIRECT ? (char *)slots : link->slots.host,
                            .gpu = link->context,
                            .exits = exits_of(link)});
}

/* Connecting */

enum status gpu_link_offer(struct gpu_link *link, CUstream stream, struct offer_of_end *offer)
{
    offer->id = link->id;
    switch (link->way) {
    case WAY_PEER:
        return offer_device_memory(link, stream, offer);
    case WAY_SHARED:
        return offer_shared_memory(link, offer);
    case WAY_DIRECT:
        return offer_rails(link, offer);
    default:
        TRY(make_counters(link));
        return pinned_make(link->context, &link->slots, 2 * program_scratch_bytes());
    }
}

enum status gpu_link_accept(struct gpu_link *link, const struct offer_of_end *offer)
{
    switch (link->way) {
    case WAY_PEER:
        return map_device_memory(link, offer);
    case WAY_SHARED:
        return map_shared_memory(link, offer);
    case WAY_DIRECT:
        return compare_rails(link, offer);
    default:
        return OK;
    }
}

static void let_go_of_peers_end(struct gpu_link *link)
{
    kit_release(link->context, driver.cuIpcCloseMemHandle, &link->mapped);
    pinned_free(link->context, &link->shared_by_peer);
}

void gpu_link_settle(struct gpu_link *link, const char *refusal)
{
    static const char *const HOW[] = {"peer to peer", "through shared host memory",
                                      "by GPUDirect RDMA", "through a proxy and pinned memory"};
    if (*refusal) {
        if (!*link->refusal)
            snprintf(link->refusal, sizeof link->refusal, "%s", refusal);
        let_go_of_peers_end(link);
        link->way = link->way == WAY_PEER ? WAY_SHARED : WAY_PINNED;
        return;
    }
    link->connected = true;
    if (link->way >= WAY_DIRECT)
        start_proxy(link);
    log_info("the GPU of rank %d is reached %s%s%s",
             link->peer == job.rank || boot_is_stranger(link->peer) ? link->seat : link->peer,
             HOW[link->way], *link->refusal ? ": " : "", link->refusal);
}

static void free_shared_end(struct gpu_link *link)
{
    pinned_unregister(link->context, &link->shared);
    if (link->shared.host)
        shared_free(link->shared.host);
    link->shared.host = NULL;
}

void gpu_link_tidy(struct gpu_link *link)
{
    if (link->way != WAY_PEER && link->way != WAY_DIRECT)
        kit_release(link->context, driver.cuMemFree, &link->own);
    if (link->way != WAY_SHARED)
        free_shared_end(link);
}

/* Closing */

/* Both ends may be in this process, so the first adds 1 to the id. */
static void on_parting(int peer, const void *data, size_t bytes)
{
    uint64_t id = 0;
    memcpy(&id, data, MIN(bytes, sizeof id));
    LIST_FOR_EACH (link, &links)
        GPU_LINK(link)->parted |=
            GPU_LINK(link)->peer == peer && GPU_LINK(link)->id + !GPU_LINK(link)->first == id;
    progress_wake();
}

void gpu_links_init(void)
{
    pml_on_notice(NOTICE_PARTING, on_parting);
}

void gpu_link_retire(struct gpu_link *link)
{
    link->retired = true;
}

static void close_link(struct gpu_link *link)
{
    link->closed = true;
    let_go_of_peers_end(link);
    if (link->id)
        pml_notify(link->peer, NOTICE_PARTING, &(uint64_t){link->id + link->first},
                   sizeof link->id);
}

/* What a peer may never have let go of stays until the process ends. */
static void free_link(struct gpu_link *link)
{
    list_remove(&link->link);
    if (link->proxy)
        proxy_free(link->proxy);
    if (link->parted || link->way != WAY_PEER)
        kit_release(link->context, driver.cuMemFree, &link->own);
    if (link->parted)
        free_shared_end(link);
    pinned_free(link->context, &link->counters);
    pinned_free(link->context, &link->slots);
    free(link);
}

static bool is_unused(struct gpu_link *link, bool last_chance)
{
    if (link->proxy && !proxy_stop(link->proxy))
        return false;
    return link->parted || peer_is_lost(link->peer) || (last_chance && !link->connected);
}

/* Takes one step, since the list may change while the lock is dropped. Sets `*left` if it found
 * none, but some link waits for its peer. */
static bool reap_one(bool last_chance, bool *left)
{
    *left = false;
    LIST_FOR_EACH (member, &links) {
        struct gpu_link *link = GPU_LINK(member);
        if (link->retired && !link->closed) {
            close_link(link);
            return true;
        }
        if (link->retired && is_unused(link, last_chance)) {
            free_link(link);
            return true;
        }
        *left |= link->retired && !peer_is_lost(link->peer);
    }
    return false;
}

void gpu_links_reap(bool waits)
{
    static bool reaping;
    if (reaping)
        return;
    reaping = true;
    bool left;
    for (struct waiter waiter = {0};; progress_wait(&waiter)) {
        while (reap_one(waits, &left))
            continue;
        if (!waits || !left)
            break;
    }
    reaping = false;
}
