/* Preloaded, it spoils one element of every sum, which `plait doctor` must notice. */
#include <mpi.h>

int MPI_Allreduce_c(const void *input, void *output, MPI_Count count, MPI_Datatype type, MPI_Op op,
                    MPI_Comm comm)
{
    int code = PMPI_Allreduce_c(input, output, count, type, op, comm);
    ((float *)output)[count - 1] += 1;
    return code;
}
