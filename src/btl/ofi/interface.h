/* This host's IP interfaces and addresses, as the kernel sees them. */
#pragma once

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

union ip_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct interface {
    char name[IF_NAMESIZE];
    int prefix_bits;
    uint32_t megabits; /* per second; 0: unknown */
    bool running, loopback;
    bool makeshift; /* a bridge or a tunnel: seldom the way that a cluster's hosts should talk */
};

/* The interface that has this address. */
bool interface_find(const union ip_address *address, struct interface *found);

/* Checks a list in the form of PLAIT_NET_INTERFACES. */
enum status interface_list_check(const char *list);

/* Whether the list admits a device. Those without IP have NULL for `interface` and `address`. */
bool interface_list_admits(const char *list, const char *device, const char *interface,

                           const union ip_address *address);

/* These two apply all the parameters that hold such a list. */
enum status interfaces_check(void);
bool interface_is_allowed(bool for_sockets, const char *device, const char *interface,
                          const union ip_address *address);

/* The most specific of those that is set, as NAME=value, for a message; or an empty text. */
const char *interfaces_setting(bool for_sockets);

socklen_t ip_bytes(const union ip_address *address);

/* Ignores the ports. */
bool ip_same_subnet(const union ip_address *a, const union ip_address *b, int prefix_bits);
bool ip_same_host(const union ip_address *a, const union ip_address *b);

/* Our address on the interface through which the kernel would send to `to`. Sends nothing. */
bool ip_source_towards(const union ip_address *to, union ip_address *source);

/* Opens a TCP connection and closes it again. The other kernel accepts it even for a process that
 * is stopped. Returns 0 or an errno. */
int ip_knock(const union ip_address *from, const union ip_address *to, int milliseconds);

/* Shuts down this process's connections to that address and port, and those that `listener`, unless
 * it is NULL, has accepted from that address. Their owner sees them end. */
void ip_hang_up(const union ip_address *to, const union ip_address *listener);

void ip_format(const union ip_address *address, char *text, size_t room);

/* Equal in two processes just when they share their interfaces; empty if that is unknown. */
void ip_stack_identity(char *text, size_t room);
