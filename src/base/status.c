#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/shortage.h"

enum { MESSAGE_BYTES = 2048 };

static _Thread_local char message[MESSAGE_BYTES];
static void (*end_job)(int exit_code, const char *message);

static void record(const char *format, va_list arguments)
{
    char fresh[MESSAGE_BYTES]; /* an argument may be the old message */
    vsnprintf(fresh, sizeof fresh, format, arguments);
    memcpy(message, fresh, strlen(fresh) + 1);
}

void status_record(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(format, arguments);
    va_end(arguments);
}

const char *status_message(void)
{
    return message;
}

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(format, arguments);
    va_end(arguments);
    fflush(NULL);
    if (end_job)
        end_job(1, message);
    log_warn("%s%s", message, shortage_note());
    _exit(1);
}

void die_through(void (*end)(int exit_code, const char *message))
{
    end_job = end;
}
