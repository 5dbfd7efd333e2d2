#include "launcher/placement.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <limits.h>
#include <search.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "topo/binding.h"
#include "topo/cpus.h"

/* One host of the job, however many names and lines it was given. */
struct place {
    char *name;
    int ranks, most;
    int offered; /* slots, in the first list */
    int index;   /* in the plan, or -1 */

    /* While one list is dealt with. */
    int slots, dealt;
};

/* The distinct hosts of a list, in order. */
struct group {
    struct place **at;
    int count;
    int64_t slots;
};

static struct {
    struct group first_list;
    void *by_name;
    struct place *local;
    struct place **of_rank;
    char own_name[HOST_NAME_MAX + 1];
    int default_slots;
    int64_t slots; /* of all lists */
} places;

static bool is_own_address(const char *name)
{
    struct in6_addr wanted;
    int family = strchr(name, ':') ? AF_INET6 : AF_INET;
    struct ifaddrs *interfaces;
    if (inet_pton(family, name, &wanted) != 1 || getifaddrs(&interfaces) != 0)
        return false;
    bool found = false;
    for (const struct ifaddrs *one = interfaces; one; one = one->ifa_next) {
        const void *address = one->ifa_addr;
        if (address && one->ifa_addr->sa_family == family)
            found |= family == AF_INET
                         ? !memcmp(&((const struct sockaddr_in *)address)->sin_addr, &wanted, 4)
                         : !memcmp(&((const struct sockaddr_in6 *)address)->sin6_addr, &wanted, 16);
    }
    freeifaddrs(interfaces);
    return found;
}

static bool is_in_domain(const char *long_name, const char *name)
{
    size_t length = strlen(name);
    return strncasecmp(long_name, name, length) == 0 && strchr(".", long_name[length]);
}

/* Asks no name server, which can take seconds. An alias that this misses costs only an ssh. */
static bool is_local(const char *name)
{
    const char *node = getenv("SLURMD_NODENAME");
    return strcasecmp(name, "localhost") == 0 || is_in_domain(name, places.own_name) ||
           is_in_domain(places.own_name, name) || (node && strcmp(name, node) == 0) ||
           is_own_address(name);
}

static int compare_places(const void *a, const void *b)
{
    return strcasecmp(((const struct place *)a)->name, ((const struct place *)b)->name);
}

static struct place *place_named(const char *name)
{
    bool local = is_local(name);
    if (local && places.local)
        return places.local;
    struct place key = {.name = local ? places.own_name : (char *)name, .index = -1};
    struct place **found = tfind(&key, &places.by_name, compare_places);
    if (found)
        return *found;
    struct place *place = memory_clone(&key, sizeof key);
    place->name = text_clone(key.name);
    if (!tsearch(place, &places.by_name, compare_places))
        die("out of memory: cannot list the job's hosts");
    if (local)
        places.local = place;
    return place;
}

static struct group gather(const struct hostlist *list, int ranks_per_host)
{
    struct group group = {.at = memory_new(list->count, sizeof *group.at)};
    for (const struct host *host = list->at; host < list->at + list->count; host++) {
        struct place *place = place_named(host->name);
        if (!place->slots)
            group.at[group.count++] = place;
        int more = host->slots ? host->slots : host->most ? host->most : places.default_slots;
        int slots = ranks_per_host ? ranks_per_host : MIN(place->slots + more, MOST_RANKS);
        group.slots += slots - place->slots;
        place->slots = slots;
        place->most += place->most < MOST_RANKS ? host->most : 0;
    }
    return group;
}

/* Fills the hosts in turn. With more ranks than slots, each host takes more in proportion, so
 * that neighbouring ranks stay together. */
static void deal_by_slot(struct group group, struct place **order, int ranks)
{
    int64_t passed = 0;
    for (int i = 0, host = 0; i < ranks; i++) {
        int64_t slot = ranks > group.slots ? i * group.slots / ranks : i;
        while (slot >= passed + group.at[host]->slots)
            passed += group.at[host++]->slots;
        order[i] = group.at[host];
    }
}

