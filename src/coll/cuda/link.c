#include "coll/cuda/link.h"

#include <stdio.h>
#include <string.h>

#include "boot/boot.h"

/* The driver carves smaller allocations out of blocks of this size, and IPC shares whole blocks. */
enum { IPC_GRANULE = 2 * MiB };

static void refuse_unless(struct link *link, enum status status)
{
    if (status != OK)
        snprintf(link->refusal, sizeof link->refusal, "%s", status_message());
}

static enum status export_end(struct link *link, CUstream stream, CUipcMemHandle *handle)
{
    if (!link->own) {
        CUdeviceptr end;
        TRY(DRIVER(cuMemAlloc, &end, round_up(program_end_bytes(), IPC_GRANULE)));
        link->own = end;
        TRY(DRIVER(cuMemsetD8Async, end, 0, program_layout().bulk_slots_at, stream));
        TRY(DRIVER(cuStreamSynchronize, stream));
    }
    return DRIVER(cuIpcGetMemHandle, handle, link->own);
}

void link_offer(struct link *link, CUstream stream, struct offer *offer)
{
    if (!link->context && job.rank < link->peer)
        link->context = team_draw_context();
    if (!*link->refusal)
        refuse_unless(link, export_end(link, stream, &offer->handle));
    offer->context = link->context;
    offer->has_handle = !*link->refusal;
}

void link_accept(struct link *link, const struct offer *offer)
{
    if (job.rank > link->peer)
        link->context = offer->context;
    CUdeviceptr end = link->mapped;
    if (!end && !*link->refusal && offer->has_handle)
        refuse_unless(link, DRIVER(cuIpcOpenMemHandle, &end, offer->handle,
                                   CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    if (!*link->refusal)
        link->mapped = end;
}

enum status link_settle(struct link *link, const char *peers_refusal)
{
    if (!*link->refusal)
        snprintf(link->refusal, sizeof link->refusal, "%s", peers_refusal);
    if (!*link->refusal || link->proxy)
        return OK;
    link_unmap(link);
    size_t bytes = program_end_bytes();
    void *pinned;
    TRY(DRIVER(cuMemHostAlloc, &pinned, 2 * bytes, CU_MEMHOSTALLOC_DEVICEMAP));
    link->pinned = pinned;
    struct end_layout layout = program_layout();
    memset(link->pinned, 0, layout.flagged_slots_at);
    memset(link->pinned + bytes, 0, layout.flagged_slots_at);
    link->proxy = proxy_new(link->peer, link->context, layout, link->pinned, link->pinned + bytes);
    return OK;
}

void link_drop_unused_end(struct link *link)
{
    if (*link->refusal && link->own) {
        driver.cuMemFree(link->own);
        link->own = 0;
    }
}

enum status link_ends(const struct link *link, struct kernel_link *ends)
{
    CUdeviceptr near = link->own;
    if (link->proxy)
        TRY(DRIVER(cuMemHostGetDevicePointer, &near, link->pinned, 0));
    *ends = (struct kernel_link){near, link->proxy ? near + program_end_bytes() : link->mapped};
    return OK;
}

void link_unmap(struct link *link)
{
    if (link->mapped)
        driver.cuIpcCloseMemHandle(link->mapped);
    link->mapped = 0;
}

void link_free_ends(struct link *link)
{
    if (link->own)
        driver.cuMemFree(link->own);
    if (link->pinned)
        driver.cuMemFreeHost(link->pinned);
}
