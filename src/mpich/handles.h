/* MPICH's handles, which are ints, and ours, which are an index and a generation (base/handle.h).
 *
 * A predefined one goes through a table. Any other becomes the bits 11, the low four bits of its
 * generation, and 26 bits of index. The whole generation is noted here on the way out, because the
 * runtime's own table can only be read under its lock. The four bits catch most stale handles. */
#pragma once

#include <stdatomic.h>

#include "base/handle.h"
#include "mpich/values.h"

enum {
    MPICH_INDEX_BITS = 26,
    MPICH_GENERATIONS = 16,
    MPICH_MADE = 3, /* the top two bits */
    MPICH_PAGE = 1 << 14,
    MPICH_SLOTS = (MPICH_MADE * MPICH_GENERATIONS) << 7,
};

/* The top six bits and the low seven tell MPICH's predefined handles apart. */
#define MPICH_SLOT(handle) ((uint32_t)(handle) >> MPICH_INDEX_BITS << 7 | ((handle)&0x7f))

extern INTERNAL const struct mpich_pair mpich_predefined_in[MPICH_SLOTS];
extern INTERNAL const int mpich_predefined_out[HANDLE_PREDEFINED];

/* Generations by index, in pages that are made on demand and never move. */
extern INTERNAL _Atomic(atomic_uint *) mpich_pages[(1 << MPICH_INDEX_BITS) / MPICH_PAGE];
atomic_uint *mpich_add_page(uint32_t index) COLD;

static inline void *mpich_handle_in(int handle)
{
    uint32_t bits = handle, index = bits % (1U << MPICH_INDEX_BITS);
    if (bits >> 30 != MPICH_MADE) {
        struct mpich_pair pair = mpich_predefined_in[MPICH_SLOT(handle)];
        if (likely(pair.theirs == handle))
            return (void *)(uintptr_t)pair.ours;
    } else {
        atomic_uint *page =
            atomic_load_explicit(&mpich_pages[index / MPICH_PAGE], memory_order_acquire);
        if (likely(page)) {
            uint32_t last = atomic_load_explicit(&page[index % MPICH_PAGE], memory_order_relaxed);
            uint32_t generation = last - (last - (bits >> MPICH_INDEX_BITS)) % MPICH_GENERATIONS;
            return (void *)((uintptr_t)generation << 32 | index);
        }
    }
    return (void *)((uintptr_t)UINT32_MAX << 32 | bits); /* which names nothing */
}

/* For a handle that the program has been given before, and that may be stale by now. */
static inline int mpich_handle_again(const void *handle)
{
    uintptr_t bits = (uintptr_t)handle;
    if (bits < HANDLE_PREDEFINED && mpich_predefined_out[bits])
        return mpich_predefined_out[bits];
    uint32_t generation = (bits >> 32) % MPICH_GENERATIONS;
    return (int)((uint32_t)MPICH_MADE << 30 | generation << MPICH_INDEX_BITS | (uint32_t)bits);
}

static inline int mpich_handle_out(const void *handle)
{
    uint32_t index = (uint32_t)(uintptr_t)handle, number = index / MPICH_PAGE;
    atomic_uint *page = likely(number < COUNT_OF(mpich_pages))
                            ? atomic_load_explicit(&mpich_pages[number], memory_order_acquire)
                            : NULL;
    if (unlikely(!page))
        page = mpich_add_page(index);
    if (index >= HANDLE_PREDEFINED)
        atomic_store_explicit(&page[index % MPICH_PAGE], (uintptr_t)handle >> 32,
                              memory_order_relaxed);
    return mpich_handle_again(handle);
}

/* MPICH's null message is its null request. */
static inline MPI_Message mpich_message_in(int handle)
{
    return handle == MPICH_MESSAGE_NULL ? MPI_MESSAGE_NULL : mpich_handle_in(handle);
}

static inline int mpich_message_out(MPI_Message handle)
{
    return mpich_handle_out(handle);
}

/* Its files are pointers, and so have room for our handles. */
static inline MPI_File mpich_file_in(MPI_File handle)
{
    return handle ? handle : MPI_FILE_NULL;
}

static inline MPI_File mpich_file_out(MPI_File handle)
{
    return handle == MPI_FILE_NULL ? NULL : handle;
}

static inline int mpich_file_to_integer(MPI_File handle)
{
    return handle ? mpich_handle_out(handle) : MPICH_FILE_NULL;
}

static inline MPI_File mpich_file_from_integer(int handle)
{
    return handle == MPICH_FILE_NULL ? NULL : mpich_handle_in(handle);
}

/* For MPI_T: `handle` points to one of MPICH's, of the kind that `binding` says. The result points
 * to ours, in `room`. */
void *mpich_bound_object(int binding, void *handle, void **room);
