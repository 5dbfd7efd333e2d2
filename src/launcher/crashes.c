#include "launcher/crashes.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "record/crash.h"

void crashes_relay(const char *folder, const char *job_name, message_handler *upward)
{
    static char reports[CRASH_FILE_BYTES];
    static off_t relayed;
    char *path = text_format("%s/%s." CRASH_FILE, folder, job_name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (file < 0)
        return;
    ssize_t got = pread(file, reports, sizeof reports, relayed);
    close(file);
    const char *last = reports + MAX(got, 0);
    for (const char *at = reports, *end; (end = memchr(at, 0, last - at)); at = end + 1) {
        upward(&(struct message){.kind = MESSAGE_WARNING, .body = at, .bytes = end - at});
        relayed += end + 1 - at;
    }
}
