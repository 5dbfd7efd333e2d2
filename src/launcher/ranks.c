#include "launcher/ranks.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/shortage.h"
#include "base/trace.h"
#include "launcher/abi.h"
#include "launcher/crashes.h"
#include "launcher/loop.h"
#include "launcher/server.h"
#include "launcher/spawn.h"
#include "launcher/streams.h"
#include "topo/binding.h"
#include "topo/devices.h"

enum { STARTS_PER_TURN = 16 }; /* between them, the loop answers mpirun and the ranks */

struct rank {
    int number;
    pid_t pid;
    int joins;   /* a script may run several MPI programs in turn */
    bool inside; /* between MPI_Init and MPI_Finalize */
};

static struct {
    const struct plan *plan;
    const char *host, *folder;
    int host_index;
    bool beside_mpirun;
    message_handler *upward;
    void (*reap)(void);
    hwloc_topology_t topology;
    struct rlimit open_files;

    struct rank *all; /* ascending */
    struct misfire *misfires;
    int count, started, running;
    bool cancelled;
    struct watch starter;
    int most_joins, fewest_joins_at_exit;
} ranks = {.fewest_joins_at_exit = INT_MAX};

static bool sets(const char *setting, const char *name)
{
    return starts_with(setting, name) && setting[strlen(name)] == '=';
}

/* What says which host this is, or which GPUs Slurm gave us on it, must not come from another. */
static void add_job_environment(struct words *environment)
{
    static const char *const OWN[] = {"HOSTNAME", "SLURMD_NODENAME", "CUDA_VISIBLE_DEVICES"};
    size_t own_count = ranks.beside_mpirun ? 0 : COUNT_OF(OWN) - !ranks.plan->slurm;
    for (int i = 0; i < ranks.plan->environment.count; i++) {
        const char *setting = ranks.plan->environment.at[i];
        bool own = false;
        for (size_t j = 0; j < own_count; j++)
            own |= sets(setting, OWN[j]);
        if (!own)
            words_add(environment, setting);
    }
    for (size_t j = 0; j < own_count; j++)
        if (getenv(OWN[j]))
            words_take(environment, text_format("%s=%s", OWN[j], getenv(OWN[j])));
}

static struct words environment_of(int index, const struct program *program)
{
    struct words environment = {0};
    add_job_environment(&environment);
    words_set(&environment, text_format("PWD=%s", program->folder));
    for (int i = 0; i < program->settings.count; i++)
        words_set(&environment, text_clone(program->settings.at[i]));
    words_set(&environment, text_format("PLAIT_RANK=%d", ranks.all[index].number));
    words_set(&environment, text_format("PLAIT_SIZE=%d", ranks.plan->size));
    words_set(&environment, text_format("PLAIT_LOCAL_RANK=%d", index));
    words_set(&environment, text_format("OMPI_COMM_WORLD_LOCAL_RANK=%d", index));
    words_set(&environment, text_format("PLAIT_LOCAL_SIZE=%d", ranks.count));
    return environment;
}

static const struct program *program_of(const struct rank *rank)
{
    return &ranks.plan->programs[plan_program_of(ranks.plan, rank->number)];
}

static void report_binding(const struct rank *rank, hwloc_const_cpuset_t cpus)
{
    char *list = NULL;
    if (cpus)
        hwloc_bitmap_list_asprintf(&list, cpus);
    message_say(ranks.upward, MESSAGE_NOTE, 0, "rank %d (%s) is %s%s", rank->number, ranks.host,
                list ? "bound to CPUs " : "not bound", list ? list : "");
    free(list);
}

static hwloc_cpuset_t cpus_for(int index, enum binding binding, const struct words *environment)
{
    if (!ranks.plan->map_by_gpu)
        return binding_choose(ranks.topology, binding, index, ranks.count);
    const struct host_gpus *host = devices_gpus();
    int visible[MAX_HOST_GPUS];
    int count = devices_visible(words_get(environment, "CUDA_VISIBLE_DEVICES"), visible);
    cpu_set_t near[MAX_HOST_GPUS] = {0};
    for (int gpu = 0; gpu < count; gpu++)
        near[gpu] = host->gpus[visible[gpu]].cpus;
    if (index == 0 && !CPU_COUNT(&near[0]))
        message_say(ranks.upward, MESSAGE_NOTE, 0, "--map-by gpu has no effect on %s: %s",
                    ranks.host,
                    count         ? "NVML does not say which CPUs are near a GPU"
                    : host->count ? "CUDA_VISIBLE_DEVICES names no whole GPU"
                                  : host->trouble);
    return binding_choose_near(ranks.topology, binding, index, ranks.count, near, MAX(count, 1));
}

