/* MPI_COMM_WORLD, MPI_COMM_SELF and MPI_GROUP_EMPTY. */
#pragma once
#include "base/status.h"

/* After comm_init: gives them their handles and names. */
void mpi_comms_init(void);

/* In MPI_Init: connects a spawned job to its parents. */
enum status mpi_find_parent(void);
