#include "btl/shm/segment.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "boot/boot.h"
#include "btl/btl.h"
#include "topo/cpus.h"

/* A rank's rings share RING_BUDGET. Rings beyond MAX_RING were no faster. */
enum { RING_BUDGET = 4 * MiB, MIN_RING = 32 * KiB, MAX_RING = MiB, PAGE = 4 * KiB };

/* Offsets of shared blocks are not used again, so the file is far longer than any memory. */
#define FILE_BYTES (UINT64_C(1) << 56)

struct segment segment;

static size_t ring_stride, rings_offset, plots_offset, total_bytes;
static int doorbell = -1;

static void lay_out(size_t ranks)
{
    segment.ring_bytes = MAX_RING;
    while (segment.ring_bytes > MIN_RING && segment.ring_bytes * (ranks - 1) > RING_BUDGET)
        segment.ring_bytes /= 2;
    ring_stride =
        round_up(sizeof(struct joint_copy) + sizeof(struct ring) + segment.ring_bytes, PAGE);
    rings_offset = round_up(ranks * sizeof(struct mailbox), PAGE);
    plots_offset = rings_offset + ranks * ranks * ring_stride;
    total_bytes = plots_offset + ranks * SEGMENT_PLOT_BYTES;
}

enum status segment_announce(void)
{
    if (job.local_size > MAX_LOCAL_RANKS)
        return fail(ERR_OTHER, "%d ranks are on this host, but at most %d can share memory",
                    job.local_size, MAX_LOCAL_RANKS);
    lay_out(job.local_size);
    if (job.local_rank != 0)
        return OK;
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit); /* past it, ftruncate raises a signal that explains nothing */
    if (limit.rlim_cur < total_bytes)
        return fail(ERR_OTHER,
                    "shared memory is a sparse file of %zu MiB, which is past the limit on file "
                    "size. Raise `ulimit -f`, or pass `--btl ofi:tcp`.",
                    total_bytes / MiB);
    segment.file = memfd_create("plait", MFD_CLOEXEC);
    if (segment.file < 0 || ftruncate(segment.file, (off_t)MIN(limit.rlim_cur, FILE_BYTES)))
        return fail(ERR_OTHER, "cannot create shared memory: %m");
    return handover_announce();
}

static void divide_heap(void)
{
    struct stat file;
    uint64_t start = round_up(total_bytes, MiB);
    uint64_t end = fstat(segment.file, &file) ? start : MAX((uint64_t)file.st_size, start);
    uint64_t share = (end - start) / job.local_size & -(uint64_t)MiB;
    segment.heap = start + job.local_rank * share;
    segment.heap_end = segment.heap + share;
}

enum status segment_attach(void)
{
    TRY(job.local_rank == 0 ? handover_give(segment.file) : handover_take(&segment.file));
    void *start = mmap(NULL, total_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, segment.file, 0);
    if (start == MAP_FAILED)
        return fail(ERR_NO_MEM,
                    "cannot map %zu MiB of address space for shared memory: %m. Raise `ulimit -v`.",
                    total_bytes / MiB);
    divide_heap();
    madvise(start, total_bytes, MADV_DONTDUMP); /* a core dump would fill in the holes */
    segment.mailboxes = start;
    struct mailbox *mine = &segment.mailboxes[job.local_rank];
    cpus_permitted(&mine->cpus);
    atomic_store_explicit(&mine->present, true, memory_order_release);
    return socket_open(SOCK_DGRAM | SOCK_NONBLOCK, &doorbell, &mine->doorbell);
}

void segment_detach(void)
{
    munmap(segment.mailboxes, total_bytes);
    close(segment.file);
    close(doorbell);
    segment.mailboxes = NULL;
}

struct joint_copy *segment_joint_copy(int writer, int reader)
{
    size_t index = (size_t)reader * job.local_size + writer;
    return (struct joint_copy *)((char *)segment.mailboxes + rings_offset + index * ring_stride);
}

struct ring *segment_ring(int writer, int reader)
{
    return (struct ring *)(segment_joint_copy(writer, reader) + 1);
}

bool segment_is_crowded(void)
{
    static bool known, answer;
    if (known)
        return answer;
    cpu_set_t all;
    CPU_ZERO(&all);
    for (int rank = 0; rank < job.local_size; rank++) {
        struct mailbox *mailbox = &segment.mailboxes[rank];
        if (!atomic_load_explicit(&mailbox->present, memory_order_acquire))
            return false;
        CPU_OR(&all, &all, &mailbox->cpus);
    }
    known = true;
    answer = job.local_size > CPU_COUNT(&all) || job.local_size > cpus_quota();
    return answer;
}

char *segment_plot(int owner)
{
    return (char *)segment.mailboxes + plots_offset + (size_t)owner * SEGMENT_PLOT_BYTES;
}

void segment_prepare_sleep(struct pollfd *fd, int64_t *nanoseconds)
{
    char byte;
    /* A call has cleared the flag, so we can be missed again, however long we have waited. If
     * another old call is left, it only ends a sleep early. */
    if (recv(doorbell, &byte, 1, 0) > 0)
        *nanoseconds = MIN(*nanoseconds, BTL_SHORT_NAP);
    atomic_store(&segment.mailboxes[job.local_rank].sleeping, true);
    *fd = (struct pollfd){.fd = doorbell, .events = POLLIN};
}

void segment_ring_doorbell(int local_rank)
{
    struct mailbox *mailbox = &segment.mailboxes[local_rank];
    if (!atomic_exchange(&mailbox->sleeping, false))
        return;
    struct sockaddr_un address;
    socklen_t length = socket_address(&mailbox->doorbell, &address);
    if (sendto(doorbell, "", 1, MSG_NOSIGNAL, (struct sockaddr *)&address, length) < 0)
        atomic_store(&mailbox->sleeping, true); /* our socket is full: let the next sender try */
}
