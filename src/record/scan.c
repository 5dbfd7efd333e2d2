/* Finding and reading the records of this host. The kernel lets only a process's own user, and
 * root, open its descriptors in /proc; and root asks here only for its own. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/sysfile.h"
#include "base/thread.h"
#include "record/census.h"

enum { READS = 4, MOST_TALLIES = 1 << 24 };

struct process {
    char state;
    pid_t inner_pid; /* as it knows itself, which in a container is another number */
};

static struct process inspect(pid_t pid)
{
    char text[8192];
    sysfile_read(text, sizeof text, "/proc/%d/status", pid);
    const char *state = strstr(text, "\nState:\t");
    char *numbers = strstr(text, "\nNSpid:\t");
    struct process process = {state ? state[strlen("\nState:\t")] : '?', pid};
    if (numbers) {
        *strchrnul(++numbers, '\n') = '\0';
        process.inner_pid = atoi(strrchr(numbers, '\t'));
    }
    return process;
}

static int16_t count_application_threads(pid_t pid, const struct identity *is)
{
    /* A thread inherits its name, so in a program called plait-x we cannot tell. */
    bool telling = strncmp(is->program, THREAD_PREFIX, strlen(THREAD_PREFIX)) != 0;
    char path[64], name[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *tasks = opendir(path);
    if (!tasks)
        return INT16_MAX;
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));) {
        int id = atoi(entry->d_name);
        bool ours = telling && id > 0 && id != pid &&
                    sysfile_read(name, sizeof name, "/proc/%d/task/%d/comm", pid, id) &&
                    !strncmp(name, THREAD_PREFIX, strlen(THREAD_PREFIX));
        count += id > 0 && !ours;
    }
    closedir(tasks);
    return (int16_t)MIN(count, INT16_MAX);
}

static uint32_t version_of(int file)
{
    uint32_t version;
    bool read = pread(file, &version, sizeof version, offsetof(struct record, version)) > 0;
    return read ? version : 1;
}

struct view *view_copy(int file)
{
    uint32_t version = version_of(file);
    struct view *view = memory_new(1, sizeof *view);
    if (pread(file, &view->record, sizeof view->record, 0) != sizeof view->record ||
        view->record.is.layout != RECORD_LAYOUT || view->record.tally_count > MOST_TALLIES) {
        free(view);
        return NULL;
    }
    size_t tallies = view->record.tally_count * sizeof(struct tally);
    view->bytes = round_up(sizeof *view + tallies, 8);
    view = memory_resize(view, 1, view->bytes);
    memset(view->tallies, 0, view->bytes - sizeof *view);
    bool whole = pread(file, view->tallies, tallies, sizeof view->record) == (ssize_t)tallies;
    view->torn = !whole || version % 2 || version != version_of(file);
    view->read_at = clock_now();
    return view;
}

struct view *view_read(int file, pid_t pid)
{
    struct view *view = view_copy(file);
    for (int reads = 1; view && view->torn && reads < READS; reads++) {
        free(view);
        usleep(100);
        view = view_copy(file);
    }
    struct process process = inspect(pid);
    /* A child of fork has its parent's descriptors. */
    if (!view || !view_mend(view) || view->record.is.pid != process.inner_pid) {
        free(view);
        return NULL;
    }
    view->state = process.state;
    view->threads = 1;
    if (view->record.is.multiple)
        view->threads = count_application_threads(pid, &view->record.is);
    view->record.is.pid = pid;
    return view;
}

struct view *view_stand_in(const struct identity *is, pid_t pid)
{
    struct view *view = memory_new(1, sizeof *view);
    view->bytes = sizeof *view;
    view->state = pid ? inspect(pid).state : 'X';
    view->record.is = *is;
    view->record.is.layout = RECORD_LAYOUT;
    view->record.is.pid = pid;
    return view;
}

/* Returns -1 if the process has none. */
static int open_record(int processes, const char *pid)
{
    static const char LINK[] = "/memfd:" RECORD_FILE " ";
    char path[300], target[sizeof LINK - 1];
    snprintf(path, sizeof path, "%s/fd", pid);
    int folder = openat(processes, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), file = -1;
    DIR *files = folder < 0 ? NULL : fdopendir(folder);
    for (const struct dirent *entry; files && file < 0 && (entry = readdir(files));)
        if (readlinkat(folder, entry->d_name, target, sizeof target) == sizeof target &&
            !memcmp(target, LINK, sizeof target))
            file = openat(folder, entry->d_name, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (files)
        closedir(files);
    return file;
}

static bool is_in(int file, const char *job)
{
    struct identity is;
    return !job || (pread(file, &is, sizeof is, offsetof(struct record, is)) == sizeof is &&
                    !strncmp(is.job, job, sizeof is.job));
}

void views_scan(const char *job, bool stamps, void (*take)(void *context, struct view *view),
                void *context)
{
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        struct stat about;
        pid_t pid = atoi(entry->d_name);
        if (pid <= 0 || fstatat(dirfd(processes), entry->d_name, &about, 0) != 0 ||
            about.st_uid != geteuid())
            continue;
        int file = open_record(dirfd(processes), entry->d_name);
        if (file < 0)
            continue;
        /* The stamp comes first, so that whatever is older than it is in the view. */
        int64_t now = clock_now();
        bool wanted = is_in(file, job);
        if (wanted && stamps &&
            pwrite(file, &now, sizeof now, offsetof(struct record, stamped_at)) < 0)
            stamps = false; /* the only harm is that other ranks look too */
        struct view *view = wanted ? view_read(file, pid) : NULL;
        close(file);
        if (view)
            take(context, view);
    }
    if (processes)
        closedir(processes);
}
