#include "mpi/faces.h"

#include "mpi/raise.h"

void plait_set_callers(const struct callers *chosen)
{
    callers = *chosen;
}

int plait_raise(const char *call, int class, const char *message)
{
    return mpi_raise(call, HANDLE_COMM, MPI_COMM_NULL, fail(class, "%s", message));
}
