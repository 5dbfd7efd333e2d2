/* What MPICH's ABI has and the standard's lacks: the functions that MPI 3 removed, and statuses
 * for Fortran. */
#include "mpich/entry.h"

/* The functions that replace them, in this library. */
#define REPLACEMENT(name, ...) int mpich_##name(__VA_ARGS__) __asm__("P" #name)
REPLACEMENT(MPI_Get_address, const void *, MPI_Aint *);
REPLACEMENT(MPI_Comm_create_errhandler, MPI_Comm_errhandler_function *, int *);
REPLACEMENT(MPI_Comm_get_errhandler, int, int *);
REPLACEMENT(MPI_Comm_set_errhandler, int, int);
REPLACEMENT(MPI_Type_get_extent, int, MPI_Aint *, MPI_Aint *);
REPLACEMENT(MPI_Type_create_hindexed, int, const int *, const MPI_Aint *, int, int *);
REPLACEMENT(MPI_Type_create_hvector, int, int, MPI_Aint, int, int *);
REPLACEMENT(MPI_Type_create_struct, int, const int *, const MPI_Aint *, const int *, int *);

ENTRY(int, MPI_Address, const void *location, MPI_Aint *address)
{
    return mpich_MPI_Get_address(location, address);
}

ENTRY(int, MPI_Errhandler_create, MPI_Comm_errhandler_function *function, int *handler)
{
    return mpich_MPI_Comm_create_errhandler(function, handler);
}

ENTRY(int, MPI_Errhandler_get, int comm, int *handler)
{
    return mpich_MPI_Comm_get_errhandler(comm, handler);
}

ENTRY(int, MPI_Errhandler_set, int comm, int handler)
{
    return mpich_MPI_Comm_set_errhandler(comm, handler);
}

ENTRY(int, MPI_Type_extent, int type, MPI_Aint *extent)
{
    return mpich_MPI_Type_get_extent(type, &(MPI_Aint){0}, extent);
}

ENTRY(int, MPI_Type_lb, int type, MPI_Aint *lower)
{
    return mpich_MPI_Type_get_extent(type, lower, &(MPI_Aint){0});
}

ENTRY(int, MPI_Type_ub, int type, MPI_Aint *upper)
{
    MPI_Aint lower;
    int code = mpich_MPI_Type_get_extent(type, &lower, upper);
    if (code == MPICH_SUCCESS)
        *upper += lower;
    return code;
}

ENTRY(int, MPI_Type_hindexed, int count, const int lengths[], const MPI_Aint displacements[],
      int old, int *result)
{
    return mpich_MPI_Type_create_hindexed(count, lengths, displacements, old, result);
}

ENTRY(int, MPI_Type_hvector, int count, int length, MPI_Aint stride, int old, int *result)
{
    return mpich_MPI_Type_create_hvector(count, length, stride, old, result);
}

ENTRY(int, MPI_Type_struct, int count, const int lengths[], const MPI_Aint displacements[],
      const int types[], int *result)
{
    return mpich_MPI_Type_create_struct(count, lengths, displacements, types, result);
}

/* Nothing runs in Fortran, so its ways to ignore a status need only be unlike any status. */
static struct mpich_status ignored[4];
EXPORT void *MPI_F_STATUS_IGNORE = &ignored[0], *MPI_F_STATUSES_IGNORE = &ignored[1],
            *MPI_F08_STATUS_IGNORE = &ignored[2], *MPI_F08_STATUSES_IGNORE = &ignored[3];

/* A status is the same five integers in each language. */
static int copy_status(const char *call, const struct mpich_status *from, struct mpich_status *to)
{
    if (mpich_status_is_ignored(from) || mpich_status_is_ignored(to))
        return mpich_raise(call, MPI_ERR_ARG, "a status is NULL or MPI_STATUS_IGNORE");
    *to = *from;
    return MPICH_SUCCESS;
}

#define STATUS_COPY(name)                                                      \
    ENTRY(int, name, const struct mpich_status *from, struct mpich_status *to) \
    {                                                                          \
        return copy_status(#name, from, to);                                   \
    }

STATUS_COPY(MPI_Status_c2f)
STATUS_COPY(MPI_Status_f2c)
STATUS_COPY(MPI_Status_c2f08)
STATUS_COPY(MPI_Status_f082c)
STATUS_COPY(MPI_Status_f2f08)
STATUS_COPY(MPI_Status_f082f)
