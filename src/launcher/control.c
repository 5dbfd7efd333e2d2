#include "launcher/control.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "launcher/console.h"
#include "launcher/daemon.h"
#include "launcher/inquiry.h"
#include "launcher/loop.h"
#include "launcher/survival.h"
#include "launcher/tree.h"
#include "record/summary.h"

enum { TIMED_OUT = 124 }; /* as timeout(1) has it */

/* When a rank fails, the others have this long from SIGTERM to SIGKILL. */
enum { FAILURE_GRACE_MILLISECONDS = 400 };

/* Once the user wants mpirun gone, a reader of its output has this long to take the rest. */
static const double LAST_OUTPUT_SECONDS = 1;

/* Ranks that outlast the first to finish are looked at after this long, and then ever more rarely.
 */
static const double FIRST_LOOK_SECONDS = 2, RAREST_LOOK_SECONDS = 60;

struct count {
    int rank, joins;
};

static struct {
    const struct plan *plan;
    const struct options *options;

    /* Only the first cause counts: what follows it is its effect. */
    bool ending;
    int exit_status;
    char *cause;
    bool hurried, out_of_patience, suspended;
    struct watch time_limit, killer, last_output, look;
    double look_seconds; /* 0 until a rank has finished */

    struct count most_joined, first_to_leave;
    struct evbuffer *fence;
    int hosts_in_fence;
} control = {.first_to_leave.joins = INT_MAX};

static bool first_cause(int exit_status, char *cause)
{
    if (control.ending) {
        free(cause);
        return false;
    }
    control.ending = true;
    control.exit_status = exit_status;
    control.cause = cause;
    return true;
}

static void end_job(int exit_status, char *cause)
{
    if (first_cause(exit_status, cause))
        tree_send(&(struct message){.kind = MESSAGE_END, .value = FAILURE_GRACE_MILLISECONDS});
}

static void forward(int signal)
{
    tree_send(&(struct message){MESSAGE_SIGNAL, control.ending, .value = signal});
}

static void kill_job(void *unused)
{
    (void)unused;
    tree_send(&(struct message){.kind = MESSAGE_END});
}

static bool end_by_signal(int signal, const char *receiver)
{
    char *cause = text_format("%s received signal %d (%s)", receiver, signal, strsignal(signal));
    if (!first_cause(128 + signal, cause))
        return false;
    forward(signal);
    forward(SIGCONT);
    watch_after(&control.killer, control.options->grace);
    return true;
}

static bool is_stopped(const struct view *view)
{
    return view && view->state == 'T';
}

/* There is nothing to tell of a program that does not use MPI, unless it is stopped. */
static void end_late_job(const struct census *census)
{
    bool telling = false;
    for (int rank = 0; rank < census->size; rank++)
        telling |= !census->views[rank] || is_stopped(census->views[rank]) ||
                   census->views[rank]->record.is.phase <= RANK_RUNNING;
    char *heading = text_format("the job timed out after %g s", control.options->timeout);
    end_job(TIMED_OUT, telling ? summary_text(heading, census, NULL) : text_clone(heading));
    free(heading);
}

static void time_is_up(void *unused)
{
    (void)unused;
    control.hurried = true;
    inquiry_start(end_late_job);
}

/* Stalls are reported by ranks that wait in MPI, and at the end of a job there are none. */
static void name_stopped_stragglers(const struct census *census)
{
    bool stopped = false, watched = false;
    for (int rank = 0; rank < census->size; rank++) {
        const struct view *view = census->views[rank];
        stopped |= is_stopped(view);
        watched |= view && !is_stopped(view) && view->record.is.phase <= RANK_RUNNING;
    }
    if (stopped && !watched) {
        char *text = summary_text("the job cannot finish while a rank is stopped.", census, NULL);
        console_say(text, strlen(text));
        free(text);
    } else {
        control.look_seconds = MIN(2 * control.look_seconds, RAREST_LOOK_SECONDS);
        watch_after(&control.look, control.look_seconds);
    }
}

