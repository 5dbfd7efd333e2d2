/* A CUDA program that averages what its kernel computed, straight from device memory.
 *
 *     nvcc -ccbin mpicxx -arch=sm_80 examples/average.cu -o average && mpirun -n 4 ./average
 *
 * For tools/simulate-gpus, also pass nvcc `--cudart shared --no-compress`. */
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 1000, THREADS = 128 };

__global__ void fill(float *values, int rank)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < COUNT)
        values[i] = i + rank;
}

__global__ void divide(float *values, float by)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < COUNT)
        values[i] /= by;
}

static void check(cudaError_t error)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(int argc, char **argv)
{
    int rank, size, local_rank, gpus;
    MPI_Comm host;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &local_rank);
    MPI_Comm_free(&host);
    check(cudaGetDeviceCount(&gpus));
    check(cudaSetDevice(local_rank % gpus));

    float *values, last;
    int blocks = (COUNT + THREADS - 1) / THREADS;
    check(cudaMalloc(&values, COUNT * sizeof *values));
    fill<<<blocks, THREADS>>>(values, rank);
    MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    divide<<<blocks, THREADS>>>(values, size);
    check(cudaGetLastError());
    check(cudaMemcpy(&last, &values[COUNT - 1], sizeof last, cudaMemcpyDeviceToHost));
    if (rank == 0)
        printf("the last average is %g\n", last);
    check(cudaFree(values));
    MPI_Finalize();
}
