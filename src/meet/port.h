/* Meetings of two processes. Each fills in a team of both, which the caller releases. */
#pragma once

#include "meet/meet.h"

/* Enough for MPICH's ABI too. */
enum { PORT_NAME_BYTES = 256 };

/* A port is a place where callers queue until it accepts them. Its name holds its secret. */
void port_open(char name[PORT_NAME_BYTES]);
enum status port_close(const char *name);

/* `check` is as in struct attendance. The one who accepts is rank 0. */
enum status port_accept(const char *name, enum status (*check)(void *subject), void *subject,
                        struct team *pair);
enum status port_connect(const char *name, double seconds, struct team *pair);

/* Through a connected socket, which is left with nothing unread. */
enum status meet_over_socket(int fd, struct team *pair);
