#include "btl/ofi/cache.h"

#include "base/log.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "btl/ofi/unmaps.h"

enum { MAX_ENTRIES = 256 }; /* a look-up walks them */

static struct {
    enum { UNTRIED, WATCHING, OFF } state;
    struct list entries;     /* all ordinary memory on rails that pin */
    struct list allocations; /* of the CUDA driver, which last until they are freed */
    size_t count, bytes;
    bool has_stale;
    unsigned long hits, misses;
} cache = {.entries = LIST_INIT(cache.entries), .allocations = LIST_INIT(cache.allocations)};

static struct registration *entry_of(struct list *link)
{
    return CONTAINER_OF(link, struct registration, link);
}

static void destroy(struct registration *entry)
{
    if (entry->buffer_id) {
        list_remove(&entry->link);
    } else if (entry->rail->pins) {
        list_remove(&entry->link);
        cache.count--;
        cache.bytes -= entry->end - entry->start;
    }
    fi_close(&entry->region->fid);
    free(entry);
}

/* Drops idle entries: the stale, and the oldest until the rest are within the limits. */
static void shrink(size_t count, size_t bytes)
{
    if (!cache.has_stale && cache.count <= count && cache.bytes <= bytes)
        return;
    cache.has_stale = false;
    LIST_FOR_EACH (link, &cache.entries) {
        struct registration *entry = entry_of(link);
        if (!entry->users && (!entry->reusable || cache.count > count || cache.bytes > bytes))
            destroy(entry);
    }
}

static void forget(uintptr_t start, uintptr_t end)
{
    LIST_FOR_EACH (link, &cache.entries) {
        struct registration *entry = entry_of(link);
        if (entry->start < end && start < entry->end) {
            entry->reusable = false;
            cache.has_stale = true;
        }
    }
}

static COLD void start_watching(const struct rail *rail)
{
    cache.state = params.net_cache && unmaps_start() == OK ? WATCHING : OFF;
    if (cache.state == WATCHING || !params.net_cache)
        return;
    char *text = text_format("%s registers each large message anew, which is slower, because it "
                             "cannot learn of unmapped memory (%s). That takes Linux 5.11, and a "
                             "container that allows the call. PLAIT_NET_CACHE=0 accepts this.",
                             rail->card->provider, status_message());
    boot_warn("ofi-cache", text);
    free(text);
}

static struct registration *find(const struct registration *wanted)
{
    for (struct list *link = cache.entries.previous; link != &cache.entries;
         link = link->previous) {
        struct registration *entry = entry_of(link);
        if (entry->reusable && entry->rail == wanted->rail && entry->access == wanted->access &&
            entry->start <= wanted->start && wanted->end <= entry->end &&
            (entry->start == wanted->start || entry->rail->virtual_addresses))
            return entry;
    }
    return NULL;
}

static int register_range(struct registration *entry)
{
    return rail_register(entry->rail, (void *)entry->start, entry->end - entry->start, NO_GPU,
                         entry->access, &entry->region);
}

static int pin_range(struct registration *entry)
{
    size_t bytes = entry->end - entry->start, budget = library_pinning_budget();
    if (bytes > budget)
        return -FI_ENOMEM;
    shrink(MAX_ENTRIES - 1, budget - bytes);
    int result = cache.bytes <= budget - bytes ? register_range(entry) : -FI_ENOMEM;
    if (result == -FI_ENOMEM && cache.bytes <= budget - bytes) {
        shrink(0, 0);
        result = register_range(entry);
    }
    return result;
}

int cache_acquire(struct rail *rail, const void *address, size_t bytes, uint64_t access,
                  struct registration **registration)
{
    struct registration wanted = {.rail = rail,
                                  .start = (uintptr_t)address,
                                  .end = (uintptr_t)address + bytes,
                                  .access = access};
    if (rail->pins && cache.state == UNTRIED)
        start_watching(rail);
    bool trusted = rail->pins && cache.state == WATCHING && unmaps_collect(forget);
    struct registration *entry = trusted ? find(&wanted) : NULL;
    if (entry) {
        cache.hits++;
        list_remove(&entry->link);
    } else {
        int result = rail->pins ? pin_range(&wanted) : register_range(&wanted);
        if (result != 0)
            return result;
        entry = memory_clone(&wanted, sizeof wanted);
        entry->reusable = trusted && unmaps_watch(address, bytes);
        cache.misses += rail->pins;
        cache.count += rail->pins;
        cache.bytes += rail->pins ? bytes : 0;
    }
    if (rail->pins)
        list_append(&cache.entries, &entry->link);
    entry->users++;
    *registration = entry;
    return 0;
}

/* Drops the idle ones: all, or those that were freed, whose memory they may still hold. */
static void drop_allocations(bool all)
{
    LIST_FOR_EACH (link, &cache.allocations) {
        struct registration *entry = entry_of(link);
        bool freed = WITH_CUDA && gpu_describe((void *)entry->start).buffer_id != entry->buffer_id;
        if (!entry->users && (all || freed))
            destroy(entry);
    }
}

int cache_acquire_allocation(struct rail *rail, const struct gpu_pointer *allocation,
                             uint64_t access, struct registration **registration)
{
    struct registration wanted = {.rail = rail,
                                  .start = allocation->start,
                                  .end = allocation->start + allocation->bytes,
                                  .access = access,
                                  .buffer_id = allocation->buffer_id,
                                  .users = 1,
                                  .reusable = true};
    LIST_FOR_EACH (link, &cache.allocations) {
        struct registration *entry = entry_of(link);
        if (entry->buffer_id == wanted.buffer_id && entry->rail == rail &&
            entry->access == access && entry->start == wanted.start && entry->end == wanted.end) {
            entry->users++;
            *registration = entry;
            return 0;
        }
    }
    if (WITH_CUDA && allocation->on_device)
        gpu_share_with_nic(allocation);
    int result = -FI_ENOMEM;
    for (int all = 0; all <= 1 && result == -FI_ENOMEM; all++) {
        drop_allocations(all);
        result = rail_register(rail, (void *)wanted.start, allocation->bytes,
                               allocation->on_device ? allocation->ordinal : NO_GPU, access,
                               &wanted.region);
    }
    if (result == 0) {
        *registration = memory_clone(&wanted, sizeof wanted);
        list_append(&cache.allocations, &(*registration)->link);
    }
    return result;
}

void cache_release(struct registration *registration)
{
    if (--registration->users == 0 && !registration->reusable)
        destroy(registration);
    shrink(MAX_ENTRIES, params.net_cache);
}

void cache_tidy(void)
{
    if (cache.state == WATCHING && cache.count) {
        unmaps_collect(forget);
        shrink(MAX_ENTRIES, params.net_cache);
    }
}

void cache_close(void)
{
    shrink(0, 0);
    drop_allocations(true);
    if (cache.state == WATCHING)
        unmaps_stop();
    if (cache.misses)
        log_info("buffers were pinned %lu times, and found pinned %lu times", cache.misses,
                 cache.hits);
    cache.state = UNTRIED;
}
