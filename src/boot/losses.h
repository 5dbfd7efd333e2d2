/* News of peers that are lost for good.
 *
 * Only mpirun declares a rank of its job lost, and it has ended that rank or cut it off. So all
 * ranks learn of the same losses in the same order, and none is mistaken. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/compiler.h"

/* A transport has found that it cannot reach `peer`. Any thread may call this. A peer from outside
 * the job is lost at once. For a rank, mpirun --with-ft chooses which end of the broken link to
 * give up; without that, the job ends. */
void losses_report(int peer, const char *cause);

/* A stranger has ended after saying that it might. That fails only what needs this very peer. */
void losses_report_parting(int peer, const char *cause);

/* `wake` is called, on any thread, when there is something for losses_take. */
void losses_on_news(void (*wake)(void));

extern INTERNAL atomic_bool losses_are_waiting;

/* The oldest loss not yet taken, if there is one. The caller frees `*cause`. */
bool losses_take(int *peer, char **cause, bool *parted);

/* For the rest of this layer: all the ranks that mpirun has lost so far. */
void losses_announced(const int *ranks, int count);
