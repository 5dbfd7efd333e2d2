/* Repeats the calls that made a type, on bytes in place of its basic types. */
#include "mpi/io/stored.h"

#include "base/memory.h"
#include "mpi/bodies.h"
#include "mpi/datatype/recipe.h"

static struct integers wide(const int64_t *values)
{
    return (struct integers){values, true};
}

static enum status repeat_subarray(const struct recipe *recipe, struct datatype *old,
                                   MPI_Datatype *made)
{
    const int64_t *numbers = recipe->numbers;
    int64_t dimensions = numbers[0];
    const int64_t *sizes = numbers + (recipe->large_count ? recipe->integer_count : 1);
    return mpi_type_create_subarray((int)dimensions, wide(sizes), wide(sizes + dimensions),
                                    wide(sizes + 2 * dimensions),
                                    (int)numbers[recipe->integer_count - 1], old, made, true);
}

static enum status repeat_darray(const struct recipe *recipe, struct datatype *old,
                                 MPI_Datatype *made)
{
    const int64_t *numbers = recipe->numbers, *order = numbers + recipe->integer_count - 1;
    int dimensions = (int)numbers[2];
    int *lists = memory_new(3 * dimensions, sizeof *lists);
    for (int i = 0; i < 3 * dimensions; i++)
        lists[i] = (int)order[i - 3 * dimensions];
    enum status status = mpi_type_create_darray((int)numbers[0], (int)numbers[1], dimensions,
                                                wide(recipe->large_count ? order + 1 : numbers + 3),
                                                lists, lists + dimensions, lists + 2 * dimensions,
                                                (int)*order, old, made, true);
    free(lists);
    return status;
}

/* Except for arrays, a recipe's numbers are the call's arguments in their order. */
static enum status repeat(const struct recipe *recipe, struct datatype *old, MPI_Datatype *made)
{
    const int64_t *n = recipe->numbers;
    switch (recipe->combiner) {
    case MPI_COMBINER_CONTIGUOUS:
        return mpi_type_contiguous(n[0], old, made, true);
    case MPI_COMBINER_VECTOR:
        return mpi_type_vector(n[0], n[1], n[2], old, made, true);
    case MPI_COMBINER_HVECTOR:
        return mpi_type_create_hvector(n[0], n[1], n[2], old, made, true);
    case MPI_COMBINER_INDEXED:
        return mpi_type_indexed(n[0], wide(n + 1), wide(n + 1 + n[0]), old, made, true);
    case MPI_COMBINER_HINDEXED:
        return mpi_type_create_hindexed(n[0], wide(n + 1), wide(n + 1 + n[0]), old, made, true);
    case MPI_COMBINER_INDEXED_BLOCK:
        return mpi_type_create_indexed_block(n[0], n[1], wide(n + 2), old, made, true);
    case MPI_COMBINER_HINDEXED_BLOCK:
        return mpi_type_create_hindexed_block(n[0], n[1], wide(n + 2), old, made, true);
    case MPI_COMBINER_SUBARRAY:
        return repeat_subarray(recipe, old, made);
    case MPI_COMBINER_DARRAY:
        return repeat_darray(recipe, old, made);
    case MPI_COMBINER_RESIZED:
        return mpi_type_create_resized(old, n[0], n[1], made, true);
    default: /* MPI_COMBINER_DUP */
        return mpi_type_contiguous(1, old, made, true);
    }
}

static enum status stored_struct(struct datarep *datarep, const struct recipe *recipe,
                                 struct datatype **stored)
{
    int64_t count = recipe->type_count, done = 0;
    struct block *blocks = memory_try(count, sizeof *blocks, "a datatype's blocks");
    enum status status = blocks ? OK : ERR_NO_MEM;
    while (status == OK && done < count) {
        struct block *block = &blocks[done];
        *block = (struct block){recipe->numbers[1 + done], recipe->numbers[1 + count + done], NULL};
        if (done > 0 && recipe->types[done] == recipe->types[done - 1])
            datatype_retain(block->type = block[-1].type);
        else
            status = stored_type(datarep, recipe->types[done], &block->type);
        done += status == OK;
    }
    if (status == OK)
        status = datatype_blocks(blocks, count, stored);
    while (done > 0)
        datatype_release(blocks[--done].type);
    free(blocks);
    return status;
}

enum status stored_type(struct datarep *datarep, struct datatype *type, struct datatype **stored)
{
    if (!datarep->measure) {
        datatype_retain(*stored = type);
        return OK;
    }
    if (type->predefined) {
        int64_t bytes;
        TRY(datarep_size(datarep, type, &bytes));
        return datatype_contiguous(bytes, datatype_byte, stored);
    }
    if (!type->recipe) /* an alias */
        return stored_type(datarep, type->parts[0].type, stored);
    if (type->recipe->combiner == MPI_COMBINER_STRUCT)
        return stored_struct(datarep, type->recipe, stored);

    struct datatype *old;
    MPI_Datatype made;
    TRY(stored_type(datarep, type->recipe->types[0], &old));
    enum status status = repeat(type->recipe, old, &made);
    datatype_release(old);
    TRY(status);
    TRY(mpi_find_datatype(made, stored));
    datatype_hide_handle(*stored);
    return OK;
}