static void look_at_stragglers(void *unused UNUSED)
{
    if (!control.ending && !control.hurried)
        inquiry_start(name_stopped_stragglers);
}

static void on_signal(int signal)
{
    if (signal == SIGCHLD) {
        int status;
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            tree_reaped(pid, status);
    } else if (signal == SIGTSTP) {
        forward(SIGSTOP);
        raise(SIGSTOP);
        control.suspended = true;
    } else if (signal == SIGCONT || signal == SIGUSR1 || signal == SIGUSR2) {
        forward(signal);
    } else {
        /* timeout(1) sends its SIGTERM twice, so only a second Ctrl-C cuts the grace short. */
        if (!end_by_signal(signal, "mpirun") && signal == SIGINT)
            kill_job(NULL);
        control.hurried = true;
    }
}

static const char *host_of(int rank)
{
    return control.plan->hosts.at[control.plan->host_of[rank]];
}

/* MPI_Init waits for all ranks, so none may exit having called it less often than another. */
static void count_joins(const struct message *message)
{
    struct count count = {message->subject, message->value};
    if (message->kind == MESSAGE_JOINED && count.joins > control.most_joined.joins)
        control.most_joined = count;
    if (message->kind == MESSAGE_LEFT && count.joins < control.first_to_leave.joins)
        control.first_to_leave = count;
    if (message->kind == MESSAGE_LEFT && count.joins > 0 && !control.look_seconds) {
        control.look_seconds = FIRST_LOOK_SECONDS;
        watch_after(&control.look, control.look_seconds);
    }
    int absent = control.first_to_leave.rank, waiting = control.most_joined.rank;
    if (control.most_joined.joins > control.first_to_leave.joins)
        end_job(1,
                text_format("rank %d (%s) exited without calling MPI_Init, in which rank %d (%s) "
                            "waits for it",
                            absent, host_of(absent), waiting, host_of(waiting)));
}

/* The ranks of a lost host will not be there for a script's next program. */
static void count_host_out(int host)
{
    int rank = 0;
    while (rank < control.plan->size - 1 && control.plan->host_of[rank] != host)
        rank++;
    count_joins(&(struct message){MESSAGE_LEFT, rank, .value = control.most_joined.joins});
}

static void join_fence(const struct message *message)
{
    evbuffer_add(control.fence, message->body, message->bytes);
    if (++control.hosts_in_fence < control.plan->hosts.count)
        return;
    size_t bytes = evbuffer_get_length(control.fence);
    tree_send(&(struct message){MESSAGE_RELEASE, 0, 0, evbuffer_pullup(control.fence, -1), bytes});
    evbuffer_drain(control.fence, bytes);
    control.hosts_in_fence = 0;
}

static void daemon_signalled(int host, int signal)
{
    char *daemon = text_format("the daemon on host %s", control.plan->hosts.at[host]);
    end_by_signal(signal, daemon);
    free(daemon);
}

static void from_daemons(const struct message *message)
{
    enum message_kind kind = message->kind;
    int subject = message->subject, value = message->value;
    bool of_rank = subject >= 0 && subject < control.plan->size;
    bool of_host = subject >= 0 && subject < control.plan->hosts.count;
    if (!control.ending && survival_takes(message)) {
        if (kind == MESSAGE_HOSTS_LOST)
            count_host_out(subject);
        return;
    }
    if (kind == MESSAGE_HOSTS_LOST)
        value = 1;
    if (kind == MESSAGE_OUTPUT && of_rank)
        console_output(message);
    else if (kind == MESSAGE_NOTE)
        console_say(message->body, message->bytes);
    else if (kind == MESSAGE_WARNING)
        console_warn(message);
    else if (kind == MESSAGE_HUNGRY)
        console_feed();
    else if (kind == MESSAGE_QUESTION || kind == MESSAGE_VIEWS)
        inquiry_from_below(message);
    else if (kind == MESSAGE_FINISHED && of_host)
        inquiry_note_finished(subject);
    else if (kind == MESSAGE_FENCE)
        join_fence(message);
    else if ((kind == MESSAGE_JOINED || kind == MESSAGE_LEFT) && of_rank)
        count_joins(message);
    else if (kind == MESSAGE_FAULT || kind == MESSAGE_DEATH || kind == MESSAGE_HOSTS_LOST)
        end_job(value % 256 == 0 ? value != 0 : value,
                text_format("%.*s", (int)message->bytes,
                            message->bytes ? (const char *)message->body : ""));
    else if (kind == MESSAGE_ASKED && of_host && value > 0 && value < NSIG)
        daemon_signalled(subject, value);
    else
        end_job(1, text_format("a daemon sent a message that makes no sense (kind %d)", kind));
}

