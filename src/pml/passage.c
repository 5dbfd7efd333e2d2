#include "pml/passage.h"

#include "base/memory.h"
#include "base/param.h"
#include "gpu/context.h"
#include "topo/devices.h"

static int rails_of(const struct peer *peer, struct link_rail rails[BTL_MAX_RAILS])
{
    return peer->link->btl->rails ? peer->link->btl->rails(peer->link, rails) : 0;
}

struct exits passage_exits(const struct peer *peer, const struct gpu_context *context)
{
    struct link_rail rails[BTL_MAX_RAILS];
    struct exits exits = {.all = rails_of(peer, rails)};
    struct gpu_card gpu = devices_card((const uint8_t *)context->gpu.bytes);
    const char *names[BTL_MAX_RAILS];
    for (int i = 0; i < exits.all; i++)
        names[i] = rails[i].device;
    exits.direct = exits.all > 0;
    for (int turn = 0; turn < exits.all; turn++) {
        const struct link_rail *rail = &rails[devices_choose_nic(&gpu, names, exits.all, turn)];
        if (exits.nearest_mask >> rail->index & 1)
            break;
        exits.nearest[exits.count++] = rail->index;
        exits.nearest_mask |= 1U << rail->index;
        exits.direct &=
            rail->reaches_gpus && (params.gpu_direct == WHEN_ALWAYS ||
                                   devices_nic_distance(&gpu, rail->device) <= DISTANCE_PXB);
    }
    return exits;
}

/* Spares most jobs the survey of their NICs. */
static bool some_rail_reaches_gpus(const struct peer *peer)
{
    struct link_rail rails[BTL_MAX_RAILS];
    bool reaches = false;
    for (int i = rails_of(peer, rails); i-- > 0;)
        reaches |= rails[i].reaches_gpus;
    return reaches;
}

struct passage *passage_for(const struct peer *peer, const struct buffer *buffer)
{
    if (!buffer->type->contiguous || boot_shares_host(peer->link->peer) ||
        !some_rail_reaches_gpus(peer))
        return NULL;
    struct passage passage = {.allocation = gpu_describe(buffer_start(buffer))};
    struct gpu_context *context;
    if (!passage.allocation.on_device || passage.allocation.managed ||
        !gpu_pointer_holds(&passage.allocation, (uintptr_t)buffer_start(buffer),
                           buffer_bytes(buffer)) ||
        gpu_context_of(&passage.allocation, &context) != OK)
        return NULL;
    struct exits exits = passage_exits(peer, context);
    passage.context = context;
    passage.rails = exits.nearest_mask;
    if (!exits.direct || (!context->waits_at_entry && gpu_await_default_stream(context) != OK))
        return NULL;
    return memory_clone(&passage, sizeof passage);
}

void passage_flush(const struct passage *passage)
{
    if (passage->allocation.on_device && gpu_flush_nic_writes(passage->context) != OK)
        die("cannot flush a message that has arrived in device memory: %s", status_message());
}

void passage_warn_of_nvlink(const char *cause)
{
    char *text = text_format("calls on device memory will be slower than they could be: %s", cause);
    boot_warn("nvlink", text);
    free(text);
}
