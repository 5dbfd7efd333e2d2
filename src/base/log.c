#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { LINE_BYTES = 4096 }; /* PIPE_BUF: the most that a pipe takes in one piece */

static char prefix[128] = "plait: ";

void log_identify(int rank, const char *host)
{
    snprintf(prefix, sizeof prefix, "plait: rank %d (%.64s): ", rank, host);
}

void log_identify_process(const char *host)
{
    snprintf(prefix, sizeof prefix, "plait: process %d (%.64s): ", getpid(), host);
}

static void write_line(enum log_level level, const char *format, va_list arguments)
{
    if (!log_enabled(level))
        return;
    char line[LINE_BYTES];
    char *text = stpcpy(line, prefix);
    vsnprintf(text, sizeof line - (text - line), format, arguments);
    size_t length = strlen(line);
    line[length++] = '\n';
    while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
        continue;
}

#define DEFINE_LOG(name, level)               \
    void name(const char *format, ...)        \
    {                                         \
        va_list arguments;                    \
        va_start(arguments, format);          \
        write_line(level, format, arguments); \
        va_end(arguments);                    \
    }

DEFINE_LOG(log_warn, LOG_WARN)
DEFINE_LOG(log_info, LOG_INFO)
DEFINE_LOG(log_trace, LOG_TRACE)
