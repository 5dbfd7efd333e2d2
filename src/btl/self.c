/* The transport from a process to itself: a queue of packets. */
#include "base/list.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "btl/btl.h"

#include <string.h>

enum { PIECE = 64 * KiB, QUEUE_LIMIT = 4 * PIECE };

struct queued {
    struct list link;
    size_t bytes;
    char packet[];
};

static struct list queue = LIST_INIT(queue);
static size_t queued_bytes;
static btl_deliver *deliver;

static enum status self_open(btl_deliver *handler, bool *in_use)
{
    deliver = handler;
    *in_use = true;
    return OK;
}

static void self_close(void)
{
    LIST_FOR_EACH (link, &queue)
        free(CONTAINER_OF(link, struct queued, link));
    list_init(&queue);
    queued_bytes = 0;
}

static enum status self_connect(int peer, struct link **link)
{
    static struct link self = {
        .btl = &btl_self, .name = "self", .max_packet = PIECE, .eager_limit = PIECE};
    if (peer != job.rank)
        return fail(ERR_OTHER, "it is another process");
    self.peer = peer;
    *link = &self;
    return OK;
}

static void *self_reserve(struct link *link UNUSED, size_t bytes)
{
    if (queued_bytes >= QUEUE_LIMIT)
        return NULL;
    struct queued *queued = memory_resize(NULL, 1, sizeof *queued + bytes);
    queued->bytes = bytes;
    list_append(&queue, &queued->link);
    return queued->packet;
}

static void self_commit(struct link *link UNUSED, size_t bytes, bool more UNUSED)
{
    queued_bytes += bytes;
}

static bool self_expose(struct link *link UNUSED, const void *address, size_t bytes UNUSED,
                        const struct passage *passage UNUSED, struct region *region,
                        void **pin UNUSED)
{
    region->address = (uintptr_t)address;
    return true;
}

static bool self_get(struct link *link UNUSED, struct transfer *transfer)
{
    memmove(transfer->to, (const void *)transfer->from.address, transfer->bytes);
    transfer->done(transfer);
    return true;
}

static bool self_poll(void)
{
    if (list_empty(&queue))
        return false;
    do {
        struct queued *first = CONTAINER_OF(list_pop(&queue), struct queued, link);
        queued_bytes -= first->bytes;
        deliver(job.rank, first->packet, first->bytes);
        free(first);
    } while (!list_empty(&queue));
    return true;
}

static int self_prepare_sleep(struct pollfd *fds UNUSED, int64_t *nanoseconds)
{
    if (!list_empty(&queue))
        *nanoseconds = 0;
    return 0;
}

const struct btl btl_self = {
    .name = "self",
    .open = self_open,
    .close = self_close,
    .connect = self_connect,
    .reserve = self_reserve,
    .commit = self_commit,
    .expose = self_expose,
    .get = self_get,
    .poll = self_poll,
    .prepare_sleep = self_prepare_sleep,
};
