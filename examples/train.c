/* Data-parallel training. Every rank holds the same small network, finds the gradient on its share
 * of each batch, and takes a step along the average of all ranks' gradients.
 *
 *     mpicc examples/train.c -o train -lm && mpirun -n 4 ./train [--device] [--steps N]
 *
 * With --device the gradient is averaged where a GPU framework would leave it, in device memory.
 * The call to MPI is the same. The arithmetic stays on the host, so that this needs no kernels. */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "../src/tools/device.h"
#include "network.h"

/* Each part is already divided by the size of the whole batch, so their sum is the average. */
static void average(union network *gradient, float *on_device)
{
    if (on_device)
        device_upload(on_device, gradient, sizeof *gradient);
    MPI_Allreduce(MPI_IN_PLACE, on_device ? on_device : gradient->all, WEIGHTS, MPI_FLOAT, MPI_SUM,
                  MPI_COMM_WORLD);
    if (on_device)
        device_download(gradient, on_device, sizeof *gradient);
}

static void train(int rank, int size, long steps, float *on_device)
{
    union network net = untrained(), velocity = {0};
    for (long step = 1; step <= steps; step++) {
        union network gradient = {0};
        float my_loss = 0, loss;
        for (int i = rank; i < BATCH; i += size)
            my_loss += learn_point(&net, step * BATCH + i, &gradient);
        average(&gradient, on_device);
        descend(&net, &velocity, &gradient);

        if (is_reported(step, steps)) {
            MPI_Reduce(&my_loss, &loss, 1, MPI_FLOAT, MPI_SUM, 0, MPI_COMM_WORLD);
            if (rank == 0)
                printf("step %5ld  loss %.5f\n", step, loss);
        }
    }
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    bool device = false, understood = true;
    long steps = 200;
    for (int i = 1; i < argc && understood; i++) {
        char *rest = argv[i];
        if (!strcmp(argv[i], "--device")) {
            device = true;
            continue;
        }
        if (!strcmp(argv[i], "--steps") && i + 1 < argc)
            steps = strtol(argv[++i], &rest, 10);
        understood = rest != argv[i] && !*rest && steps > 0 && steps <= INT32_MAX;
    }

    if (!understood) {
        if (rank == 0)
            fprintf(stderr, "usage: %s [--device] [--steps N]\n", argv[0]);
    } else if (device) {
        device_open();
        float *on_device = device_allocate(sizeof(union network));
        train(rank, size, steps, on_device);
        device_free(on_device);
    } else {
        train(rank, size, steps, NULL);
    }
    MPI_Finalize();
    return understood ? 0 : 2;
}
