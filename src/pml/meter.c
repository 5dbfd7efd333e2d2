#include "pml/meter.h"

#include <string.h>

#include "pml/match.h"
#include "pml/peer.h"

const struct meter *meter;

static struct wrapper {
    struct btl btl;
    const struct btl *inner;
} wrappers[3]; /* one for each transport */

static btl_deliver *deliver_inner;
static char *reserved; /* a commit follows its reserve at once */

static const struct btl *inner_of(const struct link *link)
{
    return CONTAINER_OF(link->btl, struct wrapper, btl)->inner;
}

static void *reserve(struct link *link, size_t bytes)
{
    reserved = inner_of(link)->reserve(link, bytes + METER_STAMP_BYTES);
    if (!reserved)
        METER(refused, link);
    return reserved;
}

static void commit(struct link *link, size_t bytes, bool more)
{
    memset(reserved + bytes, 0, METER_STAMP_BYTES);
    METER(leaving, link, (const struct header *)reserved, reserved + bytes);
    inner_of(link)->commit(link, bytes + METER_STAMP_BYTES, more);
}

void meter_wrap_link(struct link *link)
{
    if (!meter_is_wanted())
        return;
    struct wrapper *wrapper = wrappers;
    while (wrapper->inner && wrapper->inner != link->btl)
        wrapper++;
    *wrapper = (struct wrapper){*link->btl, link->btl};
    wrapper->btl.reserve = reserve;
    wrapper->btl.commit = commit;
    link->btl = &wrapper->btl;
    link->max_packet -= METER_STAMP_BYTES; /* every transport has that much over the minimum */
}

static bool deliver_stamped(int peer, const void *packet, size_t bytes)
{
    if (boot_is_stranger(peer))
        return deliver_inner(peer, packet, bytes);
    if (bytes < sizeof(struct header) + METER_STAMP_BYTES)
        peer_sent_nonsense(peer, &(struct header){0});
    bytes -= METER_STAMP_BYTES;
    size_t kept_before = matching.unexpected.entries;
    bool enough = deliver_inner(peer, packet, bytes);
    METER(arrived, peer, packet, (const char *)packet + bytes,
          matching.unexpected.entries > kept_before);
    return enough;
}

btl_deliver *meter_wrap_delivery(btl_deliver *deliver)
{
    deliver_inner = deliver;
    return meter_is_wanted() ? deliver_stamped : deliver;
}
