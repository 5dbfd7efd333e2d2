#include "pml/relay.h"

#include "base/log.h"
#include "base/memory.h"
#include "datatype/device.h"
#include "gpu/ipc.h"
#include "gpu/kit.h"
#include "pml/passage.h"
#include "topo/devices.h"

/* Each piece costs both ends a wait for the GPU, in which NVLink could have moved a megabyte. */
enum { SLOTS = 2, SHORTEST_PIECE = MiB, SLOT_BYTES = 4 * MiB, PIECES = 4 };

struct invitation {
    CUipcMemHandle handle;
    struct gpu_card gpu;
};

_Static_assert(sizeof(struct invitation) <= RELAY_INVITATION_ROOM, "");

/* The slots as one process sees them. They serve the context that first had a use for them. */
struct end {
    struct gpu_context *context; /* NULL until they are tried */
    CUdeviceptr slots;           /* 0 if that failed */
    uint64_t pieces;
};

struct relay {
    struct end in, out;
    uint64_t vacated; /* of out.pieces */
    struct invitation invitation;
};

static struct gpu_card card_of(const struct gpu_context *context)
{
    return devices_card((const uint8_t *)context->gpu.bytes);
}

static enum status make_slots(struct peer *peer, const struct invitation *unused UNUSED)
{
    struct relay *relay = peer->relay;
    GPU_ENTER(relay->in.context);
    relay->invitation.gpu = card_of(relay->in.context);
    enum status status =
        ipc_export((size_t)SLOTS * SLOT_BYTES, &relay->in.slots, &relay->invitation.handle);
    if (status != OK && relay->in.slots)
        driver.cuMemFree(relay->in.slots);
    return status;
}

static enum status map_slots(struct peer *peer, const struct invitation *invitation)
{
    struct end *out = &peer->relay->out;
    if (peer->link->peer == job.rank) {
        out->slots = peer->relay->in.slots;
        return out->context == peer->relay->in.context
                   ? OK
                   : fail(ERR_OTHER, "the buffers are in different contexts");
    }
    struct gpu_card own = card_of(out->context);
    struct path path = path_between(&own, &invitation->gpu);
    TRY(path_check_level(path));
    GPU_ENTER(out->context);
    enum status status = ipc_import(invitation->handle, &out->slots);
    if (status != OK && path.distance == DISTANCE_NVL) {
        char *cause = text_format("the NVLink from rank %d to rank %d goes unused: %s", job.rank,
                                  peer->link->peer, status_message());
        passage_warn_of_nvlink(cause);
        free(cause);
    }
    return status;
}

/* Whether the end can serve this buffer. `open` is called once, at a time when it cannot hang. */
static bool serves(struct peer *peer, struct end *end, const struct buffer *buffer,
                   enum status (*open)(struct peer *, const struct invitation *),
                   const struct invitation *invitation)
{
    struct gpu_context *context;
    if (gpu_context_at(buffer_start(buffer), &context) != OK)
        return false;
    if (end->context)
        return end->context == context && end->slots;
    const char *direction = invitation ? "to" : "from";
    if (gpu_awaits_others && gpu_awaits_others()) {
        log_trace("a message %s rank %d goes through the host: the GPU is too busy to set up IPC",
                  direction, peer->link->peer);
        return false;
    }
    end->context = context;
    if (kit_make(context) != OK || open(peer, invitation) != OK) {
        end->slots = 0;
        log_info("messages on device memory %s rank %d go through the host: %s", direction,
                 peer->link->peer, status_message());
    } else if (invitation) {
        log_info("messages on device memory to rank %d go by IPC", peer->link->peer);
    }
    return end->slots;
}

static struct relay *relay_of(struct peer *peer)
{
    if (!peer->relay)
        peer->relay = memory_new(1, sizeof *peer->relay);
    return peer->relay;
}

size_t relay_invite(struct peer *peer, const struct buffer *buffer, void *invitation)
{
    if (boot_local_rank(peer->link->peer) < 0 ||
        !serves(peer, &relay_of(peer)->in, buffer, make_slots, NULL))
        return 0;
    memcpy(invitation, &peer->relay->invitation, sizeof(struct invitation));
    return sizeof(struct invitation);
}

bool relay_accept(struct peer *peer, const struct buffer *buffer, const void *invitation,
                  size_t bytes)
{
    struct invitation copy;
    return bytes == sizeof copy &&
           serves(peer, &relay_of(peer)->out, buffer, map_slots, memcpy(&copy, invitation, bytes));
}

bool relay_has_room(const struct peer *peer)
{
    return peer->relay->out.pieces - peer->relay->vacated < SLOTS;
}

static void move_piece(struct end *end, struct portion piece)
{
    piece.packed = end->slots + end->pieces++ % SLOTS * SLOT_BYTES;
    device_move_within(end->context, piece);
}

size_t relay_put(struct peer *peer, const struct buffer *buffer, size_t offset, size_t total)
{
    size_t bytes = MIN(round_up(total / PIECES + 1, SHORTEST_PIECE), SLOT_BYTES);
    bytes = MIN(bytes, total - offset);
    move_piece(&peer->relay->out, (struct portion){buffer, offset, bytes, .packing = true});
    return bytes;
}

bool relay_take(struct peer *peer, const struct buffer *buffer, size_t offset, size_t bytes)
{
    if (!peer->relay || !peer->relay->in.slots || bytes > SLOT_BYTES)
        return false;
    move_piece(&peer->relay->in, (struct portion){buffer, offset, bytes, .packing = false});
    peer_post(peer, &(struct header){.kind = PACKET_VACATED}, NULL, 0);
    return true;
}

void relay_on_vacated(int peer, const struct header *header)
{
    struct relay *relay = peer_get(peer)->relay;
    if (!relay || relay->vacated == relay->out.pieces)
        peer_sent_nonsense(peer, header);
    relay->vacated++;
}

void relays_unmap(void)
{
    for (int id = 0; id < job.size; id++)
        if (id != job.rank && peers[id] && peers[id]->relay)
            kit_release(peers[id]->relay->out.context, driver.cuIpcCloseMemHandle,
                        &peers[id]->relay->out.slots);
}

void relays_free(void)
{
    for (int id = 0; id < job.size; id++) {
        if (!peers[id] || !peers[id]->relay)
            continue;
        if (!peers[id]->lost) /* or else it may never have closed its mapping */
            kit_release(peers[id]->relay->in.context, driver.cuMemFree,
                        &peers[id]->relay->in.slots);
        free(peers[id]->relay);
    }
    kits_free();
}
