#include "btl/ofi/providers.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "boot/boot.h"
#include "btl/choice.h"
#include "config.h"

enum {
    MAX_PROVIDERS = 8,
    NAME_BYTES = 28,
    MAX_DEVICES = 64,
    RAILS_PER_PROVIDER = 8,
    USUAL_MEGABITS = 10000, /* virtual machines' NICs state no speed */
    MAKESHIFT_MEGABITS = 1, /* so that they carry data only when nothing else does */
};

static const char prefix[] = "ofi:";

struct wanted {
    char names[MAX_PROVIDERS][NAME_BYTES];
    int count;
};

struct device {
    struct fi_info *info;
    struct card_rail card;
};

/* "verbs;ofi_rxm" is verbs, and what 1.17 calls net is tcp from 1.18 on. */
static void want(struct wanted *wanted, const char *name)
{
    char plain[NAME_BYTES];
    snprintf(plain, sizeof plain, "%.*s", (int)strcspn(name, ";,"), name);
    if (!strcmp(plain, "net"))
        strcpy(plain, "tcp");
    bool skip = !*plain || !strncmp(plain, "ofi_", 4) || wanted->count == MAX_PROVIDERS;
    for (int i = 0; i < wanted->count; i++)
        skip |= !strcmp(wanted->names[i], plain);
    if (!skip)
        strcpy(wanted->names[wanted->count++], plain);
}

static void want_if_allowed(struct wanted *wanted, const char *name)
{
    char full[sizeof prefix + NAME_BYTES];
    snprintf(full, sizeof full, "%s%.*s", prefix, (int)strcspn(name, ";,"), name);
    if (btl_allowed(full))
        want(wanted, name);
}

/* In order of preference. libfabric itself hides the providers that FI_PROVIDER rules out. */
static struct wanted wanted_providers(void)
{
    struct wanted wanted = {0};
    if (*params.require_btl) {
        want(&wanted, params.require_btl + strlen(prefix));
        return wanted;
    }
    for (int i = 0; btl_named_provider(i); i++)
        want(&wanted, btl_named_provider(i));
    const char *filter = getenv("FI_PROVIDER");
    if (filter && *filter && *filter != '^') {
        for (; *filter; filter += strcspn(filter, ","), filter += *filter == ',')
            want_if_allowed(&wanted, filter);
        return wanted;
    }
    if (!btl_allowed("shm") && job.local_size > 1)
        want_if_allowed(&wanted, "shm");
    want_if_allowed(&wanted, "verbs");
    want_if_allowed(&wanted, "tcp");
    return wanted;
}

enum status providers_check(void)
{
    const char *required = params.require_btl;
    if (*required && (strncmp(required, prefix, strlen(prefix)) != 0 || !required[strlen(prefix)] ||
                      strchr(required, ',')))
        return fail(ERR_ARG, "--require-btl %s is not valid: name one provider, such as ofi:verbs",
                    required);
    if (*required && !btl_allowed(required))
        return fail(ERR_ARG, "--require-btl %s contradicts --btl %s", required, params.btl);
    return interfaces_check();
}

static struct fi_info *ask_for(const char *provider, bool for_gpus)
{
    struct fi_info *hints = rail_hints(provider, for_gpus), *found = NULL;
    if (libfabric.getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &found) != 0)
        found = NULL;
    libfabric.freeinfo(hints);
    return found;
}

static const union ip_address *ip_of(const struct fi_info *info)
{
    const union ip_address *ip = info->src_addr;
    bool is_socket = info->addr_format == FI_SOCKADDR || info->addr_format == FI_SOCKADDR_IN ||
                     info->addr_format == FI_SOCKADDR_IN6;
    return is_socket && ip && (ip->any.sa_family == AF_INET || ip->any.sa_family == AF_INET6)
               ? ip
               : NULL;
}

static uint32_t speed_of(const struct fi_info *info, const struct interface *interface)
{
    if (interface->makeshift)
        return MAKESHIFT_MEGABITS;
    if (info->nic && info->nic->link_attr && info->nic->link_attr->speed >= 1000000)
        return info->nic->link_attr->speed / 1000000;
    return interface->megabits ? interface->megabits : USUAL_MEGABITS;
}

