#include "gpu/calls.h"

#include <stdlib.h>

int *new_sequence(int start, int count)
{
    device_open(world_rank);
    int *values = malloc(count * sizeof *values);
    for (int i = 0; i < count; i++)
        values[i] = start + i;
    int *on_device = device_new(values, count * sizeof *values);
    free(values);
    return on_device;
}

void check_sequence(const int *on_device, int start, int step, int count)
{
    int *values = malloc(count * sizeof *values);
    device_read(values, on_device, count * sizeof *values);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(values[i], start + i * step);
    free(values);
}

int sum_of_ranks(void)
{
    return world_size * (world_size - 1) / 2;
}

size_t free_device_memory(void)
{
    size_t free_bytes, total_bytes;
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CU(cuMemGetInfo, &free_bytes, &total_bytes);
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    return free_bytes;
}
