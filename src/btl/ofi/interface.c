#include "btl/ofi/interface.h"
#include "base/param.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ITEM_BYTES = 64 };

static int bit_count(const union ip_address *address)
{
    return address->any.sa_family == AF_INET ? 32 : 128;
}

static const unsigned char *bits_of(const union ip_address *address)
{
    return address->any.sa_family == AF_INET ? (const void *)&address->v4.sin_addr
                                             : (const void *)&address->v6.sin6_addr;
}

socklen_t ip_bytes(const union ip_address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

bool ip_same_subnet(const union ip_address *a, const union ip_address *b, int prefix_bits)
{
    if (a->any.sa_family != b->any.sa_family)
        return false;
    for (int bit = 0; bit < MIN(prefix_bits, bit_count(a)); bit++)
        if ((bits_of(a)[bit / 8] ^ bits_of(b)[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

bool ip_same_host(const union ip_address *a, const union ip_address *b)
{
    return ip_same_subnet(a, b, bit_count(a));
}

void ip_format(const union ip_address *address, char *text, size_t room)
{
    char host[INET6_ADDRSTRLEN] = "?";
    inet_ntop(address->any.sa_family, bits_of(address), host, sizeof host);
    if (address->any.sa_family == AF_INET)
        snprintf(text, room, "%s:%d", host, ntohs(address->v4.sin_port));
    else
        snprintf(text, room, "[%s]:%d", host, ntohs(address->v6.sin6_port));
}

/* By ioctl, because /sys may show the interfaces of another network namespace. */
static void ask_driver(struct interface *interface)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    struct ethtool_cmd settings = {.cmd = ETHTOOL_GSET};
    struct ifreq request = {.ifr_data = (void *)&settings};
    memcpy(request.ifr_name, interface->name, IF_NAMESIZE);
    bool stated = ioctl(fd, SIOCETHTOOL, &request) == 0;
    uint32_t speed = (uint32_t)settings.speed_hi << 16 | settings.speed;
    if (stated && speed != (uint32_t)SPEED_UNKNOWN)
        interface->megabits = speed;
    struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
    request.ifr_data = (void *)&driver;
    if (ioctl(fd, SIOCETHTOOL, &request) == 0)
        interface->makeshift |= !strcmp(driver.driver, "bridge") || !strcmp(driver.driver, "vxlan");
    close(fd);
}

static void describe(const struct ifaddrs *entry, struct interface *interface)
{
    *interface = (struct interface){.running = entry->ifa_flags & IFF_RUNNING,
                                    .loopback = entry->ifa_flags & IFF_LOOPBACK,
                                    .makeshift = entry->ifa_flags & IFF_POINTOPOINT};
    snprintf(interface->name, sizeof interface->name, "%s", entry->ifa_name);
    const union ip_address *mask = (const void *)entry->ifa_netmask;
    for (int byte = 0; mask && byte < bit_count(mask) / 8; byte++)
        interface->prefix_bits += __builtin_popcount(bits_of(mask)[byte]);
    ask_driver(interface);
}

bool interface_find(const union ip_address *address, struct interface *found)
{
    struct ifaddrs *all, *entry;
    if (getifaddrs(&all) != 0)
        return false;
    for (entry = all; entry; entry = entry->ifa_next)
        if (entry->ifa_addr && ip_same_host(address, (const void *)entry->ifa_addr))
            break;
    bool exists = entry != NULL;
    if (exists)
        describe(entry, found);
    freeifaddrs(all);
    return exists;
}

/* An address alone is a subnet of one. */
static bool parse_subnet(const char *item, union ip_address *subnet, int *prefix_bits)
{
    char host[ITEM_BYTES];
    size_t length = strcspn(item, "/");
    snprintf(host, sizeof host, "%.*s", (int)length, item);
    if (inet_pton(AF_INET, host, &subnet->v4.sin_addr) == 1)
        subnet->any.sa_family = AF_INET;
    else if (inet_pton(AF_INET6, host, &subnet->v6.sin6_addr) == 1)
        subnet->any.sa_family = AF_INET6;
    else
        return false;
    *prefix_bits = bit_count(subnet);
    if (!item[length])
        return true;
    char *end;
    long bits = strtol(item + length + 1, &end, 10);
    *prefix_bits = (int)bits;
    return !*end && end > item + length + 1 && bits >= 0 && bits <= bit_count(subnet);
}

static bool next_item(const char **list, char item[ITEM_BYTES])
{
    *list += strspn(*list, ", \t^");
    size_t length = strcspn(*list, ", \t");
    snprintf(item, ITEM_BYTES, "%.*s", (int)length, *list);
    *list += length;
    return length > 0;
}

static bool excludes(const char *list)
{
    return list[strspn(list, " \t")] == '^';
}

enum status interface_list_check(const char *list)
{
    if (!excludes(list) && strchr(list, '^'))
        return fail(ERR_ARG,
                    "PLAIT_NET_INTERFACES=%s is not valid: a ^ comes first, and applies to the "
                    "whole list",
                    list);
    union ip_address subnet;
    int bits;
    char item[ITEM_BYTES];
    for (const char *rest = list; next_item(&rest, item);)
        if (strchr(item, '/') && !parse_subnet(item, &subnet, &bits))
            return fail(ERR_ARG,
                        "PLAIT_NET_INTERFACES=%s is not valid: %s is not a subnet such as "
                        "10.1.0.0/16",
                        list, item);
    return OK;
}

bool interface_list_admits(const char *list, const char *device, const char *interface,
                           const union ip_address *address)
{
    bool listed = false, empty = true;
    union ip_address subnet;
    int bits;
    char item[ITEM_BYTES];
    for (const char *rest = list; next_item(&rest, item); empty = false) {
        if (parse_subnet(item, &subnet, &bits))
            listed |= address && ip_same_subnet(&subnet, address, bits);
        else
            listed |= !fnmatch(item, device, 0) || (interface && !fnmatch(item, interface, 0));
    }
    return empty || listed != excludes(list);
}

enum status interfaces_check(void)
{
    TRY(interface_list_check(params.net_interfaces));
    TRY(interface_list_check(params.socket_interfaces));
    return interface_list_check(params.rdma_devices);
}

bool interface_is_allowed(bool for_sockets, const char *device, const char *interface,
                          const union ip_address *address)
{
    const char *own = for_sockets ? params.socket_interfaces : params.rdma_devices;
    return interface_list_admits(params.net_interfaces, device, interface, address) &&
           interface_list_admits(own, device, interface, address);
}

const char *interfaces_setting(bool for_sockets)
{
    static _Thread_local char text[256];
    const char *own = for_sockets ? params.socket_interfaces : params.rdma_devices;
    const char *name = !*own         ? "NET_INTERFACES"
                       : for_sockets ? "SOCKET_INTERFACES"
                                     : "RDMA_DEVICES";
    snprintf(text, sizeof text, "PLAIT_%s=%s", name, *own ? own : params.net_interfaces);
    return *own || *params.net_interfaces ? text : "";
}

bool ip_source_towards(const union ip_address *to, union ip_address *source)
{
    int fd = socket(to->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    socklen_t size = sizeof *source;
    bool routed =
        connect(fd, &to->any, ip_bytes(to)) == 0 && getsockname(fd, &source->any, &size) == 0;
    close(fd);
    return routed;
}

static int await_connection(int fd, int milliseconds)
{
    struct pollfd ready = {.fd = fd, .events = POLLOUT};
    if (poll(&ready, 1, milliseconds) <= 0)
        return ETIMEDOUT;
    int error;
    socklen_t size = sizeof error;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

int ip_knock(const union ip_address *from, const union ip_address *to, int milliseconds)
{
    int fd = socket(to->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return errno;
    union ip_address source = *from;
    source.v4.sin_port = 0; /* at the same place in both families */
    int error = 0;
    if (bind(fd, &source.any, ip_bytes(&source)) != 0 || connect(fd, &to->any, ip_bytes(to)) != 0)
        error = errno == EINPROGRESS ? await_connection(fd, milliseconds) : errno;
    close(fd);
    return error;
}

static bool joins(int fd, const union ip_address *to, const union ip_address *listener)
{
    union ip_address near = {0}, far = {0};
    if (getpeername(fd, &far.any, &(socklen_t){sizeof far}) != 0 || !ip_same_host(to, &far))
        return false;
    return far.v4.sin_port == to->v4.sin_port ||
           (listener && getsockname(fd, &near.any, &(socklen_t){sizeof near}) == 0 &&
            ip_same_host(listener, &near) && near.v4.sin_port == listener->v4.sin_port);
}

void ip_hang_up(const union ip_address *to, const union ip_address *listener)
{
    DIR *descriptors = opendir("/proc/self/fd");
    for (struct dirent *entry; descriptors && (entry = readdir(descriptors));)
        if (*entry->d_name != '.' && joins(atoi(entry->d_name), to, listener))
            shutdown(atoi(entry->d_name), SHUT_RDWR);
    if (descriptors)
        closedir(descriptors);
}

/* Containers share a boot id, and separate hosts the number of their first namespace. */
void ip_stack_identity(char *text, size_t room)
{
    char boot[40];
    struct stat space;
    *text = '\0';
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file)
        return;
    if (fscanf(file, "%39s", boot) == 1 && stat("/proc/self/ns/net", &space) == 0)
        snprintf(text, room, "%s/%ju", boot, (uintmax_t)space.st_ino);
    fclose(file);
}
