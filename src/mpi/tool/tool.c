/* Opening and closing the tool interface. */
#include "mpi/tool/tool.h"

#include <string.h>

#include "base/param.h"
#include "comm/info.h"
#include "mpi/bodies.h"

static int openings;
static _Thread_local int lock_depth;

void tool_enter(void)
{
    if (lock_depth++ == 0)
        lock_acquire();
}

void tool_leave(void)
{
    if (--lock_depth == 0)
        lock_release();
}

void tool_borrow_lock(void)
{
    lock_depth++;
}

void tool_return_lock(void)
{
    lock_depth--;
}

bool tool_is_open(void)
{
    return openings > 0;
}

void tool_give_text(char *to, int *length, const char *text)
{
    if (length)
        *length = 1 + (to && *length > 0 ? mpi_give_text(to, *length, text) : (int)strlen(text));
}

int tool_take_hints(MPI_Info info)
{
    struct info *hints;
    bool valid = info == MPI_INFO_ENV || mpi_find_info(info, &hints) == OK;
    return valid ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

int tool_give_hints(MPI_Info *info)
{
    GIVE(info, mpi_info_handle(info_new()));
    return info ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

struct comm *tool_find_comm(const void *obj_handle)
{
    if (!obj_handle || mpi_phase != PHASE_RUNNING)
        return NULL;
    return handle_find(HANDLE_COMM, (uintptr_t)(*(const MPI_Comm *)obj_handle));
}

void tool_release_all(enum handle_kind kind, void (*release)(uintptr_t handle))
{
    for (uint32_t index = HANDLE_PREDEFINED; index < handle_table.used; index++)
        if (handle_table.slots[index].kind == kind)
            release(handle_from_index(index));
}

int mpi_t_init_thread(int required, int *provided)
{
    if (!provided || (required != MPI_THREAD_SINGLE && required != MPI_THREAD_FUNNELED &&
                      required != MPI_THREAD_SERIALIZED && required != MPI_THREAD_MULTIPLE))
        return MPI_T_ERR_INVALID;
    if (openings++ == 0 && mpi_phase == PHASE_BEFORE_INIT)
        (void)params_load(); /* MPI_Init reports a bad variable */

    /* A tool's thread may call while the application is in MPI, so that must take the lock too.
     * Once MPI runs without it, it is too late: a call may be under way. */
    if (required == MPI_THREAD_MULTIPLE && !lock_enabled && mpi_phase != PHASE_RUNNING)
        lock_enabled = true;
    *provided = required == MPI_THREAD_MULTIPLE && !lock_enabled ? MPI_THREAD_SERIALIZED : required;
    return MPI_SUCCESS;
}

int mpi_t_finalize(void)
{
    if (--openings == 0) {
        controls_close();
        gauges_close();
        listeners_close();
    }
    return MPI_SUCCESS;
}
