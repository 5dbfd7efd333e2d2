/* Passing a descriptor from the first rank of a host to the others, over a Unix socket that has no
 * name in the file system. Each side checks that the other runs as the same user. */
#pragma once

#include "base/socket.h"

/* The first rank: before the ranks exchange addresses, and after. */
enum status handover_announce(void);
enum status handover_give(int fd);

/* The others, after the exchange. */
enum status handover_take(int *fd);

/* The steps of that. The texts are NULL, or say what went wrong. */
const char *handover_connect(int connection, const struct socket_name *name);
bool handover_send(int connection, int fd);
const char *handover_receive(int connection, int *fd);
