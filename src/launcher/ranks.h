/* The ranks of one host: starts them, signals them, and judges how each ends. */
#pragma once

#include <sys/types.h>

#include "launcher/plan.h"
#include "launcher/wire.h"
#include "record/record.h"

/* Starts the PMIx server, and sets the loop to start the ranks. `reap` must call ranks_reaped for
 * every child process that has ended. */
enum status ranks_start(const struct plan *plan, int host, const char *folder,
                        message_handler *upward, void (*reap)(void));

void ranks_reaped(pid_t pid, int wait_status, const char *shortage);

/* Signals each rank's process group. */
void ranks_signal(int signal);

/* Does nothing unless the rank is of this host. */
void ranks_kill(int number);

/* Calls `visit` for each rank that is not between MPI_Init and MPI_Finalize. */
void ranks_outside_mpi(void (*visit)(void *context, int rank, pid_t pid, enum rank_phase phase),
                       void *context);

/* Starts no more ranks. */
void ranks_cancel(void);

bool ranks_ended(void);
