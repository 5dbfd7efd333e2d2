/* What a rank publishes about its rails, and the routes that follow from two such cards. A rail is
 * one endpoint: one provider on one device. */
#pragma once

#include "btl/btl.h"
#include "btl/ofi/interface.h"
#include "btl/ofi/wire.h"

struct card_rail {
    char provider[32]; /* as `--btl` spells it: "ofi:tcp" */
    char device[32];
    /* Two rails can talk if these and the provider are equal. */
    uint32_t protocol, address_format, buffer_bytes;
    uint32_t megabits;
    uint8_t has_ip, loopback, prefix_bits, address_bytes;
    union {
        char address[MAX_ADDRESS];
        union ip_address ip;
    };
};

/* Only the rails in use are published. The first two fields keep their places in every version. */
struct card {
    uint16_t version;
    char release[22];
    char stack[56];    /* from ip_stack_identity */
    char trouble[240]; /* why the host's verbs device is not among the rails */
    uint32_t rail_count;
    struct card_rail rails[BTL_MAX_RAILS]; /* those of a provider together, the best first */
};

/* A rail of ours and one of the peer's that may reach each other. */
struct route {
    int local, remote;
};

size_t card_bytes(const struct card *card);

/* Fails with the end of a sentence that starts with the peer's name. */
enum status card_read(const void *data, size_t bytes, struct card *card);

/* Fills `routes`, those of the better provider first, and returns how many. */
int card_routes(const struct card *ours, const struct card *theirs, bool same_host,
                struct route routes[BTL_MAX_RAILS]);

const struct card_rail *card_find(const struct card *card, const char *provider);

/* "eth0 10.0.0.1:4711". The caller frees the text. */
char *card_describe_rail(const struct card_rail *rail);

/* All the rails with their providers. The caller frees the text. */
char *card_describe(const struct card *card);
