/* Unix sockets that have no name in the file system. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/status.h"

/* An abstract address that the kernel chose: a NUL and five digits. */
struct socket_name {
    char path[6];
};

enum status socket_open(int type, int *fd, struct socket_name *name);
socklen_t socket_address(const struct socket_name *name, struct sockaddr_un *address);

/* Anyone may connect to such a socket, or take over its name, so both ends ask this. */
bool socket_peer_is_our_user(int connection);
