#include "mpich/handles.h"

#include "mpich/entry.h"

_Atomic(atomic_uint *) mpich_pages[(1 << MPICH_INDEX_BITS) / MPICH_PAGE];

atomic_uint *mpich_add_page(uint32_t index)
{
    if (index >> MPICH_INDEX_BITS)
        mpich_die("more objects are alive than MPICH's handles can name: the program does not free "
                  "them");
    atomic_uint *page = mpich_allocate(MPICH_PAGE, sizeof *page), *rival = NULL;
    if (atomic_compare_exchange_strong(&mpich_pages[index / MPICH_PAGE], &rival, page))
        return page;
    free(page);
    return rival;
}

void *mpich_bound_object(int binding, void *handle, void **room)
{
    if (!handle || binding == MPI_T_BIND_NO_OBJECT)
        return handle;
    if (binding == MPI_T_BIND_MPI_FILE)
        *room = mpich_file_in(*(MPI_File *)handle);
    else if (binding == MPI_T_BIND_MPI_MESSAGE)
        *room = mpich_message_in(*(int *)handle);
    else
        *room = mpich_handle_in(*(int *)handle);
    return room;
}
