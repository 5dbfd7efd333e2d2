/* Where a process's door is: short enough to lie in an invitation. */
#pragma once

#include "btl/ofi/interface.h"

enum { DOOR_IPS = 5 };

struct door_address {
    uint32_t stack; /* a hash, equal for processes that share their interfaces */
    uint16_t port;  /* in the network's byte order */
    uint16_t count;
    struct in6_addr ips[DOOR_IPS]; /* the likeliest first; IPv4 is mapped */
};

/* Listens on the interfaces that PLAIT_NET_INTERFACES admits. */
enum status address_listen(int *listener, struct door_address *address);

/* False if that address would lead back to this host, although the door is on another. */
bool address_get(const struct door_address *address, int index, union ip_address *ip);
