#include "boot/hosts.h"

#include <pmix_common.h>
#include <search.h>

#include "base/memory.h"
#include "boot/boot.h"
#include "boot/client.h"

struct host {
    char *name;
    int leader;
};

/* The hosts of ranks 0 to `surveyed` - 1, learnt in order when a remote rank is first asked for. */
static struct {
    void *by_name;
    const struct host **of_rank;
    int surveyed;
} hosts;

static int compare_ranks(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static int compare_hosts(const void *a, const void *b)
{
    return strcmp(((const struct host *)a)->name, ((const struct host *)b)->name);
}

static void free_host(void *host)
{
    free(((struct host *)host)->name);
    free(host);
}

enum status hosts_init(const char *local_peers)
{
    int *peers = memory_new(strlen(local_peers) / 2 + 1, sizeof *peers);
    int count = 0;
    for (const char *at = local_peers; *at;) {
        char *end;
        long peer = strtol(at, &end, 10);
        if (end == at || peer < 0 || peer >= job.size)
            break;
        peers[count++] = (int)peer;
        at = end + (*end == ',');
    }
    qsort(peers, count, sizeof *peers, compare_ranks);
    free((int *)job.local_peers); /* of an earlier start */
    job.local_peers = peers;
    job.local_size = count;
    job.local_rank = boot_local_rank(job.rank);
    if (job.local_rank < 0)
        return fail(ERR_OTHER, "the launcher's list of this host's ranks, \"%s\", lacks rank %d",
                    local_peers, job.rank);
    return OK;
}

void hosts_finalize(void)
{
    tdestroy(hosts.by_name, free_host);
    free(hosts.of_rank);
    memset(&hosts, 0, sizeof hosts);
}

static const struct host *survey(int rank)
{
    struct host *fresh = memory_new(1, sizeof *fresh);
    *fresh = (struct host){client_text(rank, PMIX_HOSTNAME), rank};
    if (!fresh->name)
        die("the launcher does not say which host rank %d is on", rank);
    struct host **known = tsearch(fresh, &hosts.by_name, compare_hosts);
    if (!known)
        die("out of memory: cannot list the job's hosts");
    if (*known != fresh)
        free_host(fresh);
    return *known;
}

static const struct host *remote_host(int peer)
{
    if (!hosts.of_rank)
        hosts.of_rank = memory_new(job.size, sizeof *hosts.of_rank);
    for (; hosts.surveyed <= peer; hosts.surveyed++)
        hosts.of_rank[hosts.surveyed] = survey(hosts.surveyed);
    return hosts.of_rank[peer];
}

int boot_local_rank(int peer)
{
    if (peer >= job.size)
        return -1;
    if (job.local_size == job.size)
        return peer;
    const int *found = bsearch(&peer, job.local_peers, job.local_size, sizeof peer, compare_ranks);
    return found ? (int)(found - job.local_peers) : -1;
}

int boot_host_leader(int peer)
{
    return boot_local_rank(peer) >= 0 ? job.local_peers[0] : remote_host(peer)->leader;
}

/* Members of different jobs must find the same, and all that they share is the hosts' names. */
int boot_host_label(int peer, bool among_strangers)
{
    if (!among_strangers && job.size)
        return boot_host_leader(peer);
    const char *name = boot_host_name(peer);
    uint32_t hash = 2166136261U;
    for (size_t i = 0; name[i] && i + 1 < sizeof own_passport.known_as; i++)
        hash = (hash ^ (unsigned char)name[i]) * 16777619U;
    return (int)(hash >> 1);
}

const char *boot_host_name(int peer)
{
    if (boot_is_stranger(peer))
        return stranger_passport(peer)->known_as;
    return peer == job.rank || boot_local_rank(peer) >= 0 ? job.host : remote_host(peer)->name;
}

bool boot_shares_host(int peer)
{
    if (boot_is_stranger(peer))
        return stranger_is_near(peer);
    return peer == job.rank || boot_local_rank(peer) >= 0;
}
