#include "btl/ofi/rail.h"

#include <rdma/fi_cm.h>
#include <string.h>
#include <sys/random.h>

#include "base/memory.h"
#include "boot/boot.h"

/* libfabric 2 frowns on wait sets, which we use only with a provider of 1.17. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define TRY_FABRIC(what, call)                                                      \
    do {                                                                            \
        int result_ = (call);                                                       \
        if (result_ < 0)                                                            \
            return fail(ERR_OTHER, "cannot %s on %s: %s", what, rail->card->device, \
                        library_error(result_));                                    \
    } while (0)

enum {
    SHM_MAX_PEERS = 256,
    RXM_DEFAULT_BUFFER = 16 * KiB,
    KEY_ATTEMPTS = 8,
    SMALLEST_BUDGET = MiB
};

struct fi_info *rail_hints(const char *provider, bool for_gpus)
{
    struct fi_info *hints = libfabric.dupinfo(NULL);
    if (!hints)
        die("out of memory: cannot ask libfabric for providers");
    hints->caps = FI_MSG | FI_RMA | (for_gpus ? FI_HMEM : 0);
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->ep_attr->max_msg_size = FABRIC_FRAME_BYTES;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY |
                                  FI_MR_ENDPOINT | (for_gpus ? FI_MR_HMEM : 0);
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->fabric_attr->prov_name = text_clone(provider);
    return hints;
}

/* The provider makes a file of this name in /dev/shm, which mpirun removes even after SIGKILL. */
static enum status name_shared_memory(struct fi_info *info)
{
    if (job.survives)
        return fail(ERR_OTHER,
                    "it does not serve --with-ft: a rank that dies can leave its locks taken");
    if (job.local_size > SHM_MAX_PEERS)
        return fail(ERR_OTHER, "it serves at most %d ranks on a host, and %s has %d", SHM_MAX_PEERS,
                    job.host, job.local_size);
    free(info->src_addr);
    info->src_addr = text_format("fi_ns://%s.%d", job.name, job.rank);
    info->src_addrlen = strlen(info->src_addr) + 1;
    return OK;
}

static enum status open_queue(struct rail *rail)
{
    struct fi_cq_attr queue = {.size = RECEIVES_PER_RAIL + 2 * MAX_OPERATIONS,
                               .format = FI_CQ_FORMAT_MSG,
                               .wait_obj = FI_WAIT_FD};
    /* With `net`, fi_trywait leaves the descriptor readable for ever; only fi_wait clears it. */
    if (!strcmp(rail->info->fabric_attr->prov_name, "net")) {
        struct fi_wait_attr wait = {.wait_obj = FI_WAIT_FD};
        TRY_FABRIC("open a wait set", fi_wait_open(rail->fabric, &wait, &rail->wait_set));
        queue.wait_obj = FI_WAIT_SET;
        queue.wait_set = rail->wait_set;
    }
    if (fi_cq_open(rail->domain, &queue, &rail->queue, NULL) == 0) {
        struct fid *waitable = rail->wait_set ? &rail->wait_set->fid : &rail->queue->fid;
        if (fi_control(waitable, FI_GETWAIT, &rail->fd) != 0)
            rail->fd = -1;
        return OK;
    }
    queue.wait_obj = FI_WAIT_NONE;
    TRY_FABRIC("open a completion queue", fi_cq_open(rail->domain, &queue, &rail->queue, NULL));
    return OK;
}

static enum status open_endpoint(struct rail *rail, struct fid_ep **endpoint)
{
    TRY_FABRIC("open an endpoint", fi_endpoint(rail->domain, rail->info, endpoint, NULL));
    TRY_FABRIC("bind the address table", fi_ep_bind(*endpoint, &rail->addresses->fid, 0));
    TRY_FABRIC("bind the completion queue",
               fi_ep_bind(*endpoint, &rail->queue->fid, FI_TRANSMIT | FI_RECV));
    TRY_FABRIC("enable an endpoint", fi_enable(*endpoint));
    return OK;
}

static enum status open_objects(struct rail *rail, struct card_rail *card)
{
    struct fi_info *info = rail->info;
    bool within_host = !strcmp(card->provider, "ofi:shm");
    if (within_host)
        TRY(name_shared_memory(info));
    if (rail->pins && library_pinning_budget() < SMALLEST_BUDGET)
        return fail(ERR_OTHER, "cannot pin its buffers: %s", library_error(-FI_ENOMEM));
    struct fi_av_attr table = {.type = FI_AV_TABLE,
                               .count = within_host ? job.local_size : job.size + stranger_count};
    TRY_FABRIC("open the fabric", libfabric.fabric(info->fabric_attr, &rail->fabric, NULL));
    TRY_FABRIC("open a domain", fi_domain(rail->fabric, info, &rail->domain, NULL));
    TRY(open_queue(rail));
    TRY_FABRIC("open an address table", fi_av_open(rail->domain, &table, &rail->addresses, NULL));
    TRY(open_endpoint(rail, &rail->endpoint));
    if (rail->sockets && info->ep_attr->protocol != FI_PROTO_RXM) /* there it costs 90 MB */
        TRY(open_endpoint(rail, &rail->reader));
    size_t bytes = sizeof card->address;
    TRY_FABRIC("get our address", fi_getname(&rail->endpoint->fid, card->address, &bytes));
    card->address_bytes = bytes;
    return OK;
}

