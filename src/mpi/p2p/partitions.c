/* Partitioned sends and receives. */
#include "mpi/bodies.h"
#include "mpi/p2p/message.h"
#include "mpi/p2p/requests.h"
#include "pml/partitioned.h"

static enum status check_partitions(const void *buf, int partitions, MPI_Count count,
                                    MPI_Datatype datatype, struct buffer *whole)
{
    if (partitions <= 0 || partitions > MAX_PARTITIONS)
        return fail(ERR_ARG, "the number of partitions is %d, but must be from 1 to %d", partitions,
                    MAX_PARTITIONS);
    if (count < 0)
        return fail(ERR_COUNT, "the count %lld is negative", (long long)count);
    MPI_Count total;
    if (__builtin_mul_overflow(count, partitions, &total))
        return fail(ERR_COUNT, "%d partitions of %lld elements are more than can be counted",
                    partitions, (long long)count);
    return check_data(buf, total, datatype, whole);
}

enum status mpi_psend_init(const void *buf, int partitions, MPI_Count count, MPI_Datatype datatype,
                           int dest, int tag, struct comm *comm, struct info *info,
                           MPI_Request *request)
{
    (void)info;
    struct buffer whole;
    struct envelope to;
    TRY(check_partitions(buf, partitions, count, datatype, &whole));
    TRY(check_destination(comm, dest, tag, &to));
    *request = mpi_request_handle(partitioned_send(&whole, partitions, &to));
    return OK;
}

enum status mpi_precv_init(void *buf, int partitions, MPI_Count count, MPI_Datatype datatype,
                           int source, int tag, struct comm *comm, struct info *info,
                           MPI_Request *request)
{
    (void)info;
    struct buffer whole;
    struct envelope from;
    TRY(check_partitions(buf, partitions, count, datatype, &whole));
    TRY(check_envelope(comm, source, tag, false, &from));
    *request = mpi_request_handle(partitioned_receive(&whole, partitions, &from));
    return OK;
}

enum status mpi_pready(int partition, struct request *request)
{
    return blame_request(request, partitioned_ready(request, partition, partition, NULL));
}

enum status mpi_pready_range(int partition_low, int partition_high, struct request *request)
{
    if (partition_low > partition_high)
        return blame_request(request, fail(ERR_ARG, "the range from %d to %d runs backwards",
                                           partition_low, partition_high));
    return blame_request(request, partitioned_ready(request, partition_low, partition_high, NULL));
}

enum status mpi_pready_list(int length, const int array_of_partitions[], struct request *request)
{
    if (length < 0)
        return blame_request(request, fail(ERR_COUNT, "the length %d is negative", length));
    TRY(blame_request(request,
                      mpi_check_array(array_of_partitions, length, "array_of_partitions")));
    return blame_request(request, partitioned_ready(request, 0, length - 1, array_of_partitions));
}

enum status mpi_parrived(MPI_Request handle, int partition, int *flag)
{
    bool arrived = true;
    if (handle != MPI_REQUEST_NULL) {
        struct request *request;
        TRY(mpi_find_request(handle, &request));
        TRY(blame_request(request, partitioned_arrived(request, partition, &arrived)));
    }
    *flag = arrived;
    return OK;
}
