#include "launcher/link.h"

#include <errno.h>
#include <unistd.h>

enum { READ_BYTES = 256 * KiB };

static void write_some(void *context)
{
    struct link *link = context;
    /* A neighbour that has gone is noticed by the reading side, after its last words. */
    if (evbuffer_write(link->outgoing, link->out) < 0 && errno != EAGAIN && errno != EINTR)
        evbuffer_drain(link->outgoing, evbuffer_get_length(link->outgoing));
    if (evbuffer_get_length(link->outgoing))
        watch_on(&link->writable);
    else
        watch_off(&link->writable);
}

static enum status deliver(struct link *link)
{
    if (!link->greeted)
        TRY(wire_take_greeting(link->incoming, &link->greeted));
    while (link->open && link->greeted) {
        struct message message;
        size_t length;
        TRY(wire_peek(link->incoming, &message, &length));
        if (!length)
            break;
        if (message.kind != MESSAGE_BEAT)
            link->on_message(link, &message);
        evbuffer_drain(link->incoming, length);
    }
    return OK;
}

static void read_some(void *context)
{
    static char bytes[READ_BYTES];
    struct link *link = context;
    ssize_t got = read(link->in, bytes, sizeof bytes);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got <= 0) {
        link_end(link, NULL);
        return;
    }
    link->silence = 0;
    evbuffer_add(link->incoming, bytes, got);
    if (deliver(link) != OK)
        link_end(link, status_message());
}

void link_open(struct link *link, int in, int out)
{
    set_nonblocking(in);
    set_nonblocking(out);
    link->open = true;
    link->in = in;
    link->out = out;
    link->incoming = evbuffer_new();
    link->outgoing = evbuffer_new();
    watch_file(&link->readable, in, EV_READ, read_some, link);
    watch_file(&link->writable, out, EV_WRITE, write_some, link);
    watch_on(&link->readable);
    wire_greet(link->outgoing);
    write_some(link);
}

void link_send(struct link *link, const struct message *message)
{
    if (!link->open)
        return;
    bool idle = link_flushed(link);
    wire_write(link->outgoing, message);
    if (idle)
        write_some(link);
}

bool link_flushed(const struct link *link)
{
    return !link->open || evbuffer_get_length(link->outgoing) == 0;
}

int link_beat(struct link *link)
{
    link_send(link, &(struct message){.kind = MESSAGE_BEAT});
    return ++link->silence;
}

void link_end(struct link *link, const char *trouble)
{
    if (!link->open)
        return;
    link->open = false;
    watch_free(&link->readable);
    watch_free(&link->writable);
    close(link->in);
    close(link->out);
    link->on_end(link, trouble);
}
