/* What tools/fault-campaign disturbs: rounds of messages and collectives, with every word checked.
 *
 * usage: workload ROUNDS [--after FILE] [--gpu] [--survive]
 *
 * With --after, only the rounds count that begin once FILE exists. With --survive, a round that
 * fails does not count, and the ranks that are left go on. Its own memory is static, so that a
 * shortage hits the library. */
#include <mpi-ext.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config.h"
#ifdef HAVE_CUDA
#include "gpu/device.h"
#endif

#define TRY(call)                 \
    do {                          \
        int code_ = (call);       \
        if (code_ != MPI_SUCCESS) \
            return code_;         \
    } while (0)

enum {
    BURST = 24,
    LONG_WORDS = 80000, /* read by RDMA, in several stripes */
    VECTOR_WORDS = 3000,
    PAUSE_MICROSECONDS = 4000,
};

static MPI_Comm comm;
static int world_rank, rank, size;
static uint32_t round_number, out[LONG_WORDS], in[LONG_WORDS];
static void *on_gpu;

static uint32_t word(int from, int message, int at)
{
    return (round_number * 64 + message) * 2654435761U + from * 40503U + at * 2246822519U;
}

static void fill(uint32_t *words, int count, int from, int message)
{
    for (int i = 0; i < count; i++)
        words[i] = word(from, message, i);
}

static void insist(bool right, const char *what)
{
    if (right)
        return;
    fprintf(stderr, "WRONG DATA on rank %d in round %u: %s\n", world_rank, round_number, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void expect(const uint32_t *words, int count, int from, int message, const char *what)
{
    for (int i = 0; i < count; i++)
        insist(words[i] == word(from, message, i), what);
}

static int neighbour(int direction)
{
    int distance = size > 1 ? 1 + (int)(round_number % (size - 1)) : 0;
    return (rank + size + direction * distance) % size;
}

static int words_in(int message)
{
    return message % 8 == 7 ? 100 * message : message;
}

/* A message that is lost, doubled or out of order has the wrong tag. */
static int pass_a_burst(void)
{
    for (int i = 0; i < BURST; i++) {
        fill(out, words_in(i), rank, i);
        TRY(MPI_Send(out, words_in(i), MPI_UINT32_T, neighbour(1), i, comm));
    }
    for (int i = 0, count; i < BURST; i++) {
        MPI_Status status;
        TRY(MPI_Recv(in, LONG_WORDS, MPI_UINT32_T, neighbour(-1), MPI_ANY_TAG, comm, &status));
        MPI_Get_count(&status, MPI_UINT32_T, &count);
        insist(status.MPI_TAG == i && count == words_in(i), "a message is out of order");
        expect(in, count, neighbour(-1), i, "a short message");
    }
    return MPI_SUCCESS;
}

static int pass_a_long_message(void)
{
    fill(out, LONG_WORDS, rank, BURST);
    TRY(MPI_Sendrecv(out, LONG_WORDS, MPI_UINT32_T, neighbour(1), BURST, in, LONG_WORDS,
                     MPI_UINT32_T, neighbour(-1), BURST, comm, MPI_STATUS_IGNORE));
    expect(in, LONG_WORDS, neighbour(-1), BURST, "a long message");
    return MPI_SUCCESS;
}

static int sum_vectors(void)
{
    fill(in, VECTOR_WORDS, rank, 0);
#ifdef HAVE_CUDA
    if (on_gpu)
        CU(cuMemcpyHtoD, (CUdeviceptr)on_gpu, in, sizeof *in * VECTOR_WORDS);
#endif
    TRY(MPI_Allreduce(MPI_IN_PLACE, on_gpu ? on_gpu : in, VECTOR_WORDS, MPI_UINT32_T, MPI_SUM,
                      comm));
#ifdef HAVE_CUDA
    if (on_gpu)
        device_read(in, on_gpu, sizeof *in * VECTOR_WORDS);
#endif
    for (int i = 0; i < VECTOR_WORDS; i++) {
        uint32_t sum = 0;
        for (int from = 0; from < size; from++)
            sum += word(from, 0, i);
        insist(in[i] == sum, "an allreduce");
    }
    return MPI_SUCCESS;
}

static int transpose_on_a_copy(void)
{
    MPI_Comm copy;
    TRY(MPI_Comm_dup(comm, &copy));
    fill(out, size, rank, 0);
    int code = MPI_Alltoall(out, 1, MPI_UINT32_T, in, 1, MPI_UINT32_T, copy);
    if (code != MPI_SUCCESS)
        MPIX_Comm_revoke(copy);
    MPI_Comm_free(&copy);
    for (int from = 0; from < size && code == MPI_SUCCESS; from++)
        insist(in[from] == word(from, 0, rank), "an alltoall");
    return code;
}

/* Each rank sends its whole burst before it receives, which relies on buffering. */
static int play_round(const char *awaited, int *counts)
{
    TRY(pass_a_burst());
    TRY(pass_a_long_message());
    TRY(sum_vectors());
    TRY(transpose_on_a_copy());
    *counts = !awaited || access(awaited, F_OK) == 0;
    return MPI_Bcast(counts, 1, MPI_INT, (int)(round_number % size), comm);
}

static void adopt(MPI_Comm next)
{
    comm = next;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
}

/* Returns whether the round stands. If not, `comm` has only the ranks that are left. */
static bool agree_on_round(int code)
{
    int well = code == MPI_SUCCESS, class;
    MPI_Error_class(code, &class);
    insist(well || class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_REVOKED, "another error");
    if (!well)
        MPIX_Comm_revoke(comm);
    if (MPIX_Comm_agree(comm, &well) == MPI_SUCCESS && well)
        return true;
    MPI_Comm old = comm, rest;
    insist(MPIX_Comm_shrink(old, &rest) == MPI_SUCCESS, "MPIX_Comm_shrink failed");
    adopt(rest);
    if (old != MPI_COMM_WORLD)
        MPI_Comm_free(&old);
    return false;
}

int main(int argc, char **argv)
{
    const char *awaited = NULL;
    bool gpu = false, survive = false;
    for (int i = 2; i < argc; i++) {
        gpu |= !strcmp(argv[i], "--gpu");
        survive |= !strcmp(argv[i], "--survive");
        if (!strcmp(argv[i], "--after"))
            awaited = argv[++i];
    }
    MPI_Init(&argc, &argv);
    adopt(MPI_COMM_WORLD);
    world_rank = rank;
    if (survive)
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
#ifdef HAVE_CUDA
    if (gpu) {
        device_open(world_rank);
        on_gpu = device_new(NULL, sizeof *in * VECTOR_WORDS);
    }
#endif
    if (argc < 2 || gpu != (on_gpu != NULL)) {
        fputs("workload: give the number of rounds, and --gpu only in a build with CUDA\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }

    for (int left = atoi(argv[1]), counts = 0; left > 0; round_number++) {
        int code = play_round(awaited, &counts);
        if (survive && !agree_on_round(code))
            continue;
        left -= counts;
        if (rank == 0)
            printf(left ? "round %u\n" : "round %u was the last\n", round_number);
        usleep(PAUSE_MICROSECONDS);
    }
#ifdef HAVE_CUDA
    if (gpu)
        device_free(on_gpu);
#endif
    MPI_Finalize();
    printf("rank %d is right\n", world_rank);
    return 0;
}
