/* Writes to one of mpirun's standard streams, on a thread of its own. A pager, a terminal after
 * Ctrl-S or a busy file server can hold a write for minutes, and the loop must go on meanwhile. */
#pragma once

#include <event2/buffer.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "launcher/loop.h"

struct writer {
    int fd;
    void (*on_written)(struct writer *writer); /* called from the loop */
    struct evbuffer *queue;                    /* the owner appends, then calls writer_push */
    int error;                                 /* once set, everything is discarded */

    /* The thread owns `batch` from the posting of `work` until it releases `outcome`, an errno. */
    struct evbuffer *batch;
    size_t batch_bytes; /* 0 while the thread rests */
    sem_t work;
    atomic_int outcome;
    int bell;
    struct watch rung;
};

void writer_init(struct writer *writer, int fd, void (*on_written)(struct writer *writer));
void writer_push(struct writer *writer);

/* The bytes not yet written. */
size_t writer_backlog(const struct writer *writer);
