/* Packing and unpacking. The native form is the packed stream itself, with no header. */
#include <inttypes.h>

#include "datatype/external.h"
#include "mpi/bodies.h"

static enum status packed_size(MPI_Count count, int64_t element_bytes, MPI_Count *size)
{
    if (count < 0)
        return fail(ERR_COUNT, "the count is negative (%" PRId64 ")", count);
    if (__builtin_mul_overflow(count, element_bytes, size))
        return fail(ERR_COUNT,
                    "%" PRId64 " elements of %" PRId64 " bytes do not fit 63 bits of bytes", count,
                    element_bytes);
    return OK;
}

/* Describes the `bytes` at *position in a packed buffer, and moves the position past them. */
static enum status claim(const void *packed, MPI_Count size, MPI_Count *position, int64_t bytes,
                         struct buffer *claimed)
{
    if (size < 0 || *position < 0)
        return fail(ERR_ARG,
                    "the packed buffer's size (%" PRId64 ") or position (%" PRId64 ") is negative",
                    size, *position);
    if (bytes > size - *position)
        return fail(ERR_TRUNCATE,
                    "%" PRId64 " bytes at position %" PRId64
                    " pass the end of a packed buffer of %" PRId64,
                    bytes, *position, size);
    TRY(mpi_check_buffer(packed, bytes, datatype_byte));
    TRY(mpi_buffer((const void *)((uintptr_t)packed + *position), bytes, datatype_byte, claimed));
    *position += bytes;
    return OK;
}

enum status mpi_pack_size(MPI_Count incount, const struct datatype *type, struct comm *comm,
                          MPI_Count *size)
{
    (void)comm;
    return packed_size(incount, type->size, size);
}

enum status mpi_pack(const void *inbuf, MPI_Count incount, struct datatype *type, void *outbuf,
                     MPI_Count outsize, MPI_Count *position, struct comm *comm)
{
    (void)comm;
    struct buffer data, packed;
    TRY(mpi_buffer(inbuf, incount, type, &data));
    TRY(claim(outbuf, outsize, position, incount * type->size, &packed));
    buffer_copy(&packed, &data, packed.count);
    return OK;
}

enum status mpi_unpack(const void *inbuf, MPI_Count insize, MPI_Count *position, void *outbuf,
                       MPI_Count outcount, struct datatype *type, struct comm *comm)
{
    (void)comm;
    struct buffer data, packed;
    TRY(mpi_buffer(outbuf, outcount, type, &data));
    TRY(claim(inbuf, insize, position, outcount * type->size, &packed));
    buffer_copy(&data, &packed, packed.count);
    return OK;
}

static enum status check_representation(const char *datarep)
{
    if (strcmp(datarep, "external32") != 0)
        return fail(ERR_UNSUPPORTED_DATAREP,
                    "the data representation is \"%.64s\", but only \"external32\" can be packed",
                    datarep);
    return OK;
}

enum status mpi_pack_external_size(const char *datarep, MPI_Count incount,
                                   const struct datatype *type, MPI_Count *size)
{
    TRY(check_representation(datarep));
    return packed_size(incount, type->external_size, size);
}

enum status mpi_pack_external(const char *datarep, const void *inbuf, MPI_Count incount,
                              struct datatype *type, void *outbuf, MPI_Count outsize,
                              MPI_Count *position)
{
    struct buffer data, packed;
    TRY(check_representation(datarep));
    TRY(mpi_buffer(inbuf, incount, type, &data));
    TRY(claim(outbuf, outsize, position, incount * type->external_size, &packed));
    external_pack(&data, &packed);
    return OK;
}

enum status mpi_unpack_external(const char *datarep, const void *inbuf, MPI_Count insize,
                                MPI_Count *position, void *outbuf, MPI_Count outcount,
                                struct datatype *type)
{
    struct buffer data, packed;
    TRY(check_representation(datarep));
    TRY(mpi_buffer(outbuf, outcount, type, &data));
    TRY(claim(inbuf, insize, position, outcount * type->external_size, &packed));
    external_unpack(&data, &packed);
    return OK;
}
