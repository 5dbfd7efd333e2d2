#include "btl/ofi/unmaps.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"

enum { MAX_REPORTS = 512 };

struct range {
    uintptr_t start, end;
};

/* A call that unmaps returns only when the listener has read its event, perhaps with malloc's locks
 * held. So nothing that allocates or frees may run in the listener, or under this mutex. */
static struct {
    pthread_mutex_t mutex;
    pthread_t listener;
    int events, stop;
    struct range reports[MAX_REPORTS];
    int report_count;
} unmaps = {.mutex = PTHREAD_MUTEX_INITIALIZER, .events = -1};

static void report(struct range range)
{
    if (unmaps.report_count == MAX_REPORTS)
        unmaps.reports[0] = (struct range){0, UINTPTR_MAX};
    else
        unmaps.reports[unmaps.report_count++] = range;
}

static void *listen_to_kernel(void *unused)
{
    struct pollfd fds[] = {{.fd = unmaps.events, .events = POLLIN},
                           {.fd = unmaps.stop, .events = POLLIN}};
    while (poll(fds, COUNT_OF(fds), -1) < 0 || !fds[1].revents) {
        struct uffd_msg event;
        pthread_mutex_lock(&unmaps.mutex); /* first: the read lets the unmapping thread go on */
        if (read(unmaps.events, &event, sizeof event) == sizeof event) {
            if (event.event == UFFD_EVENT_REMAP)
                report((struct range){event.arg.remap.from,
                                      event.arg.remap.from + event.arg.remap.len});
            else
                report((struct range){event.arg.remove.start, event.arg.remove.end});
        }
        pthread_mutex_unlock(&unmaps.mutex);
    }
    close(unmaps.events); /* ends the watch, before this thread's own end unmaps anything */
    return unused;
}

/* A child's copy of the descriptor would keep the watch alive with nobody listening. */
static void drop_descriptor(void)
{
    if (unmaps.events >= 0)
        close(unmaps.events);
    unmaps.events = -1;
}

static enum status start_listener(void)
{
    unmaps.stop = eventfd(0, EFD_CLOEXEC);
    if (unmaps.stop < 0)
        return fail(ERR_OTHER, "eventfd: %m");
    enum status status = thread_start(&unmaps.listener, "plait-unmaps", listen_to_kernel);
    if (status != OK)
        close(unmaps.stop);
    return status;
}

enum status unmaps_start(void)
{
    struct uffdio_api api = {.api = UFFD_API,
                             .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE |
                                         UFFD_FEATURE_EVENT_REMAP | UFFD_FEATURE_PAGEFAULT_FLAG_WP};
    unmaps.events = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    enum status status = unmaps.events < 0 || ioctl(unmaps.events, UFFDIO_API, &api) != 0
                             ? fail(ERR_OTHER, "userfaultfd: %m")
                             : start_listener();
    if (status == OK)
        pthread_atfork(NULL, NULL, drop_descriptor);
    else
        drop_descriptor();
    return status;
}

void unmaps_stop(void)
{
    eventfd_write(unmaps.stop, 1);
    pthread_join(unmaps.listener, NULL);
    close(unmaps.stop);
    unmaps.events = -1;
    unmaps.report_count = 0;
}

/* For write protection, which we never switch on: so the events come, and no page faults. */
static bool watch_mapping(struct range mapping)
{
    struct uffdio_register request = {.range = {mapping.start, mapping.end - mapping.start},
                                      .mode = UFFDIO_REGISTER_MODE_WP};
    return ioctl(unmaps.events, UFFDIO_REGISTER, &request) == 0;
}

/* Whole mappings, since watching a part splits one, and mremap refuses a range that is split. */
bool unmaps_watch(const void *address, size_t bytes)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    struct range left = {(uintptr_t)address, (uintptr_t)address + bytes}, mapping;
    char access[5];
    uintmax_t inode;
    while (left.start < left.end && fscanf(maps, "%" SCNxPTR "-%" SCNxPTR " %4s %*s %*s %ju%*[^\n]",
                                           &mapping.start, &mapping.end, access, &inode) == 4) {
        if (mapping.end <= left.start)
            continue;
        if (mapping.start > left.start || inode || access[3] != 'p' || !watch_mapping(mapping))
            break;
        left.start = mapping.end;
    }
    fclose(maps);
    return left.start >= left.end;
}

bool unmaps_collect(void (*forget)(uintptr_t start, uintptr_t end))
{
    /* An address is free for reuse before its event is sent. Until that has been read the kernel
     * answers EAGAIN to any request, even this empty one. */
    bool settled =
        ioctl(unmaps.events, UFFDIO_WRITEPROTECT, &(struct uffdio_writeprotect){0}) == 0 ||
        errno != EAGAIN;
    pthread_mutex_lock(&unmaps.mutex);
    for (int i = 0; i < unmaps.report_count; i++)
        forget(unmaps.reports[i].start, unmaps.reports[i].end);
    unmaps.report_count = 0;
    pthread_mutex_unlock(&unmaps.mutex);
    return settled;
}
