#include "btl/shm/segment.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "boot/boot.h"

/* A rank's rings share RING_BUDGET. Rings beyond MAX_RING were no faster. */
enum { RING_BUDGET = 4 * MiB, MIN_RING = 32 * KiB, MAX_RING = MiB, PAGE = 4 * KiB };

struct segment segment;

static size_t ring_stride, rings_offset, plots_offset, total_bytes;
static int memfd = -1, doorbell = -1;

static void lay_out(size_t ranks)
{
    segment.ring_bytes = MAX_RING;
    while (segment.ring_bytes > MIN_RING && segment.ring_bytes * (ranks - 1) > RING_BUDGET)
        segment.ring_bytes /= 2;
    ring_stride = round_up(sizeof(struct ring) + segment.ring_bytes, PAGE);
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
    struct rlimit limit; /* past it, ftruncate would raise a signal that explains nothing */
    if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < total_bytes)
        return fail(ERR_OTHER,
                    "shared memory is a sparse file of %zu MiB, which is past the limit on file "
                    "size. Raise `ulimit -f`, or pass `--btl ofi:tcp`.",
                    total_bytes / MiB);
    memfd = memfd_create("plait", MFD_CLOEXEC);
    if (memfd < 0 || ftruncate(memfd, (off_t)total_bytes))
        return fail(ERR_OTHER, "cannot create shared memory: %m");
    return handover_announce();
}

enum status segment_attach(void)
{
    TRY(job.local_rank == 0 ? handover_give(memfd) : handover_take(&memfd));
    void *start = mmap(NULL, total_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    if (start == MAP_FAILED)
        return fail(ERR_NO_MEM,
                    "cannot map %zu MiB of address space for shared memory: %m. Raise `ulimit -v`.",
                    total_bytes / MiB);
    close(memfd);
    madvise(start, total_bytes, MADV_DONTDUMP); /* a core dump would fill in the holes */
    segment.mailboxes = start;
    return socket_open(SOCK_DGRAM | SOCK_NONBLOCK, &doorbell,
                       &segment.mailboxes[job.local_rank].doorbell);
}

void segment_detach(void)
{
    munmap(segment.mailboxes, total_bytes);
    close(doorbell);
    segment.mailboxes = NULL;
}

struct ring *segment_ring(int writer, int reader)
{
    size_t index = (size_t)reader * job.local_size + writer;
    return (struct ring *)((char *)segment.mailboxes + rings_offset + index * ring_stride);
}

char *segment_plot(int owner)
{
    return (char *)segment.mailboxes + plots_offset + (size_t)owner * SEGMENT_PLOT_BYTES;
}

void segment_prepare_sleep(struct pollfd *fd)
{
    char byte;
    recv(doorbell, &byte, 1, 0); /* if an old call is left, it only ends a sleep early */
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