static enum status start_rank(int index)
{
    struct rank *rank = &ranks.all[index];
    struct spawn spawn = {.program = program_of(rank),
                          .mpirun_folder = ranks.plan->folder,
                          .fds = {-1, -1, -1},
                          .open_files = ranks.open_files,
                          .misfire = &ranks.misfires[index]};
    struct words environment = environment_of(index, spawn.program);
    hwloc_cpuset_t cpus = cpus_for(index, spawn.program->binding, &environment);
    if (ranks.plan->report_bindings)
        report_binding(rank, cpus);

    enum status status = server_admit(rank->number, &environment);
    spawn.inherited = abi_prepare(&environment);
    spawn.environment = environment.at;
    spawn.cpus = cpus;
    if (status == OK)
        status = streams_open(rank->number, spawn.fds);
    if (status == OK)
        status = spawn_rank(&spawn, &rank->pid);
    ranks.running += status == OK;
    for (int number = 0; number < 3 && spawn.fds[number] >= 0; number++)
        close(spawn.fds[number]);
    hwloc_bitmap_free(cpus);
    words_free(&environment);
    return status;
}

static void start_some(void *unused)
{
    (void)unused;
    for (int i = 0; i < STARTS_PER_TURN; i++) {
        if (ranks.cancelled || ranks.started == ranks.count)
            return;
        if (start_rank(ranks.started++) != OK) {
            message_say(ranks.upward, MESSAGE_FAULT, 1, "host %s: %s%s", ranks.host,
                        status_message(), shortage_note());
            ranks_cancel();
        }
    }
    watch_after(&ranks.starter, 0);
}

static int compare_numbers(const void *a, const void *b)
{
    return ((const struct rank *)a)->number - ((const struct rank *)b)->number;
}

static void from_server(const struct message *message)
{
    if (message->kind != MESSAGE_JOINED) {
        ranks.upward(message);
        return;
    }
    struct rank key = {.number = message->subject};
    struct rank *rank = bsearch(&key, ranks.all, ranks.count, sizeof key, compare_numbers);
    if (!rank)
        return;
    rank->inside = message->value == SERVER_RANK_CONNECTED;
    if (rank->inside && ++rank->joins > ranks.most_joins) {
        ranks.most_joins = rank->joins;
        ranks.upward(&(struct message){MESSAGE_JOINED, rank->number, .value = rank->joins});
    }
}

/* Deaths come first: an abort may be only a survivor's complaint about one. */
static void attend_server(void *unused)
{
    (void)unused;
    ranks.reap();
    server_report(from_server);
}

static void report_fault(const struct rank *rank, int exit_status, char *cause)
{
    /* A program that returns a failure after MPI_Finalize means it for the job. */
    enum message_kind kind = rank->inside || exit_status > 128 ? MESSAGE_DEATH : MESSAGE_FAULT;
    char *text = text_format("rank %d (%s)%s", rank->number, ranks.host, cause);
    ranks.upward(&(struct message){kind, rank->number, exit_status, text, strlen(text)});
    free(text);
    free(cause);
}

static void judge_signal(const struct rank *rank, int wait_status, const char *shortage)
{
    int signal = WTERMSIG(wait_status);
    const char *remark = WCOREDUMP(wait_status) ? " and dumped core"
                         : signal == SIGKILL    ? ", perhaps for lack of memory"
                                                : "";
    report_fault(rank, 128 + signal,
                 text_format(" was killed by signal %d (%s)%s%s", signal, strsignal(signal), remark,
                             signal == SIGSEGV || signal == SIGABRT ? shortage : ""));
}

static void judge_exit(const struct rank *rank, int status, const char *shortage)
{
    const struct misfire *misfire = &ranks.misfires[rank - ranks.all];
    if (misfire->stage != MISFIRE_NONE) {
        char *why = misfire_text(misfire, program_of(rank));
        report_fault(rank, status, text_format(": %s", why));
        free(why);
    } else if (status != 0) {
        report_fault(rank, status,
                     text_format(" exited with status %d%s", status, rank->joins ? "" : shortage));
    } else if (rank->inside) {
        report_fault(rank, 1, text_clone(" exited without calling MPI_Finalize"));
    }
}

