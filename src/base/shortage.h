/* Whether this process has run into a limit. Libraries seldom say so: short of memory or of
 * descriptors, they report a missing device, ask for another try, or crash. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/types.h>

/* To add to a fatal error: empty, or a newline and a sentence. Safe in a signal handler. */
const char *shortage_note(void);

/* The same for a child that has died without a word, and has not been reaped. */
const char *shortage_note_on(pid_t child);

/* To be called once a second, with a count that starts at 0. True once, when descriptors have been
 * few for some time while a connection waited on this port (in the network's byte order; 0: any).
 * PMIx and libfabric leave such a caller waiting for ever. */
bool shortage_holds_up_a_caller(in_port_t port, int *seconds);
