/* The memory that the ranks of one host share: one sparse memfd, so only what is used takes space,
 * and nothing is left when the last rank is gone. Ranks are named here by their local rank.
 *
 * It holds a mailbox for each rank, a joint copy and a ring for each ordered pair, and for each
 * rank a plot that upper layers lay out. The rest of the file is for shared.h. */
#pragma once

#include <poll.h>
#include <sched.h>

#include "btl/shm/bell.h"
#include "btl/shm/handover.h"
#include "btl/shm/ring.h"
#include "btl/shm/shared.h"

enum { SEGMENT_PLOT_BYTES = 64 * MiB };

struct mailbox {
    /* The owner sets it, after `doorbell`; whoever clears it sends a datagram there. */
    _Alignas(APART) _Atomic bool sleeping;
    struct socket_name doorbell;

    /* The owner writes these once, before it sends anything. */
    pid_t pid;
    uint64_t token, token_address; /* the token lies at that address in the owner's own memory */

    /* The owner writes `cpus` once, and then releases `present`. */
    _Atomic bool present;
    cpu_set_t cpus;

    /* The owner writes them in a job that is profiled: see profile/delays.c. */
    _Alignas(APART) uint64_t notes[64];

    /* Rung by the writers of rings that the owner does not poll. */
    _Alignas(APART) struct bell bell;
};

/* A message that a pair copies together (single_copy.h). The receiver fills it in and then releases
 * `unclaimed`. Whoever claims a chunk may read it, for it stays until all chunks are accounted. */
struct joint_copy {
    _Alignas(APART) _Atomic uint64_t unclaimed; /* chunks from the low half up to the high half */
    _Atomic uint32_t helped;                    /* chunks that the sender has finished */
    _Atomic bool declined;                      /* the sender cannot write there */
    struct place from, to;
    uint64_t bytes;
};

extern INTERNAL struct segment {
    struct mailbox *mailboxes; /* NULL while there is no segment */
    size_t ring_bytes;
    int file;
    uint64_t heap, heap_end; /* what is left of this rank's part of the file */
} segment;

/* Before and after the ranks exchange addresses. */
enum status segment_announce(void);
enum status segment_attach(void);
void segment_detach(void);

struct ring *segment_ring(int writer, int reader);
struct joint_copy *segment_joint_copy(int writer, int reader);

/* Whether the ranks of this host outnumber the CPUs that they may use. False until all are here. */
bool segment_is_crowded(void);

/* All zeroes at first. */
char *segment_plot(int owner);

/* Asks the other ranks to wake us, and says how: `fd` becomes readable. May shorten the sleep. */
void segment_prepare_sleep(struct pollfd *fd, int64_t *nanoseconds);

void segment_ring_doorbell(int local_rank);

/* Call after storing something that the rank may be waiting for.
 *
 * No fence comes between that store and this load, since one would halve the message rate. So a
 * rank that falls asleep in the few nanoseconds while the store is on its way can be missed. For
 * that reason a sleep is short if the flag is newly set. test/pml/sleep.pml checks all this. */
static inline void segment_wake(int local_rank)
{
    if (unlikely(
            atomic_load_explicit(&segment.mailboxes[local_rank].sleeping, memory_order_relaxed)))
        segment_ring_doorbell(local_rank);
}
