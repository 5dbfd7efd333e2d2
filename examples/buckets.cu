/* Data-parallel training as frameworks do it, with NCCL's calls. The backward pass runs in one
 * stream. As soon as it has filled a bucket of gradients, a second stream averages that over the
 * ranks, while the pass goes on. MPI only carries the id.
 *
 *     nvcc -ccbin mpicxx -arch=sm_80 examples/buckets.cu -lnccl -o buckets
 *     plait with-nccl mpirun -n 4 ./buckets
 *
 * Without NVIDIA's NCCL, add -IPREFIX/include/plait -LPREFIX/lib/plait/nccl. For
 * tools/simulate-gpus, add `--cudart shared --no-compress`. */
#include <math.h>
#include <mpi.h>
#include <nccl.h>
#include <stdio.h>

enum { LAYERS = 8, WIDTH = 256, LAYERS_IN_BUCKET = 2, STEPS = 4 };
enum { WEIGHTS = LAYERS * WIDTH, BUCKET = LAYERS_IN_BUCKET * WIDTH };

/* Each rank's data would have weight i at i + rank. The loss is half the squared distance. */
__global__ void backward(float *gradients, const float *weights, int layer, int rank)
{
    int i = layer * WIDTH + threadIdx.x;
    gradients[i] = weights[i] - (i + rank);
}

__global__ void descend(float *weights, const float *gradients)
{
    int i = blockIdx.x * WIDTH + threadIdx.x;
    weights[i] -= 0.5F * gradients[i];
}

static void fail(const char *why)
{
    fprintf(stderr, "buckets: %s\n", why);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void check(cudaError_t error)
{
    if (error != cudaSuccess)
        fail(cudaGetErrorString(error));
}

static void check(ncclResult_t result)
{
    if (result != ncclSuccess)
        fail(ncclGetLastError(NULL));
}

static ncclComm_t join(int rank, int size)
{
    int local_rank, gpus;
    MPI_Comm host;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &local_rank);
    MPI_Comm_free(&host);
    check(cudaGetDeviceCount(&gpus));
    check(cudaSetDevice(local_rank % gpus));

    ncclUniqueId id;
    ncclComm_t comm;
    if (rank == 0)
        check(ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    check(ncclCommInitRank(&comm, size, id, rank));
    return comm;
}

static void follow(cudaStream_t later, cudaStream_t earlier, cudaEvent_t event)
{
    check(cudaEventRecord(event, earlier));
    check(cudaStreamWaitEvent(later, event, 0));
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    ncclComm_t comm = join(rank, size);

    static float learnt[WEIGHTS];
    float *weights, *gradients;
    cudaStream_t compute, exchange;
    cudaEvent_t event;
    check(cudaMalloc(&weights, sizeof learnt));
    check(cudaMalloc(&gradients, sizeof learnt));
    check(cudaMemcpy(weights, learnt, sizeof learnt, cudaMemcpyHostToDevice));
    check(cudaStreamCreateWithFlags(&compute, cudaStreamDefault));
    check(cudaStreamCreateWithFlags(&exchange, cudaStreamNonBlocking));
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));

    for (int step = 0; step < STEPS; step++) {
        for (int layer = LAYERS - 1; layer >= 0; layer--) {
            backward<<<1, WIDTH, 0, compute>>>(gradients, weights, layer, rank);
            if (layer % LAYERS_IN_BUCKET)
                continue;
            float *bucket = gradients + layer * WIDTH;
            follow(exchange, compute, event);
            check(ncclAllReduce(bucket, bucket, BUCKET, ncclFloat, ncclAvg, comm, exchange));
        }
        follow(compute, exchange, event);
        descend<<<LAYERS, WIDTH, 0, compute>>>(weights, gradients);
    }
    check(cudaGetLastError());
    check(cudaMemcpy(learnt, weights, sizeof learnt, cudaMemcpyDeviceToHost));
    check(ncclCommDestroy(comm));

    /* Each step halves the distance to the mean of what the ranks would have. */
    for (int i = 0; i < WEIGHTS; i++)
        if (fabs(learnt[i] - (i + (size - 1) / 2.0) * (1 - pow(0.5, STEPS))) > 1e-2)
            fail("a weight is wrong");
    if (rank == 0)
        printf("after %d steps on %d ranks, every weight is right\n", STEPS, size);
    MPI_Finalize();
}
