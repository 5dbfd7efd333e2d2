#include "btl/shm/single_copy.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "boot/boot.h"
#include "btl/shm/segment.h"
#include "topo/cpus.h"

/* In the order of PLAIT_SINGLE_COPY's choices. */
enum { USE_AUTO, USE_NEVER, USE_ALWAYS };

static uint64_t token;

void single_copy_init(void)
{
    struct mailbox *mine = &segment.mailboxes[job.local_rank];
    token = (uint64_t)clock_now() * MAX_LOCAL_RANKS + job.local_rank;
    mine->pid = getpid();
    mine->token = token;
    mine->token_address = (uintptr_t)&token;
    cpus_permitted(&mine->cpus);
    atomic_store_explicit(&mine->present, true, memory_order_release);
    if (params.single_copy != USE_NEVER) /* under Yama: admit the launcher's other children */
        prctl(PR_SET_PTRACER, getppid(), 0, 0, 0);
}

static bool ranks_outnumber_cpus(void)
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

bool single_copy_wanted(void)
{
    return params.single_copy == USE_AUTO ? ranks_outnumber_cpus()
                                          : params.single_copy == USE_ALWAYS;
}

/* The kernel moves at most 2 GiB in a call. */
static bool read_process(pid_t pid, char *to, uint64_t from, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        struct iovec local = {to + done, bytes - done};
        struct iovec remote = {(void *)(from + done), bytes - done};
        ssize_t moved = process_vm_readv(pid, &local, 1, &remote, 1, 0);
        if (moved <= 0)
            return false;
        done += moved;
    }
    return true;
}

/* The token shows that the pid means the same process to us: pid namespaces may differ. */
static enum verdict try_peer(int local_rank)
{
    const struct mailbox *peer = &segment.mailboxes[local_rank];
    uint64_t seen = 0;
    bool read = read_process(peer->pid, (char *)&seen, peer->token_address, sizeof seen);
    if (read && seen == peer->token)
        return VERDICT_WORKS;
    const char *cause = read ? "it is in another pid namespace" : strerror(errno);
    log_info("large messages from rank %d are copied twice, as its memory cannot be read: %s",
             job.local_peers[local_rank], cause);
    return VERDICT_DENIED;
}

bool single_copy_get(int local_rank, enum verdict *verdict, const struct transfer *transfer)
{
    if (params.single_copy == USE_NEVER)
        return false;
    if (*verdict == VERDICT_UNTRIED)
        *verdict = try_peer(local_rank);
    return *verdict == VERDICT_WORKS &&
           read_process(segment.mailboxes[local_rank].pid, transfer->to, transfer->from.address,
                        transfer->bytes);
}
