#include "base/socket.h"

#include <string.h>
#include <unistd.h>

enum status socket_open(int type, int *fd, struct socket_name *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t length = sizeof address;
    int opened = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    if (opened < 0)
        return fail(ERR_OTHER, "cannot open a Unix socket: %m");
    if (bind(opened, (struct sockaddr *)&address, sizeof address.sun_family) ||
        getsockname(opened, (struct sockaddr *)&address, &length)) {
        enum status status = fail(ERR_OTHER, "cannot bind a Unix socket: %m");
        close(opened);
        return status;
    }
    memcpy(name->path, address.sun_path, sizeof name->path);
    *fd = opened;
    return OK;
}

socklen_t socket_address(const struct socket_name *name, struct sockaddr_un *address)
{
    address->sun_family = AF_UNIX;
    memcpy(address->sun_path, name->path, sizeof name->path);
    return offsetof(struct sockaddr_un, sun_path) + sizeof name->path;
}

bool socket_peer_is_our_user(int connection)
{
    struct ucred peer;
    socklen_t length = sizeof peer;
    return !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &length) &&
           peer.uid == geteuid();
}
