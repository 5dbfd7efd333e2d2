/* Passing a descriptor from the first rank of a host to the others, over a Unix socket that has no
 * name in the file system. Each side checks that the other runs as the same user. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "base/status.h"

/* An abstract address that the kernel chose: a NUL and five digits. */
struct socket_name {
    char path[6];
};

enum status socket_open(int type, int *fd, struct socket_name *name);
socklen_t socket_address(const struct socket_name *name, struct sockaddr_un *address);

/* The first rank: before the ranks exchange addresses, and after. */
enum status handover_announce(void);
enum status handover_give(int fd);

/* The others, after the exchange. */
enum status handover_take(int *fd);
