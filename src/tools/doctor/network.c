/* Providers, ports, interfaces and lockable memory. The rails are opened as a job opens them. */
#include <glob.h>
#include <ifaddrs.h>
#include <string.h>
#include <sys/resource.h>

#include "base/memory.h"
#include "base/param.h"
#include "base/sysfile.h"
#include "boot/boot.h"
#include "btl/choice.h"
#include "btl/ofi/providers.h"
#include "tools/doctor/parts.h"
#include "tools/output.h"

enum {
    /* A link is slow below this share of its NIC's speed. One TCP stream fills no faster NIC. */
    FLOOR_SHARE = 10,
    MOST_TCP_MEGABITS = 25000,
};

/* RDMA ports */

struct port {
    char name[80], state[32], rate[32];
};

static void read_line(const char *folder, const char *name, const char *format, char text[32])
{
    char line[64];
    if (!sysfile_read(line, sizeof line, "%s/%s", folder, name) || sscanf(line, format, text) != 1)
        strcpy(text, "unknown");
}

static struct port read_port(const char *folder)
{
    struct port port;
    char device[64] = "", number[8] = "";
    sscanf(folder, "/sys/class/infiniband/%63[^/]/ports/%7s", device, number);
    snprintf(port.name, sizeof port.name, "%s port %s", device, number);
    read_line(folder, "state", "%*d: %31s", port.state);
    read_line(folder, "rate", "%31[^\n]", port.rate);
    return port;
}

static bool is_active(const struct port *port)
{
    return !strcmp(port->state, "ACTIVE");
}

/* Returns how many there are. Many hosts have some that were never cabled. */
static size_t examine_ports(void)
{
    glob_t found = {0};
    glob("/sys/class/infiniband/*/ports/*", GLOB_ONLYDIR, NULL, &found);
    size_t count = found.gl_pathc;
    struct port *ports = memory_new(count + 1, sizeof *ports);
    char *active = NULL;
    for (size_t i = 0; i < count; i++) {
        ports[i] = read_port(found.gl_pathv[i]);
        if (is_active(&ports[i]))
            text_append(&active, "%s%s at %s", active ? ", " : "", ports[i].name, ports[i].rate);
    }
    for (const struct port *port = ports; port < ports + count; port++) {
        bool cabled = !strcmp(port->state, "INIT") || !strcmp(port->state, "ARMED");
        if (is_active(port))
            continue;
        note_finding(active && !cabled ? LEVEL_NOTE : LEVEL_WARNING, TOPIC_NETWORK,
                     cabled
                         ? "The cable is good: start a subnet manager, such as opensm."
                         : "If it should be in use, check the cable and the switch; see `ibstat`.",
                     "%s is %s", port->name, port->state);
    }
    if (active)
        note_ok(TOPIC_NETWORK, "active: %s", active);
    note_fact(LEVEL_WARNING, TOPIC_NETWORK, "the set of active RDMA ports", "%s",
              active ? active : "none");
    free(active);
    free(ports);
    globfree(&found);
    return count;
}

static void examine_interfaces(void)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return;
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        const union ip_address *ip = (const void *)entry->ifa_addr;
        struct interface interface;
        if (!ip || (ip->any.sa_family != AF_INET && ip->any.sa_family != AF_INET6) ||
            !interface_find(ip, &interface) || interface.running || interface.makeshift ||
            !interface_is_allowed(true, interface.name, interface.name, ip))
            continue;
        note_finding(
            LEVEL_WARNING, TOPIC_NETWORK,
            "Check its cable and `ip link`, or leave it out with PLAIT_NET_INTERFACES=^NAME.",
            "%s has an address, but is down", interface.name);
    }
    freeifaddrs(all);
}

/* Rails */

static bool job_needs_network(void)
{
    return job.size > 1 && (job.local_size < job.size || !btl_allowed("shm"));
}

/* A job on one host would keep to loopback, which says nothing of the host's place in a cluster. */
static enum status open_as_for_a_cluster(struct card *card)
{
    struct rail rails[BTL_MAX_RAILS];
    int size = job.size;
    job.size += job.local_size == size;
    enum status status = providers_open(card, rails);
    job.size = size;
    for (uint32_t i = 0; i < card->rail_count; i++) {
        rail_stop(&rails[i]);
        rail_close(&rails[i]);
    }
    return status;
}

