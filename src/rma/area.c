#include "rma/area.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "boot/boot.h"
#include "btl/shm/shared.h"
#include "comm/agree.h"

/* How rank 0 says where the area is: in a block of the segment, or in a file that it has open. */
struct directions {
    struct block block;
    int64_t host, pid, file; /* file: -1 if there is none */
    uint64_t device, inode;
};

static char *map_file(int file, size_t bytes)
{
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return start == MAP_FAILED ? NULL : start;
}

/* Moves a mapping to an aligned address. If that fails, it is gone. */
static char *align(char *start, size_t bytes, size_t alignment)
{
    if ((uintptr_t)start % alignment == 0)
        return start;
    char *room = mmap(NULL, bytes + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t before = -(uintptr_t)room & (alignment - 1);
    if (room != MAP_FAILED &&
        mremap(start, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, room + before) != MAP_FAILED) {
        munmap(room, before);
        munmap(room + before + bytes, alignment - before);
        return room + before;
    }
    if (room != MAP_FAILED)
        munmap(room, bytes + alignment);
    munmap(start, bytes);
    return NULL;
}

/* The kernel refuses an absurd size only for a private mapping, and answers a file past the limit
 * with a signal. */
static bool is_feasible(size_t bytes)
{
    struct rlimit limit;
    void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED)
        return false;
    munmap(trial, bytes);
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes <= limit.rlim_cur;
}

static void make(struct area *area, bool in_segment, size_t alignment, struct directions *way)
{
    if (in_segment && (area->start = shared_allocate(area->bytes, alignment))) {
        area->kind = AREA_ALLOCATED;
        way->block = shared_find(area->start, area->bytes).block;
        return;
    }
    struct stat facts;
    int file = is_feasible(area->bytes) ? memfd_create("plait-window", MFD_CLOEXEC) : -1;
    if (file < 0)
        return;
    if (ftruncate(file, (off_t)area->bytes) == 0 && fstat(file, &facts) == 0)
        area->start = align(map_file(file, area->bytes), area->bytes, alignment);
    if (area->start)
        *way = (struct directions){.host = (int)(agree_hash(job.host) & INT32_MAX),
                                   getpid(),
                                   file,
                                   facts.st_dev,
                                   facts.st_ino};
    else
        close(file);
}

/* In another pid namespace the path may name some other file, which must not even be opened. */
static char *follow(const struct directions *way, size_t bytes)
{
    if (way->block.bytes)
        return shared_map(way->block);
    char path[64];
    struct stat facts;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)way->pid, (int)way->file);
    if (way->host != (int)(agree_hash(job.host) & INT32_MAX) || stat(path, &facts) != 0 ||
        facts.st_dev != way->device || facts.st_ino != way->inode)
        return NULL;
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return NULL;
    char *start = map_file(file, bytes);
    close(file);
    return start;
}

static enum status join(struct team *team, struct directions *way, size_t alignment,
                        struct area *area)
{
    TRY(agree_broadcast(team, 0, way, sizeof *way));
    if (!way->block.bytes && way->file < 0)
        return fail(ERR_NO_MEM, "rank 0 cannot allocate %zu bytes of shared memory", area->bytes);
    if (team->rank != 0)
        area->start = align(follow(way, area->bytes), area->bytes, alignment);
    bool mapped = area->start;
    TRY(agree_on_all(team, &mapped));
    if (!mapped)
        return fail(ERR_RMA_SHARED,
                    "some rank cannot map the memory of rank 0. All must be on one host: make the "
                    "communicator with MPI_Comm_split_type and MPI_COMM_TYPE_SHARED");
    return OK;
}

static enum status keep_private(size_t bytes, size_t zeroed, size_t alignment, struct area *area)
{
    void *start;
    if (posix_memalign(&start, MAX(alignment, 2 * (size_t)CACHE_LINE), bytes) != 0)
        return fail(ERR_NO_MEM, "cannot allocate %zu bytes for the window", bytes);
    *area = (struct area){memset(start, 0, zeroed), bytes, AREA_PRIVATE};
    return OK;
}

enum status area_share(struct team *team, bool in_segment, size_t bytes, size_t zeroed,
                       size_t alignment, struct area *area)
{
    if (team->size == 1)
        return keep_private(bytes, zeroed, alignment, area);
    struct area made = {.bytes = round_up(bytes, getpagesize()), .kind = AREA_MAPPED};
    struct directions way = {.file = -1};
    if (team->rank == 0)
        make(&made, in_segment, alignment, &way);
    if (made.start)
        memset(made.start, 0, zeroed);
    enum status status = join(team, &way, alignment, &made);
    if (team->rank == 0 && way.file >= 0)
        close((int)way.file);
    if (status == OK)
        *area = made;
    else
        area_free(&made);
    return status;
}

void area_free(const struct area *area)
{
    if (area->kind == AREA_PRIVATE)
        free(area->start);
    else if (area->kind == AREA_ALLOCATED)
        shared_free(area->start);
    else if (area->start)
        munmap(area->start, area->bytes);
}
