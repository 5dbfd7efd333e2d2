/* mpirun's own standard streams. Writing never blocks the loop, so a reader that has stalled
 * holds up the ranks that write, but not signals, time limits or the end of a failed job. */
#pragma once

#include "launcher/plan.h"
#include "launcher/wire.h"

/* `on_fault` is given a MESSAGE_FAULT if output cannot be written. */
void console_init(const struct plan *plan, bool tag_output, message_handler *on_fault);

/* Takes a MESSAGE_OUTPUT whose rank is one of the job's. */
void console_output(const struct message *message);

/* Writes a line of our own to standard error, after the output so far. */
void console_say(const char *text, size_t bytes);

/* Takes a MESSAGE_WARNING. */
void console_warn(const struct message *message);

/* Reads the next piece of standard input, for rank 0. */
void console_feed(void);

bool console_flushed(void);

/* Where TRACE_STREAM goes. May come before console_init. */
void console_trace_to(int fd);
