/* Copies of the frames that a peer has not confirmed, for when the path that they took fails. The
 * peer drops what it already has, by the frame's number. */
#include <stdlib.h>
#include <string.h>

#include "boot/strangers.h"
#include "btl/ofi/net.h"

static void repeat_next(struct net_peer *peer)
{
    peer->repeat = peer->repeat->next == &peer->kept ? NULL : peer->repeat->next;
}

void kept_release(struct net_peer *peer)
{
    LIST_FOR_EACH (link, &peer->kept) {
        if (!wire_after(peer->confirmed, copy_of(link)->header.sequence))
            break;
        if (peer->repeat == link)
            repeat_next(peer);
        list_remove(link);
        free(copy_of(link));
    }
}

void kept_rewind(struct net_peer *peer)
{
    peer->repeat = list_empty(&peer->kept) ? NULL : peer->kept.next;
    net_peer_mark_busy(peer);
}

bool kept_repeat(struct net_peer *peer)
{
    bool posted = false;
    for (; peer->repeat && peer->main && !peer->fault.path; repeat_next(peer)) {
        const struct copy *copy = copy_of(peer->repeat);
        struct frame *frame = frame_take();
        frame->bytes = copy->bytes;
        memcpy(frame->data, (const char *)copy + offsetof(struct copy, header), copy->bytes);
        int result = frame_send(frame, peer->main, FRAME_PACKETS, copy->header.sequence);
        if (result != 0) {
            frame_give(frame);
            path_refused(peer->main, result);
            break;
        }
        posted = true;
    }
    return posted;
}

bool kept_await_confirmation(struct net_peer *peer)
{
    /* No barrier ends our dealings with a stranger, and what our kernel holds may go with us. */
    bool unconfirmed =
        boot_is_stranger(peer->link.peer) && !peer->given_up && peer->sent != peer->confirmed;
    if (list_empty(&peer->kept) && !unconfirmed)
        return false;
    if (peer->asked_about != peer->sent && peer->main) {
        peer->asked_about = peer->sent;
        path_ping(peer->main);
    }
    return true;
}
