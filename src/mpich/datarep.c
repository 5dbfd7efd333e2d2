#include "mpich/datarep.h"

#include "mpich/entry.h"

static _Atomic(struct datarep *) newest;

struct datarep {
    const void *read, *write, *extent;
    void *state;
    struct datarep *older; /* so that none looks leaked */
};

void *mpich_datarep_new(const void *read, const void *write, const void *extent, void *state)
{
    struct datarep *self = mpich_allocate(1, sizeof *self);
    *self = (struct datarep){read, write, extent, state, NULL};
    self->older = atomic_exchange(&newest, self);
    return self;
}

#define CONVERSION(name, direction, Count)                                                       \
    int name(void *user, MPI_Datatype type, Count count, void *file, MPI_Offset at, void *state) \
    {                                                                                            \
        const struct datarep *self = state;                                                      \
        int (*convert)(void *, int, Count, void *, MPI_Offset, void *) = self->direction;        \
        return mpich_error_in(                                                                   \
            convert(user, mpich_handle_out(type), count, file, at, self->state));                \
    }

CONVERSION(mpich_datarep_read, read, int)
CONVERSION(mpich_datarep_write, write, int)
CONVERSION(mpich_datarep_read_c, read, MPI_Count)
CONVERSION(mpich_datarep_write_c, write, MPI_Count)

int mpich_datarep_extent(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    const struct datarep *self = state;
    int (*measure)(int, MPI_Aint *, void *) = self->extent;
    return mpich_error_in(measure(mpich_handle_out(type), extent, self->state));
}
