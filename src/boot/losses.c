#include "boot/losses.h"

#include <pthread.h>

#include "base/list.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "boot/client.h"

struct loss {
    struct list link;
    int peer;
    bool parted;
    char *cause; /* NULL: mpirun has printed it */
};

atomic_bool losses_are_waiting;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list waiting = LIST_INIT(waiting);
static int announced;
static void (*on_news)(void);

static void add(int peer, char *cause, bool parted)
{
    struct loss *loss = memory_new(1, sizeof *loss);
    loss->peer = peer;
    loss->cause = cause;
    loss->parted = parted;
    list_append(&waiting, &loss->link);
    atomic_store(&losses_are_waiting, true);
    if (on_news)
        on_news();
}

static void add_stranger(int peer, const char *cause, bool parted)
{
    pthread_mutex_lock(&lock);
    add(peer, text_clone(cause), parted);
    pthread_mutex_unlock(&lock);
}

void losses_report(int peer, const char *cause)
{
    if (boot_is_stranger(peer) || (strangers_are_welcome() && !job.is_running))
        add_stranger(peer, cause, false);
    else if (!job.survives || !client_accuse(peer, cause))
        die("%s", cause);
}

void losses_report_parting(int peer, const char *cause)
{
    add_stranger(peer, cause, true);
}

void losses_announced(const int *ranks, int count)
{
    pthread_mutex_lock(&lock);
    for (; announced < count; announced++)
        add(ranks[announced], NULL, false);
    pthread_mutex_unlock(&lock);
}

void losses_on_news(void (*wake)(void))
{
    pthread_mutex_lock(&lock);
    on_news = wake;
    pthread_mutex_unlock(&lock);
}

bool losses_take(int *peer, char **cause, bool *parted)
{
    pthread_mutex_lock(&lock);
    struct list *first = list_empty(&waiting) ? NULL : list_pop(&waiting);
    atomic_store(&losses_are_waiting, !list_empty(&waiting));
    pthread_mutex_unlock(&lock);
    if (!first)
        return false;
    struct loss *loss = CONTAINER_OF(first, struct loss, link);
    *peer = loss->peer;
    *parted = loss->parted;
    *cause = loss->cause ? loss->cause
                         : text_format("rank %d (%s) has failed", *peer, boot_host_name(*peer));
    free(loss);
    return true;
}
