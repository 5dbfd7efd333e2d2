/* The transport between the ranks of one host: a ring for each direction of each pair in use. What
 * lies on the path of a small message is here, so that it is compiled into its caller. */
#pragma once

#include "boot/boot.h"
#include "btl/btl.h"
#include "btl/shm/distance.h"
#include "btl/shm/segment.h"
#include "btl/shm/single_copy.h"

struct shm_link {
    struct link link;
    struct ring_writer writer;
    int local_rank;
    struct single_copy single_copy;
    struct cache_distance distance;
    uint64_t measured_at; /* the writer's position */
};

/* The shortest pieces worth cutting, for a near and a far reader. */
enum { NEAR_PIECE = 2 * KiB, FAR_PIECE = 8 * KiB };

bool shm_poll(void);
void shm_measure(struct shm_link *shm);

static inline void *shm_reserve(struct link *link, size_t bytes)
{
    struct shm_link *shm = CONTAINER_OF(link, struct shm_link, link);
    if (bytes >= NEAR_PIECE && shm->writer.position - shm->measured_at >= shm->writer.size / 4)
        shm_measure(shm);
    return ring_reserve(&shm->writer, bytes);
}

static inline __attribute__((always_inline)) void shm_commit(struct link *link, size_t bytes,
                                                             bool more UNUSED)
{
    struct shm_link *shm = CONTAINER_OF(link, struct shm_link, link);
    ring_commit(&shm->writer, bytes);
    atomic_signal_fence(memory_order_seq_cst); /* the compiler, at least, keeps the loads after */
    if (unlikely(!atomic_load_explicit(&shm->writer.ring->polled, memory_order_relaxed)))
        bell_ring(&segment.mailboxes[shm->local_rank].bell, job.local_rank);
    segment_wake(shm->local_rank);
}
