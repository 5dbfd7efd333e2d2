#include "launcher/console.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "launcher/loop.h"
#include "launcher/streams.h"
#include "launcher/tree.h"
#include "launcher/writer.h"

enum { NOBODY = -1, INPUT_BYTES = 256 * KiB };

static const double BACKGROUND_SECONDS = 0.2;

struct sink {
    struct writer writer;
    int mid_line; /* the rank whose last line has no end yet */
};

static struct {
    const struct plan *plan;
    bool tag_output;
    message_handler *on_fault;

    /* Where both streams lead to one place they share a sink, or lines could cut into each other.
     */
    struct sink sinks[2], *output, *errors;
    struct sink trace;
    int64_t *owed; /* by host: bytes received, for which no credit has been sent */
    bool in_arrears;
    struct words topics; /* of the warnings so far */

    struct watch input, input_retry;
} console;

static size_t backlog(void)
{
    size_t trace = console.trace.writer.queue ? writer_backlog(&console.trace.writer) : 0;
    return trace +
           MAX(writer_backlog(&console.output->writer), writer_backlog(&console.errors->writer));
}

static void pay(int host)
{
    int bytes = (int)MIN(console.owed[host], INT_MAX);
    if (bytes < OUTPUT_WINDOW / 2)
        return;
    console.owed[host] -= bytes;
    tree_send(&(struct message){MESSAGE_CREDIT, host, .value = bytes});
}

static void written(struct writer *writer)
{
    if (writer->error == EPIPE) /* as in `mpirun ... | head`, which calls for no words */
        console.on_fault(&(struct message){.kind = MESSAGE_FAULT, .value = 128 + SIGPIPE});
    else if (writer->error)
        message_say(console.on_fault, MESSAGE_FAULT, 1, "cannot write the job's %s: %s",
                    writer == &console.trace.writer ? "trace" : "output", strerror(writer->error));
    if (console.in_arrears && backlog() <= OUTPUT_WINDOW) {
        console.in_arrears = false;
        for (int host = 0; host < console.plan->hosts.count; host++)
            pay(host);
    }
}

static void put(struct sink *sink, int rank, const char *text, size_t bytes)
{
    struct evbuffer *queue = sink->writer.queue;
    if (sink->mid_line != NOBODY && sink->mid_line != rank)
        evbuffer_add(queue, "\n", 1);
    if (console.tag_output && rank != NOBODY && sink->mid_line != rank)
        evbuffer_add_printf(queue, "[%d] ", rank);
    evbuffer_add(queue, text, bytes);
    sink->mid_line = text[bytes - 1] == '\n' ? NOBODY : rank;
}

void console_output(const struct message *message)
{
    struct sink *sink = message->value == STDOUT_FILENO ? console.output : console.errors;
    const char *at = message->body, *end = at + message->bytes;
    if (message->value == TRACE_STREAM && console.trace.writer.queue) {
        sink = &console.trace;
        evbuffer_add(sink->writer.queue, at, message->bytes);
        at = end;
    }
    while (at < end) {
        const char *newline = console.tag_output ? memchr(at, '\n', end - at) : NULL;
        const char *next = newline ? newline + 1 : end;
        put(sink, message->subject, at, next - at);
        at = next;
    }
    writer_push(&sink->writer);
    int host = console.plan->host_of[message->subject];
    console.owed[host] += (int64_t)message->bytes;
    console.in_arrears |= backlog() > OUTPUT_WINDOW;
    if (!console.in_arrears)
        pay(host);
}

void console_say(const char *text, size_t bytes)
{
    char *line = text_format("plait: %.*s\n", (int)bytes, text);
    put(console.errors, NOBODY, line, strlen(line));
    writer_push(&console.errors->writer);
    free(line);
}

void console_warn(const struct message *message)
{
    const char *topic = message->body, *newline = memchr(topic, '\n', message->bytes);
    if (!newline)
        return;
    int length = (int)(newline + 1 - topic);
    for (int i = 0; i < console.topics.count; i++)
        if (strncmp(console.topics.at[i], topic, length) == 0)
            return;
    words_take(&console.topics, text_format("%.*s", length, topic));
    console_say(newline + 1, message->bytes - length);
}

bool console_flushed(void)
{
    return backlog() == 0;
}

static void read_input(void *unused)
{
    (void)unused;
    static char bytes[INPUT_BYTES];
    ssize_t got = read(STDIN_FILENO, bytes, sizeof bytes);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    watch_off(&console.input);
    /* With SIGTTIN blocked, EIO says that we are in the background: the keys are not for us. */
    if (got < 0 && errno == EIO && isatty(STDIN_FILENO))
        watch_after(&console.input_retry, BACKGROUND_SECONDS);
    else
        tree_send(
            &(struct message){MESSAGE_INPUT, console.plan->host_of[0], 0, bytes, MAX(got, 0)});
}

static void retry_input(void *unused)
{
    (void)unused;
    console_feed();
}

void console_feed(void)
{
    watch_on(&console.input);
}

static struct sink *open_sink(int fd)
{
    struct sink *sink = &console.sinks[fd - STDOUT_FILENO];
    sink->mid_line = NOBODY;
    writer_init(&sink->writer, fd, written);
    return sink;
}

void console_trace_to(int fd)
{
    writer_init(&console.trace.writer, fd, written);
}

void console_init(const struct plan *plan, bool tag_output, message_handler *on_fault)
{
    console.plan = plan;
    console.tag_output = tag_output;
    console.on_fault = on_fault;
    console.owed = memory_new(plan->hosts.count, sizeof *console.owed);

    struct stat output = {0}, errors = {0};
    fstat(STDOUT_FILENO, &output);
    fstat(STDERR_FILENO, &errors);
    bool same = output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
    console.output = open_sink(STDOUT_FILENO);
    console.errors = same ? console.output : open_sink(STDERR_FILENO);

    sigset_t background_read;
    sigemptyset(&background_read);
    sigaddset(&background_read, SIGTTIN);
    sigprocmask(SIG_BLOCK, &background_read, NULL);
    watch_file(&console.input, STDIN_FILENO, EV_READ, read_input, NULL);
    watch_timer(&console.input_retry, retry_input, NULL);
}
