/* The training of train.c, on ranks that may die. The survivors divide each batch among themselves,
 * so they learn just what the whole job would have.
 *
 *     mpicc examples/survive.c -o survive -lm
 *     mpirun --with-ft -n 4 ./survive [--device] [--steps N] [--lose RANK@STEP]...
 *
 * --lose has a rank kill itself in that step. You can kill ranks yourself as well. */
#include <mpi-ext.h>
#include <mpi.h>
#include <signal.h>
#include <string.h>

#include "../src/tools/device.h"
#include "network.h"

struct options {
    bool device;
    long steps, fatal_step;
};

/* Summed over the ranks. */
struct lesson {
    union network gradient;
    float loss;
};

static int sum(struct lesson *lesson, float *on_device, MPI_Comm comm)
{
    if (on_device)
        device_upload(on_device, lesson, sizeof *lesson);
    int error = MPI_Allreduce(MPI_IN_PLACE, on_device ? on_device : (void *)lesson,
                              sizeof *lesson / sizeof(float), MPI_FLOAT, MPI_SUM, comm);
    if (on_device)
        device_download(lesson, on_device, sizeof *lesson);
    return error;
}

/* A collective can succeed on some ranks and fail on others. They must all take the step, or none.
 */
static bool all_succeeded(int error, MPI_Comm comm)
{
    int class, good = error == MPI_SUCCESS;
    MPI_Error_class(error, &class);
    if (class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_REVOKED)
        MPIX_Comm_revoke(comm); /* nobody is to wait for this rank */
    else if (!good)
        MPI_Abort(comm, class);
    return MPIX_Comm_agree(comm, &good) == MPI_SUCCESS && good;
}

static void leave_the_lost_behind(MPI_Comm *comm)
{
    MPI_Comm survivors;
    MPIX_Comm_shrink(*comm, &survivors);
    if (*comm != MPI_COMM_WORLD)
        MPI_Comm_free(comm);
    *comm = survivors;
}

static void train(struct options options, float *on_device)
{
    union network net = untrained(), velocity = {0};
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);

    bool again = false;
    for (long step = 1; step <= options.steps; step += !again) {
        int rank, size;
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &size);
        if (again && rank == 0)
            printf("step %5ld  goes on with %d rank%s\n", step, size, size > 1 ? "s" : "");

        struct lesson lesson = {0};
        for (int i = rank; i < BATCH; i += size)
            lesson.loss += learn_point(&net, step * BATCH + i, &lesson.gradient);
        if (step == options.fatal_step)
            raise(SIGKILL);

        again = !all_succeeded(sum(&lesson, on_device, comm), comm);
        if (again) {
            leave_the_lost_behind(&comm);
            continue;
        }
        descend(&net, &velocity, &lesson.gradient);
        if (rank == 0 && is_reported(step, options.steps))
            printf("step %5ld  loss %.5f\n", step, lesson.loss);
    }
    if (comm != MPI_COMM_WORLD)
        MPI_Comm_free(&comm);
}

/* Reads a number from `low` to `high` that ends at `end`, and moves on past that. */
static bool take_number(char **text, char end, long low, long high, long *number)
{
    char *start = *text;
    *number = strtol(start, text, 10);
    return *text != start && *(*text)++ == end && low <= *number && *number <= high;
}

static bool parse(char **words, int rank, int size, struct options *options)
{
    for (; *words; words++) {
        long victim, step;
        char *value = words[1];
        if (!strcmp(*words, "--device")) {
            options->device = true;
        } else if (!strcmp(*words, "--steps") && value &&
                   take_number(&value, '\0', 1, INT32_MAX, &options->steps)) {
            words++;
        } else if (!strcmp(*words, "--lose") && value &&
                   take_number(&value, '@', 0, size - 1, &victim) &&
                   take_number(&value, '\0', 1, INT32_MAX, &step)) {
            options->fatal_step = victim == rank ? step : options->fatal_step;
            words++;
        } else {
            return false;
        }
    }
    return true;
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    struct options options = {.steps = 200};
    bool understood = parse(argv + 1, rank, size, &options);
    if (!understood) {
        if (rank == 0)
            fprintf(stderr, "usage: %s [--device] [--steps N] [--lose RANK@STEP]...\n", argv[0]);
    } else if (options.device) {
        device_open();
        float *on_device = device_allocate(sizeof(struct lesson));
        train(options, on_device);
        device_free(on_device);
    } else {
        train(options, NULL);
    }
    MPI_Finalize();
    return understood ? 0 : 2;
}
