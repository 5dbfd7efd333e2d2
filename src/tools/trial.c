#include "tools/trial.h"

#include <math.h>

#include "base/memory.h"
#include "coll/schedule.h"
#include "tools/device.h"

/* Inputs are whole numbers. Those of a reduction are so small that every sum is exact in a float;
 * the others show which rank they came from. */
enum { SUM_PERIOD = 61, SUM_RANKS = 7, MOVE_PERIOD = 1021, MOVE_RANKS = 16384 };

int trial_blocks(enum coll_kind kind, int ranks)
{
    return coll_has_vector(kind) ? 1 : kind >= COLL_NEIGHBOR_ALLGATHER ? 2 : ranks;
}

double trial_bus_factor(enum coll_kind kind, int ranks)
{
    double others = (double)(ranks - 1) / ranks;
    if (kind == COLL_ALLREDUCE)
        return 2 * others;
    return coll_has_vector(kind) || kind >= COLL_NEIGHBOR_ALLGATHER ? 1 : others;
}

void trial_open(struct trial *trial, int64_t bytes)
{
    trial->input = trial->host_input = memory_try(bytes, 1, "the input");
    trial->output = trial->host_output = memory_try(bytes, 1, "the output");
    if (!trial->input || !trial->output) {
        fprintf(stderr, "plait: %s. Lower --max.\n", status_message());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    if (trial->device) {
        device_open();
        trial->input = device_allocate(bytes);
        trial->output = device_allocate(bytes);
    }
}

void trial_close(struct trial *trial)
{
    if (trial->device) {
        device_free(trial->input);
        device_free(trial->output);
    }
    free(trial->host_input);
    free(trial->host_output);
}

static int call(enum coll_kind kind, float *in, float *out, MPI_Count count, MPI_Comm comm)
{
    MPI_Datatype type = MPI_FLOAT;
    switch (kind) {
    case COLL_BCAST:
        return MPI_Bcast_c(out, count, type, 0, comm);
    case COLL_GATHER:
        return MPI_Gather_c(in, count, type, out, count, type, 0, comm);
    case COLL_SCATTER:
        return MPI_Scatter_c(in, count, type, out, count, type, 0, comm);
    case COLL_ALLGATHER:
        return MPI_Allgather_c(in, count, type, out, count, type, comm);
    case COLL_ALLTOALL:
        return MPI_Alltoall_c(in, count, type, out, count, type, comm);
    case COLL_REDUCE:
        return MPI_Reduce_c(in, out, count, type, MPI_SUM, 0, comm);
    case COLL_ALLREDUCE:
        return MPI_Allreduce_c(in, out, count, type, MPI_SUM, comm);
    case COLL_REDUCE_SCATTER:
        return MPI_Reduce_scatter_block_c(in, out, count, type, MPI_SUM, comm);
    case COLL_SCAN:
        return MPI_Scan_c(in, out, count, type, MPI_SUM, comm);
    case COLL_EXSCAN:
        return MPI_Exscan_c(in, out, count, type, MPI_SUM, comm);
    case COLL_NEIGHBOR_ALLGATHER:
        return MPI_Neighbor_allgather_c(in, count, type, out, count, type, comm);
    case COLL_NEIGHBOR_ALLTOALL:
        return MPI_Neighbor_alltoall_c(in, count, type, out, count, type, comm);
    default:
        return MPI_Barrier(comm);
    }
}

void trial_call(const void *argument)
{
    const struct trial *trial = argument;
    call(trial->kind, trial->input, trial->output, trial->count, trial->comm);
}

/* It changes with the size, so that a stale result is wrong. */
static float input_of(const struct trial *trial, int rank, int64_t at)
{
    if (coll_reduces(trial->kind))
        return (float)((at + trial->count) % SUM_PERIOD + rank % SUM_RANKS);
    return (float)((at + trial->count) % MOVE_PERIOD + (int64_t)(rank % MOVE_RANKS) * MOVE_PERIOD);
}

/* Of the inputs of the ranks below `end`. */
static float sum_of(const struct trial *trial, int end, int64_t at)
{
    int rounds = end / SUM_RANKS, rest = end % SUM_RANKS;
    int ranks_part = (rounds * SUM_RANKS * (SUM_RANKS - 1) + rest * (rest - 1)) / 2;
    return (float)((at + trial->count) % SUM_PERIOD * end + ranks_part);
}

static float expected(const struct trial *trial, int block, int64_t at)
{
    int64_t own = trial->rank * trial->count + at;
    int neighbour = (trial->rank + (block ? 1 : trial->size - 1)) % trial->size;
    switch (trial->kind) {
    case COLL_SCATTER:
    case COLL_ALLTOALL:
        return input_of(trial, block, own);
    case COLL_REDUCE:
    case COLL_ALLREDUCE:
        return sum_of(trial, trial->size, at);
    case COLL_REDUCE_SCATTER:
        return sum_of(trial, trial->size, own);
    case COLL_SCAN:
    case COLL_EXSCAN:
        return sum_of(trial, trial->rank + (trial->kind == COLL_SCAN), at);
    case COLL_NEIGHBOR_ALLGATHER:
        return input_of(trial, neighbour, at);
    case COLL_NEIGHBOR_ALLTOALL:
        return input_of(trial, neighbour, (1 - block) * trial->count + at);
    default:
        return input_of(trial, block, at);
    }
}

static int result_blocks(const struct trial *trial)
{
    enum coll_kind kind = trial->kind;
    if (trial->rank == 0 ? kind == COLL_EXSCAN : kind == COLL_GATHER || kind == COLL_REDUCE)
        return 0;
    return kind == COLL_SCATTER || kind == COLL_REDUCE_SCATTER ? 1
                                                               : trial_blocks(kind, trial->size);
}

int64_t trial_count_wrong(const struct trial *trial)
{
    int64_t length = trial->count * trial_blocks(trial->kind, trial->size), wrong = 0;
    bool broadcasts = trial->kind == COLL_BCAST && trial->rank == 0;
    for (int64_t at = 0; at < length; at++) {
        trial->host_input[at] = input_of(trial, trial->rank, at);
        trial->host_output[at] = broadcasts ? trial->host_input[at] : NAN;
    }
    if (trial->device && length) {
        device_upload(trial->input, trial->host_input, length * sizeof(float));
        device_upload(trial->output, trial->host_output, length * sizeof(float));
    }
    trial_call(trial);
    if (trial->device && length)
        device_download(trial->host_output, trial->output, length * sizeof(float));
    for (int block = 0; block < result_blocks(trial); block++)
        for (int64_t at = 0; at < trial->count; at++)
            wrong += trial->host_output[block * trial->count + at] != expected(trial, block, at);
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    return wrong;
}
