#include "mpi/rma/kinds.h"

#include <stdlib.h>
#include <string.h>

struct window window_open(enum kind kind, MPI_Aint bytes)
{
    struct window window = {kind, .starts = calloc(world_size, sizeof(MPI_Aint))};
    MPI_Aint start = 0;
    if (kind == ON_MALLOC || kind == DYNAMIC)
        window.base = malloc(bytes);
    if (kind == ON_ALLOC_MEM) /* enough to be shareable */
        CHECK_OK(MPI_Alloc_mem(bytes + 65536, MPI_INFO_NULL, &window.base));

    if (kind == ALLOCATED) {
        CHECK_OK(MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.base,
                                  &window.handle));
    } else if (kind == SHARED) {
        CHECK_OK(MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.base,
                                         &window.handle));
    } else if (kind == DYNAMIC) {
        CHECK_OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window.handle));
        CHECK_OK(MPI_Win_attach(window.handle, window.base, bytes));
        CHECK_OK(MPI_Get_address(window.base, &start));
    } else {
        CHECK_OK(
            MPI_Win_create(window.base, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.handle));
    }
    CHECK_OK(MPI_Win_set_errhandler(window.handle, MPI_ERRORS_RETURN));
    CHECK(window.base);
    memset(window.base, 0, bytes);
    CHECK_OK(MPI_Allgather(&start, 1, MPI_AINT, window.starts, 1, MPI_AINT, MPI_COMM_WORLD));
    return window;
}

void window_close(struct window *window)
{
    CHECK_OK(MPI_Win_free(&window->handle));
    CHECK(window->handle == MPI_WIN_NULL);
    if (window->kind == ON_MALLOC || window->kind == DYNAMIC)
        free(window->base);
    if (window->kind == ON_ALLOC_MEM)
        CHECK_OK(MPI_Free_mem(window->base));
    free(window->starts);
}

void on_each_kind(MPI_Aint bytes, void (*test)(const struct window *window))
{
    for (enum kind kind = 0, end = on_one_host() ? KINDS : SHARED; kind < end; kind++) {
        struct window window = window_open(kind, bytes);
        test(&window);
        window_close(&window);
    }
}

bool on_one_host(void)
{
    MPI_Comm host;
    int size;
    CHECK_OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host));
    CHECK_OK(MPI_Comm_size(host, &size));
    CHECK_OK(MPI_Comm_free(&host));
    return size == world_size;
}

MPI_Group group_of(int rank)
{
    MPI_Group world, group;
    CHECK_OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    CHECK_OK(MPI_Group_incl(world, 1, &rank, &group));
    CHECK_OK(MPI_Group_free(&world));
    return group;
}
