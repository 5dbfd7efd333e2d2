/* A libFuzzer target for what the network transport parses: frames and cards. See `fuzz`. */
#include <stdlib.h>
#include <string.h>

#include "btl/ofi/card.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

/* The packets of an accepted frame lie inside it, and cover it exactly. */
static void read_frame(const void *frame, size_t bytes)
{
    const struct wire_gate gate = {.secret = 0x0123456789abcdef, .rank = 1, .size = 3};
    const struct wire_header *header = frame;
    if (wire_check(&gate, frame, bytes) != WIRE_GOOD)
        return;
    if (header->secret != gate.secret || header->from < 0 || header->from >= gate.size ||
        (header->kind == FRAME_PING && bytes - sizeof *header > MAX_ADDRESS))
        abort();
    size_t offset = sizeof *header, length;
    while (header->kind == FRAME_PACKETS && offset != bytes) {
        const char *packet = wire_packet(frame, &offset, &length);
        if (offset > bytes || length > (size_t)((const char *)frame + bytes - packet))
            abort();
    }
}

static void read_card(const void *data, size_t bytes)
{
    static struct card card;
    struct route routes[BTL_MAX_RAILS];
    if (card_read(data, bytes, &card) != OK)
        return;
    free(card_describe(&card));
    /* A rail is on its own subnet, so this asks the kernel for no route. */
    card.rail_count = MIN(card.rail_count, 1);
    if (card_routes(&card, &card, true, routes) > 1)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    void *aligned = memcpy(calloc(1, bytes ? bytes : 1), data, bytes);
    read_frame(aligned, bytes);
    read_card(aligned, bytes);
    free(aligned);
    return 0;
}
