/* A libfabric whose tcp provider advertises device memory, for PLAIT_NET_LIBRARY. It passes all on
 * to the real one, and stands in for a NIC beside the simulated GPUs: it insists on registrations,
 * and what it writes to a GPU stays invisible until that is flushed.
 *
 * At exit it prints how many allocations were registered, how many at once, and the bytes that were
 * read into them. Under TEST_FABRIC_REFUSES, no registration of device memory works. */
#include <dlfcn.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/compiler.h"
#include "base/list.h"
#include "gpusim/nic.h"

/* The real library's function. */
#define REAL(name) ((__typeof__(name) *)dlsym(dlopen("libfabric.so.1", RTLD_NOW), #name))

/* The simulator's, or NULL before the application has loaded it. */
#define SIMULATOR(name) ((__typeof__(name) *)in_simulator(#name))

/* Points `*table` at a copy that may be changed, and keeps the original. The provider is always the
 * same, so one copy serves all objects. */
#define INTERCEPT(table, original)          \
    ({                                      \
        static __typeof__(*(table)) copy;   \
        (original) = *(table);              \
        copy = copy.size ? copy : *(table); \
        (table) = &copy;                    \
    })

struct window {
    struct list link;
    struct fid_mr *region;
    const char *start;
    size_t bytes;
};

struct landing {
    struct list link;
    void *context, *address;
    size_t bytes;
    char data[];
};

/* Plait calls libfabric from one thread at a time. */
static struct list windows = LIST_INIT(windows), landings = LIST_INIT(landings);
static size_t registered, open_now, most_open, bytes_read;

static struct fi_ops_fabric fabric_ops;
static struct fi_ops_domain domain_ops;
static struct fi_ops_mr mr_ops;
static struct fi_ops region_ops;
static struct fi_ops_rma rma_ops;
static struct fi_ops_cq cq_ops;

static void *in_simulator(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    return driver ? dlsym(driver, name) : NULL;
}

static bool is_on_gpu(const void *address)
{
    return SIMULATOR(gpusim_nic_gpu) && SIMULATOR(gpusim_nic_gpu)(address) >= 0;
}

static void insist(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "fabric: %s\n", what);
    abort();
}

static int close_region(struct fid *region)
{
    LIST_FOR_EACH (link, &windows)
        if (&CONTAINER_OF(link, struct window, link)->region->fid == region) {
            list_remove(link);
            free(CONTAINER_OF(link, struct window, link));
        }
    open_now--;
    return region_ops.close(region);
}

static int register_memory(struct fid *domain, const struct fi_mr_attr *given, uint64_t flags,
                           struct fid_mr **region)
{
    struct iovec span = *given->mr_iov;
    insist(is_on_gpu(span.iov_base) == (given->iface == FI_HMEM_CUDA),
           "a registration names the wrong kind of memory");
    if (given->iface != FI_HMEM_CUDA)
        return mr_ops.regattr(domain, given, flags, region);
    insist(given->device.cuda == SIMULATOR(gpusim_nic_gpu)(span.iov_base),
           "a registration names the wrong GPU");
    if (getenv("TEST_FABRIC_REFUSES"))
        return -FI_EFAULT;
    struct fi_mr_attr plain = *given;
    plain.iface = FI_HMEM_SYSTEM;
    plain.mr_iov =
        &(struct iovec){SIMULATOR(gpusim_nic_view)(span.iov_base, span.iov_len), span.iov_len};
    insist(plain.mr_iov->iov_base, "the GPU refuses a registration");
    int result = mr_ops.regattr(domain, &plain, flags, region);
    if (result != 0)
        return result;
    INTERCEPT((*region)->fid.ops, region_ops)->close = close_region;
    struct window *window = malloc(sizeof *window);
    *window = (struct window){.region = *region, .start = span.iov_base, .bytes = span.iov_len};
    (*region)->mem_desc = window;
    list_append(&windows, &window->link);
    registered++;
    open_now++;
    most_open = MAX(most_open, open_now);
    return 0;
}

