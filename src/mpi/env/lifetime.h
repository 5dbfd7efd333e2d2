/* The runtime's users: the world, from MPI_Init to MPI_Finalize, and each session. */
#pragma once

#include "base/status.h"

/* Before anything else, so that a session's errors can reach its handler. */
void mpi_define_errhandlers(void);

/* Call with the runtime lock switched on. When the last user is a session, the runtime stays until
 * the process ends: so ranks need not open and close their sessions together. */
enum status mpi_open_session(void);
void mpi_close_session(void);

/* NULL if there is no such level. */
const char *mpi_thread_level_name(int level);
