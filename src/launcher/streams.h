/* The standard streams of one host's ranks. Output leaves in whole lines, and only while mpirun
 * keeps up: otherwise ranks block in their writes, as they would on a pipe of their own. */
#pragma once

#include "launcher/plan.h"
#include "launcher/wire.h"

/* How many bytes of a host's output mpirun may hold before it answers with MESSAGE_CREDIT. */
enum { OUTPUT_WINDOW = 512 * KiB };

void streams_init(const struct plan *plan, message_handler *upward);

/* Opens a rank's standard input, output and error. The caller closes them after forking. */
enum status streams_open(int rank, int fds[3]);

/* Makes a named pipe, whose contents leave as this output of rank 0. */
enum { TRACE_STREAM = 3 };
enum status streams_open_trace(const char *path);

void streams_credit(int bytes);
void streams_input(const void *data, size_t bytes);

/* Whether every writer has closed its end. */
bool streams_ended(void);

/* Sends all that has been written, whatever the credit. */
void streams_drain(void);
