#include "launcher/tree.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "launcher/agent.h"
#include "launcher/link.h"

enum { EXIT_BEATS = 3 }; /* how long an agent may outlast its link */

/* A child has ended when its link has, and its process has been reaped. */
struct child {
    struct link link;
    int first, end; /* hosts */
    bool remote;
    bool settled; /* it said that it is done, or its loss has been reported */
    pid_t pid;    /* 0 once reaped */
    int wait_status;

    /* The end of what the agent wrote to standard error: ssh's reason, for one. */
    struct watch complaints;
    char complaint[1024];
};

static struct {
    const struct plan *plan;
    message_handler *upward;
    struct child *children;
    int count, running;
    bool ending;
    struct watch beat;
} tree;

static void lose(struct child *child, const char *how)
{
    if (child->settled)
        return;
    child->settled = true;
    const char *host = tree.plan->hosts.at[child->first];
    int length = (int)strlen(child->complaint);
    while (length && strchr("\r\n", child->complaint[length - 1]))
        length--;
    char *cause =
        text_format("%s host %s: %s.%s%.*s", child->link.greeted ? "lost" : "cannot start on", host,
                    how, length ? "\n  " : "", length, child->complaint);
    tree.upward(
        &(struct message){MESSAGE_HOSTS_LOST, child->first, child->end, cause, strlen(cause)});
    free(cause);
}

static bool read_complaint(struct child *child)
{
    if (!child->complaints.event)
        return false;
    int fd = event_get_fd(child->complaints.event);
    char fresh[sizeof child->complaint / 2];
    ssize_t got = read(fd, fresh, sizeof fresh);
    if (got == 0) {
        watch_free(&child->complaints);
        close(fd);
    }
    if (got <= 0)
        return false;
    size_t old = strlen(child->complaint), kept = MIN(old, sizeof child->complaint - 1 - got);
    memmove(child->complaint, child->complaint + old - kept, kept);
    *(char *)mempcpy(child->complaint + kept, fresh, got) = '\0';
    return true;
}

static void complaint_ready(void *child)
{
    read_complaint(child);
}

static void check_ended(struct child *child)
{
    if (child->link.open || child->pid)
        return;
    while (read_complaint(child))
        continue;
    int status = child->wait_status;
    char *how =
        text_format("%s ended with status %d",
                    child->link.greeted || !child->remote ? "its daemon" : agent_name(tree.plan),
                    WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
    lose(child, how);
    free(how);
    tree.running--;
}

static void signal_agent(const struct child *child, int signal)
{
    if (child->pid && kill(-child->pid, signal) != 0)
        kill(child->pid, signal); /* it has yet to make its group */
}

static void link_ended(struct link *link, const char *trouble)
{
    struct child *child = CONTAINER_OF(link, struct child, link);
    link->silence = 0;
    if (trouble)
        lose(child, trouble);
    check_ended(child);
}

static void message_from_child(struct link *link, const struct message *message)
{
    if (message->kind != MESSAGE_DONE) {
        tree.upward(message);
        return;
    }
    CONTAINER_OF(link, struct child, link)->settled = true;
    link_send(link, message);
}

static void beat_child(struct child *child)
{
    struct link *link = &child->link;
    int silence = link_beat(link);
    int patience = !link->open     ? EXIT_BEATS
                   : link->greeted ? tree.plan->host_timeout
                   : tree.ending   ? 1
                                   : tree.plan->launch_timeout;
    if (silence <= patience)
        return;
    signal_agent(child, link->open ? SIGTERM : SIGKILL);
    char *trouble = text_format("no answer for %d s (--%s-timeout allows longer)", patience,
                                link->greeted ? "host" : "launch");
    link_end(link, trouble);
    free(trouble);
}

static void beat(void *unused)
{
    (void)unused;
    for (int i = 0; i < tree.count; i++)
        beat_child(&tree.children[i]);
    watch_after(&tree.beat, 1);
}

void tree_init(const struct plan *plan, message_handler *upward)
{
    tree.plan = plan;
    tree.upward = upward;
    tree.children = memory_new(MIN(plan->fanout + 1, plan->hosts.count), sizeof *tree.children);
    watch_timer(&tree.beat, beat, NULL);
}

static struct child *add_child(pid_t pid, int socket, int first, int end)
{
    struct child *child = &tree.children[tree.count++];
    tree.running++;
    *child = (struct child){.first = first, .end = end, .pid = pid};
    child->link = (struct link){.on_message = message_from_child, .on_end = link_ended};
    link_open(&child->link, socket, fcntl(socket, F_DUPFD_CLOEXEC, 0));

    struct evbuffer *packed = evbuffer_new();
    plan_pack(tree.plan, packed);
    link_send(&child->link, &(struct message){MESSAGE_PLAN, first, end, evbuffer_pullup(packed, -1),
                                              evbuffer_get_length(packed)});
    evbuffer_free(packed);
    watch_after(&tree.beat, 1);
    return child;
}

void tree_adopt(pid_t guardian, int socket)
{
    add_child(guardian, socket, 0, 1);
}

static enum status launch_one(int first, int end)
{
    struct agent agent;
    TRY(agent_start(tree.plan, tree.plan->hosts.at[first], &agent));
    struct child *child = add_child(agent.pid, agent.socket, first, end);
    child->remote = true;
    set_nonblocking(agent.errors);
    watch_file(&child->complaints, agent.errors, EV_READ, complaint_ready, child);
    watch_on(&child->complaints);
    return OK;
}

void tree_launch(int first, int end)
{
    int64_t hosts = end - first, branches = MIN(hosts, tree.plan->fanout);
    for (int i = 0; i < branches; i++) {
        if (launch_one(first + i * hosts / branches, first + (i + 1) * hosts / branches) != OK) {
            message_say(tree.upward, MESSAGE_FAULT, 1, "%s", status_message());
            return;
        }
    }
}

void tree_send(const struct message *message)
{
    bool for_one = message->kind == MESSAGE_INPUT || message->kind == MESSAGE_CREDIT ||
                   message->kind == MESSAGE_CENSUS;
    tree.ending |= message->kind == MESSAGE_END;
    for (int i = 0; i < tree.count; i++) {
        struct child *child = &tree.children[i];
        if (!for_one || (child->first <= message->subject && message->subject < child->end))
            link_send(&child->link, message);
        if (message->kind == MESSAGE_END)
            signal_agent(child, SIGCONT); /* somebody may have stopped it */
    }
}

void tree_reaped(pid_t pid, int wait_status)
{
    for (int i = 0; i < tree.count; i++) {
        struct child *child = &tree.children[i];
        if (child->pid == pid) {
            child->pid = 0;
            child->wait_status = wait_status;
            check_ended(child);
        }
    }
}

bool tree_ended(void)
{
    return tree.running == 0;
}
