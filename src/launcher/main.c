/* mpirun: makes a plan from the command line, and runs it. On other hosts, the daemon. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "config.h"
#include "launcher/agent.h"
#include "launcher/console.h"
#include "launcher/control.h"
#include "launcher/daemon.h"
#include "launcher/guardian.h"
#include "launcher/options.h"
#include "launcher/placement.h"
#include "launcher/server.h"
#include "topo/binding.h"

enum { BAD_USAGE = 2 };

static const char JOB_PREFIX[] = "plait-";

/* Whoever started us may have left a standard stream closed, or a signal ignored. */
static void tidy_inheritance(void)
{
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            die("cannot open /dev/null: %m");
    signal(SIGCHLD, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
}

/* Standard input and output are the way to the parent, so nothing else may write there. */
static _Noreturn void run_remote_daemon(const char *job_name)
{
    if (!starts_with(job_name, JOB_PREFIX) || strlen(job_name) != strlen(JOB_PREFIX) + 16 ||
        strchr(job_name, '/'))
        die("%s is for mpirun's own use", DAEMON_OPTION);
    int in = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0),
        out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    close(STDIN_FILENO);
    tidy_inheritance();
    daemon_run(job_name, in, out, true);
}

static enum status name_job(struct plan *plan)
{
    uint64_t drawn[3];
    if (getrandom(drawn, sizeof drawn, 0) != sizeof drawn)
        return fail(ERR_OTHER, "cannot name the job: getrandom: %m");
    plan->name = text_format("%s%016" PRIx64, JOB_PREFIX, drawn[0]);
    plan->token = text_format("%016" PRIx64 "%016" PRIx64, drawn[1], drawn[2]);
    return OK;
}

static void copy_environment(struct plan *plan, const struct options *options)
{
    /* If a rank started us, its identity is not for our ranks. */
    for (char **setting = environ; *setting; setting++)
        if (!starts_with(*setting, "PMIX_") || starts_with(*setting, "PMIX_MCA_") ||
            starts_with(*setting, "PMIX_INSTALL_PREFIX="))
            words_add(&plan->environment, *setting);
    for (int i = 0; i < options->settings.count; i++)
        words_set(&plan->environment, text_clone(options->settings.at[i]));
}

static enum status describe_programs(struct plan *plan, const struct options *options)
{
    /* The name that the shell knows, which is likelier than the real path to exist elsewhere. */
    plan->folder = get_current_dir_name();
    if (!plan->folder)
        return fail(ERR_OTHER, "cannot tell the current folder: %m");
    plan->program_count = options->request_count;
    plan->programs = memory_new(plan->program_count, sizeof *plan->programs);
    int binding = options->requests[0].binding >= 0 ? options->requests[0].binding : BIND_SHARE;
    for (int i = 0; i < plan->program_count; i++) {
        const struct request *request = &options->requests[i];
        const char *folder = request->folder ? request->folder : plan->folder;
        plan->programs[i] = (struct program){
            .binding = request->binding >= 0 ? request->binding : binding,
            .folder =
                *folder == '/' ? text_clone(folder) : text_format("%s/%s", plan->folder, folder),
            .arguments = request->arguments,
            .settings = request->settings,
        };
    }
    return OK;
}

/* The variables are those that Kubeflow's MPI Operator sets, for each MPI that it knows. */
static enum status describe_launch(struct plan *plan, const struct options *options)
{
    const char *agent = options->agent, *arguments = options->agent_arguments;
    if (!agent)
        agent = FIRST_VARIABLE("OMPI_MCA_plm_rsh_agent", "I_MPI_HYDRA_BOOTSTRAP_EXEC",
                               "HYDRA_LAUNCHER_EXEC");
    if (!arguments)
        arguments = FIRST_VARIABLE("OMPI_MCA_plm_rsh_args", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS",
                                   "HYDRA_LAUNCH_EXTRA_ARGS");
    words_split(&plan->agent, agent ? agent : "ssh -x -T", " \t");
    if (!plan->agent.count)
        return fail(ERR_ARG, "the launch agent is empty");
    char *program = plan->agent.at[0];
    if (*program != '/' &&
        strchr(program, '/')) { /* daemons, which run it too, are in other folders */
        plan->agent.at[0] = text_format("%s/%s", plan->folder, program);
        free(program);
    }
    words_split(&plan->agent, arguments ? arguments : "", " \t");
    plan->pmix = text_clone(server_version());
    plan->survives = options->with_ft;
    /* A lost daemon takes those below it along, so a job that survives has none below another. */
    int fanout = options->with_ft ? MOST_HOSTS : DEFAULT_FANOUT;
    plan->fanout = options->fanout ? options->fanout : fanout;
    plan->launch_timeout = options->launch_timeout;
    plan->host_timeout = options->host_timeout;
    plan->mpirun = realpath("/proc/self/exe", NULL);
    return plan->mpirun ? OK : fail(ERR_OTHER, "cannot read /proc/self/exe: %m");
}

