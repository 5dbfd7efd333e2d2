/* Checks that the one-sided calls share. */
#pragma once

#include "mpi/arguments.h"
#include "rma/window.h"

static inline enum status check_target(const struct win *win, int rank)
{
    if (likely((unsigned)rank < (unsigned)win->size) || rank == MPI_PROC_NULL)
        return OK;
    return fail(ERR_RANK, "there is no rank %d: the window has ranks 0 to %d", rank, win->size - 1);
}
