#include "base/shortage.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/compiler.h"

/* What has failed has given back what it had taken, so there is mostly a little left. */
enum { FEW_BYTES = 64 * MiB, FEW_DESCRIPTORS = 24 };

enum { LONGEST_WAIT_SECONDS = 3 };
enum { USUAL_DESCRIPTORS = 1024 }; /* the soft limit that Linux begins with */

static bool lacks_memory(void)
{
    void *room = mmap(NULL, FEW_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return room == MAP_FAILED || munmap(room, FEW_BYTES) != 0;
}

static rlim_t limit_of(pid_t process, int resource)
{
    struct rlimit limit;
    return prlimit(process, resource, NULL, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static int descriptor_limit(void)
{
    return (int)MIN(limit_of(0, RLIMIT_NOFILE), INT_MAX);
}

static bool lacks_descriptors(void)
{
    int unused = 0;
    for (int fd = descriptor_limit(); fd-- > 0 && unused < FEW_DESCRIPTORS;)
        unused += fcntl(fd, F_GETFD) < 0;
    return unused < FEW_DESCRIPTORS;
}

const char *shortage_note(void)
{
    if (lacks_memory())
        return "\n  This process is nearly out of memory, which may be the cause. See `ulimit -v`.";
    if (lacks_descriptors())
        return "\n  This process can open few more files, which may be the cause. See `ulimit -n`.";
    return "";
}

const char *shortage_note_on(pid_t child)
{
    if (limit_of(child, RLIMIT_AS) != RLIM_INFINITY)
        return "\n  It may have run out of memory: it had a limit. See `ulimit -v`.";
    if (limit_of(child, RLIMIT_NOFILE) < USUAL_DESCRIPTORS)
        return "\n  It may have run out of descriptors: its limit was low. See `ulimit -n`.";
    return "";
}

static bool listens_on(int fd, in_port_t port)
{
    int listens;
    struct sockaddr_in6 address = {0}; /* the port is at the same place in IPv4 */
    return getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) == 0 &&
           listens && getsockname(fd, (void *)&address, &(socklen_t){sizeof address}) == 0 &&
           (!port || (address.sin6_family != AF_UNIX && address.sin6_port == port));
}

static bool caller_waits(in_port_t port)
{
    for (int fd = lacks_descriptors() ? descriptor_limit() : 0; fd-- > 0;)
        if (listens_on(fd, port) && poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) > 0)
            return true;
    return false;
}

bool shortage_holds_up_a_caller(in_port_t port, int *seconds)
{
    *seconds = caller_waits(port) ? *seconds + 1 : 0;
    return *seconds == LONGEST_WAIT_SECONDS;
}
