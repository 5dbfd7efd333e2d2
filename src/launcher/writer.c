#include "launcher/writer.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/status.h"

static int write_batch(struct writer *writer)
{
    while (evbuffer_get_length(writer->batch)) {
        if (evbuffer_write(writer->batch, writer->fd) >= 0 || errno == EINTR)
            continue;
        if (errno != EAGAIN) /* another user of the stream may have made it nonblocking */
            return errno;
        poll(&(struct pollfd){.fd = writer->fd, .events = POLLOUT}, 1, -1);
    }
    return 0;
}

static void *write_batches(void *context)
{
    struct writer *writer = context;
    for (;;) {
        if (sem_wait(&writer->work) != 0)
            continue;
        atomic_store_explicit(&writer->outcome, write_batch(writer), memory_order_release);
        eventfd_write(writer->bell, 1);
    }
    return NULL;
}

static void batch_written(void *context)
{
    struct writer *writer = context;
    eventfd_t rings;
    eventfd_read(writer->bell, &rings);
    writer->error = atomic_load_explicit(&writer->outcome, memory_order_acquire);
    writer->batch_bytes = 0;
    writer_push(writer);
    writer->on_written(writer);
}

static void start_thread(struct writer *writer)
{
    writer->batch = evbuffer_new();
    writer->bell = eventfd(0, EFD_CLOEXEC);
    sem_init(&writer->work, 0, 0);
    pthread_t thread;
    int error = writer->bell < 0 ? errno : pthread_create(&thread, NULL, write_batches, writer);
    if (error)
        die("cannot start a thread for the job's output: %s", strerror(error));
    watch_file(&writer->rung, writer->bell, EV_READ, batch_written, writer);
    watch_on(&writer->rung);
}

void writer_init(struct writer *writer, int fd, void (*on_written)(struct writer *writer))
{
    *writer = (struct writer){.fd = fd, .on_written = on_written, .queue = evbuffer_new()};
}

void writer_push(struct writer *writer)
{
    if (writer->error)
        evbuffer_drain(writer->queue, evbuffer_get_length(writer->queue));
    if (writer->batch_bytes || !evbuffer_get_length(writer->queue))
        return;
    if (!writer->batch)
        start_thread(writer);
    writer->batch_bytes = evbuffer_get_length(writer->queue);
    evbuffer_add_buffer(writer->batch, writer->queue);
    sem_post(&writer->work);
}

size_t writer_backlog(const struct writer *writer)
{
    return writer->batch_bytes + evbuffer_get_length(writer->queue);
}