static void examine_rails(struct card *card)
{
    if (open_as_for_a_cluster(card) != OK)
        note_finding(job_needs_network() ? LEVEL_ERROR : LEVEL_WARNING, TOPIC_NETWORK,
                     "Compare `fi_info -t FI_EP_RDM` and `ip address` with --btl, FI_PROVIDER and "
                     "PLAIT_NET_INTERFACES. Without a provider, only jobs on one host can run.",
                     "%s", status_message());
    if (libfabric.version)
        note_fact(LEVEL_WARNING, TOPIC_VERSIONS, "libfabric", "%u.%u",
                  FI_MAJOR(libfabric.version()), FI_MINOR(libfabric.version()));
    if (!card->rail_count)
        return;
    char *list = NULL;
    for (const struct card_rail *rail = card->rails; rail < card->rails + card->rail_count; rail++)
        if (rail > card->rails && !strcmp(rail->provider, rail[-1].provider))
            text_append(&list, ", %s", rail->device);
        else
            text_append(&list, "%s%s on %s", list ? "; " : "", rail->provider, rail->device);
    note_ok(TOPIC_NETWORK, "%s", list);
    free(list);
    if (*card->trouble)
        note_finding(LEVEL_WARNING, TOPIC_NETWORK,
                     "Verbs needs an active port with an IP address, libfabric's verbs provider, "
                     "and lockable memory. `--require-btl ofi:verbs` makes its absence an error.",
                     "ofi:verbs is not in use: %s", card->trouble);
}

static void examine_lockable_memory(bool has_rdma)
{
    struct rlimit limit;
    size_t budget = library_pinning_budget();
    if (budget >= (size_t)MAX(params.net_cache, MiB) || getrlimit(RLIMIT_MEMLOCK, &limit) != 0) {
        note_ok(TOPIC_MEMORY, "enough may be locked for RDMA");
        return;
    }
    note_finding(
        has_rdma ? LEVEL_WARNING : LEVEL_NOTE, TOPIC_MEMORY,
        "Make `ulimit -l` unlimited: in /etc/security/limits.conf, with LimitMEMLOCK=infinity "
        "for slurmd or sshd, or with `--ulimit memlock=-1` for a container.",
        "only %s may be locked, so RDMA can pin %s of messages, and must copy the rest%s",
        size_text((double)limit.rlim_cur).text, size_text((double)budget).text,
        has_rdma ? "" : "; but there is no RDMA device");
}

void examine_network(struct card *card)
{
    *card = (struct card){0};
    if (!btl_allowed("ofi")) {
        note_finding(job_needs_network() ? LEVEL_ERROR : LEVEL_NOTE, TOPIC_NETWORK,
                     "For jobs on several hosts, add `ofi` to the list, or give none.",
                     "--btl or PLAIT_BTL rules out the network: %s", params.btl);
        return;
    }
    if (providers_check() != OK) /* which is among the settings' findings */
        return;
    bool has_rdma = examine_ports() > 0;
    examine_interfaces();
    examine_rails(card);
    examine_lockable_memory(has_rdma);
}

void examine_route(const struct card *ours, int rank, struct notes their_card)
{
    struct card theirs;
    struct route routes[BTL_MAX_RAILS];
    const char *host = boot_host_name(rank);
    if (!ours->rail_count || !their_card.bytes)
        return;
    if (card_read(their_card.data, their_card.bytes, &theirs) != OK) {
        note_finding(LEVEL_ERROR, TOPIC_VERSIONS, "", "%s %s", host, status_message());
    } else if (card_routes(ours, &theirs, false, routes) == 0) {
        char *here = card_describe(ours), *there = card_describe(&theirs);
        note_finding(LEVEL_ERROR, TOPIC_NETWORK,
                     "Both need one provider, with the same libfabric, FI_* variables and `ulimit "
                     "-l`, on addresses that are not loopback and not the same.",
                     "no network joins %s and %s:\n%s has %s\n%s has %s", job.host, host, job.host,
                     here, host, there);
        free(here);
        free(there);
    } else {
        const char *used = ours->rails[routes[0].local].provider;
        const char *better = strcmp(used, ours->rails[0].provider) ? ours->rails[0].provider
                                                                   : theirs.rails[0].provider;
        if (strcmp(used, better) != 0)
            note_finding(LEVEL_WARNING, TOPIC_NETWORK,
                         "Give both a working device, and the same libfabric, FI_* variables and "
                         "`ulimit -l`.",
                         "%s and %s use %s, and not %s", job.host, host, used, better);
    }
}

double network_floor(const struct card *card)
{
    const struct card_rail *best = card->rails;
    struct interface interface = {0};
    if (!card->rail_count)
        return 0;
    uint32_t megabits = best->megabits;
    if (strcmp(best->provider, "ofi:verbs") != 0) /* the card's figure may be a guess */
        megabits = best->has_ip && interface_find(&best->ip, &interface)
                       ? MIN(interface.megabits, MOST_TCP_MEGABITS)
                       : 0;
    return megabits * 1e6 / 8 / FLOOR_SHARE;
}
