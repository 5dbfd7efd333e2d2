#include "comm/children.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/exits.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/memory.h"

#ifndef LIB_TO_BIN
#define LIB_TO_BIN "../bin"
#endif

static pid_t *launchers;
static int launcher_count, worst_exit;

/* The command line */

struct line_of_words {
    char **at;
    int count;
};

static void add(struct line_of_words *words, const char *word)
{
    words->at = memory_resize(words->at, words->count + 2, sizeof *words->at);
    words->at[words->count++] = text_clone(word);
    words->at[words->count] = NULL;
}

/* Takes over `value`, which may be NULL. */
static void add_option(struct line_of_words *words, const char *option, char *value)
{
    if (!value)
        return;
    add(words, option);
    add(words, value);
    free(value);
}

static void free_words(struct line_of_words *words)
{
    while (words->count)
        free(words->at[--words->count]);
    free(words->at);
}

static char *clone_if_set(const char *text)
{
    return text && *text ? text_clone(text) : NULL;
}

/* That of this installation, since the one on PATH may be another MPI's. */
static char *find_mpirun(void)
{
    Dl_info library;
    if (getenv("PLAIT_SPAWN_MPIRUN"))
        return text_clone(getenv("PLAIT_SPAWN_MPIRUN"));
    char *folder = dladdr(&launchers, &library) ? realpath(library.dli_fname, NULL) : NULL;
    char *path = folder ? text_format("%.*s/" LIB_TO_BIN "/mpirun",
                                      (int)(strrchr(folder, '/') - folder), folder)
                        : NULL;
    free(folder);
    if (path && access(path, X_OK) == 0)
        return path;
    free(path);
    return text_clone("mpirun");
}

/* The next slots of those that our mpirun has left free, such as "a:2,b:4", round and round. */
static char *take_free_slots(int count)
{
    static long taken; /* of the host at `next` */
    static size_t next;
    const char *slots = getenv("PLAIT_SPAWN_HOSTS");
    char *hosts = NULL;
    while (slots && *slots && count > 0) {
        const char *host = slots + (next = next < strlen(slots) ? next : 0);
        size_t length = strcspn(host, ",");
        const char *colon = memrchr(host, ':', length);
        long left = colon ? strtol(colon + 1, NULL, 10) - taken : 0, used = MIN(left, count);
        if (left <= 0)
            break;
        text_append(&hosts, "%s%.*s:%ld", hosts ? "," : "", (int)(colon - host), host, used);
        count -= (int)used;
        taken = used == left ? 0 : taken + used;
        next += used == left ? length + 1 : 0;
    }
    return hosts;
}

static char *find_command(const struct offspring *kind)
{
    const char *folders = strchr(kind->command, '/') ? NULL : info_get(kind->hints, "path");
    for (size_t length; folders && *folders; folders += length + (folders[length] == ':')) {
        length = strcspn(folders, ":");
        char *path = text_format("%.*s/%s", (int)length, folders, kind->command);
        char *found = access(path, X_OK) == 0 ? realpath(path, NULL) : NULL;
        free(path);
        if (found)
            return found;
    }
    return text_clone(kind->command);
}

static void add_offspring(struct line_of_words *words, const struct offspring *kind)
{
    const char *host = info_get(kind->hints, "host"), *file = info_get(kind->hints, "hostfile");
    add_option(words, "-n", text_format("%d", kind->count));
    add_option(words, "--bind-to", text_clone("none")); /* it cannot know which cores are taken */
    add_option(words, "--host", host || file ? clone_if_set(host) : take_free_slots(kind->count));
    add_option(words, "--hostfile", clone_if_set(file));
    add_option(words, "-wdir", clone_if_set(info_get(kind->hints, "wdir")));
    int count = 0;
    while (kind->arguments && kind->arguments[count])
        count++;
    add_option(words, "--words", text_format("%d", 1 + count));
    char *command = find_command(kind);
    add(words, command);
    free(command);
    for (int i = 0; i < count; i++)
        add(words, kind->arguments[i]);
}

/* The launchers */

static bool is_for_children(const char *setting)
{
    static const char *const OURS[] = {"PLAIT_TRACE=", "PLAIT_SPAWN_HOSTS=", "MPIEXEC_TIMEOUT="};
    for (size_t i = 0; i < COUNT_OF(OURS); i++)
        if (!strncmp(setting, OURS[i], strlen(OURS[i])))
            return false;
    return true;
}

/* A rank's children get the CPUs of its daemon, which leads the session, and not its own few. */
static int start(char **arguments, char **environment, pid_t *launcher)
{
    cpu_set_t own, wider;
    bool widens = getenv("PLAIT_RANK") && !sched_getaffinity(0, sizeof own, &own) &&
                  !sched_getaffinity(getsid(0), sizeof wider, &wider) &&
                  !sched_setaffinity(0, sizeof wider, &wider);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    int error = posix_spawnp(launcher, arguments[0], &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    if (widens)
        sched_setaffinity(0, sizeof own, &own);
    return error;
}

enum status children_launch(const struct brood *brood, const char *port, pid_t *launcher)
{
    struct line_of_words words = {0}, environment = {0};
    char *mpirun = find_mpirun(), *parent = text_format(PARENT_VARIABLE "=%s", port);
    add(&words, mpirun);
    add_option(&words, "--launch-agent", clone_if_set(getenv("PLAIT_SPAWN_AGENT")));
    for (int i = 0; i < brood->count; i++) {
        if (brood->kinds[i].count > 0 && words.count > 3)
            add(&words, ":");
        if (brood->kinds[i].count > 0)
            add_offspring(&words, &brood->kinds[i]);
    }
    add(&environment, parent); /* not an argument, which any user could read */
    for (char **setting = environ; *setting; setting++)
        if (is_for_children(*setting))
            add(&environment, *setting);

    int error = start(words.at, environment.at, launcher);
    enum status status = error ? fail(ERR_SPAWN, "cannot run %s: %s", mpirun, strerror(error)) : OK;
    free_words(&environment);
    free_words(&words);
    free(parent);
    free(mpirun);
    return status;
}

/* Its exit status, or -1 if it still runs. The application may have reaped it. */
static int reap(pid_t launcher, int options)
{
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(launcher, &status, options)) == 0)
        return -1;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

enum status children_check(void *launcher)
{
    int status = reap(*(pid_t *)launcher, WNOHANG);
    if (status > 0)
        return fail(ERR_SPAWN,
                    "the new processes did not start: their mpirun ended with status "
                    "%d, and has said why",
                    status);
    return status ? OK : fail(ERR_SPAWN, "the new processes ended without calling MPI_Init");
}

static void reap_all(int options)
{
    for (int i = launcher_count - 1; i >= 0; i--) {
        int status = reap(launchers[i], options);
        if (status >= 0)
            launchers[i] = launchers[--launcher_count];
        worst_exit = MAX(worst_exit, status);
    }
}

static void await_children(int status)
{
    for (int i = 0; status != 0 && i < launcher_count; i++)
        if (reap(launchers[i], WNOHANG) < 0)
            kill(launchers[i], SIGTERM);
    runtime_unlock();
    reap_all(0);
    runtime_lock();
    if (status != 0 || worst_exit == 0)
        return;
    log_warn("a job that this process spawned has failed, with status %d", worst_exit);
    fflush(NULL);
    _exit(worst_exit);
}

void children_adopt(pid_t launcher)
{
    reap_all(WNOHANG);
    launchers = memory_resize(launchers, launcher_count + 1, sizeof *launchers);
    launchers[launcher_count++] = launcher;
    at_exit_do(EXIT_AWAIT_CHILDREN, await_children);
}
