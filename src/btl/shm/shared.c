#include "btl/shm/shared.h"

#include <search.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/list.h"
#include "base/memory.h"
#include "btl/shm/segment.h"

/* Freed blocks are kept for a while, as malloc would: new pages cost more than a copy into them. */
enum { MAX_SPARE_BYTES = 64 * MiB };

struct allocation {
    char *start;
    struct block block;
    struct list link; /* among the spares */
};

static void *in_use; /* a search tree */
static struct list spares = LIST_INIT(spares);
static size_t spare_bytes;

/* Ranges that overlap are equal. */
static int compare(const void *one, const void *other)
{
    const struct allocation *left = one, *right = other;
    uintptr_t left_start = (uintptr_t)left->start, right_start = (uintptr_t)right->start;
    return (left_start >= right_start + right->block.bytes) -
           (right_start >= left_start + left->block.bytes);
}

static struct allocation *containing(const void *address)
{
    struct allocation key = {.start = (char *)address, .block.bytes = 1};
    struct allocation **found = tfind(&key, &in_use, compare);
    return found ? *found : NULL;
}

static char *map_at(char *address, struct block block)
{
    char *start = mmap(address, block.bytes, PROT_READ | PROT_WRITE,
                       MAP_SHARED | (address ? MAP_FIXED : 0), segment.file, (off_t)block.offset);
    return start == MAP_FAILED ? NULL : start;
}

char *shared_map(struct block block)
{
    return map_at(NULL, block);
}

/* A private mapping comes first, because the kernel refuses an absurd size only for that kind. */
static char *map_aligned(struct block block, size_t alignment)
{
    size_t room = block.bytes + alignment;
    char *area = mmap(NULL, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return NULL;
    size_t before = -(uintptr_t)area & (alignment - 1);
    char *start = map_at(area + before, block);
    if (!start) {
        munmap(area, room);
        return NULL;
    }
    if (before)
        munmap(area, before);
    munmap(start + block.bytes, alignment - before);
    return start;
}

static struct allocation *take_spare(size_t bytes, size_t alignment)
{
    LIST_FOR_EACH (link, &spares) {
        struct allocation *spare = CONTAINER_OF(link, struct allocation, link);
        if (spare->block.bytes == bytes && (uintptr_t)spare->start % alignment == 0) {
            list_remove(link);
            spare_bytes -= bytes;
            return spare;
        }
    }
    return NULL;
}

static struct allocation *take_new(size_t bytes, size_t alignment)
{
    struct block block = {segment.heap, bytes};
    char *start = map_aligned(block, alignment);
    if (!start)
        return NULL;
    segment.heap += bytes;
    struct allocation *allocation = memory_new(1, sizeof *allocation);
    *allocation = (struct allocation){.start = start, .block = block};
    return allocation;
}

static void release(struct allocation *allocation)
{
    madvise(allocation->start, allocation->block.bytes, MADV_REMOVE); /* from all who map it */
    munmap(allocation->start, allocation->block.bytes);
    free(allocation);
}

static void trim_spares(size_t limit)
{
    while (spare_bytes > limit) {
        struct allocation *oldest = CONTAINER_OF(list_pop(&spares), struct allocation, link);
        spare_bytes -= oldest->block.bytes;
        release(oldest);
    }
}

void *shared_allocate(size_t bytes, size_t alignment)
{
    if (!segment.mailboxes || bytes == 0 || bytes > segment.heap_end - segment.heap)
        return NULL;
    size_t page = (size_t)getpagesize();
    bytes = round_up(bytes, page);
    struct allocation *allocation = take_spare(bytes, alignment);
    if (!allocation && !(allocation = take_new(bytes, MAX(alignment, page))))
        return NULL;
    if (tsearch(allocation, &in_use, compare))
        return allocation->start;
    release(allocation);
    return NULL;
}

bool shared_free(void *address)
{
    struct allocation *allocation = containing(address);
    if (!allocation || allocation->start != address)
        return false;
    tdelete(allocation, &in_use, compare);
    if (!segment.mailboxes || allocation->block.bytes > MAX_SPARE_BYTES) {
        release(allocation);
        return true;
    }
    list_append(&spares, &allocation->link);
    spare_bytes += allocation->block.bytes;
    trim_spares(MAX_SPARE_BYTES);
    return true;
}

struct place shared_find(const void *address, size_t bytes)
{
    struct place place = {.address = (uintptr_t)address};
    const struct allocation *allocation = containing(address);
    if (!allocation)
        return place;
    place.within = (const char *)address - allocation->start;
    if (bytes <= allocation->block.bytes - place.within)
        place.block = allocation->block;
    return place;
}

void shared_finalize(void)
{
    trim_spares(0);
}