static sigset_t handled_signals(void)
{
    static const int HANDLED[] = {SIGCHLD, SIGINT,  SIGTERM, SIGQUIT,
                                  SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(HANDLED); i++)
        sigaddset(&signals, HANDLED[i]);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not nohup */
        sigaddset(&signals, SIGHUP);
    return signals;
}

static pid_t fork_local_daemon(const char *job_name, int *socket)
{
    int ends[2];
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid < 0)
        die("cannot start this host's daemon: %m");
    if (pid == 0) {
        close(ends[0]);
        daemon_run(job_name, ends[1], fcntl(ends[1], F_DUPFD_CLOEXEC, 0), false);
    }
    close(ends[1]);
    *socket = ends[0];
    return pid;
}

static void lose_patience(void *unused)
{
    (void)unused;
    control.out_of_patience = true;
}

/* The cause comes last, where the user will look for it. */
static void finish_output(void)
{
    bool said = false, counting = false;
    while (!control.out_of_patience) {
        if (control.cause && *control.cause && !said) {
            console_say(control.cause, strlen(control.cause));
            said = true;
        }
        if (console_flushed())
            return;
        if (control.hurried && !counting) {
            watch_after(&control.last_output, LAST_OUTPUT_SECONDS);
            counting = true;
        }
        loop_turn();
    }
}

/* The heartbeat ends a turn each second, so one that lasts much longer means that we were stopped.
 * What the other hosts then did would look like a fault of theirs. */
static void take_turn(void)
{
    int64_t began = clock_now();
    control.suspended = false;
    loop_turn();
    int seconds = (int)((clock_now() - began) / SECOND);
    if (seconds < MAX(control.plan->host_timeout, 2) || control.suspended ||
        control.plan->hosts.count == control.plan->first_is_local)
        return;
    char *text =
        text_format("mpirun was stopped for %d s, which other hosts may have taken for its "
                    "loss (--host-timeout). To suspend a job, send it SIGTSTP.",
                    seconds);
    console_say(text, strlen(text));
    free(text);
}

int control_run(const struct plan *plan, const struct options *options)
{
    control.plan = plan;
    control.options = options;
    sigset_t signals = handled_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    /* First, so that the daemon starts at once, and inherits nothing of the loop. */
    int socket = -1;
    pid_t guardian = plan->first_is_local ? fork_local_daemon(plan->name, &socket) : 0;

    loop_init(&signals, on_signal);
    control.fence = evbuffer_new();
    watch_timer(&control.time_limit, time_is_up, NULL);
    watch_timer(&control.look, look_at_stragglers, NULL);
    watch_timer(&control.killer, kill_job, NULL);
    watch_timer(&control.last_output, lose_patience, NULL);
    if (options->timeout > 0)
        watch_after(&control.time_limit, options->timeout);
    console_init(plan, options->tag_output, from_daemons);
    survival_init(plan);
    tree_init(plan, from_daemons);
    if (guardian)
        tree_adopt(guardian, socket);
    tree_launch(plan->first_is_local, plan->hosts.count);
    inquiry_open_desk(plan, AT_MPIRUN, inquiry_from_below);

    while (!tree_ended())
        take_turn();
    if (!control.ending)
        control.cause = survival_outcome();
    finish_output();
    return control.exit_status;
}
