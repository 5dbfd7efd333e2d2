/* What is left to do when a program ends without having stopped the runtime. */
#pragma once

/* In the order in which they run. */
enum exit_stage { EXIT_LEAVE_JOB, EXIT_PART, EXIT_AWAIT_CHILDREN, EXIT_STAGES };

/* `step` gets the program's exit status, under the runtime lock. It does not run in a child of
 * fork, nor if exit interrupts the runtime, as from a signal handler. */
void at_exit_do(enum exit_stage stage, void (*step)(int status));
