#include "io/pointer.h"

#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "btl/shm/shared.h"
#include "comm/agree.h"
#include "io/accord.h"
#include "pml/pml.h"

/* Most programs never use the shared pointer, so the thread does not watch the network, which would
 * wake it for each of their messages. It looks now and then, and often after a question. */
enum { SHORTEST_NAP = 20 * MICROSECOND, LONGEST_NAP = 10 * MILLISECOND, IDLE_NAP = SECOND };

struct question {
    uint64_t context;
    int64_t bytes;
    int rank, tag;
};

static struct {
    struct list pointers;
    pthread_t thread;
    pthread_cond_t roused;
    bool running;
    int64_t nap;
} keeper = {LIST_INIT(keeper.pointers), .roused = PTHREAD_COND_INITIALIZER};

static void free_answer(struct request *send)
{
    free(send->owner);
    request_free(send);
}

static void answer(int peer UNUSED, const void *data, size_t bytes)
{
    struct question question = {0};
    memcpy(&question, data, MIN(bytes, sizeof question));
    keeper.nap = SHORTEST_NAP;
    LIST_FOR_EACH (link, &keeper.pointers) {
        struct shared_pointer *pointer = CONTAINER_OF(link, struct shared_pointer, link);
        if (pointer->team->context != question.context)
            continue;
        int64_t *before = memory_new(1, sizeof *before);
        *before = atomic_fetch_add(pointer->position, question.bytes);
        struct buffer buffer = buffer_of_bytes(before, sizeof *before);
        struct envelope to = {pointer->team, LANE_SETUP, question.rank, question.tag};
        struct request *send = pml_isend(&buffer, &to, SEND_STANDARD);
        if (send)
            request_then(send, free_answer, before);
        else
            free(before);
    }
}

static void *keep(void *unused)
{
    runtime_lock();
    while (keeper.running) {
        bool needed = !list_empty(&keeper.pointers);
        keeper.nap = MIN(keeper.nap + keeper.nap / 4 + SHORTEST_NAP, LONGEST_NAP);
        if (needed && progress_poll_links())
            progress_wake();
        lock_sleep(&keeper.roused, needed ? keeper.nap : IDLE_NAP);
    }
    runtime_unlock();
    return unused;
}

static enum status answer_for(struct shared_pointer *pointer)
{
    list_append(&keeper.pointers, &pointer->link);
    pthread_cond_signal(&keeper.roused);
    if (keeper.running)
        return OK;
    pml_on_notice(NOTICE_FILE, answer);
    lock_enable(false);
    TRY(thread_start(&keeper.thread, THREAD_PREFIX "files", keep));
    keeper.running = true;
    return OK;
}

void pointers_finalize(void)
{
    if (!keeper.running)
        return;
    keeper.running = false;
    pthread_cond_signal(&keeper.roused);
    runtime_unlock();
    pthread_join(keeper.thread, NULL);
    runtime_lock();
}

/* Leaves `mapped` empty on all ranks if rank 0 has no shared memory to spare. */
static enum status share(struct shared_pointer *pointer)
{
    struct team *team = pointer->team;
    struct block block = {0}; /* it begins with the cell */
    _Atomic int64_t *cell = team->rank == 0 ? shared_allocate(sizeof *cell, CACHE_LINE) : NULL;
    if (cell) {
        *cell = pointer->own;
        pointer->position = cell;
        block = shared_find((void *)cell, sizeof *cell).block;
    }
    enum status status = agree_broadcast(team, 0, &block, sizeof block);
    pointer->mapped = block.bytes;
    if (status != OK || team->rank == 0 || !block.bytes)
        return status;
    pointer->position = (_Atomic int64_t *)shared_map(block);
    return pointer->position ? OK : fail(ERR_NO_MEM, "cannot map the shared file pointer: %m");
}

enum status pointer_open(struct shared_pointer *pointer, struct team *team, bool on_one_host,
                         int64_t position)
{
    *pointer = (struct shared_pointer){.team = team, .own = position};
    list_init(&pointer->link);
    if (team->rank == 0)
        pointer->position = &pointer->own;
    if (team->size == 1)
        return OK;
    enum status status = on_one_host ? share(pointer) : OK;
    if (status == OK && team->rank == 0 && !pointer->mapped)
        status = answer_for(pointer);
    return accord(team, status);
}

void pointer_close(struct shared_pointer *pointer)
{
    list_remove(&pointer->link);
    if (!pointer->mapped || !pointer->position)
        return;
    if (pointer->team->rank == 0)
        shared_free((void *)pointer->position);
    else
        munmap((void *)pointer->position, pointer->mapped);
}

enum status pointer_advance(struct shared_pointer *pointer, int64_t bytes, int64_t *before)
{
    if (pointer->position) {
        *before = atomic_fetch_add(pointer->position, bytes);
        return OK;
    }
    struct team *team = pointer->team;
    int tag = (int)(pointer->questions++ & INT32_MAX);
    struct question question = {team->context, bytes, team->rank, tag};
    struct buffer buffer = buffer_of_bytes(before, sizeof *before);
    pml_notify(roster_peer(team->members, 0), NOTICE_FILE, &question, sizeof question);
    return pml_recv(&buffer, &(struct envelope){team, LANE_SETUP, 0, tag}, NULL);
}
