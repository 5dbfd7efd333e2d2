#include "btl/shm/remote.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "btl/shm/segment.h"

enum { MAPPINGS = 256 };
enum verdict { VERDICT_UNTRIED, VERDICT_WORKS, VERDICT_DENIED };

static uint64_t token;
static uint8_t *verdicts; /* by local rank */

/* The blocks last mapped. One that its owner has freed takes no memory. */
static struct mapping {
    struct block block;
    char *start;
} mappings[MAPPINGS];
static size_t mappings_made;

void remote_init(void)
{
    struct mailbox *mine = &segment.mailboxes[job.local_rank];
    token = (uint64_t)clock_now() * MAX_LOCAL_RANKS + job.local_rank;
    mine->pid = getpid();
    mine->token = token;
    mine->token_address = (uintptr_t)&token;
    verdicts = memory_new(job.local_size, sizeof *verdicts);
    if (params.single_copy != WHEN_NEVER) /* under Yama: admit the launcher's children */
        prctl(PR_SET_PTRACER, getppid(), 0, 0, 0);
}

void remote_finalize(void)
{
    for (size_t i = 0; i < MIN(mappings_made, MAPPINGS); i++)
        munmap(mappings[i].start, mappings[i].block.bytes);
    mappings_made = 0;
    free(verdicts);
}

static char *mapping_of(struct block block)
{
    for (size_t i = 0; i < MIN(mappings_made, MAPPINGS); i++)
        if (mappings[i].block.offset == block.offset)
            return mappings[i].start;
    char *start = shared_map(block);
    if (!start)
        return NULL;
    struct mapping *oldest = &mappings[mappings_made % MAPPINGS];
    if (mappings_made++ >= MAPPINGS)
        munmap(oldest->start, oldest->block.bytes);
    *oldest = (struct mapping){block, start};
    return start;
}

static void copy_shared(const struct place *theirs, enum direction direction, char *ours,
                        size_t offset, size_t bytes)
{
    size_t within = theirs->within + offset;
    char *start = mapping_of(theirs->block);
    if (start) {
        bool reads = direction == REMOTE_READ;
        copy_bytes(reads ? ours : start + within, reads ? start + within : ours, bytes);
        return;
    }
    off_t at = (off_t)(theirs->block.offset + within); /* we are out of address space */
    ssize_t moved = direction == REMOTE_READ ? pread(segment.file, ours, bytes, at)
                                             : pwrite(segment.file, ours, bytes, at);
    if (moved != (ssize_t)bytes)
        die("cannot copy a message in memory from MPI_Alloc_mem: %m");
}

static bool copy_private(int local_rank, uint64_t theirs, enum direction direction, void *ours,
                         size_t bytes)
{
    pid_t pid = segment.mailboxes[local_rank].pid;
    struct iovec local = {ours, bytes}, remote = {(void *)theirs, bytes};
    ssize_t moved = direction == REMOTE_READ ? process_vm_readv(pid, &local, 1, &remote, 1, 0)
                                             : process_vm_writev(pid, &local, 1, &remote, 1, 0);
    return moved == (ssize_t)bytes;
}

static void deny(int local_rank, const char *cause)
{
    verdicts[local_rank] = VERDICT_DENIED;
    log_info("large messages from rank %d are copied twice, as its memory cannot be read: %s",
             job.local_peers[local_rank], cause);
}

/* The token shows that the pid means the same process to us: pid namespaces may differ. */
static void try_peer(int local_rank)
{
    const struct mailbox *peer = &segment.mailboxes[local_rank];
    uint64_t seen = 0;
    if (!copy_private(local_rank, peer->token_address, REMOTE_READ, &seen, sizeof seen))
        deny(local_rank, strerror(errno));
    else if (seen != peer->token)
        deny(local_rank, "it is in another pid namespace");
    else
        verdicts[local_rank] = VERDICT_WORKS;
}

bool remote_reaches(int local_rank, const struct place *theirs)
{
    if (theirs->block.bytes)
        return true;
    if (verdicts[local_rank] == VERDICT_UNTRIED && params.single_copy != WHEN_NEVER)
        try_peer(local_rank);
    return verdicts[local_rank] == VERDICT_WORKS;
}

bool remote_copy(int local_rank, const struct place *theirs, enum direction direction, char *ours,
                 size_t offset, size_t bytes)
{
    if (theirs->block.bytes) {
        copy_shared(theirs, direction, ours + offset, offset, bytes);
        return true;
    }
    if (copy_private(local_rank, theirs->address + offset, direction, ours + offset, bytes))
        return true;
    deny(local_rank, "the kernel refused a buffer");
    return false;
}