/* One rank to each host that has a slot left, round after round. */
static void deal_by_host(struct group group, struct place **order, int ranks)
{
    for (int64_t i = 0, ranks_per_slot = 1; i < ranks;) {
        int64_t before = i;
        for (int host = 0; host < group.count && i < ranks; host++) {
            struct place *place = group.at[host];
            if (place->dealt < ranks_per_slot * place->slots) {
                place->dealt++;
                order[i++] = place;
            }
        }
        ranks_per_slot += i == before;
    }
}

/* A program without hosts of its own uses the first program's. */
static int list_of(const struct options *options, int program)
{
    return options->requests[program].hosts.count ? program : 0;
}

/* Gives the programs that use one list their counts, and in `orders` their hosts. */
static enum status deal(struct plan *plan, const struct options *options, int list,
                        struct group group, struct place **orders[])
{
    int users = 0;
    for (int i = list; i < plan->program_count; i++)
        users += list_of(options, i) == list;
    int64_t ranks = 0;
    for (int i = list; i < plan->program_count; i++) {
        int asked = options->requests[i].ranks;
        if (list_of(options, i) != list)
            continue;
        int otherwise = users > 1 ? 1 : (int)MIN(group.slots, INT_MAX);
        plan->programs[i].ranks = asked ? asked : otherwise;
        ranks += plan->programs[i].ranks;
    }
    if (ranks > MOST_RANKS - plan->size)
        return fail(ERR_ARG, "a job can have at most %d ranks", MOST_RANKS);
    if (options->ranks_per_host && ranks > group.slots)
        return fail(ERR_ARG, "%d ranks do not fit on %d host%s at %d a host", (int)ranks,
                    group.count, group.count == 1 ? "" : "s", options->ranks_per_host);
    plan->size += (int)ranks;
    places.slots += group.slots;

    struct place **order = memory_new(ranks, sizeof *order), **next = order;
    (options->map_by_host ? deal_by_host : deal_by_slot)(group, order, (int)ranks);
    for (int i = list; i < plan->program_count; i++) {
        if (list_of(options, i) == list) {
            orders[i] = memory_clone(next, plan->programs[i].ranks * sizeof *order);
            next += plan->programs[i].ranks;
        }
    }
    free(order);
    return OK;
}

static int local_slots(void)
{
    hwloc_topology_t topology;
    if (binding_load(&topology) != OK)
        die("%s", status_message());
    int cores = binding_cores(topology), quota = cpus_quota();
    hwloc_topology_destroy(topology);
    return MIN(cores, quota);
}

static enum status add_allocation(struct hostlist *list)
{
    const char *nodes = FIRST_VARIABLE("SLURM_JOB_NODELIST", "SLURM_NODELIST");
    const char *counts = FIRST_VARIABLE("SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE");
    if (!nodes || !counts)
        return fail(ERR_ARG, "SLURM_JOB_ID is set, but not SLURM_JOB_NODELIST and "
                             "SLURM_TASKS_PER_NODE. Name the hosts with --host.");
    if (hostlist_parse_slurm(list, nodes, counts) != OK)
        return fail(ERR_ARG, "cannot read Slurm's allocation, %s: %s", nodes, status_message());
    return OK;
}

/* The hosts when the command line names none. */
static enum status add_default_hosts(struct hostlist *list, const struct options *options,
                                     bool slurm)
{
    /* A job that a rank starts stays on that rank's host: the others are taken. The shell of
     * `srun --pty` only looks like a rank. */
    bool nested = getenv("PMIX_NAMESPACE") && (getenv("PLAIT_RANK") || !getenv("SLURM_PTY_PORT"));
    const char *file =
        FIRST_VARIABLE("OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile",
                       "I_MPI_HYDRA_HOST_FILE", "HYDRA_HOST_FILE");
    if (file && !nested)
        return hostlist_read(list, file);
    if (slurm && !nested)
        return add_allocation(list);
    if (options->requests[0].ranks || options->ranks_per_host) {
        cpu_set_t permitted; /* near enough for MPI_UNIVERSE_SIZE, and it spares the discovery */
        cpus_permitted(&permitted);
        return hostlist_add(list, "localhost", CPU_COUNT(&permitted));
    }
    return hostlist_add(list, "localhost", local_slots());
}

