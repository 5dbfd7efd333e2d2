#include "launcher/daemon.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/shortage.h"
#include "launcher/guardian.h"
#include "launcher/inquiry.h"
#include "launcher/link.h"
#include "launcher/ranks.h"
#include "launcher/server.h"
#include "launcher/streams.h"
#include "launcher/tree.h"

/* What ranks leave running, such as a `tee` of their output, has this long and this much room to
 * finish. Ranks that SIGKILL does not end, being stuck in the kernel, are left after a while. */
static const double LINGER_SECONDS = 0.5, STUCK_SECONDS = 3;
enum { LINGER_BYTES = 4 * MiB };

enum { PLAN_SECONDS = 30 }; /* for the plan, which says how long to wait from then on */

static struct {
    const char *folder;
    int folder_error;
    struct link parent;
    struct plan plan;
    int host; /* -1 until the plan has come */
    int seconds_full;
    bool remote, mpirun_stopped, killed, stuck, lingered;
    struct watch beat, killer, linger;
} self = {.host = -1};

static void send_up(const struct message *message)
{
    link_send(&self.parent, message);
}

static void reap(void)
{
    for (;;) {
        siginfo_t ended = {0};
        if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || !ended.si_pid)
            return;
        const char *shortage = shortage_note_on(ended.si_pid);
        int status;
        waitpid(ended.si_pid, &status, 0);
        ranks_reaped(ended.si_pid, status, shortage);
        tree_reaped(ended.si_pid, status);
    }
}

static void kill_ranks(void *unused)
{
    (void)unused;
    if (self.killed && !ranks_ended()) {
        message_say(send_up, MESSAGE_NOTE, 0, "a rank on host %s is stuck in the kernel",
                    self.plan.hosts.at[self.host]);
        self.stuck = true;
        return;
    }
    self.killed = true;
    ranks_signal(SIGKILL);
    watch_after(&self.killer, STUCK_SECONDS);
}

static void end_ranks(int milliseconds)
{
    ranks_cancel();
    if (self.killed)
        return;
    if (milliseconds > 0) {
        ranks_signal(SIGTERM);
        ranks_signal(SIGCONT);
    }
    watch_after(&self.killer, MAX(milliseconds, 0) / 1e3);
}

static enum status start(int host, int end)
{
    self.host = host;
    streams_init(&self.plan, send_up);
    tree_init(&self.plan, send_up);
    tree_launch(host + 1, end);
    inquiry_open_desk(&self.plan, host, send_up);
    if (!self.folder)
        return fail(ERR_OTHER, "cannot make a folder in $TMPDIR, /tmp, /dev/shm or /var/tmp: %s",
                    strerror(self.folder_error));
    return ranks_start(&self.plan, host, self.folder, send_up, reap);
}

static void take_plan(const struct message *message)
{
    int host = message->subject, end = message->value;
    if (message->kind != MESSAGE_PLAN ||
        plan_unpack(&self.plan, message->body, message->bytes) != OK || host < 0 || host >= end ||
        end > self.plan.hosts.count) {
        link_end(&self.parent, "the job's description is damaged");
    } else if (start(host, end) != OK) {
        message_say(send_up, MESSAGE_FAULT, 1, "host %s: %s%s", self.plan.hosts.at[host],
                    status_message(), shortage_note());
        ranks_cancel();
    }
}

static void from_parent(struct link *link, const struct message *message)
{
    if (message->kind == MESSAGE_DONE) {
        link_end(link, NULL);
        return;
    }
    if (self.host < 0) {
        take_plan(message);
        return;
    }
    tree_send(message);
    bool ours = message->subject == self.host;
    if (message->kind == MESSAGE_SIGNAL) {
        self.mpirun_stopped = message->value == SIGSTOP;
        if (message->subject)
            ranks_cancel();
        ranks_signal(message->value);
    } else if (message->kind == MESSAGE_RELEASE) {
        server_release(message->body, message->bytes);
    } else if (message->kind == MESSAGE_LOST || message->kind == MESSAGE_ALL_LEFT) {
        server_announce(message);
    } else if (message->kind == MESSAGE_KILL) {
        ranks_kill(message->subject);
    } else if (message->kind == MESSAGE_END) {
        end_ranks(message->value);
    } else if (message->kind == MESSAGE_INPUT && ours) {
        streams_input(message->body, message->bytes);
    } else if (message->kind == MESSAGE_CREDIT && ours) {
        streams_credit(message->value);
    } else if (message->kind == MESSAGE_ROLL_CALL || (message->kind == MESSAGE_CENSUS && ours)) {
        inquiry_from_above(message);
    }
}

static void parent_lost(struct link *link, const char *trouble)
{
    (void)link;
    if (trouble)
        log_warn("the daemon leaves its parent: %s", trouble);
    tree_send(&(struct message){.kind = MESSAGE_END});
    end_ranks(0);
}

static void beat(void *unused)
{
    (void)unused;
    int patience = self.host < 0 ? PLAN_SECONDS : self.plan.host_timeout;
    if (link_beat(&self.parent) > patience && self.remote && !self.mpirun_stopped)
        link_end(&self.parent, "no answer");
    if (self.host >= 0 && shortage_holds_up_a_caller(0, &self.seconds_full))
        message_say(send_up, MESSAGE_FAULT, 1,
                    "host %s: the daemon can open no more files, so ranks cannot connect to it. "
                    "Raise the hard limit of `ulimit -n`.",
                    self.plan.hosts.at[self.host]);
    watch_after(&self.beat, 1);
}

/* Slurm signals every process when time is up, and our guardian's death arrives as SIGTERM too. */
static void on_signal(int signal)
{
    if (signal == SIGCHLD)
        reap();
    else if (self.host >= 0)
        send_up(&(struct message){MESSAGE_ASKED, self.host, .value = signal});
    else
        link_end(&self.parent, NULL);
}

static void stop_lingering(void *unused)
{
    (void)unused;
    self.lingered = true;
}

static void serve(void)
{
    while (self.host < 0 && self.parent.open)
        loop_turn();
    while (!ranks_ended() && !self.stuck)
        loop_turn();
    streams_credit(LINGER_BYTES);
    watch_after(&self.linger, LINGER_SECONDS);
    while (!tree_ended() || !(streams_ended() || self.lingered || self.killed))
        loop_turn();
    guardian_kill_descendants();
    streams_drain();
    send_up(&(struct message){.kind = MESSAGE_DONE});
    /* srun can drop what a task wrote just before it exited, so we wait for the answer. */
    while (self.remote ? self.parent.open : !link_flushed(&self.parent))
        loop_turn();
}

void daemon_run(const char *job_name, int in, int out, bool remote)
{
    self.folder = guardian_start(job_name, in);
    self.folder_error = errno;

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    loop_init(&signals, on_signal);
    watch_timer(&self.beat, beat, NULL);
    watch_timer(&self.killer, kill_ranks, NULL);
    watch_timer(&self.linger, stop_lingering, NULL);
    self.remote = remote;
    watch_after(&self.beat, 1);
    self.parent = (struct link){.on_message = from_parent, .on_end = parent_lost};
    link_open(&self.parent, in, out);

    serve();
    /* PMIx is not finalised: all that would do is remove files, which goes faster this way. */
    guardian_remove_files();
    _exit(0);
}
