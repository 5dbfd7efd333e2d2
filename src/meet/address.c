#include "meet/address.h"

#include <ifaddrs.h>
#include <string.h>
#include <unistd.h>

#include "base/param.h"
#include "boot/boot.h"

enum { MAPPED_PREFIX = 12 };

/* Best first. Loopback is given only if there is nothing else. */
enum grade { GRADE_IPV4, GRADE_IPV6, GRADE_MAKESHIFT, GRADE_LOOPBACK, GRADES };

static uint32_t own_stack(void)
{
    uint32_t hash = 0;
    for (const char *at = own_passport.stack; *at; at++)
        hash = hash * 31 + (unsigned char)*at;
    return hash;
}

static enum grade grade_of(const struct ifaddrs *entry)
{
    const union ip_address *ip = (const void *)entry->ifa_addr;
    bool v4 = ip && ip->any.sa_family == AF_INET;
    bool v6 = ip && ip->any.sa_family == AF_INET6 && !IN6_IS_ADDR_LINKLOCAL(&ip->v6.sin6_addr);
    struct interface interface;
    if (!(v4 || v6) || !interface_find(ip, &interface) || !interface.running ||
        !interface_is_allowed(true, interface.name, interface.name, ip))
        return GRADES;
    if (interface.loopback)
        return GRADE_LOOPBACK;
    return interface.makeshift ? GRADE_MAKESHIFT : v4 ? GRADE_IPV4 : GRADE_IPV6;
}

static struct in6_addr widen(const union ip_address *ip)
{
    if (ip->any.sa_family == AF_INET6)
        return ip->v6.sin6_addr;
    struct in6_addr wide = {.s6_addr = {[MAPPED_PREFIX - 2] = 0xff, 0xff}};
    memcpy(wide.s6_addr + MAPPED_PREFIX, &ip->v4.sin_addr, sizeof ip->v4.sin_addr);
    return wide;
}

/* Returns the grade of the best. */
static enum grade list_ips(const struct ifaddrs *all, struct door_address *address)
{
    enum grade best = GRADES;
    for (enum grade grade = 0; grade < GRADES && (grade < GRADE_LOOPBACK || best == GRADES);
         grade++)
        for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next)
            if (address->count < DOOR_IPS && grade_of(entry) == grade) {
                address->ips[address->count++] = widen((const void *)entry->ifa_addr);
                best = MIN(best, grade);
            }
    return best;
}

bool address_get(const struct door_address *address, int index, union ip_address *ip)
{
    const struct in6_addr *wide = &address->ips[index];
    *ip = (union ip_address){
        .v6 = {.sin6_family = AF_INET6, .sin6_port = address->port, .sin6_addr = *wide}};
    if (IN6_IS_ADDR_V4MAPPED(wide)) {
        ip->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = address->port};
        memcpy(&ip->v4.sin_addr, wide->s6_addr + MAPPED_PREFIX, sizeof ip->v4.sin_addr);
    }
    struct interface ours;
    return address->stack == own_stack() || !interface_find(ip, &ours);
}

static int listen_at(union ip_address ip, uint16_t *port)
{
    int fd = socket(ip.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    socklen_t length = sizeof ip;
    if (fd < 0)
        return -1;
    if (ip.any.sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(fd, &ip.any, length) || listen(fd, SOMAXCONN) || getsockname(fd, &ip.any, &length)) {
        close(fd);
        return -1;
    }
    *port = ip.v4.sin_port; /* at the same place in both families */
    return fd;
}

enum status address_listen(int *listener, struct door_address *address)
{
    struct ifaddrs *all;
    TRY(interfaces_check());
    if (getifaddrs(&all))
        return fail(ERR_OTHER, "cannot list the network interfaces: %m");
    *address = (struct door_address){.stack = own_stack()};
    enum grade best = list_ips(all, address);
    freeifaddrs(all);
    const char *setting = interfaces_setting(true);
    if (best == GRADES)
        return fail(ERR_OTHER, "no network interface is up%s%s", *setting ? " that matches " : "",
                    setting);

    /* A socket has one address or all, and the user's choice must not be widened. */
    union ip_address ip = {.any.sa_family = AF_INET6};
    bool everywhere = !*setting && best != GRADE_LOOPBACK;
    if (!everywhere) {
        address->count = 1;
        address_get(address, 0, &ip);
    }
    *listener = listen_at(ip, &address->port);
    if (*listener < 0 && everywhere)
        *listener = listen_at((union ip_address){.any.sa_family = AF_INET}, &address->port);
    return *listener < 0 ? fail(ERR_OTHER, "cannot listen on a TCP socket: %m") : OK;
}