static enum status make_plan(struct plan *plan, struct options *options)
{
    TRY(name_job(plan));
    copy_environment(plan, options);
    TRY(describe_programs(plan, options));
    TRY(describe_launch(plan, options));
    for (int i = 0; i < plan->program_count; i++) {
        enum abi abi = options->requests[i].abi;
        TRY(abi_select(plan, &plan->programs[i], abi ? abi : options->requests[0].abi));
    }
    TRY(placement_make(plan, options));
    /* For MPI_Comm_spawn: see comm/children.c. */
    words_set(&plan->environment, text_format("PLAIT_SPAWN_MPIRUN=%s", plan->mpirun));
    if (options->agent) {
        char *agent = words_join(&plan->agent, " ");
        words_set(&plan->environment, text_format("PLAIT_SPAWN_AGENT=%s", agent));
        free(agent);
    }
    /* A rank outside the terminal's session would take keys even while we are in the background. */
    plan->forwards_input = !plan->first_is_local || plan->host_of[0] != 0 || isatty(STDIN_FILENO);
    plan->terminal = isatty(STDOUT_FILENO);
    plan->report_bindings = options->report_bindings;
    plan->map_by_gpu = options->map_by_gpu;
    return OK;
}

/* Ranks may start in another folder, and rank 0 on a host that cannot reach the file. */
static enum status open_trace(struct plan *plan)
{
    const char *path = plan_trace(plan);
    if (!path)
        return OK;
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0)
        return fail(ERR_ARG, "cannot write the trace to %s: %m", path);
    console_trace_to(file);
    if (*path != '/')
        words_set(&plan->environment, text_format("PLAIT_TRACE=%s/%s", plan->folder, path));
    return OK;
}

static void print_placement(const struct plan *plan)
{
    for (int rank = 0; rank < plan->size; rank++) {
        const struct words *arguments = &plan->programs[plan_program_of(plan, rank)].arguments;
        printf("rank %d on %s:", rank, plan->hosts.at[plan->host_of[rank]]);
        for (int i = 0; i < arguments->count; i++) {
            char *quoted = shell_quote(arguments->at[i]);
            printf(" %s", quoted);
            free(quoted);
        }
        putchar('\n');
    }
}

static int refuse(void)
{
    log_warn("%s", status_message());
    return BAD_USAGE;
}

int main(int argc, char **argv)
{
    static struct options options;
    static struct plan plan;
    guardian_note_arguments(argc, argv);
    if (argc == 3 && strcmp(argv[1], DAEMON_OPTION) == 0)
        run_remote_daemon(argv[2]);
    tidy_inheritance();

    if (options_parse(&options, argc, argv) != OK)
        return refuse();
    if (options.help)
        options_print_help(stdout);
    else if (options.version)
        puts("mpirun (Plait) " PACKAGE_VERSION);
    if (options.help || options.version)
        return 0;
    if (make_plan(&plan, &options) != OK)
        return refuse();
    if (options.ignored.count) {
        char *ignored = words_join(&options.ignored, ", ");
        log_warn("note: ignoring what means nothing to Plait: %s", ignored);
        free(ignored);
    }
    if (!options.dry_run)
        return open_trace(&plan) == OK ? control_run(&plan, &options) : refuse();
    print_placement(&plan);
    return 0;
}
