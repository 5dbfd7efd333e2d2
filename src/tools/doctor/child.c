/* Running another program. Its streams are files in memory, so neither side can block the other. */
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "tools/doctor/parts.h"

enum { PATIENCE_SECONDS = 30, NAP_MICROSECONDS = 2000, MOST_OUTPUT = 16 * KiB };

static enum status await_exit(const char *name, pid_t child, int *exit_status)
{
    int64_t deadline = clock_now() + (int64_t)PATIENCE_SECONDS * SECOND;
    int how = 0;
    pid_t ended;
    while ((ended = waitpid(child, &how, WNOHANG)) == 0 && clock_now() < deadline)
        usleep(NAP_MICROSECONDS);
    if (ended < 0)
        return fail(ERR_OTHER, "cannot wait for %s: %m", name);
    if (ended == 0) {
        kill(child, SIGKILL);
        return fail(ERR_OTHER, "%s has not ended after %d s", name, PATIENCE_SECONDS);
    }
    if (WIFSIGNALED(how))
        return fail(ERR_OTHER, "%s was ended by a signal: %s", name, strsignal(WTERMSIG(how)));
    *exit_status = WEXITSTATUS(how);
    return OK;
}

static enum status run_with(char *const argv[], int in, int out, int *exit_status)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out, STDERR_FILENO);
    pid_t child;
    int error = posix_spawnp(&child, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return fail(ERR_OTHER, "cannot run %s: %s", argv[0], strerror(error));
    return await_exit(argv[0], child, exit_status);
}

enum status child_run(char *const argv[], const void *input, size_t bytes, char **output,
                      int *exit_status)
{
    int in = memfd_create("input", MFD_CLOEXEC), out = memfd_create("output", MFD_CLOEXEC);
    enum status status = in >= 0 && out >= 0 && pwrite(in, input, bytes, 0) == (ssize_t)bytes
                             ? run_with(argv, in, out, exit_status)
                             : fail(ERR_OTHER, "cannot make the streams of %s: %m", argv[0]);
    *output = status == OK ? memory_new(MOST_OUTPUT + 1, 1) : NULL;
    if (*output && pread(out, *output, MOST_OUTPUT, 0) < 0)
        **output = '\0';
    close(in);
    close(out);
    return status;
}
