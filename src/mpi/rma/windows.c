/* Making windows, asking about them, and their end. */
#include "comm/group.h"
#include "mpi/bodies.h"
#include "mpi/comm/checks.h"
#include "mpi/rma/checks.h"
#include "rma/hints.h"

_Static_assert((int)FLAVOR_CREATE == MPI_WIN_FLAVOR_CREATE &&
                   (int)FLAVOR_ALLOCATE == MPI_WIN_FLAVOR_ALLOCATE &&
                   (int)FLAVOR_DYNAMIC == MPI_WIN_FLAVOR_DYNAMIC &&
                   (int)FLAVOR_SHARED == MPI_WIN_FLAVOR_SHARED,
               "flavors pass untranslated");

static enum status check_size(MPI_Aint size)
{
    return size < 0 ? fail(ERR_SIZE, "the size is negative (%td)", size) : OK;
}

static enum status check_memory(const void *base, MPI_Aint size)
{
    TRY(check_size(size));
    if (!base && size > 0)
        return fail(ERR_ARG, "the base is NULL, but the size is %td", size);
    return OK;
}

static enum status create(struct comm *comm, struct window_plan plan, void *baseptr,
                          MPI_Win *handle)
{
    struct win *win;
    *handle = MPI_WIN_NULL;
    TRY(check_intra(comm));
    TRY(check_size(plan.bytes));
    if (plan.unit <= 0)
        return fail(ERR_DISP, "the displacement unit is %td, and must be positive", plan.unit);
    TRY(window_create(comm, &plan, &win));
    if (baseptr)
        memcpy(baseptr, &win->base, sizeof win->base);
    *handle = (MPI_Win)win->comm->dressing.handle;
    return OK;
}

enum status mpi_win_create(void *base, MPI_Aint size, MPI_Count disp_unit, const struct info *info,
                           struct comm *comm, MPI_Win *win)
{
    *win = MPI_WIN_NULL;
    TRY(check_memory(base, size));
    return create(comm, (struct window_plan){FLAVOR_CREATE, base, size, disp_unit, info}, NULL,
                  win);
}

enum status mpi_win_allocate(MPI_Aint size, MPI_Count disp_unit, const struct info *info,
                             struct comm *comm, void *baseptr, MPI_Win *win)
{
    return create(comm, (struct window_plan){FLAVOR_ALLOCATE, NULL, size, disp_unit, info}, baseptr,
                  win);
}

enum status mpi_win_allocate_shared(MPI_Aint size, MPI_Count disp_unit, const struct info *info,
                                    struct comm *comm, void *baseptr, MPI_Win *win)
{
    return create(comm, (struct window_plan){FLAVOR_SHARED, NULL, size, disp_unit, info}, baseptr,
                  win);
}

enum status mpi_win_create_dynamic(const struct info *info, struct comm *comm, MPI_Win *win)
{
    return create(comm, (struct window_plan){FLAVOR_DYNAMIC, NULL, 0, 1, info}, NULL, win);
}

enum status mpi_win_free(MPI_Win *handle)
{
    struct win *win;
    TRY(mpi_find_win(*handle, &win));
    struct comm *comm = win->comm;
    bool freed = false;
    team_retain(&comm->team);
    enum status status = mpi_blame(comm, window_free(win, &freed));
    team_release(&comm->team);
    if (freed)
        *handle = MPI_WIN_NULL;
    return status;
}

static enum status check_dynamic(const struct win *win)
{
    if (win->flavor != FLAVOR_DYNAMIC)
        return fail(ERR_RMA_FLAVOR, "the window does not come from MPI_Win_create_dynamic");
    return OK;
}

enum status mpi_win_attach(struct win *win, void *base, MPI_Aint size)
{
    TRY(check_dynamic(win));
    TRY(check_memory(base, size));
    return regions_attach(&win->attached, base, size);
}

enum status mpi_win_detach(struct win *win, const void *base)
{
    TRY(check_dynamic(win));
    return regions_detach(&win->attached, base);
}

/* Another rank's memory is offered only in a direct window, where locks hold for it. */
enum status mpi_win_shared_query(const struct win *win, int rank, MPI_Aint *size,
                                 MPI_Count *disp_unit, void *baseptr)
{
    if (win->flavor == FLAVOR_DYNAMIC)
        return fail(ERR_RMA_FLAVOR, "a dynamic window has no memory of its own to share");
    TRY(check_target(win, rank));
    if (rank == MPI_PROC_NULL) {
        for (rank = 0; rank < win->size && win->targets[rank].bytes == 0;)
            rank++;
        rank %= win->size;
    }
    const struct target *target = &win->targets[rank];
    bool own = rank == window_team(win)->rank;
    void *base = own ? win->base : win->direct ? target->mapped : NULL;
    *size = base ? target->bytes : 0;
    *disp_unit = target->unit;
    memcpy(baseptr, &base, sizeof base);
    return OK;
}

enum status mpi_win_get_group(const struct win *win, MPI_Group *group)
{
    *group = (MPI_Group)group_new(window_team(win)->members, window_team(win)->rank)->handle;
    return OK;
}

enum status mpi_win_set_info(struct win *win, const struct info *info)
{
    window_hints_apply(win->hints, info);
    return OK;
}

enum status mpi_win_get_info(const struct win *win, MPI_Info *info_used)
{
    *info_used = mpi_info_handle(info_dup(win->hints));
    return OK;
}
