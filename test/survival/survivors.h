/* What the tests of --with-ft share: who dies, how, and the way on for the others. All ranks draw
 * the same victims from $TEST_SEED, and so know what Plait should report. */
#pragma once

#include <mpi-ext.h>

#include "support/harness.h"
#include "support/random.h"

/* Those that were alive at the last recovery. */
extern struct survivors {
    MPI_Comm comm;
    int rank, size;
} survivors;

/* From `low` to `high`. All ranks must draw in step. */
int draw(int low, int high);

int class_of(int code);

/* Makes `survivors` at the first call, and returns once all of them are here. */
void survivors_meet(void);

/* Meets, and returns the rank in survivors.comm that is to die. Every other one is rank 0. */
int choose_victim(void);

/* By SIGKILL, a crash or an early exit. */
_Noreturn void perish(void);

/* By SIGKILL, wherever the process is by then. */
void perish_after(long microseconds);

/* Revokes survivors.comm, and replaces it with the shrunk one. */
void survivors_shrink(void);

/* The same, with checks that all see just `victim` lost, before and after. */
void recover_from(int victim);
