#include "mpich/arrays.h"

#include "mpich/entry.h"

void *mpich_room_take(struct mpich_room *room, MPI_Count count, size_t size)
{
    room->heap = NULL;
    if (likely(count <= (MPI_Count)(sizeof room->stack / size)))
        return room->stack;
    return room->heap = mpich_allocate(count, size);
}

void *mpich_handles_in(struct mpich_room *room, const int handles[], MPI_Count count)
{
    void **ours = mpich_room_take(room, handles ? count : 0, sizeof *ours);
    if (!handles)
        return NULL;
    for (MPI_Count i = 0; i < count; i++)
        ours[i] = mpich_handle_in(handles[i]);
    return ours;
}

int *mpich_values_in(struct mpich_room *room, const int values[], int count,
                     const struct mpich_set *set)
{
    int *ours = mpich_room_take(room, values ? count : 0, sizeof *ours);
    if (!values)
        return NULL;
    for (int i = 0; i < count; i++)
        ours[i] = mpich_value_in(set, values[i]);
    return ours;
}

void *mpich_handles_blank(struct mpich_room *room, const int handles[], int count)
{
    void **ours = mpich_room_take(room, handles ? count : 0, sizeof *ours);
    for (int i = 0; handles && i < count; i++)
        ours[i] = NULL;
    return handles ? ours : NULL;
}

MPI_Status *mpich_statuses_blank(struct mpich_room *room, const struct mpich_status statuses[],
                                 int count)
{
    bool ignored = mpich_status_is_ignored(statuses);
    MPI_Status *ours = mpich_room_take(room, ignored ? 0 : count, sizeof *ours);
    if (ignored)
        return MPI_STATUSES_IGNORE;
    for (int i = 0; i < count; i++)
        mpich_status_blank(&ours[i], statuses);
    return ours;
}

void mpich_handles_out(int handles[], void *const written[], int count)
{
    for (int i = 0; written && i < count; i++)
        if (written[i])
            handles[i] = mpich_handle_out(written[i]);
}

/* A call changes a request in an array only by freeing it. */
void mpich_requests_out(int requests[], const MPI_Request left[], int count)
{
    for (int i = 0; left && i < count; i++)
        if (left[i] == MPI_REQUEST_NULL)
            requests[i] = MPICH_REQUEST_NULL;
}

void mpich_statuses_out(struct mpich_status statuses[], const MPI_Status written[], int count)
{
    for (int i = 0; written && i < count; i++)
        mpich_status_out(&statuses[i], &written[i]);
}

int mpich_count_peers(int comm, const void *buffer, int *length)
{
    MPI_Comm ours = mpich_handle_in(comm);
    int is_inter, code = plait_MPI_Comm_test_inter(ours, &is_inter);
    if (code != MPI_SUCCESS || (intptr_t)buffer == MPICH_IN_PLACE)
        return code;
    return is_inter ? plait_MPI_Comm_remote_size(ours, length) : plait_MPI_Comm_size(ours, length);
}

int mpich_count_neighbors(int comm, bool outgoing, int *length)
{
    MPI_Comm ours = mpich_handle_in(comm);
    int topology, rank, other, weighted, code = plait_MPI_Topo_test(ours, &topology);
    if (code != MPI_SUCCESS || topology == MPI_UNDEFINED)
        return code;
    if (topology == MPI_DIST_GRAPH)
        return plait_MPI_Dist_graph_neighbors_count(ours, outgoing ? &other : length,
                                                    outgoing ? length : &other, &weighted);
    if (topology == MPI_GRAPH) {
        plait_MPI_Comm_rank(ours, &rank);
        return plait_MPI_Graph_neighbors_count(ours, rank, length);
    }
    code = plait_MPI_Cartdim_get(ours, length);
    *length *= 2;
    return code;
}

int mpich_count_at_root(int comm, int root, int count, int *length)
{
    int rank, code = plait_MPI_Comm_rank(mpich_handle_in(comm), &rank);
    *length = code == MPI_SUCCESS && rank == root ? count : 0;
    return code;
}

int mpich_count_given(const int *count, int *length)
{
    *length = count ? *count : 0;
    return MPI_SUCCESS;
}

int mpich_count_spawned(int comm, int root, int programs, const int processes[], int *length)
{
    int code = mpich_count_at_root(comm, root, programs, &programs);
    int64_t sum = 0;
    for (int i = 0; processes && i < programs; i++)
        sum += MAX(processes[i], 0);
    *length = sum <= INT_MAX ? (int)sum : 0;
    return code;
}
