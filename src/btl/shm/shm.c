#include "btl/shm/shm.h"

#include "base/memory.h"
#include "btl/choice.h"
#include "btl/shm/remote.h"

enum {
    MAX_PIECE = 32 * KiB,
    EAGER_LIMIT = 64 * KiB,
    BURST = 64,         /* packets from one ring before the others have a turn */
    SWEEP_POLLS = 1024, /* between looks for rings that have gone quiet */
    ALWAYS_POLLED = 4,  /* so few rings are not worth resting */
};

/* A ring that we read. It is polled while it is in use. When it has been quiet from one sweep to
 * the next, its writer is told to ring the bell; after another it leaves the list. That leaves
 * ample time for a packet whose writer missed the news. Should even that not do, each sweep looks
 * at one resting ring, and a sleep at all of them. */
struct inlet {
    struct ring_reader reader;
    int local_rank, peer;
    uint64_t swept_at; /* the reader's position at the last sweep */
    bool listed;
};

static btl_deliver *deliver;
static struct shm_link **links; /* these two by local rank, made on first use */
static struct inlet **inlets;
static struct inlet **polled;
static int polled_count;
static struct bell *bell; /* NULL while the transport is not in use */

static void start_polling(int local_rank)
{
    struct inlet *inlet = inlets[local_rank];
    if (!inlet) {
        inlet = inlets[local_rank] = memory_new(1, sizeof *inlet);
        inlet->reader.ring = segment_ring(local_rank, job.local_rank);
        inlet->reader.size = segment.ring_bytes;
        inlet->local_rank = local_rank;
        inlet->peer = job.local_peers[local_rank];
    }
    if (!inlet->listed)
        polled[polled_count++] = inlet;
    inlet->listed = true;
    inlet->swept_at = UINT64_MAX;
    atomic_store_explicit(&inlet->reader.ring->polled, true, memory_order_relaxed);
}

static void check_resting(int local_rank)
{
    struct inlet *inlet = inlets[local_rank];
    if (inlet && !inlet->listed && ring_peek(&inlet->reader))
        start_polling(local_rank);
}

static COLD void sweep(void)
{
    static int next_check;
    for (int i = polled_count - 1; i >= 0 && polled_count > ALWAYS_POLLED; i--) {
        struct inlet *inlet = polled[i];
        if (inlet->swept_at != inlet->reader.position) {
            inlet->swept_at = inlet->reader.position;
        } else if (!atomic_exchange(&inlet->reader.ring->polled, false)) {
            inlet->listed = false;
            polled[i] = polled[--polled_count];
        }
    }
    next_check = (next_check + 1) % job.local_size;
    check_resting(next_check);
}

static void read_burst(struct inlet *inlet, struct cell *cell)
{
    for (int packets = 0; cell && packets < BURST; packets++) {
        size_t bytes = cell->bytes;
        ring_prefetch(&inlet->reader, bytes, packets > 0);
        bool enough = deliver(inlet->peer, cell->packet, bytes);
        if (ring_consume(&inlet->reader, bytes))
            segment_wake(inlet->local_rank);
        if (enough)
            return;
        cell = ring_peek(&inlet->reader);
    }
}

bool shm_poll(void)
{
    static unsigned polls;
    if (unlikely(!bell))
        return false;
    if (unlikely(bell_rang(bell)))
        bell_answer(bell, start_polling);
    if (unlikely(++polls % SWEEP_POLLS == 0))
        sweep();
    bool busy = false;
    for (int i = 0; i < polled_count; i++) {
        struct cell *cell = ring_peek(&polled[i]->reader);
        if (cell) {
            read_burst(polled[i], cell);
            busy = true;
        }
    }
    if (unlikely(!list_empty(&single_copies_open)))
        busy |= single_copies_poll();
    return busy;
}

void shm_measure(struct shm_link *shm)
{
    shm->measured_at = shm->writer.position;
    distance_measure(&shm->distance, &shm->writer.ring->freed);
    shm->link.far = shm->distance.far;
    shm->link.min_piece = shm->link.far ? FAR_PIECE : NEAR_PIECE;
}

static enum status shm_open_transport(btl_deliver *handler, bool *in_use)
{
    deliver = handler;
    *in_use = job.local_size > 1 && btl_allowed("shm");
    return *in_use ? segment_announce() : OK;
}

static enum status shm_start(void)
{
    TRY(segment_attach());
    remote_init();
    links = memory_new(job.local_size, sizeof *links);
    inlets = memory_new(job.local_size, sizeof *inlets);
    polled = memory_new(job.local_size, sizeof *polled);
    bell = &segment.mailboxes[job.local_rank].bell;
    return OK;
}

static void shm_close(void)
{
    for (int rank = 0; rank < job.local_size; rank++) {
        free(links[rank]);
        free(inlets[rank]);
    }
    free(links);
    free(inlets);
    free(polled);
    bell = NULL;
    polled_count = 0;
    list_init(&single_copies_open);
    remote_finalize();
    shared_finalize();
    segment_detach();
}

static enum status shm_connect(int peer, struct link **link)
{
    int local_rank = boot_local_rank(peer);
    if (local_rank < 0)
        return fail(ERR_OTHER, "it is on another host");
    struct shm_link *shm = links[local_rank] = memory_new(1, sizeof *shm);
    shm->link = (struct link){
        .btl = &btl_shm,
        .name = "shm",
        .peer = peer,
        .max_packet = MIN(ring_max_packet(segment.ring_bytes), MAX_PIECE + CACHE_LINE),
        .min_piece = NEAR_PIECE,
        .eager_limit = MIN(EAGER_LIMIT, segment.ring_bytes / 2),
    };
    shm->writer.ring = segment_ring(job.local_rank, local_rank);
    shm->writer.size = segment.ring_bytes;
    shm->writer.greedy = distance_favours_greed();
    shm->local_rank = local_rank;
    single_copy_init(&shm->single_copy, local_rank);
    *link = &shm->link;
    return OK;
}

static bool shm_expose(struct link *link, const void *address, size_t bytes,
                       const struct passage *passage UNUSED, struct region *region, void **pin)
{
    struct shm_link *shm = CONTAINER_OF(link, struct shm_link, link);
    single_copy_expose(&shm->single_copy, address, bytes, region);
    *pin = &shm->single_copy;
    return true;
}

static bool shm_get(struct link *link, struct transfer *transfer)
{
    return single_copy_get(&CONTAINER_OF(link, struct shm_link, link)->single_copy, transfer);
}

static void shm_forget(struct link *link)
{
    single_copy_forget(&CONTAINER_OF(link, struct shm_link, link)->single_copy);
}

static bool shm_drained(void)
{
    return list_empty(&single_copies_open);
}

static int shm_prepare_sleep(struct pollfd *fds, int64_t *nanoseconds)
{
    segment_prepare_sleep(&fds[0], nanoseconds);
    for (int rank = 0; rank < job.local_size; rank++)
        check_resting(rank);
    return 1;
}

const struct btl btl_shm = {
    .name = "shm",
    .open = shm_open_transport,
    .start = shm_start,
    .close = shm_close,
    .connect = shm_connect,
    .reserve = shm_reserve,
    .commit = shm_commit,
    .expose = shm_expose,
    .conceal = single_copy_conceal,
    .get = shm_get,
    .forget = shm_forget,
    .poll = shm_poll,
    .drained = shm_drained,
    .prepare_sleep = shm_prepare_sleep,
};
