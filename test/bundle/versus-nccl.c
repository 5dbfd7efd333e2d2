/* Times MPI_Allreduce on device memory beside ncclAllReduce, with one rank on each GPU. Each call
 * is waited for, since MPI's is. Exits with status 77 if libnccl.so.2 cannot be loaded. */
#include "base/compiler.h"
#include "tools/device.h"

enum { SMALLEST = 1 * KiB, LARGEST = 256 * MiB, WARM_UPS = 5, RUNS = 20 };
enum { NCCL_FLOAT = 7, NCCL_SUM = 0 };

struct nccl_id {
    char bytes[128];
};

static struct {
    int (*get_id)(struct nccl_id *id);
    int (*join)(void **comm, int size, struct nccl_id id, int rank);
    int (*allreduce)(const void *input, void *output, size_t count, int type, int operation,
                     void *comm, void *stream);
    int (*leave)(void *comm);
    const char *(*explain)(int error);
    int (*synchronise)(void *stream);
    void *comm;
} nccl;

static int rank, size;
static float *input, *output;

static void nccl_check(int error, const char *what)
{
    if (error)
        device_fail(what, nccl.explain(error));
}

static void nccl_open(void *library)
{
    nccl.get_id = device_function(library, "ncclGetUniqueId");
    nccl.join = device_function(library, "ncclCommInitRank");
    nccl.allreduce = device_function(library, "ncclAllReduce");
    nccl.leave = device_function(library, "ncclCommDestroy");
    nccl.explain = device_function(library, "ncclGetErrorString");
    nccl.synchronise = device_function(dlopen("libcuda.so.1", RTLD_NOW), "cuStreamSynchronize");
    struct nccl_id id;
    if (rank == 0)
        nccl_check(nccl.get_id(&id), "start NCCL");
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    nccl_check(nccl.join(&nccl.comm, size, id, rank), "join NCCL's communicator");
}

static void with_plait(int count)
{
    MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

static void with_nccl(int count)
{
    nccl_check(nccl.allreduce(input, output, count, NCCL_FLOAT, NCCL_SUM, nccl.comm, NULL),
               "reduce with NCCL");
    device_check(nccl.synchronise(NULL), "wait for NCCL");
}

/* Seconds a call, on the slowest rank. The input is all ones. */
static double measure(void (*allreduce)(int count), int count)
{
    float last = 0;
    device_upload(&output[count - 1], &last, sizeof last);
    for (int i = 0; i < WARM_UPS; i++)
        allreduce(count);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int i = 0; i < RUNS; i++)
        allreduce(count);
    double seconds = (MPI_Wtime() - start) / RUNS;
    device_download(&last, &output[count - 1], sizeof last);
    if (last != (float)size)
        device_fail("trust the time", "the sum is wrong");
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

static void compare(void)
{
    float *on_host = malloc(LARGEST);
    if (!on_host)
        device_fail("make the input", "the host is out of memory");
    for (size_t i = 0; i < LARGEST / sizeof(float); i++)
        on_host[i] = 1;
    input = device_allocate(LARGEST);
    output = device_allocate(LARGEST);
    device_upload(input, on_host, LARGEST);
    free(on_host);
    if (rank == 0)
        printf("float sum on %d GPUs; GB/s are bus bandwidth\n"
               "     bytes  Plait us     GB/s   NCCL us     GB/s\n",
               size);
    for (size_t bytes = SMALLEST; bytes <= LARGEST; bytes *= 4) {
        int count = (int)(bytes / sizeof(float));
        double ours = measure(with_plait, count), theirs = measure(with_nccl, count);
        double gigabytes = (double)bytes * 2 * (size - 1) / size / 1e9;
        if (rank == 0)
            printf("%10zu %9.1f %8.1f %9.1f %8.1f\n", bytes, ours * 1e6, gigabytes / ours,
                   theirs * 1e6, gigabytes / theirs);
    }
    device_free(input);
    device_free(output);
}

int main(int argc, char **argv)
{
    void *library = dlopen("libnccl.so.2", RTLD_NOW);
    if (!library) {
        fprintf(stderr, "no comparison with NCCL: %s\n", dlerror());
        return 77;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    device_open();
    nccl_open(library);
    compare();
    nccl_check(nccl.leave(nccl.comm), "leave NCCL's communicator");
    MPI_Finalize();
    return 0;
}
