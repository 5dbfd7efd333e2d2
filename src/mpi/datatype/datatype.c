/* The life of a datatype, and its measures. */
#include "comm/attribute.h"
#include "mpi/bodies.h"
#include "mpi/datatype/recipe.h"

enum status mpi_type_commit(MPI_Datatype *datatype)
{
    struct datatype *type;
    TRY(mpi_find_datatype(*datatype, &type));
    type->committed = true;
    return OK;
}

static void withdraw(struct datatype *type)
{
    datatype_hide_handle(type);
    datatype_release(type);
}

enum status mpi_type_dup(struct datatype *old, MPI_Datatype *newtype)
{
    struct datatype *type;
    MPI_Datatype handle;
    TRY(datatype_contiguous(1, old, &type));
    type->committed = old->committed;
    struct arguments arguments = {.combiner = MPI_COMBINER_DUP, OLD_TYPE(old)};
    TRY(mpi_datatype_publish(type, &arguments, &handle));

    enum status status = attributes_copy(&old->dressing, &type->dressing);
    if (status != OK)
        withdraw(type);
    *newtype = status == OK ? handle : MPI_DATATYPE_NULL;
    return status;
}

enum status mpi_type_free(MPI_Datatype *datatype)
{
    struct datatype *type;
    TRY(mpi_find_datatype(*datatype, &type));
    if (type->predefined)
        return fail(ERR_TYPE, "%s is predefined, and cannot be freed",
                    type->name ? type->name : "this datatype");
    TRY(attributes_delete(&type->dressing));
    withdraw(type);
    *datatype = MPI_DATATYPE_NULL;
    return OK;
}

enum status mpi_type_size(const struct datatype *type, MPI_Count *size)
{
    *size = type->size;
    return OK;
}

enum status mpi_type_get_extent(const struct datatype *type, MPI_Count *lb, MPI_Count *extent)
{
    *lb = type->lower_bound;
    *extent = type->extent;
    return OK;
}

enum status mpi_type_get_true_extent(const struct datatype *type, MPI_Count *true_lb,
                                     MPI_Count *true_extent)
{
    *true_lb = type->true_lower_bound;
    *true_extent = type->true_extent;
    return OK;
}

enum status mpi_get_elements(const MPI_Status *status, const struct datatype *type,
                             MPI_Count *count)
{
    int64_t bytes = mpi_status_bytes(status);
    int64_t elements = bytes < 0 ? -1 : datatype_elements_in(type, bytes);
    *count = elements < 0 ? MPI_UNDEFINED : elements;
    return OK;
}

enum status mpi_status_set_elements(MPI_Status *status, const struct datatype *type,
                                    MPI_Count count)
{
    int64_t bytes;
    TRY(datatype_bytes_of(type, count, &bytes));
    mpi_status_put_bytes(status, bytes);
    return OK;
}

enum status mpi_get_address(const void *location, MPI_Aint *address)
{
    *address = (MPI_Aint)location;
    return OK;
}

MPI_Aint mpi_aint_add(MPI_Aint base, MPI_Aint disp)
{
    return (MPI_Aint)((uintptr_t)base + (uintptr_t)disp);
}

MPI_Aint mpi_aint_diff(MPI_Aint addr1, MPI_Aint addr2)
{
    return (MPI_Aint)((uintptr_t)addr1 - (uintptr_t)addr2);
}
