/* The handles of the predefined datatypes and operators. */
#pragma once

void mpi_datatypes_init(void);
