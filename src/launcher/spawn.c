#include "launcher/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "launcher/loop.h"
#include "topo/binding.h"

enum { MOST_CPUS = 8192 }; /* Linux's own limit */

static _Noreturn void give_up(const struct spawn *spawn, int stage)
{
    spawn->misfire->stage = stage;
    spawn->misfire->error = errno;
    _exit(stage != MISFIRE_PROGRAM ? 1 : errno == ENOENT ? 127 : 126); /* as shells do */
}

static void bind_to(const struct spawn *spawn)
{
    cpu_set_t set[MOST_CPUS / CPU_SETSIZE] = {0};
    for (int cpu = -1; (cpu = hwloc_bitmap_next(spawn->cpus, cpu)) >= 0;)
        CPU_SET_S(cpu, sizeof set, set);
    /* The default binding is only for speed: a sandbox that forbids it must not stop the job. */
    if (sched_setaffinity(0, sizeof set, set) != 0 && spawn->program->binding != BIND_SHARE)
        give_up(spawn, MISFIRE_BINDING);
}

/* The daemon has threads, so between fork and exec nothing may allocate or lock. */
static _Noreturn void become_rank(const struct spawn *spawn, pid_t daemon, const char *elsewhere[2])
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != daemon)
        _exit(1);
    for (int number = 0; number < 3; number++)
        dup2(spawn->fds[number], number);
    if (spawn->inherited >= 0)
        fcntl(spawn->inherited, F_SETFD, 0);
    setrlimit(RLIMIT_NOFILE, &spawn->open_files);
    if (spawn->cpus)
        bind_to(spawn);
    if (chdir(spawn->program->folder) != 0)
        give_up(spawn, MISFIRE_FOLDER);
    reset_signals();

    char **arguments = spawn->program->arguments.at;
    environ = spawn->environment; /* the rank's PATH counts, not ours */
    execvp(arguments[0], arguments);
    int error = errno;
    /* A folder in PATH that we may not search gives EACCES, and says nothing of the program. */
    for (int i = 0; i < 2 && (error == ENOENT || error == EACCES); i++) {
        if (access(elsewhere[i], F_OK) != 0)
            continue;
        execvp(elsewhere[i], arguments);
        error = errno;
        spawn->misfire->program_exists = true;
    }
    errno = error;
    give_up(spawn, MISFIRE_PROGRAM);
}

static char *path_in(const char *folder, const char *name)
{
    return *name == '/' ? text_clone(name) : text_format("%s/%s", folder, name);
}

enum status spawn_rank(const struct spawn *spawn, pid_t *pid)
{
    const char *name = spawn->program->arguments.at[0];
    char *here = path_in(".", name), *at_mpirun = path_in(spawn->mpirun_folder, name);
    pid_t daemon = getpid(), child = fork();
    if (child == 0)
        become_rank(spawn, daemon, (const char *[]){here, at_mpirun});
    enum status status = child > 0 ? OK : fail(ERR_OTHER, "cannot fork: %m. See `ulimit -u`");
    if (child > 0) {
        setpgid(child, child); /* whichever of us is first, no signal misses the group */
        *pid = child;
    }
    free(here);
    free(at_mpirun);
    return status;
}

char *misfire_text(const struct misfire *misfire, const struct program *program)
{
    const char *name = program->arguments.at[0], *error = strerror(misfire->error);
    if (misfire->stage == MISFIRE_FOLDER)
        return text_format("cannot enter the folder %s: %s. Choose another with -wdir.",
                           program->folder, error);
    if (misfire->stage == MISFIRE_BINDING)
        return text_format("cannot bind to its CPUs: %s. Try --bind-to none.", error);
    if (misfire->error != ENOENT)
        return text_format("cannot run %s: %s", name, error);
    if (misfire->program_exists)
        return text_format("cannot run %s: the interpreter that it names was not found", name);
    if (*name == '/')
        return text_format("cannot run %s: not found", name);
    return text_format("cannot run %s: not found in %s%s", name,
                       strchr(name, '/') ? "" : "PATH or in ", program->folder);
}