/* Returns whether the device is fit to use. */
static bool examine(struct fi_info *info, const char *provider, struct device *device)
{
    const union ip_address *ip = ip_of(info);
    struct interface interface = {.running = true};
    if (ip && ip->any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&ip->v6.sin6_addr))
        return false; /* it means something only together with an index of this host's */
    if (ip)
        interface_find(ip, &interface);
    *device = (struct device){.info = info,
                              .card = {.megabits = speed_of(info, &interface),
                                       .has_ip = ip != NULL,
                                       .loopback = interface.loopback,
                                       .prefix_bits = interface.prefix_bits}};
    snprintf(device->card.provider, sizeof device->card.provider, "%s%.27s", prefix, provider);
    snprintf(device->card.device, sizeof device->card.device, "%s", info->domain_attr->name);
    return !strcmp(provider, "shm") ||
           (interface.running && interface_is_allowed(!strcmp(provider, "tcp"), device->card.device,
                                                      ip ? interface.name : NULL, ip));
}

/* tcp comes both bare and under rxm, and verbs under both rxm and rxd. */
static const char *best_variant(const struct fi_info *list)
{
    const char *first = list->fabric_attr->prov_name;
    for (const struct fi_info *info = list; info; info = info->next)
        if (!strchr(info->fabric_attr->prov_name, ';'))
            return info->fabric_attr->prov_name;
    return first;
}

/* Keeps one address for each device, IPv4 if it has one. */
static int list_devices(struct fi_info *list, const char *provider, struct device *devices)
{
    const char *variant = best_variant(list);
    int count = 0;
    for (struct fi_info *info = list; info && count < MAX_DEVICES; info = info->next) {
        struct device device;
        if (strcmp(info->fabric_attr->prov_name, variant) != 0 || !examine(info, provider, &device))
            continue;
        int at = 0;
        while (at < count && strcmp(devices[at].card.device, device.card.device) != 0)
            at++;
        if (at == count)
            devices[count++] = device;
        else if (info->addr_format == FI_SOCKADDR_IN &&
                 devices[at].info->addr_format != FI_SOCKADDR_IN)
            devices[at] = device;
    }
    return count;
}

/* A job on one host keeps to loopback, and any other avoids it, if there is a choice. */
static int keep_suitable(struct device *devices, int count)
{
    bool one_host = job.local_size == job.size && !strangers_are_welcome();
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (devices[i].card.loopback == one_host)
            devices[kept++] = devices[i];
    return kept ? kept : count;
}

static int fastest_first(const void *a, const void *b)
{
    const struct card_rail *first = &((const struct device *)a)->card;
    const struct card_rail *second = &((const struct device *)b)->card;
    if (first->megabits != second->megabits)
        return first->megabits > second->megabits ? -1 : 1;
    return strverscmp(first->device, second->device);
}

static enum status open_devices(struct fi_info *list, const char *provider, int tier,
                                struct card *card, struct rail *rails)
{
    struct device devices[MAX_DEVICES];
    int count = keep_suitable(devices, list_devices(list, provider, devices)), opened = 0;
    const char *setting = interfaces_setting(!strcmp(provider, "tcp"));
    if (count == 0 && *setting)
        return fail(ERR_ARG, "no interface that is up matches %s", setting);
    status_record("no interface is up");
    qsort(devices, count, sizeof *devices, fastest_first);
    for (int i = 0; i < count && opened < RAILS_PER_PROVIDER; i++) {
        int index = (int)card->rail_count;
        if (index == BTL_MAX_RAILS)
            break;
        card->rails[index] = devices[i].card;
        if (rail_open(&rails[index], devices[i].info, &card->rails[index]) != OK) {
            log_info("%s%s: %s", prefix, provider, status_message());
            continue;
        }
        rails[index].index = index;
        rails[index].tier = tier;
        card->rail_count++;
        opened++;
    }
    return opened ? OK : ERR_OTHER;
}

/* The application may load CUDA later, so the sign of GPUs is the driver's device file. Only a NIC
 * gains by reaching them: tcp and shm would copy, and handle all other messages less well. */
