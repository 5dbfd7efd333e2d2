/* The share of point to point in MPI_Init and MPI_Finalize. */
#pragma once

void mpi_p2p_init(void);

/* Before pml_finalize, which delivers what is still buffered. */
void mpi_p2p_finalize(void);
