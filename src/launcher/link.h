/* Messages to and from a neighbour in the tree of daemons. A link is always read and its sends
 * never block, so no message waits behind output that the user is slow to take. */
#pragma once

#include "launcher/loop.h"
#include "launcher/wire.h"

struct link {
    /* Set by the owner before link_open. `trouble` is NULL at a plain end of the stream. */
    void (*on_message)(struct link *link, const struct message *message);
    void (*on_end)(struct link *link, const char *trouble);

    bool open, greeted;
    int in, out;
    int silence; /* beats since a byte arrived */
    struct evbuffer *incoming, *outgoing;
    struct watch readable, writable;
};

/* Becomes the owner of two distinct descriptors. */
void link_open(struct link *link, int in, int out);

/* Does nothing on a link that has ended. */
void link_send(struct link *link, const struct message *message);

bool link_flushed(const struct link *link);

/* Sends a beat, and returns the count of silent ones. Between hosts each side beats once a second.
 * Counting beats, not time, keeps a process that was itself suspended from blaming the other. */
int link_beat(struct link *link);

/* Closes the link, and calls on_end. */
void link_end(struct link *link, const char *trouble);