static bool wants_gpus(const char *provider)
{
    if (!WITH_CUDA || params.gpu_direct != WHEN_AUTO)
        return WITH_CUDA && params.gpu_direct == WHEN_ALWAYS;
    return strcmp(provider, "tcp") != 0 && strcmp(provider, "shm") != 0 &&
           access("/dev/nvidiactl", F_OK) == 0;
}

static struct fi_info *find_provider(const char *provider)
{
    struct fi_info *list = NULL;
    for (int for_gpus = wants_gpus(provider); !list && for_gpus >= 0; for_gpus--) {
        list = !strcmp(provider, "tcp") ? ask_for("net", for_gpus) : NULL;
        if (!list)
            list = ask_for(provider, for_gpus);
    }
    return list;
}

/* ERR_ARG means that the user's own settings are the cause. */
static enum status open_provider(const char *provider, int tier, struct card *card,
                                 struct rail *rails)
{
    struct fi_info *list = find_provider(provider);
    const char *filter = getenv("FI_PROVIDER");
    if (!list && filter && *filter && (*filter == '^') == (strstr(filter, provider) != NULL))
        return fail(ERR_ARG, "FI_PROVIDER=%s rules it out", filter);
    if (!list)
        return fail(ERR_OTHER,
                    "libfabric finds no device for it with reliable messages and RMA (try `fi_info "
                    "-p %s -t FI_EP_RDM`)",
                    provider);
    enum status status = open_devices(list, provider, tier, card, rails);
    libfabric.freeinfo(list);
    return status;
}

/* Leaves `trouble` empty on a host without verbs devices. */
static void explain_verbs(const char *failure, char *trouble, size_t room)
{
    glob_t ports;
    if (glob("/sys/class/infiniband/*/ports/*/state", 0, NULL, &ports) != 0)
        return;
    char device[32] = "", state[32] = "";
    for (size_t i = 0; i < ports.gl_pathc && strcmp(state, "ACTIVE") != 0; i++) {
        sscanf(ports.gl_pathv[i], "/sys/class/infiniband/%31[^/]", device);
        FILE *file = fopen(ports.gl_pathv[i], "re");
        if (!file || fscanf(file, "%*d: %31s", state) != 1)
            strcpy(state, "unreadable");
        if (file)
            fclose(file);
    }
    globfree(&ports);
    if (strcmp(state, "ACTIVE") != 0)
        snprintf(trouble, room, "the port of %s is %s", device, state);
    else
        snprintf(trouble, room, "%s is active, but %s", device, failure);
}

static enum status open_wanted(struct card *card, struct rail *rails)
{
    struct wanted wanted = wanted_providers();
    char causes[1024] = "";
    for (int tier = 0; tier < wanted.count; tier++) {
        const char *name = wanted.names[tier];
        enum status status = open_provider(name, tier, card, rails);
        if (status == OK)
            continue;
        bool verbs = !strcmp(name, "verbs");
        if (verbs && status != ERR_ARG)
            explain_verbs(status_message(), card->trouble, sizeof card->trouble);
        const char *cause = verbs && *card->trouble ? card->trouble : status_message();
        log_info("%s%s is not in use: %s", prefix, name, cause);
        size_t used = strlen(causes);
        snprintf(causes + used, sizeof causes - used, "\n  %s%s: %s", prefix, name, cause);
    }
    if (card->rail_count)
        return OK;
    if (wanted.count == 0)
        return fail(ERR_ARG, "FI_PROVIDER and --btl %s have no provider in common", params.btl);
    if (*params.require_btl)
        return fail(ERR_OTHER, "--require-btl %s cannot be met on %s:%s", params.require_btl,
                    job.host, causes);
    return fail(ERR_OTHER, "%s has no network transport:%s", job.host, causes);
}

enum status providers_open(struct card *card, struct rail rails[BTL_MAX_RAILS])
{
    *card = (struct card){.version = WIRE_VERSION, .release = PACKAGE_VERSION};
    ip_stack_identity(card->stack, sizeof card->stack);
    enum status status = library_load();
    if (status == OK)
        status = open_wanted(card, rails);
    library_restore_environment();
    return status;
}
