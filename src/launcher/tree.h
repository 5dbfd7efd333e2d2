/* The daemons directly below this process. Each is given a range of hosts: it serves the first,
 * and divides the rest among daemons of its own. They talk over the standard input and output of
 * ssh or srun, so nothing listens on the network. */
#pragma once

#include <sys/types.h>

#include "launcher/plan.h"
#include "launcher/wire.h"

/* `upward` is given the messages from below, and MESSAGE_HOSTS_LOST for each lost daemon. */
void tree_init(const struct plan *plan, message_handler *upward);

/* Takes on the daemon of host 0, which mpirun forked itself. */
void tree_adopt(pid_t guardian, int socket);

/* Starts daemons for hosts `first` to `end` - 1. */
void tree_launch(int first, int end);

/* Passes a message from mpirun to the daemons that it is for. */
void tree_send(const struct message *message);

/* To be told of every child process that ends. */
void tree_reaped(pid_t pid, int wait_status);

bool tree_ended(void);
