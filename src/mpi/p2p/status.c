/* Reading and writing the fields of a status. */
#include "mpi/bodies.h"

enum status mpi_get_count(const MPI_Status *status, struct datatype *datatype, MPI_Count *count)
{
    int64_t bytes = mpi_status_bytes(status);
    if (datatype->size == 0)
        *count = bytes ? MPI_UNDEFINED : 0;
    else
        *count = bytes % datatype->size ? MPI_UNDEFINED : bytes / datatype->size;
    return OK;
}

enum status mpi_test_cancelled(const MPI_Status *status, int *flag)
{
    *flag = mpi_status_cancelled(status);
    return OK;
}

enum status mpi_status_set_cancelled(MPI_Status *status, int flag)
{
    mpi_status_put_cancelled(status, flag);
    return OK;
}

enum status mpi_status_get_source(const MPI_Status *status, int *source)
{
    *source = status->MPI_SOURCE;
    return OK;
}

enum status mpi_status_set_source(MPI_Status *status, int source)
{
    status->MPI_SOURCE = source;
    return OK;
}

enum status mpi_status_get_tag(const MPI_Status *status, int *tag)
{
    *tag = status->MPI_TAG;
    return OK;
}

enum status mpi_status_set_tag(MPI_Status *status, int tag)
{
    status->MPI_TAG = tag;
    return OK;
}

enum status mpi_status_get_error(const MPI_Status *status, int *error)
{
    *error = status->MPI_ERROR;
    return OK;
}

enum status mpi_status_set_error(MPI_Status *status, int error)
{
    status->MPI_ERROR = error;
    return OK;
}
