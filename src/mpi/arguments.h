/* What bodies receive, and the checks that they and their wrappers share. generate.py says how a
 * body is written; bodies include this file through the generated "mpi/bodies.h". */
#pragma once

#include <limits.h>
#include <mpi.h>
#include <stdatomic.h>

#include "base/lock.h"
#include "comm/comm.h"
#include "datatype/buffer.h"
#include "mpi/codes.h"
#include "mpi/handles.h"
#include "mpi/outcome.h"
#include "mpi/raise.h"
#include "record/calls.h"

_Static_assert(_Generic((MPI_Aint)0, MPI_Count : 1, default : 0), "one body serves both types");

/* Which of a body's functions was called. */
enum form_kind { FORM_BLOCKING, FORM_NONBLOCKING, FORM_PERSISTENT, FORM_ENQUEUED };

/* Two words. A larger structure is passed through a copy, whose wide loads stall on the narrow
 * stores that built it. */
struct form {
    enum form_kind kind;
    union {
        MPI_Status *status;   /* if blocking; MPI_STATUS_IGNORE if the function has none */
        void *stream;         /* if enqueued */
        MPI_Request *request; /* otherwise */
    };
};

/* A user's array of int, or of MPI_Aint or MPI_Count. */
struct integers {
    const void *values; /* not checked for NULL */
    bool wide;
};

static inline int64_t integers_at(struct integers array, int64_t index)
{
    return array.wide ? ((const int64_t *)array.values)[index] : ((const int *)array.values)[index];
}

enum mpi_phase { PHASE_BEFORE_INIT, PHASE_RUNNING, PHASE_FINALIZED };
extern INTERNAL _Atomic enum mpi_phase mpi_phase;

static inline enum status mpi_check_running(void)
{
    if (likely(atomic_load_explicit(&mpi_phase, memory_order_relaxed) == PHASE_RUNNING))
        return OK;
    return fail(ERR_OTHER, "called %s",
                mpi_phase == PHASE_BEFORE_INIT ? "before MPI_Init" : "after MPI_Finalize");
}

static inline enum status mpi_check_pointer(const void *pointer, const char *name)
{
    return likely(pointer) ? OK : fail(ERR_ARG, "the argument `%s` is NULL", name);
}

/* An array may be NULL if it is empty. */
static inline enum status mpi_check_array(const void *array, int64_t length, const char *name)
{
    return length > 0 ? mpi_check_pointer(array, name) : OK;
}

static inline int mpi_narrow(MPI_Count value)
{
    return value < INT_MIN || value > INT_MAX ? MPI_UNDEFINED : (int)value;
}

enum status mpi_narrow_position(MPI_Count value, int *position);

/* Copies as much of `text` as fits `room` bytes with a terminator, and returns that length. NULL
 * is empty. */
int mpi_give_text(char *to, size_t room, const char *text);

/* What mpi_buffer leaves to slower code: OK, or the buffer's fault. */
enum status mpi_check_buffer(const void *address, MPI_Count count, const struct datatype *type);

/* Checks and describes a user's buffer. MPI_IN_PLACE is not one. */
static inline enum status mpi_buffer(const void *address, MPI_Count count, struct datatype *type,
                                     struct buffer *buffer)
{
    bool small = ((uint64_t)count | (uint64_t)type->size | (uint64_t)type->extent) <= INT32_MAX;
    if (unlikely(!small || !type->committed || (uintptr_t)address <= (uintptr_t)MPI_IN_PLACE))
        TRY(mpi_check_buffer(address, count, type));
    /* With MPI_BOTTOM, only the type knows where the data is. */
    const void *data = (const void *)((uintptr_t)address + type->true_lower_bound);
    *buffer = (struct buffer){(char *)address, count, type, gpu_memory_kind(data)};
    return OK;
}
