#include "coll/schedule.h"

#include "base/memory.h"

const char *coll_name(enum coll_kind kind)
{
    static const char *const names[COLL_KINDS] = {
        [COLL_BARRIER] = "barrier",
        [COLL_BCAST] = "bcast",
        [COLL_GATHER] = "gather",
        [COLL_SCATTER] = "scatter",
        [COLL_ALLGATHER] = "allgather",
        [COLL_ALLTOALL] = "alltoall",
        [COLL_REDUCE] = "reduce",
        [COLL_ALLREDUCE] = "allreduce",
        [COLL_REDUCE_SCATTER] = "reduce_scatter",
        [COLL_SCAN] = "scan",
        [COLL_EXSCAN] = "exscan",
        [COLL_NEIGHBOR_ALLGATHER] = "neighbor_allgather",
        [COLL_NEIGHBOR_ALLTOALL] = "neighbor_alltoall",
    };
    return names[kind];
}

/* Fills `host_of` and `leaders`, through a hash table from labels to hosts. */
static void number_hosts(struct placement *placement, int size, const int *labels)
{
    size_t slots = 2 * (size_t)size + 1;
    int *known = memory_new(slots, sizeof *known); /* a host's number + 1 */
    for (int rank = 0; rank < size; rank++) {
        size_t slot = (unsigned)labels[rank] * 2654435761U % slots;
        while (known[slot] && labels[placement->leaders[known[slot] - 1]] != labels[rank])
            slot = (slot + 1) % slots;
        if (!known[slot]) {
            placement->leaders[placement->hosts] = rank;
            known[slot] = ++placement->hosts;
        }
        placement->host_of[rank] = known[slot] - 1;
    }
    free(known);
}

struct placement *placement_new(int size, const int *labels)
{
    size_t length = size;
    struct placement *placement = memory_new(1, sizeof *placement + (4 * length + 1) * sizeof(int));
    placement->host_of = (int *)(placement + 1);
    placement->ranks = placement->host_of + length;
    placement->leaders = placement->ranks + length;
    placement->starts = placement->leaders + length;
    number_hosts(placement, size, labels);

    /* A counting sort. Each host's start is first its end, and moves down as ranks are placed. */
    int *starts = placement->starts;
    for (int rank = 0; rank < size; rank++)
        starts[placement->host_of[rank]]++;
    for (int host = 0; host < placement->hosts; host++) {
        placement->most = MAX(placement->most, starts[host]);
        starts[host] += host ? starts[host - 1] : 0;
    }
    starts[placement->hosts] = size;
    placement->in_order = true;
    for (int rank = size - 1; rank >= 0; rank--) {
        int place = --starts[placement->host_of[rank]];
        placement->ranks[place] = rank;
        placement->in_order &= place == rank;
    }
    return placement;
}

void schedule_destroy(struct schedule *schedule)
{
    free(schedule->steps);
    free(schedule->areas);
    free(schedule->edges);
    free(schedule);
}