static ssize_t read_remote(struct fid_ep *endpoint, void *to, size_t bytes, void *descriptor,
                           fi_addr_t peer, uint64_t address, uint64_t key, void *context)
{
    if (!is_on_gpu(to))
        return rma_ops.read(endpoint, to, bytes, descriptor, peer, address, key, context);
    const struct window *window = descriptor;
    insist(window && (char *)to >= window->start &&
               (char *)to + bytes <= window->start + window->bytes,
           "a read into device memory lacks its registration");
    struct landing *landing = malloc(sizeof *landing + bytes);
    *landing = (struct landing){.context = context, .address = to, .bytes = bytes};
    ssize_t result =
        rma_ops.read(endpoint, landing->data, bytes, NULL, peer, address, key, context);
    if (result == 0)
        list_append(&landings, &landing->link);
    else
        free(landing);
    return result;
}

static ssize_t read_completions(struct fid_cq *queue, void *entries, size_t room)
{
    ssize_t count = cq_ops.read(queue, entries, room);
    for (ssize_t i = 0; i < count; i++)
        LIST_FOR_EACH (link, &landings) {
            struct landing *landing = CONTAINER_OF(link, struct landing, link);
            if (landing->context != ((struct fi_cq_msg_entry *)entries)[i].op_context)
                continue;
            SIMULATOR(gpusim_nic_write)(landing->address, landing->data, landing->bytes);
            bytes_read += landing->bytes;
            list_remove(link);
            free(landing);
        }
    return count;
}

/* A read that has failed writes nothing. */
static ssize_t read_error(struct fid_cq *queue, struct fi_cq_err_entry *entry, uint64_t flags)
{
    ssize_t count = cq_ops.readerr(queue, entry, flags);
    LIST_FOR_EACH (link, &landings)
        if (count == 1 && CONTAINER_OF(link, struct landing, link)->context == entry->op_context) {
            list_remove(link);
            free(CONTAINER_OF(link, struct landing, link));
        }
    return count;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **endpoint,
                         void *context)
{
    struct fi_info plain = *info;
    plain.caps &= ~FI_HMEM;
    int result = domain_ops.endpoint(domain, &plain, endpoint, context);
    if (result == 0 && info->ep_attr->type == FI_EP_RDM) /* the provider opens others for itself */
        INTERCEPT((*endpoint)->rma, rma_ops)->read = read_remote;
    return result;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *wanted, struct fid_cq **queue,
                      void *context)
{
    insist(wanted->format == FI_CQ_FORMAT_MSG, "only one format of completions is known here");
    int result = domain_ops.cq_open(domain, wanted, queue, context);
    if (result != 0)
        return result;
    INTERCEPT((*queue)->ops, cq_ops)->read = read_completions;
    (*queue)->ops->readerr = read_error;
    return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
                       void *context)
{
    struct fi_info plain = *info;
    plain.caps &= ~FI_HMEM;
    int result = fabric_ops.domain(fabric, &plain, domain, context);
    if (result != 0)
        return result;
    INTERCEPT((*domain)->mr, mr_ops)->regattr = register_memory;
    INTERCEPT((*domain)->ops, domain_ops)->endpoint = open_endpoint;
    (*domain)->ops->cq_open = open_queue;
    return 0;
}

EXPORT int fi_fabric(struct fi_fabric_attr *wanted, struct fid_fabric **fabric, void *context)
{
    int result = REAL(fi_fabric)(wanted, fabric, context);
    if (result == 0)
        INTERCEPT((*fabric)->ops, fabric_ops)->domain = open_domain;
    return result;
}

EXPORT int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
                      const struct fi_info *hints, struct fi_info **found)
{
    insist(!(hints->caps & FI_HMEM) || hints->domain_attr->mr_mode & FI_MR_HMEM,
           "device memory needs FI_MR_HMEM");
    struct fi_info plain = *hints;
    plain.caps &= ~FI_HMEM;
    int result = REAL(fi_getinfo)(version, node, service, flags, &plain, found);
    for (struct fi_info *info = result == 0 ? *found : NULL; info; info = info->next)
        info->caps |= hints->caps & FI_HMEM;
    return result;
}

EXPORT struct fi_info *fi_dupinfo(const struct fi_info *info)
{
    return REAL(fi_dupinfo)(info);
}

EXPORT void fi_freeinfo(struct fi_info *info)
{
    REAL(fi_freeinfo)(info);
}

EXPORT const char *fi_strerror(int error)
{
    return REAL(fi_strerror)(error);
}

__attribute__((destructor)) static void report(void)
{
    insist(open_now == 0, "device memory is still registered at the end");
    fprintf(stderr, "fabric: %zu registered, %zu at most, %zu bytes read\n", registered, most_open,
            bytes_read);
}

EXPORT uint32_t fi_version(void)
{
    return REAL(fi_version)();
}
