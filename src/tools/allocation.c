/* srun mixes its tasks' output line by line, and labels each line with its task. So views travel in
 * short lines of hexadecimal digits. */
#include "tools/allocation.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "record/desk.h"

#define MARK "plait-views "

enum { LINE_BYTES = 400, MOST_TASKS = 1 << 16, PATIENCE_SECONDS = 10 };

bool allocation_can_be(const char *word)
{
    return isdigit((unsigned char)*word) && !word[strspn(word, "0123456789.")];
}

static void tell(void *unused UNUSED, struct view *view)
{
    const unsigned char *bytes = (const void *)view;
    for (uint32_t at = 0; at < view->bytes; at++)
        printf("%s%02x%s", at % LINE_BYTES ? "" : MARK, bytes[at],
               (at + 1) % LINE_BYTES && at + 1 < view->bytes ? "" : "\n");
    free(view);
}

void allocation_tell(void)
{
    views_scan(NULL, false, tell, NULL);
}

/* Inside a job, these would shape our step after that job's. */
static char **plain_environment(void)
{
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    char **settings = memory_new(count + 1, sizeof *settings);
    for (char **setting = environ; *setting; setting++)
        if (strncmp(*setting, "SLURM_", 6) != 0 || !strncmp(*setting, "SLURM_CONF", 10))
            settings[kept++] = *setting;
    return settings;
}

/* Collects both of its output streams, as one text that the caller frees. */
static enum status run(char *const words[], struct answer *output)
{
    int ends[2], ended = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(ERR_OTHER, "there is no pipe for %s: %m", words[0]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    char **environment = plain_environment();
    pid_t pid;
    int error = posix_spawnp(&pid, words[0], &actions, NULL, words, environment);
    free(environment);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    int64_t deadline = clock_now() + (int64_t)PATIENCE_SECONDS * SECOND;
    if (!error)
        answer_await(output, ends[0], deadline);
    close(ends[0]);
    output->bytes = memory_resize(output->bytes, 1, output->length + 1);
    output->bytes[output->length] = '\0';
    if (error)
        return fail(ERR_OTHER, "Slurm's %s cannot be run: %s", words[0], strerror(error));
    bool late = clock_now() >= deadline;
    if (late)
        kill(pid, SIGKILL);
    waitpid(pid, &ended, 0);
    if (late)
        return fail(ERR_OTHER, "Slurm's %s did not end within %d s", words[0], PATIENCE_SECONDS);
    const char *said = strstr(output->bytes, "error: ");
    said = said ? said + strlen("error: ") : "it failed";
    return ended
               ? fail(ERR_OTHER, "Slurm's %s says: %.*s", words[0], (int)strcspn(said, "\n"), said)
               : OK;
}

static void decode(const char *digits, struct answer *to)
{
    to->bytes = memory_resize(to->bytes, 1, to->length + strlen(digits) / 2 + 1);
    for (; digits[0] && digits[1]; digits += 2)
        to->bytes[to->length++] = (char)strtol((char[]){digits[0], digits[1], '\0'}, NULL, 16);
}

static void unpack(char *output, int hosts, void (*take)(void *context, struct view *view),
                   void *context)
{
    struct answer *answers = memory_new(hosts, sizeof *answers);
    for (char *line, *rest; (line = strsep(&output, "\n"));) {
        long task = strtol(line, &rest, 10);
        if (task >= 0 && task < hosts && !strncmp(rest, ": " MARK, strlen(": " MARK)))
            decode(rest + strlen(": " MARK), &answers[task]);
    }
    for (int task = 0; task < hosts; task++) {
        views_unpack(answers[task].bytes, answers[task].length, take, context);
        free(answers[task].bytes);
    }
    free(answers);
}

static enum status count_hosts(char *job, int *hosts)
{
    struct answer output = {0};
    enum status status = run((char *[]){"squeue", "--noheader", "--me", "--states=RUNNING",
                                        "--format=%D", "--jobs", job, NULL},
                             &output);
    *hosts = status == OK ? atoi(output.bytes) : 0;
    free(output.bytes);
    if (status == OK && (*hosts < 1 || *hosts > MOST_TASKS))
        return fail(ERR_OTHER, "Slurm runs no job %s for you", job);
    return status;
}

enum status allocation_scan(const char *id, void (*take)(void *context, struct view *view),
                            void *context)
{
    char job[24], count[16], self[4096];
    int hosts;
    snprintf(job, sizeof job, "%.*s", (int)strcspn(id, "."), id);
    TRY(count_hosts(job, &hosts));
    snprintf(count, sizeof count, "%d", hosts);
    if (!realpath("/proc/self/exe", self))
        return fail(ERR_OTHER, "/proc/self/exe cannot be read: %m");
    struct answer output = {0};
    enum status status =
        run((char *[]){"srun", "--jobid", job, "--overlap", "--nodes", count, "--ntasks", count,
                       "--ntasks-per-node=1", "--mpi=none", "--gres=none", "--label", "--chdir=/",
                       "--job-name=plait-status", self, "status", ALLOCATION_OPTION, NULL},
            &output);
    unpack(output.bytes, hosts, take, context);
    free(output.bytes);
    return status;
}
