#include "launcher/guardian.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/shortage.h"
#include "base/sysfile.h"
#include "launcher/words.h"

static const char GUARDIAN[] = "plait-guardian";

/* The guardian of a job that a rank started is given this long to remove that job's files. A
 * process stuck in the kernel is waited for somewhat longer. */
enum { SPARE_SECONDS = 2, GIVE_UP_SECONDS = 4 };

static char *command_line, *name, *folder;
static size_t command_line_bytes;

void guardian_note_arguments(int argc, char **argv)
{
    command_line = argv[0];
    command_line_bytes = argv[argc - 1] + strlen(argv[argc - 1]) + 1 - argv[0];
}

static void retitle(const char *title)
{
    prctl(PR_SET_NAME, title);
    memset(command_line, 0, command_line_bytes);
    snprintf(command_line, command_line_bytes, "%s", title);
}

static bool is_guardian(pid_t pid)
{
    char title[32];
    return sysfile_read(title, sizeof title, "/proc/%d/comm", pid) && starts_with(title, GUARDIAN);
}

static void kill_children(bool spare_guardians)
{
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = atoi(entry->d_name);
        siginfo_t info;
        bool ours = pid > 0 && waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
        if (ours && !(spare_guardians && is_guardian(pid)))
            kill(pid, SIGKILL);
    }
    if (processes)
        closedir(processes);
}

/* We adopt orphans, so each round of killing brings the next generation within reach. */
void guardian_kill_descendants(void)
{
    sigset_t child_ended;
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    for (int64_t began = clock_now();;) {
        pid_t ended;
        while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
            continue;
        int64_t seconds = (clock_now() - began) / SECOND;
        if (ended < 0 || seconds >= GIVE_UP_SECONDS)
            return;
        kill_children(seconds < SPARE_SECONDS);
        sigtimedwait(&child_ended, NULL, &(struct timespec){.tv_nsec = 50 * MILLISECOND});
    }
}

static int remove_entry(const char *path, const struct stat *stat, int kind, struct FTW *place)
{
    (void)stat;
    (void)kind;
    (void)place;
    remove(path);
    return 0;
}

void guardian_remove_files(void)
{
    enum { OPEN_FOLDERS = 16 };
    if (folder)
        nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    DIR *shared = opendir("/dev/shm");
    for (struct dirent *entry; shared && (entry = readdir(shared));)
        if (starts_with(entry->d_name, name))
            unlinkat(dirfd(shared), entry->d_name, 0);
    if (shared)
        closedir(shared);
}

static char *make_folder(void)
{
    const char *places[] = {getenv("TMPDIR"), "/tmp", "/dev/shm", "/var/tmp"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!places[i] || *places[i] != '/')
            continue;
        char *path = text_format("%s/%s.XXXXXX", places[i], name);
        if (mkdtemp(path))
            return path;
        free(path);
    }
    return NULL;
}

/* A daemon that somebody has stopped is woken when its parent hangs up, to end its ranks. */
static void await_daemon(pid_t daemon, int from_parent, int *status)
{
    enum { LOOK_MILLISECONDS = 200 };
    for (bool stopped = false;;) {
        if (stopped && poll(&(struct pollfd){from_parent, POLLRDHUP, 0}, 1, LOOK_MILLISECONDS) > 0)
            kill(daemon, SIGCONT);
        int changes = WSTOPPED | WCONTINUED | (stopped ? WNOHANG : 0);
        siginfo_t change = {0};
        if (waitid(P_PID, daemon, &change, changes | WEXITED | WNOWAIT) != 0)
            return;
        if (change.si_status == SIGSEGV && change.si_code != CLD_EXITED)
            log_warn("a daemon has crashed.%s", shortage_note_on(daemon));
        pid_t changed = change.si_pid ? waitpid(daemon, status, changes | WNOHANG) : 0;
        if (changed < 0 || (changed > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status))))
            return;
        stopped = WIFSTOPPED(*status);
    }
}

const char *guardian_start(const char *job_name, int from_parent)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid(); /* out of reach of the terminal, and of a kill of mpirun's process group */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    name = text_clone(job_name);
    retitle(GUARDIAN);
    folder = make_folder();
    int folder_error = errno;

    pid_t guardian = getpid(), daemon = fork();
    if (daemon == 0) {
        retitle("plait-daemon");
        prctl(PR_SET_CHILD_SUBREAPER, 1);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (getppid() != guardian)
            raise(SIGTERM);
        errno = folder_error;
        return folder;
    }
    if (daemon < 0)
        perror("plait: cannot start a daemon");
    int status = W_EXITCODE(1, 0);
    if (daemon > 0)
        await_daemon(daemon, from_parent, &status);
    guardian_kill_descendants();
    guardian_remove_files();
    _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}
