#include "btl/ofi/wire.h"

#include "btl/btl.h"

static bool holds_whole_packets(const void *frame, size_t bytes)
{
    if (bytes % sizeof(uint64_t) != 0)
        return false;
    for (size_t offset = sizeof(struct wire_header), length; offset < bytes;) {
        size_t left = bytes - offset - sizeof(uint64_t);
        wire_packet(frame, &offset, &length);
        if (length > left)
            return false;
    }
    return true;
}

static bool body_fits_kind(const struct wire_header *header, size_t bytes)
{
    size_t body = bytes - sizeof *header;
    switch (header->kind) {
    case FRAME_PACKETS:
        return body > 0 && holds_whole_packets(header, bytes);
    case FRAME_PING:
        return body > 0 && body <= MAX_ADDRESS;
    case FRAME_ACK:
    case FRAME_DOUBT:
    case FRAME_PONG:
        return body == 0;
    default:
        return false;
    }
}

enum wire_verdict wire_check(const struct wire_gate *gate, const void *frame, size_t bytes)
{
    const struct wire_header *header = frame;
    if (bytes < sizeof *header)
        return WIRE_FOREIGN;
    bool stranger = wire_from_stranger(gate, header);
    if (!stranger && (header->secret != gate->secret || header->to != gate->rank || !gate->size))
        return WIRE_FOREIGN;
    if (header->version != WIRE_VERSION)
        return WIRE_OTHER_VERSION;
    if ((!stranger && (header->from < 0 || header->from >= gate->size)) ||
        header->rail >= BTL_MAX_RAILS)
        return WIRE_MALFORMED;
    return body_fits_kind(header, bytes) ? WIRE_GOOD : WIRE_MALFORMED;
}