static enum status enter_place(struct plan *plan, struct place *place)
{
    int most = place->most ? MIN(place->most, MOST_RANKS_ON_A_HOST) : MOST_RANKS_ON_A_HOST;
    if (place->index >= 0)
        return OK;
    if (place->ranks > most)
        return fail(ERR_ARG, "host %s would have %d ranks; %s %d", place->name, place->ranks,
                    most == place->most ? "its max_slots is" : "the limit is", most);
    if (plan->hosts.count == MOST_HOSTS)
        return fail(ERR_ARG, "a job can have at most %d hosts", MOST_HOSTS);
    place->index = plan->hosts.count;
    words_add(&plan->hosts, place->name);
    return OK;
}

static enum status enter_places(struct plan *plan)
{
    for (int rank = 0; rank < plan->size; rank++)
        places.of_rank[rank]->ranks++;
    plan->first_is_local = places.local && places.local->ranks;
    if (plan->first_is_local)
        TRY(enter_place(plan, places.local));
    plan->host_of = memory_new(plan->size, sizeof *plan->host_of);
    for (int rank = 0; rank < plan->size; rank++) {
        TRY(enter_place(plan, places.of_rank[rank]));
        plan->host_of[rank] = places.of_rank[rank]->index;
    }
    plan->universe_size = (int)MIN(MAX(places.slots, plan->size), INT_MAX);
    return OK;
}

static enum status deal_all(struct plan *plan, const struct options *options)
{
    struct place ***orders = memory_new(plan->program_count, sizeof *orders);
    enum status status = OK;
    for (int list = 0; list < plan->program_count && status == OK; list++) {
        if (list_of(options, list) != list)
            continue;
        struct group group = gather(&options->requests[list].hosts, options->ranks_per_host);
        status = deal(plan, options, list, group, orders);
        for (int i = 0; i < group.count; i++) {
            group.at[i]->offered += list == 0 ? group.at[i]->slots : 0;
            group.at[i]->slots = group.at[i]->dealt = 0;
        }
        if (list == 0)
            places.first_list = group;
        else
            free(group.at);
    }
    struct place **next = places.of_rank = memory_new(plan->size, sizeof *places.of_rank);
    for (int i = 0; i < plan->program_count; i++) {
        if (orders[i])
            next = mempcpy(next, orders[i], plan->programs[i].ranks * sizeof *next);
        free(orders[i]);
    }
    free(orders);
    return status;
}

/* Spawned processes go there. */
static void offer_free_slots(struct plan *plan)
{
    enum { MOST_OFFERED = 1024 }; /* hosts: a variable's length is limited */
    struct words slots = {0};
    for (int i = 0; i < places.first_list.count && slots.count < MOST_OFFERED; i++) {
        const struct place *place = places.first_list.at[i];
        if (place->offered > place->ranks)
            words_take(&slots, text_format("%s:%d", place->name, place->offered - place->ranks));
    }
    char *list = words_join(&slots, ",");
    if (places.first_list.count > 1 && slots.count)
        words_set(&plan->environment, text_format("PLAIT_SPAWN_HOSTS=%s", list));
    free(list);
    words_free(&slots);
}

enum status placement_make(struct plan *plan, struct options *options)
{
    gethostname(places.own_name, sizeof places.own_name - 1);
    const char *slots = FIRST_VARIABLE("OMPI_MCA_orte_set_default_slots", "I_MPI_PERHOST");
    if (!slots || !parse_count(slots, 1, MOST_RANKS_ON_A_HOST, &places.default_slots))
        places.default_slots = 1;
    bool slurm = FIRST_VARIABLE("SLURM_JOB_ID", "SLURM_JOBID");
    plan->slurm = slurm && !options->agent;
    if (!options->requests[0].hosts.count)
        TRY(add_default_hosts(&options->requests[0].hosts, options, slurm));
    TRY(deal_all(plan, options));
    TRY(enter_places(plan));
    offer_free_slots(plan);
    return OK;
}
