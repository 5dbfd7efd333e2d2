/* What the MPI tests on device memory share. They see whether results are right; jobs.py, which
 * runs them, sees from the log which executor gave them. */
#pragma once

#include "gpu/device.h"
#include "gpu/model.h"
#include "support/harness.h"

extern const MPI_Datatype types[NUMBERS];
extern const MPI_Op ops[OPERATIONS];

/* Runs the example on `comm`, and checks the result. */
void check_example(MPI_Comm comm, struct example example);
