/* Data-parallel training. Every rank holds the same small network, finds the gradient on its share
 * of each batch, and takes a step along the average of all ranks' gradients.
 *
 *     mpicc examples/train.c -o train -lm && mpirun -n 4 ./train [--device] [--steps N]
 *
 * With --device the gradient is averaged where a GPU framework would leave it, in device memory.
 * The call to MPI is the same. The arithmetic stays on the host, so that this needs no kernels. */
#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "../src/tools/device.h"

enum { HIDDEN = 32, BATCH = 256, REPORTS = 5 };
static const float LEARNING_RATE = 0.2F, MOMENTUM = 0.9F;

/* Two inputs, one hidden layer, one output. A gradient has the same shape. */
union network {
    struct {
        float from_x[HIDDEN], from_y[HIDDEN], bias[HIDDEN], to_output[HIDDEN], output_bias;
    };
    float all[4 * HIDDEN + 1];
};

enum { WEIGHTS = sizeof(union network) / sizeof(float) };

/* The `index`th of an endless row of random numbers in [-1, 1), the same on every rank. */
static float random_at(uint64_t index)
{
    uint64_t bits = (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return (float)(bits >> 40) / (1 << 23) - 1;
}

/* The task is to tell the points inside a circle from those outside. Adds one point's part of the
 * batch's gradient, and returns its part of the loss. */
static float learn_point(const union network *net, uint64_t sample, union network *gradient)
{
    float x = random_at(WEIGHTS + 2 * sample), y = random_at(WEIGHTS + 2 * sample + 1);
    bool inside = x * x + y * y < 0.6F;

    float hidden[HIDDEN], output = net->output_bias;
    for (int i = 0; i < HIDDEN; i++) {
        hidden[i] = tanhf(net->from_x[i] * x + net->from_y[i] * y + net->bias[i]);
        output += net->to_output[i] * hidden[i];
    }
    float belief = 1 / (1 + expf(-output)), error = (belief - (float)inside) / BATCH;

    gradient->output_bias += error;
    for (int i = 0; i < HIDDEN; i++) {
        float blame = error * net->to_output[i] * (1 - hidden[i] * hidden[i]);
        gradient->to_output[i] += error * hidden[i];
        gradient->from_x[i] += blame * x;
        gradient->from_y[i] += blame * y;
        gradient->bias[i] += blame;
    }
    return log1pf(expf(inside ? -output : output)) / BATCH;
}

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
    union network net, velocity = {0};
    for (int i = 0; i < WEIGHTS; i++)
        net.all[i] = random_at(i);

    for (long step = 1; step <= steps; step++) {
        union network gradient = {0};
        float my_loss = 0, loss;
        for (int i = rank; i < BATCH; i += size)
            my_loss += learn_point(&net, step * BATCH + i, &gradient);
        average(&gradient, on_device);
        for (int i = 0; i < WEIGHTS; i++) {
            velocity.all[i] = MOMENTUM * velocity.all[i] - LEARNING_RATE * gradient.all[i];
            net.all[i] += velocity.all[i];
        }

        if (step == 1 || step * REPORTS % steps < REPORTS) {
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
