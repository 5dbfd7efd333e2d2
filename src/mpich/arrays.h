/* Arrays between MPICH's ABI and ours. */
#pragma once

#include <stdlib.h>

#include "mpich/handles.h"
#include "mpich/status.h"

/* Holds one array for the length of a call, on the stack unless it is long. */
struct mpich_room {
    void *heap;
    void *stack[256];
};

void *mpich_room_take(struct mpich_room *room, MPI_Count count, size_t size);

static inline void mpich_room_free(struct mpich_room *room)
{
    if (unlikely(room->heap))
        free(room->heap);
}

/* Each takes the room. A missing array gives NULL, and a negative count an empty array, for the
 * call to complain of. */
void *mpich_handles_in(struct mpich_room *room, const int handles[], MPI_Count count);
int *mpich_values_in(struct mpich_room *room, const int values[], int count,
                     const struct mpich_set *set);
void *mpich_handles_blank(struct mpich_room *room, const int handles[], int count);
MPI_Status *mpich_statuses_blank(struct mpich_room *room, const struct mpich_status statuses[],
                                 int count);

void mpich_handles_out(int handles[], void *const written[], int count);
void mpich_requests_out(int requests[], const MPI_Request left[], int count);
void mpich_statuses_out(struct mpich_status statuses[], const MPI_Status written[], int count);

/* The lengths of arrays that no argument gives. They take MPICH's arguments, and return our code.
 */
int mpich_count_peers(int comm, const void *buffer, int *length);
int mpich_count_neighbors(int comm, bool outgoing, int *length);
int mpich_count_at_root(int comm, int root, int count, int *length);
int mpich_count_given(const int *count, int *length);
int mpich_count_spawned(int comm, int root, int programs, const int processes[], int *length);
