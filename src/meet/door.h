/* The door: the one TCP port on which strangers call this process. A line is a connection through
 * a door, which opened it for a secret. It carries notes, in order.
 *
 * A thread of its own serves all lines, and calls their users under the runtime lock. Nothing here
 * waits. A forked child closes the lines, so they end when the process does. */
#pragma once

#include "base/list.h"
#include "boot/strangers.h"
#include "meet/address.h"

struct line;

struct line_user {
    /* `note` is aligned, and lasts for the call. */
    void (*read)(struct line *line, void *owner, void *note, size_t bytes);
    /* The line is closed afterwards. */
    void (*ended)(void *owner, const char *why);
};

/* Whom the door lets in. */
struct guest {
    struct list link;
    struct secret secret;
    void (*enter)(struct guest *guest, struct line *line); /* calls line_adopt */
};

extern INTERNAL struct door_address door_address;

/* `tick` is called a few times a second. */
enum status door_open(void (*tick)(void));

/* Until its link is removed. */
void door_expect(struct guest *guest);

/* Tries the door's addresses in turn, for up to PLAIT_NET_TIMEOUT unless they all refuse. */
struct line *line_dial(const struct door_address *address, struct secret secret,
                       const struct line_user *user, void *owner);
void line_adopt(struct line *line, const struct line_user *user, void *owner);

/* Whether the other door has let it in. */
bool line_is_open(const struct line *line);

/* Sends one note on each of the lines that is not NULL. */
void lines_send(struct line *const *lines, int count, const void *note, size_t bytes);

/* The user hears no more. What was sent is still delivered. */
void line_close(struct line *line);
