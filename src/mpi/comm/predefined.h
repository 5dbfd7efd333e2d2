/* MPI_COMM_WORLD, MPI_COMM_SELF and MPI_GROUP_EMPTY. */
#pragma once

/* After comm_init: gives them their handles and names. */
void mpi_comms_init(void);
