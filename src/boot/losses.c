#include "boot/losses.h"

#include <pthread.h>

#include "base/list.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "boot/client.h"

struct loss {
    struct list link;
    int peer;
    char *cause; /* NULL: mpirun has printed it */
};

atomic_bool losses_are_waiting;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list waiting = LIST_INIT(waiting);
static int announced;
static void (*on_news)(void);

static void add(int peer, char *cause)
{
    struct loss *loss = memory_new(1, sizeof *loss);
    loss->peer = peer;
    loss->cause = cause;
    list_append(&waiting, &loss->link);
    atomic_store(&losses_are_waiting, true);
    if (on_news)
        on_news();
}

void losses_report(int peer, const char *cause)
{
    if (peer < job.size) {
        if (!job.survives || !client_accuse(peer, cause))
            die("%s", cause);
        return;
    }
    pthread_mutex_lock(&lock);
    add(peer, text_clone(cause));
    pthread_mutex_unlock(&lock);
}

void losses_announced(const int *ranks, int count)
{
    pthread_mutex_lock(&lock);
    for (; announced < count; announced++)
        add(ranks[announced], NULL);
    pthread_mutex_unlock(&lock);
}

void losses_on_news(void (*wake)(void))
{
    pthread_mutex_lock(&lock);
    on_news = wake;
    pthread_mutex_unlock(&lock);
}

bool losses_take(int *peer, char **cause)
{
    pthread_mutex_lock(&lock);
    struct list *first = list_empty(&waiting) ? NULL : list_pop(&waiting);
    atomic_store(&losses_are_waiting, !list_empty(&waiting));
    pthread_mutex_unlock(&lock);
    if (!first)
        return false;
    struct loss *loss = CONTAINER_OF(first, struct loss, link);
    *peer = loss->peer;
    *cause = loss->cause ? loss->cause
                         : text_format("rank %d (%s) has failed", *peer, boot_host_name(*peer));
    free(loss);
    return true;
}
