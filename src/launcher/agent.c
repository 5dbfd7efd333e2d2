#include "launcher/agent.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "launcher/loop.h"

/* One task, which may use all that the job has on its node, in a folder that surely exists. */
static const char SRUN[] = "srun --nodes=1 --ntasks=1 --overlap --whole --cpu-bind=none --mpi=none "
                           "--chdir=/ --quiet --job-name=plait-daemon";

const char *agent_name(const struct plan *plan)
{
    return plan->slurm ? "srun" : plan->agent.at[0];
}

/* The daemon must find the libraries that mpirun found, and ssh passes on no environment. */
static void add_library_path(struct words *command)
{
    const char *path = getenv("LD_LIBRARY_PATH");
    if (!path || !*path)
        return;
    char *quoted = shell_quote(path);
    words_add(command, "env");
    words_take(command, text_format("LD_LIBRARY_PATH=%s", quoted));
    free(quoted);
}

static struct words command_for(const struct plan *plan, const char *host)
{
    struct words command = {0};
    if (plan->slurm) {
        words_split(&command, SRUN, " ");
        words_take(&command, text_format("--nodelist=%s", host));
        words_add(&command, plan->mpirun);
    } else {
        for (int i = 0; i < plan->agent.count; i++)
            words_add(&command, plan->agent.at[i]);
        words_add(&command, host);
        add_library_path(&command);
        words_take(&command, shell_quote(plan->mpirun));
    }
    words_add(&command, DAEMON_OPTION);
    words_add(&command, plan->name);
    return command;
}

/* srun takes options from the environment. Those were meant for ranks: one GPU or CPU a task would
 * be one for the whole daemon, and labelled output would garble the messages. */
static bool misleads_srun(const char *setting)
{
    static const char *const NEEDED[] = {"SLURM_JOB_ID=", "SLURM_JOBID=", "SLURM_CONF",
                                         "SLURM_CLUSTER", "SLURM_WORKING_CLUSTER="};
    for (size_t i = 0; i < COUNT_OF(NEEDED); i++)
        if (starts_with(setting, NEEDED[i]))
            return false;
    return starts_with(setting, "SLURM_") || starts_with(setting, "SRUN_");
}

static void prepare_for_srun(void)
{
    char **kept = environ;
    for (char **setting = environ; *setting; setting++)
        if (!misleads_srun(*setting))
            *kept++ = *setting;
    *kept = NULL;
}

static _Noreturn void become_agent(const struct plan *plan, char **command, int socket, int errors)
{
    setsid(); /* Ctrl-C is for the ranks: it must not cut the way to them */
    /* An agent ends when its input does, but ssh would linger on a dead network. srun is spared,
     * because it would have the remote guardian killed before it had cleaned up. */
    if (plan->slurm)
        prepare_for_srun();
    else
        prctl(PR_SET_PDEATHSIG, SIGTERM);
    reset_signals();
    dup2(socket, STDIN_FILENO);
    dup2(socket, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    execvp(command[0], command);
    dprintf(STDERR_FILENO, "cannot run %s: %m. Install it, or give --launch-agent.", command[0]);
    _exit(127);
}

enum status agent_start(const struct plan *plan, const char *host, struct agent *agent)
{
    int sockets[2], errors[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0 ||
        pipe2(errors, O_CLOEXEC) != 0)
        return fail(ERR_OTHER, "cannot open a channel to host %s: %m", host);
    struct words command = command_for(plan, host);
    pid_t pid = fork();
    if (pid == 0)
        become_agent(plan, command.at, sockets[1], errors[1]);
    enum status status = pid > 0 ? OK : fail(ERR_OTHER, "cannot fork for host %s: %m", host);
    words_free(&command);
    close(sockets[1]);
    close(errors[1]);
    *agent = (struct agent){pid, sockets[0], errors[0]};
    return status;
}
