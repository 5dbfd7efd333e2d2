#include "mpi/arguments.h"

#include <inttypes.h>

_Atomic enum mpi_phase mpi_phase;

enum status mpi_narrow_position(MPI_Count value, int *position)
{
    if (value > INT_MAX)
        return fail(ERR_VALUE_TOO_LARGE,
                    "position %" PRId64 " does not fit an int: use the _c form", value);
    *position = (int)value;
    return OK;
}

int mpi_give_text(char *to, size_t room, const char *text)
{
    size_t length = text ? strnlen(text, room - 1) : 0;
    memcpy(to, text ? text : "", length);
    to[length] = '\0';
    return (int)length;
}

enum status mpi_check_buffer(const void *address, MPI_Count count, const struct datatype *type)
{
    int64_t bytes, span;
    if (count < 0)
        return fail(ERR_COUNT, "the count is negative (%" PRId64 ")", count);
    if (!type->committed)
        return fail(ERR_TYPE, "the datatype is not committed: call MPI_Type_commit first");
    if (__builtin_mul_overflow(count, type->size, &bytes) ||
        __builtin_mul_overflow(count, type->extent, &span))
        return fail(ERR_COUNT,
                    "%" PRId64 " elements of size %" PRId64 " and extent %" PRId64
                    " do not fit 63 bits of bytes",
                    count, type->size, type->extent);
    if (bytes && address == MPI_IN_PLACE)
        return fail(ERR_BUFFER, "MPI_IN_PLACE is not allowed for this buffer");
    if (bytes && !address && type->true_lower_bound == 0)
        return fail(ERR_BUFFER, "the buffer is NULL, but should hold %" PRId64 " bytes", bytes);
    return OK;
}