void ranks_reaped(pid_t pid, int wait_status, const char *shortage)
{
    for (struct rank *rank = ranks.all; rank < ranks.all + ranks.started; rank++) {
        if (rank->pid != pid)
            continue;
        rank->pid = 0;
        ranks.running--;
        if (!WIFSIGNALED(wait_status) || ranks.plan->survives)
            server_report(from_server); /* what it said before it went */
        crashes_relay(ranks.folder, ranks.plan->name, ranks.upward);
        if (WIFSIGNALED(wait_status))
            judge_signal(rank, wait_status, shortage);
        else
            judge_exit(rank, WEXITSTATUS(wait_status), shortage);
        if (rank->joins < ranks.fewest_joins_at_exit) {
            ranks.fewest_joins_at_exit = rank->joins;
            ranks.upward(&(struct message){MESSAGE_LEFT, rank->number, .value = rank->joins});
        }
        if (ranks_ended())
            ranks.upward(&(struct message){MESSAGE_FINISHED, .subject = ranks.host_index});
    }
}

/* We hold three descriptors for each rank. The ranks get the limit that we were given. */
static void raise_file_limit(void)
{
    getrlimit(RLIMIT_NOFILE, &ranks.open_files);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){ranks.open_files.rlim_max, ranks.open_files.rlim_max});
}

static enum status offer_trace_pipe(void)
{
    char *path = text_format("%s/%s." TRACE_PIPE, ranks.folder, ranks.plan->name);
    enum status status = streams_open_trace(path);
    free(path);
    return status;
}

enum status ranks_start(const struct plan *plan, int host, const char *folder,
                        message_handler *upward, void (*reap)(void))
{
    ranks.plan = plan;
    ranks.host = plan->hosts.at[host];
    ranks.host_index = host;
    ranks.beside_mpirun = host == 0 && plan->first_is_local;
    ranks.folder = folder;
    ranks.upward = upward;
    ranks.reap = reap;
    ranks.all = memory_new(MIN(plan->size, MOST_RANKS_ON_A_HOST), sizeof *ranks.all);
    for (int rank = 0; rank < plan->size && ranks.count < MOST_RANKS_ON_A_HOST; rank++)
        if (plan->host_of[rank] == host)
            ranks.all[ranks.count++].number = rank;
    ranks.misfires = mmap(NULL, ranks.count * sizeof *ranks.misfires, PROT_READ | PROT_WRITE,
                          MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (ranks.misfires == MAP_FAILED)
        return fail(ERR_OTHER, "cannot map memory: %m");
    raise_file_limit();
    if (plan_trace(plan) && plan->host_of[0] == host && !ranks.beside_mpirun)
        TRY(offer_trace_pipe());
    TRY(binding_load(&ranks.topology));
    TRY(server_start(plan, host, folder, ranks.topology, attend_server));
    abi_listen(upward);
    watch_timer(&ranks.starter, start_some, NULL);
    watch_after(&ranks.starter, 0);
    return OK;
}

static void signal_rank(const struct rank *rank, int signal)
{
    if (rank->pid && kill(-rank->pid, signal) != 0)
        kill(rank->pid, signal); /* it has moved to another group */
}

void ranks_signal(int signal)
{
    for (int i = 0; i < ranks.started; i++)
        signal_rank(&ranks.all[i], signal);
}

void ranks_kill(int number)
{
    for (int i = 0; i < ranks.started; i++)
        if (ranks.all[i].number == number)
            signal_rank(&ranks.all[i], SIGKILL);
}

void ranks_outside_mpi(void (*visit)(void *context, int rank, pid_t pid, enum rank_phase phase),
                       void *context)
{
    for (const struct rank *rank = ranks.all; rank < ranks.all + ranks.count; rank++) {
        if (rank < ranks.all + ranks.started && !rank->pid)
            visit(context, rank->number, 0, RANK_EXITED);
        else if (!rank->inside)
            visit(context, rank->number, rank->pid,
                  rank->joins ? RANK_FINALIZED : RANK_BEFORE_INIT);
    }
}

void ranks_cancel(void)
{
    ranks.cancelled = true;
}

bool ranks_ended(void)
{
    return ranks.running == 0 && (ranks.cancelled || ranks.started == ranks.count);
}
