/* Programs that were built for MPICH: giving them Plait's library in place of theirs, and noticing
 * when one has its own. */
#pragma once

#include "launcher/plan.h"
#include "launcher/wire.h"

enum abi { ABI_UNSAID, ABI_STANDARD, ABI_MPICH, ABI_NONE, ABIS };

/* In mpirun: adds to the program's settings what selects the ABI. */
enum status abi_select(const struct plan *plan, struct program *program, enum abi abi);

/* In a daemon. MPICH and Intel MPI greet their launcher through the descriptor in PMI_FD, and
 * without one each process runs alone as rank 0. So ranks get one, and a greeting is a fault. */
void abi_listen(message_handler *upward);

/* Returns the descriptor that a rank with this environment is to inherit, or -1. */
int abi_prepare(struct words *environment);
