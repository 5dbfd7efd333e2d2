#include "pml/buffered.h"

#include "base/memory.h"
#include "pml/failure.h"
#include "pml/waits.h"

/* How often a send that finds no room polls for news of earlier messages before it gives up. */
enum { POLLS_FOR_ROOM = 256 };

struct send_pool {
    void *address;
    size_t capacity, used;
    struct list entries; /* oldest first; never starts with a flush */
    bool abandoned;      /* to be freed with its last entry */
};

struct entry {
    struct list link;
    struct request *flush; /* NULL for a message */
};

struct copy {
    struct entry entry;
    struct send_pool *pool;
    struct request *send;
    size_t bytes;
    char data[];
};

struct flush {
    struct request request;
    struct entry entry;
    const struct send_pool *pool;
};

struct send_pool *process_send_pool;

static struct send_pool *const **shared_slots;
static int shared_count;

void send_pools_share(struct send_pool *const *slot)
{
    shared_slots = memory_resize(shared_slots, shared_count + 1, sizeof *shared_slots);
    shared_slots[shared_count++] = slot;
}

void send_pools_unshare(struct send_pool *const *slot)
{
    for (int i = 0; i < shared_count; i++)
        if (shared_slots[i] == slot)
            shared_slots[i] = shared_slots[--shared_count];
}

static struct send_pool *roomiest_shared_pool(void)
{
    struct send_pool *best = process_send_pool;
    for (int i = 0; i < shared_count; i++) {
        struct send_pool *pool = *shared_slots[i];
        if (pool && (!best || pool->capacity - pool->used > best->capacity - best->used))
            best = pool;
    }
    return best;
}

enum status send_pool_attach(struct send_pool **slot, void *address, size_t capacity)
{
    if (*slot)
        return fail(ERR_BUFFER, "a buffer is already attached; detach it first");
    *slot = memory_new(1, sizeof **slot);
    (*slot)->address = address;
    (*slot)->capacity = capacity;
    list_init(&(*slot)->entries);
    return OK;
}

enum status send_pool_detach(struct send_pool **slot, void **address, size_t *capacity)
{
    struct send_pool *pool = *slot;
    if (!pool)
        return fail(ERR_BUFFER, "no buffer is attached");
    *slot = NULL;
    *address = pool->address;
    *capacity = pool->capacity;
    struct request *flush = send_pool_flush(pool, NULL);
    send_pool_free(pool);
    return request_finish(flush);
}

void send_pool_free(struct send_pool *pool)
{
    if (pool && !list_empty(&pool->entries))
        pool->abandoned = true;
    else
        free(pool);
}

static void flush_destroy(struct request *request)
{
    free(CONTAINER_OF(request, struct flush, request));
}

static enum status flush_cancel(struct request *request)
{
    (void)request; /* a cancellation is allowed to have no effect */
    return OK;
}

static void flush_describe(const struct request *request, struct wait *wait)
{
    const struct send_pool *pool = CONTAINER_OF(request, struct flush, request)->pool;
    wait_for_request(wait, CONTAINER_OF(pool->entries.next, struct copy, entry.link)->send);
}

struct request *send_pool_flush(struct send_pool *pool, struct team *team)
{
    static const struct request_kind kind = {
        .destroy = flush_destroy, .cancel = flush_cancel, .describe = flush_describe};
    if (!pool || list_empty(&pool->entries))
        return NULL;
    struct flush *flush = memory_new(1, sizeof *flush);
    request_init(&flush->request, &kind, team);
    flush->pool = pool;
    flush->entry.flush = &flush->request;
    list_append(&pool->entries, &flush->entry.link);
    return &flush->request;
}

static void complete_leading_flushes(struct send_pool *pool)
{
    LIST_FOR_EACH (link, &pool->entries) {
        struct request *flush = CONTAINER_OF(link, struct entry, link)->flush;
        if (!flush)
            return;
        list_remove(link);
        request_complete(flush);
    }
}

/* The request is freed last: it may hold the last reference to the communicator of the pool. */
static void copy_sent(struct request *send)
{
    struct copy *copy = send->owner;
    struct send_pool *pool = copy->pool;
    pool->used -= copy->bytes;
    list_remove(&copy->entry.link);
    free(copy);
    complete_leading_flushes(pool);
    if (pool->abandoned && list_empty(&pool->entries))
        free(pool);
    request_free(send);
}

/* Another thread may detach the pool during a poll, so each turn looks it up anew. */
static enum status find_room(struct send_pool *const *slot, size_t bytes, struct send_pool **found)
{
    for (int polls = 0;; polls++) {
        struct send_pool *pool = *slot ? *slot : roomiest_shared_pool();
        if (!pool)
            return fail(ERR_BUFFER, "no buffer is attached; call MPI_Buffer_attach first");
        if (bytes <= pool->capacity - pool->used) {
            *found = pool;
            return OK;
        }
        if (bytes > pool->capacity || polls == POLLS_FOR_ROOM)
            return fail(ERR_BUFFER,
                        "a message of %zu bytes does not fit the attached buffer of %zu, of which "
                        "earlier messages hold %zu; attach a larger one, or MPI_BUFFER_AUTOMATIC",
                        bytes, pool->capacity, pool->used);
        progress_test();
    }
}

enum status buffered_send(struct send_pool *const *slot, const struct buffer *buffer,
                          const struct envelope *to)
{
    size_t bytes = buffer_bytes(buffer);
    struct send_pool *pool;
    TRY(find_room(slot, bytes, &pool));
    TRY(envelope_check(to));
    struct copy *copy = memory_try(1, sizeof *copy + bytes, "the copy of a buffered message");
    if (!copy)
        return ERR_NO_MEM;
    *copy = (struct copy){.pool = pool, .bytes = bytes};
    buffer_read(buffer, 0, copy->data, bytes);

    struct buffer packed = buffer_of_bytes(copy->data, bytes);
    struct request *send = pml_isend(&packed, to, SEND_STANDARD);
    if (!send) {
        free(copy);
        return OK;
    }
    copy->send = send;
    pool->used += bytes;
    list_append(&pool->entries, &copy->entry.link);
    request_then(send, copy_sent, copy);
    return OK;
}
