#include "launcher/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "base/list.h"
#include "base/memory.h"
#include "launcher/loop.h"

enum { READ_BYTES = 64 * KiB, LONGEST_LINE = 16 * MiB };

static const double PROMPT_SECONDS = 0.2;

struct stream {
    struct list member;
    int rank, number, fd;
    struct evbuffer *partial; /* the line so far */
    struct watch readable, prompt;
};

static struct {
    const struct plan *plan;
    message_handler *upward;
    struct list open;
    int64_t credit;

    int input_fd; /* -1 until rank 0 starts, and after it closes its input */
    struct evbuffer *input;
    bool input_ended;
    struct watch input_writable;
} streams = {.open = LIST_INIT(streams.open), .credit = OUTPUT_WINDOW, .input_fd = -1};

void streams_init(const struct plan *plan, message_handler *upward)
{
    streams.plan = plan;
    streams.upward = upward;
    streams.input = evbuffer_new();
}

static void send_partial(void *context)
{
    struct stream *stream = context;
    size_t bytes = evbuffer_get_length(stream->partial);
    watch_off(&stream->prompt);
    if (!bytes)
        return;
    streams.upward(&(struct message){MESSAGE_OUTPUT, stream->rank, stream->number,
                                     evbuffer_pullup(stream->partial, -1), bytes});
    streams.credit -= (int64_t)bytes;
    evbuffer_drain(stream->partial, bytes);
}

static void close_stream(struct stream *stream)
{
    send_partial(stream);
    watch_free(&stream->readable);
    watch_free(&stream->prompt);
    close(stream->fd);
    evbuffer_free(stream->partial);
    list_remove(&stream->member);
    free(stream);
}

static void take_output(struct stream *stream, const char *bytes, size_t count)
{
    const char *newline = memrchr(bytes, '\n', count);
    size_t whole = newline ? (size_t)(newline + 1 - bytes) : 0;
    if (whole) {
        evbuffer_add(stream->partial, bytes, whole);
        send_partial(stream);
    }
    if (whole == count)
        return;
    bool fresh = evbuffer_get_length(stream->partial) == 0;
    evbuffer_add(stream->partial, bytes + whole, count - whole);
    if (streams.plan->size == 1 || evbuffer_get_length(stream->partial) >= LONGEST_LINE)
        send_partial(stream);
    else if (streams.plan->terminal && fresh) /* a person may be waiting for this prompt */
        watch_after(&stream->prompt, PROMPT_SECONDS);
}

/* Returns the bytes read, 0 at the end (which a terminal reports as EIO), or -1 if none yet. */
static ssize_t read_output(struct stream *stream)
{
    static char bytes[READ_BYTES];
    ssize_t got = read(stream->fd, bytes, sizeof bytes);
    if (got > 0)
        take_output(stream, bytes, got);
    return got < 0 && errno != EAGAIN && errno != EINTR ? 0 : got;
}

static void output_ready(void *context)
{
    struct stream *stream = context;
    if (streams.credit <= 0)
        watch_off(&stream->readable);
    else if (read_output(stream) == 0)
        close_stream(stream);
}

void streams_credit(int bytes)
{
    bool starved = streams.credit <= 0;
    streams.credit += bytes;
    if (starved) {
        LIST_FOR_EACH (member, &streams.open)
            watch_on(&CONTAINER_OF(member, struct stream, member)->readable);
    }
}

bool streams_ended(void)
{
    return list_empty(&streams.open);
}

void streams_drain(void)
{
    LIST_FOR_EACH (member, &streams.open) {
        struct stream *stream = CONTAINER_OF(member, struct stream, member);
        while (read_output(stream) > 0)
            continue;
        close_stream(stream);
    }
}

/* A terminal of its own makes a rank buffer and colour its output as it would without mpirun. */
static bool open_terminal(int ends[2])
{
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (ends[0] < 0)
        return false;
    const char *name = unlockpt(ends[0]) == 0 ? ptsname(ends[0]) : NULL;
    ends[1] = name ? open(name, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
    if (ends[1] < 0) {
        close(ends[0]);
        return false;
    }
    struct termios settings;
    if (tcgetattr(ends[1], &settings) == 0) {
        cfmakeraw(&settings);
        tcsetattr(ends[1], TCSANOW, &settings);
    }
    return true;
}

static void add_stream(int rank, int number, int fd)
{
    struct stream *stream = memory_new(1, sizeof *stream);
    *stream = (struct stream){.rank = rank, .number = number, .fd = fd};
    stream->partial = evbuffer_new();
    set_nonblocking(stream->fd);
    watch_file(&stream->readable, stream->fd, EV_READ, output_ready, stream);
    watch_timer(&stream->prompt, send_partial, stream);
    watch_on(&stream->readable);
    list_append(&streams.open, &stream->member);
}

enum status streams_open_trace(const char *path)
{
    int fd = mkfifo(path, 0600) == 0 ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0)
        return fail(ERR_OTHER, "cannot make a pipe for the trace: %m");
    add_stream(0, TRACE_STREAM, fd);
    return OK;
}

static int open_output(int rank, int number)
{
    int ends[2];
    bool terminal = number == STDOUT_FILENO && streams.plan->terminal && open_terminal(ends);
    if (!terminal && pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    add_stream(rank, number, ends[0]);
    return ends[1];
}

static void write_input(void *unused)
{
    (void)unused;
    bool unwanted = evbuffer_get_length(streams.input) &&
                    evbuffer_write(streams.input, streams.input_fd) < 0 && errno == EPIPE;
    if (!unwanted && evbuffer_get_length(streams.input))
        return;
    watch_off(&streams.input_writable);
    if (unwanted || streams.input_ended) {
        close(streams.input_fd);
        streams.input_fd = -1;
    } else {
        streams.upward(&(struct message){.kind = MESSAGE_HUNGRY});
    }
}

void streams_input(const void *data, size_t bytes)
{
    if (streams.input_fd < 0)
        return;
    streams.input_ended = bytes == 0;
    evbuffer_add(streams.input, data, bytes);
    watch_on(&streams.input_writable);
}

static int open_input(int rank)
{
    if (rank != 0)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (!streams.plan->forwards_input)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    streams.input_fd = ends[1];
    set_nonblocking(ends[1]);
    watch_file(&streams.input_writable, ends[1], EV_WRITE, write_input, NULL);
    watch_on(&streams.input_writable);
    return ends[0];
}

enum status streams_open(int rank, int fds[3])
{
    for (int number = 0; number < 3; number++) {
        fds[number] = number == STDIN_FILENO ? open_input(rank) : open_output(rank, number);
        if (fds[number] < 0)
            return fail(ERR_OTHER, "cannot open the streams of rank %d: %m. See `ulimit -n`", rank);
    }
    return OK;
}
