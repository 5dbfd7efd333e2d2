#include "btl/shm/handover.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "boot/boot.h"

#define KEY "plait.shm"

static int listener = -1;

/* A message of one byte, with room for one descriptor. */
struct parcel {
    struct msghdr message;
    struct iovec data;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void parcel_init(struct parcel *parcel)
{
    memset(parcel, 0, sizeof *parcel);
    parcel->data = (struct iovec){&parcel->byte, 1};
    parcel->message = (struct msghdr){.msg_iov = &parcel->data,
                                      .msg_iovlen = 1,
                                      .msg_control = parcel->control,
                                      .msg_controllen = sizeof parcel->control};
}

enum status handover_announce(void)
{
    struct socket_name name;
    TRY(socket_open(SOCK_SEQPACKET, &listener, &name));
    if (listen(listener, SOMAXCONN))
        return fail(ERR_OTHER, "cannot listen on a Unix socket: %m");
    return boot_put(KEY, &name, sizeof name);
}

bool handover_send(int connection, int fd)
{
    struct parcel parcel;
    parcel_init(&parcel);
    struct cmsghdr *header = (struct cmsghdr *)parcel.control;
    header->cmsg_len = CMSG_LEN(sizeof fd);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    return TEMP_FAILURE_RETRY(sendmsg(connection, &parcel.message, MSG_NOSIGNAL)) == 1;
}

enum status handover_give(int fd)
{
    for (int served = 1; served < job.local_size;) {
        int connection = TEMP_FAILURE_RETRY(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
        if (connection < 0)
            return fail(ERR_OTHER, "cannot hand shared memory to the ranks of this host: %m");
        served += socket_peer_is_our_user(connection) && handover_send(connection, fd);
        close(connection);
    }
    close(listener);
    return OK;
}

const char *handover_connect(int connection, const struct socket_name *name)
{
    struct sockaddr_un address;
    socklen_t length = socket_address(name, &address);
    if (TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr *)&address, length)))
        return strerror(errno);
    return socket_peer_is_our_user(connection) ? NULL : "it runs as another user";
}

const char *handover_receive(int connection, int *fd)
{
    struct parcel parcel;
    parcel_init(&parcel);
    if (TEMP_FAILURE_RETRY(recvmsg(connection, &parcel.message, MSG_CMSG_CLOEXEC)) != 1)
        return "it closed the connection";
    struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
    if (!header || header->cmsg_type != SCM_RIGHTS)
        return "this process may open no more files (ulimit -n)";
    memcpy(fd, CMSG_DATA(header), sizeof *fd);
    return NULL;
}

enum status handover_take(int *fd)
{
    void *name;
    size_t bytes;
    TRY(boot_get(job.local_peers[0], KEY, &name, &bytes));
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    const char *problem = connection < 0 ? strerror(errno) : "its address is malformed";
    if (connection >= 0) {
        if (bytes == sizeof(struct socket_name))
            problem = handover_connect(connection, name);
        if (!problem)
            problem = handover_receive(connection, fd);
        close(connection);
    }
    free(name);
    if (problem)
        return fail(ERR_OTHER,
                    "cannot get this host's shared memory from rank %d: %s. "
                    "With `--btl ofi:tcp` none is needed.",
                    job.local_peers[0], problem);
    return OK;
}
