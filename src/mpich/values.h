/* Integers and addresses that stand for something, between MPICH's ABI and ours. "In" is toward
 * Plait. Each translation is one to one, so an invalid value stays invalid, and a code that a
 * callback made up comes back as it was. */
#pragma once

#include <mpi-ext.h>
#include <string.h>

#include "mpich/constants.h"

struct mpich_pair {
    int theirs, ours;
};

struct mpich_set {
    const struct mpich_pair *pairs;
    int count;
};

int mpich_value_in(const struct mpich_set *set, int value);
int mpich_value_out(const struct mpich_set *set, int value);

/* For sets of bits. */
int mpich_mask_in(const struct mpich_set *set, int mask);
int mpich_mask_out(const struct mpich_set *set, int mask);

int mpich_error_in(int code);
int mpich_failure_out(int code) COLD;

static inline int mpich_error_out(int code)
{
    return likely(code == MPI_SUCCESS) ? MPICH_SUCCESS : mpich_failure_out(code);
}

static inline int mpich_rank_in(int rank)
{
    return likely(rank >= 0) ? rank : mpich_value_in(&mpich_rank_set, rank);
}

static inline int mpich_rank_out(int rank)
{
    return likely(rank >= 0) ? rank : mpich_value_out(&mpich_rank_set, rank);
}

static inline int mpich_tag_in(int tag)
{
    return likely(tag >= 0) ? tag : mpich_value_in(&mpich_tag_set, tag);
}

static inline int mpich_tag_out(int tag)
{
    return likely(tag >= 0) ? tag : mpich_value_out(&mpich_tag_set, tag);
}

static inline void *mpich_buffer_in(const void *buffer)
{
    if ((intptr_t)buffer == MPICH_IN_PLACE)
        return MPI_IN_PLACE;
    return (intptr_t)buffer == MPICH_BUFFER_AUTOMATIC ? MPI_BUFFER_AUTOMATIC : (void *)buffer;
}

static inline MPI_Offset mpich_displacement_in(MPI_Offset displacement)
{
    if (displacement == MPICH_DISPLACEMENT_CURRENT)
        return MPI_DISPLACEMENT_CURRENT;
    return displacement == MPI_DISPLACEMENT_CURRENT ? MPICH_DISPLACEMENT_CURRENT : displacement;
}

/* Each translates the pointer that a call has left at `place`. `key` is MPICH's. */
void mpich_buffer_out(void *place);
void mpich_attribute_out(int key, void *place, int found);
