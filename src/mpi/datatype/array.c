/* The constructors for parts of multidimensional arrays. */
#include <inttypes.h>

#include "base/memory.h"
#include "mpi/bodies.h"
#include "mpi/datatype/recipe.h"

/* Each dimension takes two levels of nesting. */
enum { MAX_DIMENSIONS = DATATYPE_MAX_DEPTH / 2 };

static enum status check_shape(int dimensions, int order)
{
    if (dimensions < 1 || dimensions > MAX_DIMENSIONS)
        return fail(ERR_DIMS, "the array has %d dimensions, but must have 1 to %d", dimensions,
                    MAX_DIMENSIONS);
    if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN)
        return fail(ERR_ARG, "the order %d is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN", order);
    return OK;
}

/* Where a dimension goes among the slices, of which the first varies fastest. */
static int place_of(int dimension, int dimensions, int order)
{
    return order == MPI_ORDER_FORTRAN ? dimension : dimensions - 1 - dimension;
}

static enum status publish_slices(const struct slice *slices, int dimensions,
                                  const struct arguments *arguments, MPI_Datatype *newtype)
{
    struct datatype *type;
    TRY(datatype_slices(slices, dimensions, arguments->blocks->type, &type));
    return mpi_datatype_publish(type, arguments, newtype);
}

static enum status check_inside(const struct slice *slice, int dimension)
{
    if (slice->size < 0 || slice->length < 0 || slice->start < 0 ||
        slice->start > slice->size - slice->length)
        return fail(ERR_ARG,
                    "in dimension %d, %" PRId64 " elements from index %" PRId64
                    " do not lie within a size of %" PRId64,
                    dimension, slice->length, slice->start, slice->size);
    return OK;
}

enum status mpi_type_create_subarray(int ndims, struct integers sizes, struct integers subsizes,
                                     struct integers starts, int order, struct datatype *old,
                                     MPI_Datatype *newtype, bool large)
{
    TRY(check_shape(ndims, order));
    TRY(mpi_check_pointer(sizes.values, "array_of_sizes"));
    TRY(mpi_check_pointer(subsizes.values, "array_of_subsizes"));
    TRY(mpi_check_pointer(starts.values, "array_of_starts"));

    struct slice *slices = memory_new(ndims, sizeof *slices);
    enum status status = OK;
    for (int i = 0; i < ndims && status == OK; i++) {
        struct slice *slice = &slices[place_of(i, ndims, order)];
        *slice = (struct slice){.size = integers_at(sizes, i),
                                .start = integers_at(starts, i),
                                .length = integers_at(subsizes, i)};
        status = check_inside(slice, i);
    }
    struct arguments arguments = {MPI_COMBINER_SUBARRAY,
                                  large,
                                  {ONE_INTEGER(ndims),
                                   {ARGUMENT_COUNT, ndims, sizes},
                                   {ARGUMENT_COUNT, ndims, subsizes},
                                   {ARGUMENT_COUNT, ndims, starts},
                                   ONE_INTEGER(order)},
                                  OLD_TYPE(old)};
    if (status == OK)
        status = publish_slices(slices, ndims, &arguments, newtype);
    free(slices);
    return status;
}

/* The length of the blocks that a dimension is dealt out in: every distribution is a cyclic one. */
static enum status dealt_length(int dimension, int64_t size, int distribution, int argument,
                                int processes, int64_t *length)
{
    if (size < 0)
        return fail(ERR_ARG, "the size of dimension %d is negative (%" PRId64 ")", dimension, size);
    if (distribution == MPI_DISTRIBUTE_NONE) {
        *length = size;
        return OK;
    }
    if (distribution != MPI_DISTRIBUTE_BLOCK && distribution != MPI_DISTRIBUTE_CYCLIC)
        return fail(ERR_ARG, "in dimension %d, %d is not MPI_DISTRIBUTE_BLOCK, _CYCLIC or _NONE",
                    dimension, distribution);

    int64_t least =
        distribution == MPI_DISTRIBUTE_BLOCK && size > 0 ? (size - 1) / processes + 1 : 1;
    *length = argument == MPI_DISTRIBUTE_DFLT_DARG ? least : argument;
    if (*length < least)
        return fail(ERR_ARG,
                    "in dimension %d, blocks of %d are too short: %" PRId64
                    " elements on %d processes need at least %" PRId64,
                    dimension, argument, size, processes, least);
    return OK;
}

static int64_t saturated_product(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static enum status check_grid(int size, int rank, int dimensions, const int *processes)
{
    int64_t total = 1;
    for (int i = 0; i < dimensions; i++) {
        if (processes[i] < 1)
            return fail(ERR_ARG, "dimension %d has %d processes", i, processes[i]);
        total = saturated_product(total, processes[i]);
    }
    if (total != size)
        return fail(ERR_ARG, "the grid has %" PRId64 " processes, but the size is %d", total, size);
    if (rank < 0 || rank >= size)
        return fail(ERR_RANK, "rank %d is not among %d processes", rank, size);
    return OK;
}

enum status mpi_type_create_darray(int size, int rank, int ndims, struct integers gsizes,
                                   const int *distribs, const int *dargs, const int *psizes,
                                   int order, struct datatype *old, MPI_Datatype *newtype,
                                   bool large)
{
    TRY(check_shape(ndims, order));
    TRY(mpi_check_pointer(gsizes.values, "array_of_gsizes"));
    TRY(mpi_check_pointer(distribs, "array_of_distribs"));
    TRY(mpi_check_pointer(dargs, "array_of_dargs"));
    TRY(mpi_check_pointer(psizes, "array_of_psizes"));
    TRY(check_grid(size, rank, ndims, psizes));

    /* The grid of processes is in row-major order, whatever the array's. */
    struct slice *slices = memory_new(ndims, sizeof *slices);
    enum status status = OK;
    for (int i = ndims - 1, rest = rank; i >= 0 && status == OK; rest /= psizes[i--]) {
        struct slice *slice = &slices[place_of(i, ndims, order)];
        slice->size = integers_at(gsizes, i);
        status = dealt_length(i, slice->size, distribs[i], dargs[i], psizes[i], &slice->length);
        slice->start = saturated_product(slice->length, rest % psizes[i]);
        slice->period = saturated_product(slice->length, psizes[i]);
    }
    struct arguments arguments = {MPI_COMBINER_DARRAY,
                                  large,
                                  {ONE_INTEGER(size),
                                   ONE_INTEGER(rank),
                                   ONE_INTEGER(ndims),
                                   {ARGUMENT_COUNT, ndims, gsizes},
                                   {ARGUMENT_INTEGER, ndims, {distribs, false}},
                                   {ARGUMENT_INTEGER, ndims, {dargs, false}},
                                   {ARGUMENT_INTEGER, ndims, {psizes, false}},
                                   ONE_INTEGER(order)},
                                  OLD_TYPE(old)};
    if (status == OK)
        status = publish_slices(slices, ndims, &arguments, newtype);
    free(slices);
    return status;
}
