#include "btl/shm/single_copy.h"

#include "base/param.h"
#include "boot/boot.h"
#include "btl/shm/remote.h"

enum {
    CHUNKS = 4, /* at least, so that both ranks finish at about the same time */
    MIN_CHUNK = 32 * KiB,
    MAX_CHUNK = 256 * KiB,
    CHUNKS_PER_POLL = 16,
};

#define BACK_ONE (UINT64_C(1) << 32)

_Static_assert(sizeof(struct place) <= sizeof(struct region), "a region carries a place");

struct list single_copies_open = LIST_INIT(single_copies_open);

void single_copy_init(struct single_copy *copy, int local_rank)
{
    *copy = (struct single_copy){LIST_INIT(copy->link), local_rank, LIST_INIT(copy->transfers), 0};
}

static void enlist(struct single_copy *copy)
{
    if (list_empty(&copy->link))
        list_append(&single_copies_open, &copy->link);
}

static size_t chunk_bytes(size_t total)
{
    return MIN(MAX(round_up(total / CHUNKS, 4 * KiB), MIN_CHUNK), MAX_CHUNK);
}

static uint32_t chunks_in(size_t total)
{
    return (total + chunk_bytes(total) - 1) / chunk_bytes(total);
}

static uint32_t front_of(uint64_t unclaimed)
{
    return (uint32_t)unclaimed;
}

static uint32_t back_of(uint64_t unclaimed)
{
    return unclaimed / BACK_ONE;
}

static bool claim(struct joint_copy *joint, enum direction direction, uint32_t *chunk)
{
    uint64_t seen = atomic_load_explicit(&joint->unclaimed, memory_order_relaxed);
    while (front_of(seen) < back_of(seen)) {
        bool front = direction == REMOTE_READ;
        if (atomic_compare_exchange_weak(&joint->unclaimed, &seen,
                                         front ? seen + 1 : seen - BACK_ONE)) {
            *chunk = front ? front_of(seen) : back_of(seen) - 1;
            return true;
        }
    }
    return false;
}

static bool copy_chunk(int local_rank, const struct joint_copy *joint, enum direction direction,
                       uint32_t chunk)
{
    bool reads = direction == REMOTE_READ;
    const struct place *theirs = reads ? &joint->from : &joint->to;
    size_t length = chunk_bytes(joint->bytes), offset = chunk * length;
    return remote_reaches(local_rank, theirs) &&
           remote_copy(local_rank, theirs, direction,
                       (char *)(reads ? joint->to.address : joint->from.address), offset,
                       MIN(length, joint->bytes - offset));
}

/* The sender */

void single_copy_expose(struct single_copy *copy, const void *address, size_t bytes,
                        struct region *region)
{
    struct place place = shared_find(address, bytes);
    memcpy(region, &place, sizeof place);
    copy->exposures++;
    enlist(copy);
}

void single_copy_conceal(void *pin)
{
    ((struct single_copy *)pin)->exposures--;
}

static bool help(int local_rank)
{
    struct joint_copy *joint = segment_joint_copy(job.local_rank, local_rank);
    int copied = 0;
    for (uint32_t chunk; copied < CHUNKS_PER_POLL; copied++) {
        if (atomic_load_explicit(&joint->declined, memory_order_relaxed) ||
            !claim(joint, REMOTE_WRITE, &chunk))
            break;
        if (copy_chunk(local_rank, joint, REMOTE_WRITE, chunk)) {
            atomic_fetch_add(&joint->helped, 1);
        } else {
            atomic_store(&joint->declined, true);
            atomic_fetch_add(&joint->unclaimed, BACK_ONE);
        }
        segment_wake(local_rank);
    }
    return copied > 0;
}

/* The receiver */

static struct transfer *first_transfer(const struct single_copy *copy)
{
    return CONTAINER_OF(copy->transfers.next, struct transfer, link);
}

static void post_joint_copy(struct single_copy *copy)
{
    const struct transfer *transfer = first_transfer(copy);
    struct joint_copy *joint = segment_joint_copy(copy->local_rank, job.local_rank);
    memcpy(&joint->from, &transfer->from, sizeof joint->from);
    joint->to = shared_find(transfer->to, transfer->bytes);
    joint->bytes = transfer->bytes;
    atomic_store_explicit(&joint->helped, 0, memory_order_relaxed);
    atomic_store_explicit(&joint->declined, false, memory_order_relaxed);
    atomic_store(&joint->unclaimed, chunks_in(transfer->bytes) * BACK_ONE);
    segment_wake(copy->local_rank);
}

/* The kernel copies at under half our speed, so two free cores do better with the ring. */
static bool kernel_is_worth_it(void)
{
    return params.single_copy == WHEN_ALWAYS || segment_is_crowded();
}

bool single_copy_get(struct single_copy *copy, struct transfer *transfer)
{
    struct place from;
    memcpy(&from, &transfer->from, sizeof from);
    if (!from.block.bytes && !shared_find(transfer->to, transfer->bytes).block.bytes &&
        !(kernel_is_worth_it() && remote_reaches(copy->local_rank, &from)))
        return false;
    list_append(&copy->transfers, &transfer->link);
    if (first_transfer(copy) == transfer)
        post_joint_copy(copy);
    enlist(copy);
    return true;
}

/* Into shared memory the sender can copy it all, so we need not reach its buffer. */
static bool fetch(struct single_copy *copy)
{
    struct transfer *transfer = first_transfer(copy);
    struct joint_copy *joint = segment_joint_copy(copy->local_rank, job.local_rank);
    bool ours = !joint->to.block.bytes || remote_reaches(copy->local_rank, &joint->from);
    int copied = 0;
    for (uint32_t chunk; ours && copied < CHUNKS_PER_POLL && claim(joint, REMOTE_READ, &chunk);
         copied++)
        transfer->failed |= !copy_chunk(copy->local_rank, joint, REMOTE_READ, chunk);
    uint32_t taken = front_of(atomic_load_explicit(&joint->unclaimed, memory_order_relaxed));
    if (taken + atomic_load_explicit(&joint->helped, memory_order_acquire) <
        chunks_in(transfer->bytes))
        return copied > 0;
    list_remove(&transfer->link);
    if (!list_empty(&copy->transfers))
        post_joint_copy(copy);
    transfer->done(transfer);
    return true;
}

void single_copy_forget(struct single_copy *copy)
{
    atomic_store(&segment_joint_copy(copy->local_rank, job.local_rank)->unclaimed, 0);
    while (!list_empty(&copy->transfers)) {
        struct transfer *transfer = CONTAINER_OF(list_pop(&copy->transfers), struct transfer, link);
        transfer->failed = true;
        transfer->done(transfer);
    }
}

bool single_copies_poll(void)
{
    bool busy = false;
    LIST_FOR_EACH (link, &single_copies_open) {
        struct single_copy *copy = CONTAINER_OF(link, struct single_copy, link);
        bool fetched = !list_empty(&copy->transfers) && fetch(copy);
        busy |= fetched || (copy->exposures && help(copy->local_rank));
        if (!copy->exposures && list_empty(&copy->transfers))
            list_remove(link);
    }
    return busy;
}