/* rxm refuses to connect endpoints whose buffers differ, and does not say so. */
static uint32_t rxm_buffer_bytes(const struct fi_info *info)
{
    if (info->ep_attr->protocol != FI_PROTO_RXM)
        return 0;
    const char *text = getenv("FI_OFI_RXM_BUFFER_SIZE");
    return text ? strtoul(text, NULL, 0) : RXM_DEFAULT_BUFFER;
}

enum status rail_open(struct rail *rail, struct fi_info *info, struct card_rail *card)
{
    bool sockets = !strcmp(card->provider, "ofi:tcp");
    *rail = (struct rail){
        .card = card,
        .info = libfabric.dupinfo(info),
        .fd = -1,
        .frame_bytes = sockets ? SOCKET_FRAME_BYTES : FABRIC_FRAME_BYTES,
        .inject_bytes = info->tx_attr->inject_size,
        .sockets = sockets,
        .registers_local = info->domain_attr->mr_mode & FI_MR_LOCAL,
        .pins = info->domain_attr->mr_mode & FI_MR_ALLOCATED,
        .virtual_addresses = info->domain_attr->mr_mode & FI_MR_VIRT_ADDR,
        .reaches_gpus = info->caps & FI_HMEM,
    };
    if (!rail->info)
        die("out of memory: cannot open %s", card->device);
    card->protocol = info->ep_attr->protocol;
    card->address_format = info->addr_format;
    card->buffer_bytes = rxm_buffer_bytes(info);
    enum status status = open_objects(rail, card);
    if (status != OK) {
        rail_stop(rail);
        rail_close(rail);
    }
    return status;
}

#define CLOSE(object) ((object) ? fi_close(&(object)->fid) : 0, (object) = NULL)

void rail_stop(struct rail *rail)
{
    CLOSE(rail->reader);
    CLOSE(rail->endpoint);
    rail->fd = -1;
}

void rail_close(struct rail *rail)
{
    CLOSE(rail->addresses);
    CLOSE(rail->queue);
    CLOSE(rail->domain);
    CLOSE(rail->wait_set);
    CLOSE(rail->fabric);
    libfabric.freeinfo(rail->info);
    rail->info = NULL;
}

/* The key is all that keeps a stranger from reading exposed memory, so it must not be guessable. */
static uint64_t random_key(const struct rail *rail)
{
    static uint64_t keys[32];
    static size_t left;
    if (left == 0) {
        if (getrandom(keys, sizeof keys, 0) != sizeof keys)
            die("cannot draw random keys for memory registration: %m");
        left = COUNT_OF(keys);
    }
    size_t bytes = rail->info->domain_attr->mr_key_size;
    return keys[--left] >> (bytes > 0 && bytes < sizeof keys[0] ? 64 - 8 * bytes : 1);
}

int rail_register(struct rail *rail, const void *address, size_t bytes, int gpu, uint64_t access,
                  struct fid_mr **registration)
{
    int mode = rail->info->domain_attr->mr_mode, result = -FI_ENOKEY;
    struct fid_mr *made = NULL;
    for (int attempt = 0; attempt < KEY_ATTEMPTS && result == -FI_ENOKEY; attempt++) {
        struct fi_mr_attr wanted = {.mr_iov = &(struct iovec){(void *)address, bytes},
                                    .iov_count = 1,
                                    .access = access,
                                    .requested_key = mode & FI_MR_PROV_KEY ? 0 : random_key(rail),
                                    .iface = gpu == NO_GPU ? FI_HMEM_SYSTEM : FI_HMEM_CUDA,
                                    .device.cuda = MAX(gpu, 0)};
        result = fi_mr_regattr(rail->domain, &wanted, 0, &made);
    }
    if (result == 0 && mode & FI_MR_ENDPOINT) {
        result = fi_mr_bind(made, &rail->endpoint->fid, 0);
        if (result == 0)
            result = fi_mr_enable(made);
        if (result != 0)
            CLOSE(made);
    }
    if (result == 0)
        *registration = made;
    return result;
}

bool rail_may_sleep(struct rail *rail)
{
    if (rail->fd < 0)
        return true;
    if (rail->wait_set)
        return fi_wait(rail->wait_set, 0) != 0;
    struct fid *queue = &rail->queue->fid;
    return fi_trywait(rail->fabric, &queue, 1) != -FI_EAGAIN;
}
